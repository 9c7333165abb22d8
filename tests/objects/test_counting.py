import itertools

import numpy as np
import pytest
from scipy import ndimage

from napari_superpixel_crf.objects._counting import Counting, fill_holes
from napari_superpixel_crf.objects._split import Basins, Hints

VOXEL = (1.0, 1.0, 1.0)
# The last two are cut into several tasks.
SHAPES = [(1, 1, 1), (1, 1, 50), (1, 50, 1), (1, 40, 70), (9, 20, 21), (1, 900, 700), (40, 110, 130)]


def blotches(shape, sigma=2.0):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), sigma) > 0


@pytest.mark.parametrize("largest", [0, 6, 1e9])
@pytest.mark.parametrize("shape", SHAPES)
def test_holes_are_the_small_gaps_that_touch_no_edge(shape, largest):
    mask = ndimage.binary_dilation(blotches(shape, 0.7))
    gaps = ndimage.label(~mask)[0]
    filled = np.bincount(gaps.ravel()) <= largest
    for axis in np.flatnonzero(np.array(shape) > 1):
        filled[gaps.take([0, -1], axis)] = False
    expected = mask | filled[gaps]
    fill_holes(mask, largest)
    np.testing.assert_array_equal(mask, expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_with_no_waist_the_objects_are_the_connected_components(shape):
    mask = blotches(shape)
    hints = Hints(np.zeros(shape, np.int32), np.ones(1), np.ones(1))
    found = Counting(8, 0, 0, 0, 1e3, 0).number(Basins(mask, VOXEL, 8, hints))
    expected, count = ndimage.label(mask, ndimage.generate_binary_structure(3, 2))
    np.testing.assert_array_equal(found > 0, mask)
    assert found.max() == count == len(np.unique(found[mask] * np.int64(count + 1) + expected[mask]))


@pytest.mark.parametrize("shape", [(1, 30, 40), (7, 12, 14)])
def test_each_pixel_shares_the_basin_of_its_steepest_neighbour(shape):
    mask, voxel, rng = blotches(shape), (1.7, 1.0, 1.2), np.random.default_rng(1)
    regions = np.arange(mask.size, dtype=np.int32).reshape(shape)
    hints = Hints(regions, *rng.uniform(0.8, 1, (2, mask.size)))
    basins = Basins(mask, voxel, 0, hints)
    heights = ndimage.distance_transform_edt(mask, voxel) * hints.relief.reshape(shape)
    moves = [np.array(move) for move in itertools.product((-1, 0, 1), repeat=3) if 0 < np.abs(move).sum() <= 2]
    summits = 0
    for here in np.argwhere(mask):
        near = [here + move for move in moves if (here + move >= 0).all() and (here + move < shape).all()]
        rises = [(heights[*there] - heights[*here]) / np.linalg.norm((there - here) * voxel) for there in near]
        summits += max(rises) <= 0
        assert max(rises) <= 0 or basins.labels[*here] == basins.labels[*near[np.argmax(rises)]]
    assert basins.labels.max() == summits
    np.testing.assert_allclose(basins.certainty, np.bincount(basins.labels[mask], hints.certainty[mask.ravel()]), 1e-5)
