import numpy as np
import pytest

from napari_superpixel_crf import InputError
from napari_superpixel_crf.regions.drawing import region_at, shape_pixels

Y, X = np.mgrid[:30, :40]


def covered(shape, *arguments):
    mask = np.zeros(shape, bool)
    mask[shape_pixels(shape, *arguments)] = True
    return mask


def test_a_click_takes_its_region_and_nothing_off_the_image():
    regions = np.array([[0, 0, 1], [2, 1, 1]])
    assert np.transpose(region_at(regions, (0.6, 0.7))).tolist() == [[0, 2], [1, 1], [1, 2]]
    assert all(regions[region_at(regions, point)].size == 0 for point in ((-1, 0), (0, 3)))


def test_an_ellipse_is_filled_and_cut_at_the_border():
    distance = np.hypot((Y - 4) / 8, (X - 20) / 15)
    mask = covered(Y.shape, "ellipse", [(-4, 5), (-4, 35), (12, 35), (12, 5)])
    assert mask[distance < 0.99].all() and not mask[distance > 1].any()


@pytest.mark.parametrize("seed", range(5))
def test_a_line_covers_the_pixels_within_half_its_width(seed):
    ends = np.random.default_rng(seed).uniform(-5, 40, (2, 2))
    along = np.linspace(*ends, 2000)
    distance = np.hypot(Y[..., None] - along[:, 0], X[..., None] - along[:, 1]).min(axis=-1)
    mask = covered(Y.shape, "line", ends, 5)
    assert mask[distance < 2.5].all() and not mask[distance > 2.52].any()


def test_a_shape_stays_in_its_slice():
    corners = [(1.5, 1.5), (1.5, 4.5), (3.5, 4.5), (3.5, 1.5)]
    expected = np.zeros((3, 6, 6), bool)
    expected[1, 2:4, 2:5] = True
    assert np.array_equal(covered(expected.shape, "rectangle", [(1, *corner) for corner in corners]), expected)
    assert not covered(expected.shape, "rectangle", [(-1, *corner) for corner in corners]).any()
    with pytest.raises(InputError, match="one slice"):
        shape_pixels(expected.shape, "line", [(0, 1, 1), (1, 3, 3)])
