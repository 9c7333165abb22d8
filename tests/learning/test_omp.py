import numpy as np
import pytest
from sklearn.linear_model import orthogonal_mp
from sklearn.preprocessing import normalize

from napari_superpixel_crf._learning.sparse import sparse_codes


@pytest.mark.parametrize(("n", "n_atoms", "sparsity"), [(16, 32, 1), (16, 32, 4), (8, 64, 6), (40, 10, 10)])
def test_codes_agree_with_scikit_learn(n, n_atoms, sparsity):
    rng = np.random.default_rng(n)
    atoms, signals = normalize(rng.normal(size=(n_atoms, n))), rng.normal(size=(200, n)).astype(np.float32)
    expected = orthogonal_mp(atoms.T, signals.T.astype(float), n_nonzero_coefs=sparsity).T
    codes = sparse_codes(signals, atoms, sparsity)
    np.testing.assert_array_equal(codes != 0, expected != 0)
    np.testing.assert_allclose(codes, expected, atol=1e-5)


def test_pursuit_stops_once_the_signal_is_explained():
    atoms = normalize(np.random.default_rng(0).normal(size=(12, 6)))
    expected = np.zeros((2, 12))
    expected[1, 5] = -3
    codes = sparse_codes(expected @ atoms, atoms, 4)
    assert np.count_nonzero(codes) == 1
    np.testing.assert_allclose(codes, expected, rtol=1e-6)


def test_repeated_and_zero_atoms_give_the_projection_on_their_span():
    atoms = np.array([[1, 0, 0], [1, 0, 0], [0, 0, 0], [0.6, 0.8, 0], [0, 1, 0]])
    signals = np.random.default_rng(0).normal(size=(50, 3))
    codes = sparse_codes(signals, atoms, 9)
    np.testing.assert_allclose(codes @ atoms, signals * [1, 1, 0], atol=1e-5)
    assert np.count_nonzero(codes, axis=1).max() == 2
