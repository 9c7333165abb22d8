import numpy as np
import pytest
from skimage.measure import find_contours, points_in_poly

from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.objects._outlines import trace_outlines


def noise(seed, shape=(14, 17)):
    """Labels full of single pixels, thin lines, holes and corner contacts."""
    rng = np.random.default_rng(seed)
    return rng.choice(3, shape, p=rng.dirichlet([2, 4, 1]))


def area(polygon):
    y, x = polygon.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def test_one_pixel_is_a_diamond():
    outlines = trace_outlines(np.array([[0, 7]]))
    assert outlines.polygons()[0].tolist() == [[-0.5, 1], [0, 1.5], [0.5, 1], [0, 0.5]]
    assert outlines.ids.tolist() == [7]


@pytest.mark.parametrize("seed", range(20))
def test_rings_enclose_exactly_their_objects_pixels(seed):
    labels = noise(seed)
    outlines = trace_outlines(labels)
    centres = np.argwhere(np.ones_like(labels))
    painted = np.zeros(labels.size, int)
    for polygon, number, hole in zip(outlines.polygons(), outlines.ids, outlines.holes, strict=True):
        painted += points_in_poly(centres, polygon) * (-number if hole else number)
    assert np.array_equal(painted, labels.ravel())


@pytest.mark.parametrize("seed", range(20))
def test_rings_have_the_areas_of_scikit_images_contours(seed):
    labels = noise(seed)
    expected = [area(contour) for number in (1, 2) for contour in find_contours(np.pad(labels == number, 1), 0.5)]
    assert sorted(map(area, trace_outlines(labels).polygons())) == sorted(expected)


@pytest.mark.parametrize("seed", range(20))
def test_no_ring_is_degenerate(seed):
    for polygon in trace_outlines(noise(seed)).polygons():
        before, after = polygon - np.roll(polygon, 1, axis=0), np.roll(polygon, -1, axis=0) - polygon
        assert len(np.unique(polygon, axis=0)) == len(polygon) >= 4
        assert np.all(before[:, 0] * after[:, 1] != before[:, 1] * after[:, 0])


def test_a_volume_is_outlined_slice_by_slice():
    labels = noise(0, (3, 8, 9))
    expected = [
        [[z, *corner] for corner in polygon.tolist()]
        for z, plane in enumerate(labels)
        for polygon in trace_outlines(plane).polygons()
    ]
    assert [polygon.tolist() for polygon in trace_outlines(labels).polygons()] == expected


@pytest.mark.parametrize("shape", [(4, 5), (2, 4, 5)])
def test_no_objects_give_no_rings(shape):
    outlines = trace_outlines(np.zeros(shape, bool))
    assert outlines.polygons() == []
    assert len(outlines.nearest(np.zeros(len(shape)), 3)) == 0


def test_nearest_prefers_the_points_own_slice():
    labels = np.zeros((2, 1, 9), int)
    labels[0, 0, 0], labels[1, 0, ::4] = 1, (2, 3, 4)
    assert trace_outlines(labels).nearest(np.array([1, 0, 0]), 2).ids.tolist() == [2, 3]


@pytest.mark.parametrize("labels", [np.zeros(4, int), np.zeros((4, 4))])
def test_other_arrays_are_refused(labels):
    with pytest.raises(InputError, match="integer labels"):
        trace_outlines(labels)
