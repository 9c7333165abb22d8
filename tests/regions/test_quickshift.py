import numpy as np
import pytest
from skimage import data, metrics, segmentation

from napari_superpixel_crf import Image, InputError, quickshift
from napari_superpixel_crf.regions._colour import rgb_to_lab
from napari_superpixel_crf.regions._quickshift import find_modes, quickshift_planes

TISSUE = data.immunohistochemistry()[:200, :220]


def planes_of(pixels):
    return np.moveaxis(pixels, -1, 0)[:, None].astype(np.float32)


def disagreement(first, second):
    return metrics.adapted_rand_error(first + 1, second + 1)[0]


@pytest.mark.parametrize(("kernel_size", "max_dist"), [(3, 10), (1, 4), (2.5, 30), (2, np.inf)])
def test_trees_agree_with_scikit_image(kernel_size, max_dist):
    ours = find_modes(rgb_to_lab(planes_of(TISSUE / 255)), kernel_size, max_dist)[0]
    assert disagreement(segmentation.quickshift(TISSUE, kernel_size=kernel_size, max_dist=max_dist), ours) <= 0.005


@pytest.mark.parametrize("shape", [(40, 50, 1), (40, 50, 2), (40, 50, 5), (3, 90, 3), (90, 3, 3)])
def test_trees_agree_for_any_channels_and_narrow_images(shape):
    pixels = np.random.default_rng(0).normal(0, 3, shape)
    theirs = segmentation.quickshift(pixels, kernel_size=2, max_dist=6, convert2lab=False)
    assert disagreement(theirs, find_modes(planes_of(pixels), 2, 6)[0]) <= 0.005


def test_connected_regions_stay_close_to_scikit_image():
    theirs = segmentation.quickshift(TISSUE, kernel_size=3, max_dist=10)
    assert disagreement(theirs, quickshift(Image(TISSUE, channel_axis=-1))) < 0.05


def test_a_volume_is_taken_slice_by_slice():
    planes = np.random.default_rng(0).normal(0, 4, (1, 3, 30, 40))
    for z, regions in enumerate(quickshift_planes(planes, 2, 8)):
        np.testing.assert_array_equal(regions - regions.min(), quickshift_planes(planes[:, z : z + 1], 2, 8)[0])


def test_flat_areas_give_regions_about_as_large_as_the_window():
    disc = np.hypot(*(np.indices((200, 200)) - 100)) < 60
    regions = quickshift(disc)
    areas = np.bincount(regions.ravel())
    assert 19**2 / 2 < np.median(areas[regions]) < 19**2 * 2
    assert len(areas) < 200
    assert not set(regions[disc]) & set(regions[~disc])


@pytest.mark.parametrize(
    ("settings", "name"),
    [({"kernel_size": 0.5}, "kernel size"), ({"kernel_size": 1e6}, "kernel size"), ({"max_dist": np.nan}, "distance")],
)
def test_bad_settings_are_named(settings, name):
    with pytest.raises(InputError, match=name):
        quickshift(np.zeros((4, 4)), **settings)
