import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from napari_superpixel_crf.spcm.neighbours import Neighbours, city_block


@pytest.mark.parametrize("group", [1, 4])
def test_votes_equal_scikit_learns(group):
    random = np.random.default_rng(0)
    rows = random.random((60, 37))
    classes = random.integers(2, size=60)
    patients = np.arange(60) // group
    np.testing.assert_allclose(city_block(rows), cdist(rows, rows, "cityblock"), rtol=1e-5)
    subset = random.permutation(60)[:48]
    model = KNeighborsClassifier(5, p=1)
    guesses = cross_val_predict(model, rows[subset], classes[subset], groups=patients[subset], cv=LeaveOneGroupOut())
    assert Neighbours(rows, classes, patients).count_correct(subset, subset) == (guesses == classes[subset]).sum()


def test_a_tied_vote_goes_to_the_nearest():
    neighbours = Neighbours(np.arange(6)[:, None], np.array([2, 2, 0, 0, 1, 2]), np.arange(6))
    assert neighbours.count_correct(np.arange(1, 6), np.array([0])) == 1
