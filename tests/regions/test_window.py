import numpy as np
import pytest

from napari_superpixel_crf import Image
from napari_superpixel_crf.regions._window import SAMPLE_SIZE, robust_range, sample, scaled_planes


def noise(shape):
    return np.random.default_rng(0).integers(0, 100, shape)


def planes(array, channel_axis=None):
    image = Image(array, channel_axis)
    return scaled_planes(image, *robust_range(image))


@pytest.mark.parametrize("shape", [(20, 30, 2), (4, 20, 30, 3), (400, 400, 2)])
def test_planes_equal_the_formula(shape):
    pixels = noise(shape) * np.arange(1, shape[-1] + 1)
    low, high = np.percentile(pixels.reshape(-1, shape[-1]), [0.1, 99.9], axis=0)
    found = planes(pixels, -1)
    assert (found.dtype, found.ndim, found.flags.c_contiguous) == (np.float32, 4, True)
    np.testing.assert_allclose(found.squeeze(), np.moveaxis((pixels - low) / (high - low), -1, 0), atol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [
        ("u1", 2, 50), ("i1", 2, -100), (">u2", 600, 0), ("i2", 600, -30_000), ("u4", 1, 4 * 10**9), ("i8", 1, 10**15),
        ("f2", 1, 0), ("f4", 1e-20, 0), ("f4", 1e30, 0), ("f8", 1e-3, 1e6), ("f8", 1e200, 0),
    ],
)  # fmt: skip
def test_type_gain_and_offset_do_not_count(dtype, gain, offset):
    pixels = noise((50, 60))
    np.testing.assert_allclose(planes((pixels * gain + offset).astype(dtype)), planes(pixels), atol=1e-5)


def test_the_sample_is_bounded_and_repeatable():
    image = Image(noise((300, 300)))
    assert sample(image).shape == (SAMPLE_SIZE, 1)
    np.testing.assert_array_equal(sample(image), sample(image))


def test_hot_and_dead_pixels_do_not_set_the_range():
    pixels = noise((100, 100)).astype(float)
    pixels[0, :3], pixels[1, :3] = 1e300, -1e300
    np.testing.assert_array_equal(robust_range(Image(pixels)), [[0], [99]])
    assert np.isfinite(planes(pixels) ** 2).all()


@pytest.mark.parametrize("size", [100, 1000])
def test_a_speck_on_a_flat_background_spans_the_range(size):
    pixels = np.zeros((size, size), np.float32)
    pixels[5:7, 5:7] = 1e-6
    np.testing.assert_allclose(planes(pixels)[0, 0], pixels > 0)


@pytest.mark.parametrize("value", [0, 7, -1e30, True, np.nan, np.inf])
def test_a_constant_image_becomes_zero(value):
    np.testing.assert_array_equal(planes(np.full((4, 5), value)), np.zeros((1, 1, 4, 5)))


@pytest.mark.parametrize("gap", [np.nan, np.inf, -np.inf])
def test_gaps_take_the_nearest_value_and_the_image_keeps_them(gap):
    pixels = np.array([[10, gap, gap, 20, 30, gap]], np.float32)
    np.testing.assert_allclose(planes(pixels).ravel(), [0, 0, 0.5, 0.5, 1, 1], atol=0.01)
    assert np.isfinite(pixels).sum() == 3
