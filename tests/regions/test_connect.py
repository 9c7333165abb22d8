import numpy as np
import pytest
from skimage import measure

from napari_superpixel_crf.regions._connect import connect


def connected(clusters, min_area, planes=None, colours=None, across_slices=True):
    clusters = np.array(clusters, np.int32)
    planes = np.zeros((1, *clusters.shape)) if planes is None else planes
    colours = np.zeros((1, clusters.max() + 1)) if colours is None else colours
    return connect(clusters, np.array(planes, np.float32), np.array(colours, np.float32), min_area, across_slices)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 30), (1, 30, 1), (30, 1, 1), (1, 40, 50), (7, 12, 13)])
@pytest.mark.parametrize("n", [2, 4])
def test_without_a_minimum_the_regions_are_the_connected_components(shape, n):
    clusters = np.random.default_rng(n).integers(0, n, shape)
    np.testing.assert_array_equal(connected(clusters, 1), measure.label(clusters + 1, connectivity=1) - 1)


@pytest.mark.parametrize("seed", range(5))
def test_each_cluster_keeps_one_connected_region(seed):
    clusters = np.random.default_rng(seed).integers(0, 9, (4, 15, 16))
    regions = connected(clusters, clusters.size)
    np.testing.assert_array_equal(np.unique(regions), np.arange(9))
    assert measure.label(regions + 1, connectivity=1).max() == 9


@pytest.mark.parametrize(("stray", "region"), [(0.2, 0), (0.8, 1)])
def test_a_stray_pixel_joins_the_neighbour_of_nearest_colour(stray, region):
    regions = connected([[[0, 0, 2, 1, 1, 2, 2]]], 2, [[[[0, 0, stray, 1, 1, 0.5, 0.5]]]], [[0, 1, 0.5]])
    assert regions.tolist() == [[[0, 0, region, 1, 1, 2, 2]]]


@pytest.mark.parametrize(("shape", "across_slices"), [((1, 90, 20), True), ((35, 6, 7), True), ((9, 11, 7), False)])
@pytest.mark.parametrize("min_area", [1, 4])
def test_the_bands_leave_no_seams(monkeypatch, shape, across_slices, min_area):
    rng = np.random.default_rng(0)
    clusters = rng.integers(0, 3, shape) + 3 * np.arange(shape[0])[:, None, None] * (not across_slices)
    arguments = clusters, min_area, rng.random((2, *shape)), rng.random((2, clusters.max() + 1)), across_slices
    whole = connected(*arguments)
    monkeypatch.setattr("napari_superpixel_crf.regions._connect._BAND_PIXELS", 1)
    monkeypatch.setattr("napari_superpixel_crf.regions._connect._STRAYS_PER_TASK", 5)
    np.testing.assert_array_equal(connected(*arguments), whole)


def test_a_stray_pixel_can_be_kept_in_its_slice():
    clusters, colours = [[[0, 0, 1, 0]], [[2, 2, 2, 2]]], [[1, 1, 0]]
    assert connected(clusters, 2, colours=colours)[0, 0, 3] == 2
    assert connected(clusters, 2, colours=colours, across_slices=False)[0, 0, 3] == 1
