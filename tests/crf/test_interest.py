import numpy as np

from napari_superpixel_crf.crf._potentials.detectors import Detection
from napari_superpixel_crf.crf._potentials.interest import pair_features


def features_of(appearance, areas, pairs):
    """`pairs` lists (region, interest region, overlap)."""
    regions, interests, overlap = map(np.array, zip(*pairs, strict=True))
    labels = np.ones(interests.max() + 1, bool)
    found = Detection(regions, interests, overlap, labels, np.zeros((len(pairs), 0)))
    return pair_features(np.array(appearance, np.float32), np.array(areas, np.int32), found)


def test_equation_8_by_hand():
    # The interest region holds 10 pixels of (2, 4) and 30 of (14, 20), so its feature is (11, 16).
    found = features_of([[2, 4], [14, 20], [99, 99]], [10, 60, 5], [(0, 0, 1.0), (1, 0, 0.5)])
    np.testing.assert_allclose(found, [[1, 15, 14 / 11, 20 / 16], [0.5, 5, 2 / 11, 4 / 16]], rtol=1e-3)


def test_a_region_that_is_all_of_its_interest_region_has_a_ratio_of_one():
    found = features_of([[2, 4], [14, 20]], [10, 60], [(0, 0, 1.0), (1, 1, 0.25), (1, 2, 0.75)])
    np.testing.assert_allclose(found, [[1, 0, 1, 1], [0.25, 0, 1, 1], [0.75, 0, 1, 1]], atol=1e-5)


def test_features_that_cross_zero_keep_their_distance_and_a_positive_ratio():
    found = features_of([[-3, 0], [3, 0]], [10, 10], [(0, 0, 1.0), (1, 0, 1.0)])
    np.testing.assert_allclose(found[:, 1], 3, rtol=1e-5)
    assert ((found[:, 2:] > 0) & (found[:, 2:] <= 2)).all()
