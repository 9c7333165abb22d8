from collections import Counter

import numpy as np
import pytest
from scipy import ndimage
from skimage import measure

from napari_superpixel_crf.objects._morphology import link_nodes
from napari_superpixel_crf.regions._graph import RegionGraph, diffused, flooded

SHAPES = [(1, 1, 1), (1, 1, 9), (1, 9, 1), (9, 1, 1), (1, 23, 31), (5, 11, 7)]


def random_labels(shape, n):
    drawn = np.random.default_rng(n).integers(0, n, shape)
    return np.unique(drawn, return_inverse=True)[1].reshape(shape)


def borders_by_brute_force(labels, voxel):
    borders = Counter()
    for pixel in np.ndindex(labels.shape):
        for axis in range(3):
            other = tuple(np.add(pixel, np.eye(3, dtype=int)[axis]))
            if other[axis] < labels.shape[axis] and labels[pixel] != labels[other]:
                borders[tuple(sorted((labels[pixel], labels[other])))] += np.prod(voxel) / voxel[axis]
    return borders


@pytest.mark.parametrize("n", [1, 3, 40, 1000])  # 40 scattered regions have more edges than the first attempt holds
@pytest.mark.parametrize("shape", SHAPES)
def test_edges_and_borders_equal_brute_force(shape, n):
    labels, voxel = random_labels(shape, n), (2.5, 1.0, 1.5)
    graph, expected = RegionGraph(labels, voxel), borders_by_brute_force(labels, voxel)
    assert graph.edges.shape == (len(expected), 2)
    assert dict(zip(map(tuple, graph.edges), graph.borders, strict=True)) == pytest.approx(dict(expected))
    perimeters = [sum(size for pair, size in expected.items() if region in pair) for region in range(graph.n)]
    np.testing.assert_allclose(graph.perimeters, perimeters)
    assert (graph.edges.dtype, graph.borders.dtype) == (np.int32, np.float32)


@pytest.mark.parametrize("shape", [(1, 100, 12), (35, 6, 7)])
@pytest.mark.parametrize("scattered", [True, False])
def test_the_bands_leave_no_seams(monkeypatch, shape, scattered):
    labels = random_labels(shape, 30) if scattered else measure.label(random_labels(shape, 3) + 1, connectivity=1) - 1
    whole = RegionGraph(labels, (2.5, 1.0, 1.5))
    monkeypatch.setattr("napari_superpixel_crf.regions._graph._BAND_PIXELS", 1)
    np.testing.assert_equal(vars(RegionGraph(labels, (2.5, 1.0, 1.5))), vars(whole))


def test_touching_regions_by_hand():
    graph = RegionGraph(np.arange(6).reshape(1, 1, 6))
    one, other = np.isin(range(6), [0, 1, 5]), np.isin(range(6), [2, 3])
    assert np.flatnonzero(graph.touching(one, other)).tolist() == [1, 2]


@pytest.mark.parametrize("shape", SHAPES)
def test_statistics_equal_scipy(shape):
    labels = random_labels(shape, 6)
    planes = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    graph, index = RegionGraph(labels), np.unique(labels)
    np.testing.assert_array_equal(graph.areas, np.bincount(labels.ravel()))
    np.testing.assert_allclose(graph.centroids, ndimage.center_of_mass(np.ones(shape), labels, index), atol=1e-5)
    np.testing.assert_allclose(graph.means(planes).T, [ndimage.mean(p, labels, index) for p in planes], atol=1e-6)


@pytest.mark.parametrize("values", [np.arange(5) > 2, np.arange(10.0)[::2], np.float32([0.5, np.nan, 2, 3, 4])])
def test_paint_is_indexing(values):
    labels = random_labels((2, 400, 401), 5)
    painted = RegionGraph(labels).paint(values)
    np.testing.assert_array_equal(painted, values[labels], strict=True)


def test_one_region_may_touch_all_the_others():
    labels = np.zeros((1, 600, 600), np.int32)
    labels[0, ::2, ::2] = np.arange(1, 90_001).reshape(300, 300)
    np.testing.assert_array_equal(np.sort(RegionGraph(labels).edges[:, 1]), np.arange(1, 90_001))


def test_arrays_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="negative"):
        RegionGraph(np.array([[[0, -1]]]))
    graph = RegionGraph(np.array([[[0, 1]]]))
    with pytest.raises(ValueError, match="do not fit"):
        graph.means(np.zeros((1, 1, 1, 1)))
    with pytest.raises(ValueError, match="1 values"):
        graph.paint(np.zeros(1))


def test_values_travel_along_a_chain_as_far_as_its_edges_let_them():
    ends = np.array([[0, 1, 2, 3], [1, 2, 3, 4]], np.int32)
    np.testing.assert_allclose(flooded([0, 0, 1, 0, 0], ends, np.array([0.5, 0.8, 0, 1]), 2), [0.4, 0.8, 1, 0, 0])
    np.testing.assert_allclose(diffused([3, 0, 3, 7, 7], ends, np.array([1, 1, 0, 1]), 60)[2:], [1.5, 7, 7], atol=0.05)
    assert link_nodes(ends, np.array([True, True, False, True, True])).tolist() == [0, 0, 1, 2, 2]
