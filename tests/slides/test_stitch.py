import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import label

from napari_superpixel_crf import Image
from napari_superpixel_crf._progress import silent
from napari_superpixel_crf.io.lazy import LazyImage
from napari_superpixel_crf.objects._suv import suv_columns
from napari_superpixel_crf.objects.measure import measure
from napari_superpixel_crf.slides import _stitch
from napari_superpixel_crf.slides._stitch import stitch
from napari_superpixel_crf.slides._tiles import cut_tiles


def stitched(view, shape):
    """Each tile numbers the connected parts that it sees in `view(tile)` on its own."""
    tiles = cut_tiles(shape, (2,) * len(shape), (6,) * len(shape), 30 ** len(shape))
    assert len(tiles) > 3

    def read(tile):
        objects = label(view(tile)[tile.rim], connectivity=1)
        return objects, np.full(objects.max() + 1, 2, np.uint8)

    objects = np.zeros(shape, np.uint32)
    return objects, stitch(tiles, read, objects, silent)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape", [(90, 130), (40, 45, 50)])
def test_long_and_touching_objects_are_stitched_and_measured_exactly(shape, seed):
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=shape), 2.5)
    kinds = np.digitize(field, np.quantile(field, [0.45, 0.9]))
    objects, found = stitched(lambda tile: kinds, shape)
    truth = label(kinds, connectivity=1)
    assert len(np.unique(truth * 10_000 + objects)) == len(np.unique(truth)) == objects.max() + 1
    columns = _stitch.slide_measurements(objects, found, LazyImage([field[..., None]]), silent)
    for name, values in measure(objects, Image(field)).items():
        assert columns[name].tolist() == pytest.approx(values.tolist(), abs=1e-6), name


def test_a_border_that_tiles_draw_a_pixel_apart_joins_nothing():
    def view(tile):
        return np.broadcast_to(1 + (np.arange(25) > 11 + tile.place[0] % 2), (120, 25))

    objects, _ = stitched(view, (120, 25))
    assert objects.max() == 2
    assert (objects[:, 0] == 1).all()
    assert (objects[:, -1] == 2).all()


def test_an_empty_slide_has_an_empty_table():
    objects, found = stitched(lambda tile: np.zeros((60, 60), int), (60, 60))
    columns = _stitch.slide_measurements(objects, found, LazyImage([objects[..., None]]), silent)
    assert {len(values) for values in columns.values()} == {0}


def test_a_huge_object_is_measured_closely(monkeypatch):
    monkeypatch.setattr(_stitch, "_MEASURED_PIXELS", 3000)
    monkeypatch.setitem(_stitch._CELL, 2, 40)
    y, x = np.mgrid[:160, :200]
    objects, found = stitched(lambda tile: np.hypot(y - 80, (x - 110) / 1.2) < 70, y.shape)
    columns = _stitch.slide_measurements(objects, found, LazyImage([x[..., None]], spacing=(2, 2)), silent)
    exact = measure(objects, Image(x, spacing=(2, 2)))
    for name in ("pixels", "area", "perimeter", "major_axis", "x", "y", "mean_channel_1", "sum_channel_1"):
        assert columns[name] == pytest.approx(exact[name], rel=0.02)


@pytest.mark.parametrize("most_pixels", [10**6, 5000])
def test_lesions_have_the_columns_and_values_of_a_whole_image(monkeypatch, most_pixels):
    monkeypatch.setattr(_stitch, "_MEASURED_PIXELS", most_pixels)
    monkeypatch.setitem(_stitch._CELL, 3, 16)
    hot = np.zeros((40, 45, 50), int)
    hot[:2, 20:22, 30:32] = hot[10:30, 10:30, 10:30] = 1  # one is smaller than SUVpeak's sphere, and at the edge
    suv = (1 + 7 * hot + np.random.default_rng(0).normal(0, 0.1, hot.shape))[..., None]
    scan = {"spacing": (3, 2, 2), "spacing_unit": "mm", "channel_units": ["SUV"]}
    objects, found = stitched(lambda tile: hot, hot.shape)
    columns = _stitch.slide_measurements(objects, found, LazyImage([suv], **scan), silent)
    for name, values in suv_columns(objects, Image(suv, -1, **scan)).items():
        assert columns[name] == pytest.approx(values, rel=1e-6 if most_pixels > hot.size else 0.03), name
