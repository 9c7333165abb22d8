import numpy as np
import pytest
from scipy import ndimage

from napari_superpixel_crf.objects._morphology import depth_map, link_pixels

SHAPES = [(1, 1, 1), (1, 1, 40), (1, 40, 1), (40, 1, 1), (1, 37, 53), (9, 14, 17), (1, 300, 450)]


@pytest.mark.parametrize("voxel", [(1.0, 1.0, 1.0), (3.7, 1.0, 1.4), (0.3, 2.0, 1.0)])
@pytest.mark.parametrize("filled", [0, 0.5, 0.97, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_depth_equals_scipy(shape, filled, voxel):
    rng = np.random.default_rng(0)
    mask = rng.random(shape) < filled
    mask.flat[rng.integers(mask.size)] = False
    found = depth_map(mask, voxel)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, ndimage.distance_transform_edt(mask, voxel), rtol=1e-5)


@pytest.mark.parametrize("view", [np.asfortranarray, np.transpose, np.flip])
def test_the_layout_in_memory_does_not_count(view):
    mask = view(np.random.default_rng(0).random((5, 12, 14)) < 0.9)
    np.testing.assert_allclose(depth_map(mask, (1.0, 1.0, 1.0)), ndimage.distance_transform_edt(mask), rtol=1e-5)


def test_the_edge_of_the_image_is_not_background():
    depth = depth_map(np.ones((2, 5, 6), bool), (1.0, 1.0, 1.0))
    assert np.isfinite(depth).all()
    assert depth.min() > 1000


@pytest.mark.parametrize("shape", [(1, 30, 40), (6, 9, 11), (1, 40, 1)])
def test_strokes_are_the_components_of_each_class(shape):
    labels = np.random.default_rng(0).choice(3, shape, p=[0.8, 0.1, 0.1]).astype(np.uint8)
    where = np.flatnonzero(labels)
    found = link_pixels(where, labels.take(where), shape)
    expected = sum(ndimage.label(labels == value, np.ones((3, 3, 3)))[0] * 1000 ** (value - 1) for value in (1, 2))
    assert len(set(zip(found, expected.take(where), strict=True))) == found.max() + 1 == len(np.unique(expected)) - 1
