"""What both superpixel methods promise."""

import numpy as np
import pytest
from skimage import data, measure, metrics

from napari_superpixel_crf import Image, _parallel, quickshift, slic

TISSUE = data.immunohistochemistry()
pytestmark = pytest.mark.parametrize("method", [slic, quickshift])
ENCODINGS = {
    "16 bits": lambda pixels: pixels.astype(np.uint16) * 257,
    "12 bits": lambda pixels: np.rint(pixels / 255 * 4095).astype(np.uint16),
    "0 to 1": lambda pixels: pixels / 255,
    "0 to 255": lambda pixels: pixels.astype(np.float32),
    "big-endian": lambda pixels: pixels.astype(">i4"),
}


def regions_of(method, pixels):
    regions = method(Image(pixels, channel_axis=-1))
    assert (regions.shape, regions.dtype) == (pixels.shape[:-1], np.int32)
    assert measure.label(regions + 1, connectivity=1).max() == len(np.unique(regions)) == regions.max() + 1
    return regions


def disagreement(method, first, second):
    return metrics.adapted_rand_error(regions_of(method, first) + 1, regions_of(method, second) + 1)[0]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_pixel_type_does_not_matter(method, encoding, channels):
    pixels = TISSUE[:150, :150, :channels]
    assert disagreement(method, pixels, ENCODINGS[encoding](pixels)) < 0.05  # 12 bits round the values


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("gain", "offset"), [(1e-20, 0), (1e20, 0), (1e-3, 1000)])
def test_the_range_of_floats_does_not_matter(method, gain, offset, channels):
    pixels = TISSUE[:150, :150, :channels] - 100.0
    assert disagreement(method, pixels, pixels * gain + offset) < 0.01


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_one_bad_pixel_does_little_harm(method, value, channels):
    pixels = TISSUE[:150, :150, :channels] / 255
    damaged = pixels.copy()
    damaged[75, 75] = value
    assert disagreement(method, pixels, damaged) < 0.03


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 2, 3), (50, 1, 2), (2, 1, 1, 3), (3, 25, 25, 4)])
@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_tiny_and_constant_images_give_few_regions(method, shape, value):
    assert regions_of(method, np.full(shape, value)).max() < 15


def test_the_thread_count_does_not_matter(method, monkeypatch):
    pooled = regions_of(method, TISSUE)
    monkeypatch.setattr(_parallel, "N_THREADS", 1)
    np.testing.assert_array_equal(regions_of(method, TISSUE), pooled)
