import numpy as np
import pytest
from skimage import color

from napari_superpixel_crf.regions._colour import rgb_to_lab, rgb_to_luv


@pytest.mark.parametrize(("ours", "theirs"), [(rgb_to_lab, color.rgb2lab), (rgb_to_luv, color.rgb2luv)])
def test_the_colour_cube_agrees_with_scikit_image(ours, theirs):
    levels = np.linspace(0, 1, 40) ** 2  # dense near black, where both curves are straight
    planes = np.array(np.meshgrid(levels, levels, levels), np.float32)
    converted = ours(planes)
    assert converted.dtype == np.float32
    np.testing.assert_allclose(converted, theirs(planes.astype(float), channel_axis=0), atol=1e-3)


@pytest.mark.parametrize("convert", [rgb_to_lab, rgb_to_luv])
def test_values_beyond_the_range_are_clipped(convert):
    planes = np.random.default_rng(0).uniform(-2, 3, (3, 1, 8, 8)).astype(np.float32)
    np.testing.assert_array_equal(convert(planes), convert(planes.clip(0, 1)))
