import numpy as np
import pytest

from napari_superpixel_crf.spcm._encoding import SoftAssignment
from napari_superpixel_crf.spcm.descriptor import cooccurrence_matrix


@pytest.mark.parametrize("seed", range(5))
def test_whole_shares_give_the_papers_matrix_on_any_subset(seed):
    random = np.random.default_rng(seed)
    words = random.integers(0, 4, 30)
    edges = random.integers(0, 30, (80, 2))
    keep = random.random(30) < 0.7
    matrix = SoftAssignment(np.zeros((30, 1)), np.eye(4)[words], edges).subset(keep).matrix()
    np.testing.assert_allclose(matrix, cooccurrence_matrix(np.where(keep, words, -1)[edges.T], 4))
