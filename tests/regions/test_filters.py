import numpy as np
import pytest
from scipy import ndimage
from skimage.filters import gabor

from napari_superpixel_crf.regions._filters import CoarseGrid, correlate, despike, gabor_magnitude, gaussian, whole_box

# The last is larger than one task, and its lines are longer than one piece.
SHAPES = [(1, 1, 1), (1, 1, 9), (1, 9, 1), (2, 3, 4), (5, 23, 31), (3, 21, 2311)]


def noise(shape):
    return np.random.default_rng(0).random(shape, np.float32)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("n_taps", [1, 3, 15])
@pytest.mark.parametrize("shape", SHAPES)
def test_correlate_equals_scipy(shape, n_taps, axis):
    array, taps = noise(shape), np.random.default_rng(1).normal(size=n_taps)
    expected = ndimage.correlate1d(array, taps, axis, mode="nearest")
    np.testing.assert_allclose(correlate(array, taps, axis), expected, atol=1e-5)


@pytest.mark.parametrize("sigmas", [(0, 0, 0), (0.1, 0.4, 0.8), (2, 0, 5)])
@pytest.mark.parametrize("shape", SHAPES)
def test_gaussian_equals_scipy(shape, sigmas):
    array = noise(shape)
    expected = ndimage.gaussian_filter(array, sigmas, mode="nearest", truncate=3)
    np.testing.assert_allclose(gaussian(array, sigmas), expected, atol=1e-5)
    np.testing.assert_array_equal(array, noise(shape))


def test_gaussian_leaves_leading_axes_alone_in_any_layout():
    array = noise((3, 20, 30, 2)).astype(np.float64).T[::-1]
    expected = ndimage.gaussian_filter(array, (0, 1, 2, 0), mode="nearest", truncate=3)
    np.testing.assert_allclose(gaussian(array, (1, 2, 0)), expected, atol=1e-5)


@pytest.mark.parametrize("wavelength", [4.0, 6.0])
def test_gabor_agrees_with_scikit_image_in_each_slice(wavelength):
    volume = noise((2, 40, 48))
    for found, plane in zip(gabor_magnitude(volume, wavelength), volume, strict=True):
        detail = plane - ndimage.gaussian_filter(plane, wavelength, mode="nearest")
        responses = [
            np.hypot(*gabor(detail, 1 / wavelength, angle, mode="nearest")) for angle in np.arange(4) * np.pi / 4
        ]
        expected = np.mean(responses, axis=0)
        # scikit-image cuts its diagonal kernels shorter.
        assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)


def test_gabor_ignores_the_offset():
    plane = noise((1, 30, 30))
    np.testing.assert_allclose(gabor_magnitude(plane + 10, 6), gabor_magnitude(plane, 6), atol=1e-5)


@pytest.mark.parametrize("row", [0, 1, 5, -2, -1])
@pytest.mark.parametrize("value", [-9, 9])
def test_a_pair_of_hot_or_dead_pixels_goes_in_any_row(row, value):
    planes = np.zeros((1, 2, 11, 12), np.float32)
    planes[..., row, 4:6] = value
    assert not despike(planes).any()


@pytest.mark.parametrize("levels", [3, 1000], ids=["ties", "distinct"])
def test_despiking_clips_to_the_third_lowest_and_highest_of_nine(levels):
    planes = np.random.default_rng(0).integers(0, levels, (2, 3, 40, 50)).astype(np.float32)
    low, high = (ndimage.rank_filter(planes, rank, (1, 1, 3, 3)) for rank in (2, 6))
    np.testing.assert_array_equal(despike(planes)[..., 1:-1, 1:-1], planes.clip(low, high)[..., 1:-1, 1:-1])


@pytest.mark.parametrize(("shape", "steps"), [((1, 9, 14), (1, 2, 2)), ((7, 13, 5), (2, 4, 1)), ((1, 1, 1), (1, 8, 8))])
def test_cells_are_interpolated_as_scipy_does(shape, steps):
    values = np.random.default_rng(0).random(-(-np.array(shape) // steps), np.float32)
    places = np.indices(shape) / np.reshape(steps, (3, 1, 1, 1))
    expected = ndimage.map_coordinates(values, places, order=1, mode="nearest")
    np.testing.assert_allclose(CoarseGrid(values, steps).at(whole_box(shape)), expected, atol=1e-5)


@pytest.mark.parametrize("start", [1, 6, 8])
def test_a_tile_has_the_coarse_cells_of_the_whole_image(start):
    pixels = np.random.default_rng(0).random((1, 1, 64), np.float32)
    whole = CoarseGrid(pixels, (1, 1, 1)).coarser((0, 0, 1), (1, 1, 4), (0, 0, 0)).at(whole_box(pixels.shape))
    tile = CoarseGrid(pixels[..., start:], (1, 1, 1)).coarser((0, 0, 1), (1, 1, 4), (0, 0, start))
    np.testing.assert_allclose(tile.at(whole_box((1, 1, 64 - start)))[..., 12:], whole[..., start + 12 :], atol=1e-5)


@pytest.mark.parametrize("sigmas", [(0, 0, 0), (0, 1.3, 0.7), (1, 2.5, 3)])
def test_a_blur_of_some_pixels_equals_those_of_the_whole_blur(sigmas):
    volume = np.random.default_rng(0).random((2, 7, 19, 23), np.float32)
    box = slice(1, None, 2), slice(2, None, 4), slice(0, None, 3)
    kept = gaussian(volume, sigmas, box)
    np.testing.assert_allclose(kept, gaussian(volume, sigmas)[:, *box], atol=1e-6)
    assert not np.shares_memory(kept, volume)
