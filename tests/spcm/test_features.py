import numpy as np
import pytest
from scipy import stats

from napari_superpixel_crf import InputError
from napari_superpixel_crf.regions._graph import RegionGraph
from napari_superpixel_crf.spcm.features import superpixel_features, superpixels


def slow_features(grey, labels, spacing):
    """One region at a time, from the definitions."""
    slope = np.linalg.norm(np.gradient(grey.astype(float), *spacing), axis=0)
    cell = np.prod(spacing)
    rows = []
    for region in range(labels.max() + 1):
        inside = labels == region
        values = grey[inside].astype(float)
        padded = np.pad(inside, 1)
        border = sum(np.diff(padded, axis=axis).sum() * cell / step for axis, step in enumerate(spacing))
        size = inside.sum() * cell
        rows.append(
            [
                values.mean(),
                values.std(),
                stats.entropy(np.histogram(values, 16, (0, 1))[0], base=2),
                slope[inside].mean(),
                np.sqrt(size) / border if grey.ndim == 2 else np.cbrt(size) / np.sqrt(border),
                inside.sum() / np.prod([np.ptp(places) + 1 for places in np.nonzero(inside)]),
            ]
        )
    return rows


def test_a_worked_example():
    """A 2 × 2 square in the corner of a ramp, and the L around it."""
    grey = np.tile(np.float32([0, 0.5, 1]), (1, 3, 1))
    graph = RegionGraph(np.array([[[0, 0, 1], [0, 0, 1], [1, 1, 1]]]))
    square, corner = superpixel_features(grey, graph)
    assert square == pytest.approx([0.25, 0.25, 1, 0.5, 2 / 8, 1])
    assert corner == pytest.approx([0.7, 0.4, 1.370951, 0.5, 5**0.5 / 12, 5 / 9])


def test_a_cube_is_judged_by_its_physical_shape():
    voxel = (2.0, 1.0, 1.0)
    graph = RegionGraph(np.zeros((2, 4, 4), int), voxel)
    assert superpixel_features(np.ones((2, 4, 4)), graph, voxel)[0] == pytest.approx([1, 0, 0, 0, 6**-0.5, 1])


@pytest.mark.parametrize(
    ("shape", "voxel"),
    [((1, 31, 40), (1, 1, 1)), ((1, 20, 33), (1, 2, 1)), ((9, 14, 17), (1, 1, 1)), ((5, 14, 17), (4, 1, 1.5))],
)
def test_features_equal_the_slow_reference(shape, voxel):
    grey = np.random.default_rng(0).normal(0.5, 0.25, shape).clip(0, 1).astype(np.float32)
    graph = superpixels(grey, voxel, 5, 0.1)
    flat = (grey[0], graph.labels[0], voxel[1:]) if shape[0] == 1 else (grey, graph.labels, voxel)
    np.testing.assert_allclose(superpixel_features(grey, graph, voxel), slow_features(*flat), rtol=1e-5, atol=1e-6)


def test_supervoxels_follow_the_spacing():
    assert set(superpixels(np.zeros((4, 16, 16), np.float32), (4, 1, 1), 8, 0.1).areas) == {2 * 8 * 8}


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 15, 100), (1, 100, 15), (1, 16, 16), (40, 8, 8)])
def test_an_image_smaller_than_two_superpixels_is_refused(shape):
    with pytest.raises(InputError, match="too small for superpixels of size 16"):
        superpixels(np.zeros(shape, np.float32), (1, 1, 1), 16, 0.1)
