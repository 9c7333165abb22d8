import pickle

import numpy as np
import pytest
import tifffile

from napari_superpixel_crf import InputError
from napari_superpixel_crf.io import _resolution
from napari_superpixel_crf.io.lazy import LazyImage, open_lazily

PIXELS = np.random.default_rng(0).integers(0, 256, (120, 180, 3), np.uint8)


def slide(*levels):
    return LazyImage(levels, "a.svs", spacing=(0.25,) * (levels[0].ndim - 1), spacing_unit="µm")


@pytest.mark.parametrize(("resolution", "fine", "coarse"), [(0.5, 1, 2), (0.375, 2, 3), (0.625, 2, 5)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float64])
def test_a_pixel_is_the_mean_of_its_area(resolution, fine, coarse, dtype):
    enlarged = PIXELS.repeat(fine, 0).repeat(fine, 1)
    expected = enlarged.reshape(len(enlarged) // coarse, coarse, -1, coarse, 3).mean(axis=(1, 3))
    image = slide(PIXELS.astype(dtype)).at_resolution(resolution).read()
    assert image.data.dtype == dtype
    assert image.spacing == (resolution, resolution)
    assert np.abs(image.data - expected).max() <= 0.501


@pytest.mark.parametrize("resolution", [0.11, 0.31, 0.5, 1.37])
@pytest.mark.parametrize("pixels", [PIXELS, np.float32([PIXELS, PIXELS[::-1]])])
def test_every_box_agrees_with_the_whole(resolution, pixels, monkeypatch):
    view = slide(pixels).at_resolution(resolution)
    whole = view.read().data
    monkeypatch.setattr(_resolution, "_READ_SIDE", 37)
    for box in (np.s_[:, :], np.s_[3:17, 5:30], np.s_[11:, 20:], np.s_[7:8, 9:10]):
        box = (slice(1, 2), *box)[-view.ndim :]
        assert (view.read(box).data == whole[box]).all()


def test_the_coarsest_level_that_is_fine_enough_is_read():
    lazy = slide(*(np.full((-(-1001 // step), 800 // step, 1), step, np.uint8) for step in (1, 4, 16)))
    for resolution, level in ((0.1, 1), (0.9, 1), (0.99, 4), (2, 4), (4, 16), (9, 16)):
        assert (lazy.at_resolution(resolution).read().data == level).all()
    assert lazy.at_resolution(0.99).spacing == (1, 1)
    assert lazy.at_resolution(0.252) is lazy.at_resolution(None) is lazy


def test_a_view_travels_as_its_path(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", PIXELS, metadata={"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25})
    view = open_lazily(tmp_path / "a.ome.tif").at_resolution(0.3)
    assert len(sent := pickle.dumps(view)) < 2000
    assert (pickle.loads(sent).read().data == view.read().data).all()


def test_a_resolution_needs_a_sound_pixel_size():
    with pytest.raises(InputError, match=r"a\.svs has no pixel size.*--pixel-size"):
        LazyImage([PIXELS], "a.svs").at_resolution(0.5)
    for resolution, message in ((0, "positive"), (np.nan, "positive"), (0.001, "too coarse")):
        with pytest.raises(InputError, match=message):
            slide(PIXELS).at_resolution(resolution)
