import numpy as np
import pytest
from sklearn.metrics import jaccard_score

from napari_superpixel_crf import InputError
from napari_superpixel_crf.objects._scores import Counts, count_lesions, count_objects, object_accuracy, pixel_accuracy


def test_exactly_half_of_the_union_is_not_a_hit():
    truth = np.array([[1, 1, 1, 1, 0, 2, 2, 2, 0, 0]])
    found = np.array([[7, 7, 0, 0, 0, 9, 9, 0, 0, 4]])
    assert count_objects(found, truth) == Counts(hits=1, missed=1, spurious=2)
    assert object_accuracy(found, truth) == 1 / 4
    assert pixel_accuracy(found, truth) == 4 / 8


@pytest.mark.parametrize("seed", range(10))
def test_scores_agree_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 8, (4, 6, 6))
    found = np.where(rng.random(truth.shape) < 0.35, rng.integers(0, 10, truth.shape), truth) * 10**9
    ours, theirs = ([labels == i for i in np.unique(labels) if i] for labels in (found, truth))
    hits = sum((a & b).sum() / (a | b).sum() > 0.5 for a in ours for b in theirs)
    assert count_objects(found, truth) == Counts(hits, len(theirs) - hits, len(ours) - hits)
    assert pixel_accuracy(found, truth) == pytest.approx(jaccard_score(truth.ravel() > 0, found.ravel() > 0))


@pytest.mark.parametrize("score", [pixel_accuracy, object_accuracy])
def test_empty_and_mismatched_arrays(score):
    empty, full = np.zeros((3, 3), int), np.ones((3, 3), int)
    assert (score(empty, empty), score(empty, full), score(full, empty)) == (1, 0, 0)
    with pytest.raises(InputError):
        score(empty, empty[:1])


def test_counts_add_up():
    assert Counts(1, 2, 3) + Counts(4, 0, 1) == Counts(5, 2, 4)


def test_a_lesion_is_found_above_half_of_its_volume():
    truth = np.array([1, 1, 1, 1, 0, 2, 2, 0, 3, 3, 3, 0, 0, 0])
    found = np.array([5, 0, 6, 6, 0, 7, 0, 0, 0, 0, 0, 0, 8, 8])
    counts = count_lesions(found, truth)
    assert counts == Counts(1, 2, 1)
    assert (counts.recall, counts.precision, counts.f_score) == (1 / 3, 1 / 2, 0.4)


def test_empty_arrays():
    nothing, one = np.zeros(3, int), np.ones(3, int)
    assert count_lesions(nothing, nothing) == Counts()
    assert count_lesions(one, nothing) == Counts(0, 0, 1)
    assert count_lesions(nothing, one) == Counts(0, 1, 0)
