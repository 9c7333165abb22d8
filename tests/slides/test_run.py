import os

import numpy as np
import pytest
import tifffile
import zarr

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.cluster import Pool
from napari_superpixel_crf.errors import Cancelled, InputError
from napari_superpixel_crf.io.exports import object_table
from napari_superpixel_crf.io.lazy import LazyImage, open_lazily
from napari_superpixel_crf.samples import synthetic_nuclei
from napari_superpixel_crf.slides import _run, predict_slide, slide_paths
from napari_superpixel_crf.slides._run import SlideContext, predict_tile
from napari_superpixel_crf.slides._survey import survey_sample


@pytest.fixture(scope="module")
def sample():
    return synthetic_nuclei(0, (420, 640), 110, radius=8)


@pytest.fixture(scope="module")
def model(sample):
    return Localizer(superpixel_size=4).fit([sample.image], [sample.strokes])


@pytest.fixture
def slide(sample, tmp_path):
    tifffile.imwrite(tmp_path / "slide.tif", sample.image.data[..., 0], tile=(128, 128))
    return tmp_path / "slide.tif"


def tiled(model, lazy, folder, pool=None, **options):
    table = predict_slide(model, lazy, folder, "s", pool or Pool(), **({"tile_pixels": 170_000} | options))
    mask, objects = map(tifffile.imread, slide_paths(folder, "s"))
    assert (mask == (objects > 0)).all()
    return objects, table


def assert_agree(found, expected):
    assert ((found > 0) != (expected > 0)).sum() <= 0.005 * (expected > 0).sum()
    assert abs(int(found.max()) - int(expected.max())) <= 0.005 * expected.max()


def test_tiles_give_the_whole_image_s_objects_and_table(model, sample, tmp_path):
    objects, table = tiled(model, LazyImage([sample.image.data]), tmp_path, Pool(2))
    image = Image(sample.image.data, -1)
    whole = model.predict(image)
    assert_agree(objects, whole.objects)
    expected = object_table(image, whole)
    assert list(table) == list(expected)
    assert (table["pixels"] == np.bincount(objects.ravel())[1:]).all()
    for name in ("x", "y", "perimeter", "mean_channel_1"):
        assert np.sort(table[name]) == pytest.approx(np.sort(expected[name]), rel=0.02)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s_mask.ome.tif", "s_objects.ome.tif"]


def test_a_volume_in_tiles_as_zarr(tmp_path):
    volume = synthetic_nuclei(0, (16, 32, 330), 14, radius=6)
    model = Localizer(superpixel_size=3).fit([volume.image], [volume.strokes])
    steps = []
    lazy = LazyImage([volume.image.data])
    predict_slide(model, lazy, tmp_path, "s", Pool(), "zarr", lambda _, step: steps.append(step), tile_pixels=125_000)
    assert "2 of 2 tiles are done" in steps
    assert_agree(zarr.open(tmp_path / "s_objects.ome.zarr")["0"][:], model.predict(volume.image).objects)


def test_two_object_classes_keep_their_names(sample, tmp_path):
    second = np.isin(sample.instances, np.arange(1, 200, 2))
    image = Image(np.stack([sample.image.data[..., 0], 100 + 300 * second], axis=-1), -1)
    strokes = np.where((sample.strokes == 2) & second, 3, sample.strokes)
    model = Localizer(object_classes=(2, 3), superpixel_size=4).fit([image], [strokes])
    objects, table = tiled(model, LazyImage([image.data]), tmp_path)
    whole = model.predict(image)
    assert_agree(objects, whole.objects)
    assert set(table["class"]) == {"Object", "Other"}
    assert sorted(table["class"]) == sorted(object_table(image, whole)["class"])


def test_a_mosaic_survey_agrees_and_glass_stays_empty(model, sample, tmp_path, monkeypatch):
    pixels = synthetic_nuclei(1, (512, 1800), 0).image.data[..., 0]
    pixels[:, :768] = synthetic_nuclei(2, (512, 768), 160, radius=8).image.data[..., 0]
    monkeypatch.setattr(_run, "survey_sample", lambda lazy, _: survey_sample(lazy, 4 * 256**2))
    objects, _ = tiled(model, LazyImage([pixels[..., None]]), tmp_path, tile_pixels=300_000)
    whole = model.predict(pixels).objects
    assert ((objects > 0) & (whole > 0)).sum() >= 0.995 * (whole > 0).sum()
    assert not objects[:, 800:].any()


def test_a_tile_run_twice_gives_the_same_bytes(model, slide):
    lazy = open_lazily(slide)
    job = SlideContext(model, lazy, model.survey(lazy.read()), {})
    tile = _run.cut_tiles(lazy.shape, (4, 4), (96, 96), 170_000)[1]
    assert predict_tile(tile, job) == predict_tile(tile, job)


@pytest.mark.parametrize("change", ["nothing", "model", "file", "switch", "damaged tile"])
def test_it_resumes_only_the_same_work(model, slide, tmp_path, change):
    def cancel(_, step):
        if step.startswith("1 of"):
            raise Cancelled

    out, steps, switches = tmp_path / "out", [], {}
    with pytest.raises(Cancelled):
        tiled(model, open_lazily(slide), out, progress=cancel)
    assert [path.name for path in out.iterdir()] == [".s.tiles"]
    if change == "model":
        model = model.with_settings(model.settings.changed(split=False))
    elif change == "file":
        os.utime(slide, (1, 1))
    elif change == "switch":
        switches = {"interest": False}
    elif change == "damaged tile":
        next(out.rglob("*.npz.zst")).write_bytes(b"PK")
    objects, _ = tiled(model, open_lazily(slide), out, progress=lambda _, step: steps.append(step), **switches)
    assert steps[1].startswith("1 of" if change == "nothing" else "0 of")
    assert_agree(objects, model.predict(tifffile.imread(slide), **switches).objects)


def test_what_cannot_be_tiled_is_refused(model, slide, tmp_path):
    with pytest.raises(InputError, match=r"pet-ct.*cannot run in tiles"):
        tiled(Localizer("pet-ct"), open_lazily(slide), tmp_path)
    with pytest.raises(InputError, match="tiff or zarr"):
        tiled(model, open_lazily(slide), tmp_path, fmt="nifti")
    with pytest.raises(InputError, match="1 channel"):
        tiled(model, LazyImage([np.zeros((40, 40, 2))]), tmp_path)


def test_grey_stored_as_rgb_is_tiled_like_grey(model, sample, tmp_path):
    objects, _ = tiled(model, LazyImage([sample.image.data.repeat(3, axis=-1)]), tmp_path)
    assert_agree(objects, model.predict(sample.image.data[..., 0]).objects)
