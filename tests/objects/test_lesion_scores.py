import numpy as np

from napari_superpixel_crf.objects._scores import Counts, count_lesions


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
