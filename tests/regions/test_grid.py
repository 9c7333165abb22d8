import numpy as np
import pytest
from scipy import ndimage

from napari_superpixel_crf.objects._morphology import link_nodes, link_pixels
from napari_superpixel_crf.regions._filters import Cells, whole_box
from napari_superpixel_crf.regions._graph import diffused, flooded


@pytest.mark.parametrize(("shape", "steps"), [((1, 9, 14), (1, 2, 2)), ((7, 13, 5), (2, 4, 1)), ((1, 1, 1), (1, 8, 8))])
def test_cells_are_interpolated_as_scipy_does(shape, steps):
    values = np.random.default_rng(0).random(-(-np.array(shape) // steps), np.float32)
    places = np.indices(shape) / np.reshape(steps, (3, 1, 1, 1))
    expected = ndimage.map_coordinates(values, places, order=1, mode="nearest")
    np.testing.assert_allclose(Cells(values, steps).at(whole_box(shape)), expected, atol=1e-5)


@pytest.mark.parametrize("start", [1, 6, 8])
def test_a_tile_has_the_coarse_cells_of_the_whole_image(start):
    pixels = np.random.default_rng(0).random((1, 1, 64), np.float32)
    whole = Cells(pixels, (1, 1, 1)).coarser((0, 0, 1), (1, 1, 4), (0, 0, 0)).at(whole_box(pixels.shape))
    tile = Cells(pixels[..., start:], (1, 1, 1)).coarser((0, 0, 1), (1, 1, 4), (0, 0, start))
    np.testing.assert_allclose(tile.at(whole_box((1, 1, 64 - start)))[..., 12:], whole[..., start + 12 :], atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 30, 40), (6, 9, 11), (1, 40, 1)])
def test_strokes_are_the_components_of_each_class(shape):
    labels = np.random.default_rng(0).choice(3, shape, p=[0.8, 0.1, 0.1]).astype(np.uint8)
    where = np.flatnonzero(labels)
    found = link_pixels(where, labels.take(where), shape)
    expected = sum(ndimage.label(labels == value, np.ones((3, 3, 3)))[0] * 1000 ** (value - 1) for value in (1, 2))
    assert len(set(zip(found, expected.take(where), strict=True))) == found.max() + 1 == len(np.unique(expected)) - 1


def test_values_travel_along_a_chain_as_far_as_its_edges_let_them():
    ends = np.array([[0, 1, 2, 3], [1, 2, 3, 4]], np.int32)
    np.testing.assert_allclose(flooded([0, 0, 1, 0, 0], ends, np.array([0.5, 0.8, 0, 1]), 2), [0.4, 0.8, 1, 0, 0])
    np.testing.assert_allclose(diffused([3, 0, 3, 7, 7], ends, np.array([1, 1, 0, 1]), 60)[2:], [1.5, 7, 7], atol=0.05)
    assert link_nodes(ends, np.array([True, True, False, True, True])).tolist() == [0, 0, 1, 2, 2]
