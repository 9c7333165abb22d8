"""Assays and pixel sizes, on every way from a file to a table."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from assay_scenes import CLASSES, cells
from batch.runs import PIXELS, SAMPLES, command, resumed, rows_of

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.batch import InTheWayError, predict_files
from napari_superpixel_crf.cluster import Pool
from napari_superpixel_crf.crf.assayed import name_objects
from napari_superpixel_crf.geometry import PixelSize
from napari_superpixel_crf.io.exports import object_table
from napari_superpixel_crf.io.lazy import LazyImage, open_lazily
from napari_superpixel_crf.objects.assay import Assay, Filter, Link, Ring
from napari_superpixel_crf.project import Entry, Marks, Project, save_project
from napari_superpixel_crf.slides import _stitch, predict_slide, slide_paths

HALF = PixelSize((0.5, 0.5), "µm")
OTHER = PixelSize((0.4, 0.4), "µm")


@pytest.fixture(scope="module")
def two_classes():
    image, classes = cells()
    model = Localizer(object_classes=(3, 2), split=False).fit([image], [classes])
    result = model.predict(image)
    assay = Assay(
        filters=[Filter(column="area", low=700, unit="px²", object_class=2), Filter(column="parent", low=1)],
        links=[Link(child=3, parent=2)],
        ring=Ring(width=6),
    )
    for kind, places in (("dim", (24, 120)), ("+", (72, 168))):
        assay = name_objects(assay, kind, result.objects[72, places], image, result)
    return model.with_assay(assay)


@pytest.mark.parametrize("tiles", [False, True])
def test_a_folder_run_applies_the_whole_assay(two_classes, tmp_path, monkeypatch, tiles):
    monkeypatch.chdir(tmp_path)
    two_classes.save("model")
    image, truth = cells(1)
    tifffile.imwrite("a.tif", image.data[..., 0])
    assert command("predict model a.tif -o out --class-name 2=Cell --class-name 3=Nucleus" + " --tiles" * tiles) == 0
    (counts,) = rows_of("out/counts.csv")
    assert list(counts)[:4] == ["image", "objects", "objects_Nucleus", "objects_Cell"]
    assert [counts[name] for name in ("objects", "count_dim", "count_+", "share_+")] == ["16", "4", "4", "0.5"]
    ending = ".ome.tif" if tiles else ".tif"
    mask, objects, classes = (tifffile.imread(f"out/a_{kind}{ending}") for kind in ("mask", "objects", "classes"))
    assert np.array_equal(mask, classes > 1) and (classes == truth)[mask > 0].mean() > 0.95
    assert float(counts["area"]) == mask.sum() and float(counts["area_Cell"]) == (classes == 2).sum()
    assert float(counts["field_share"]) == pytest.approx(mask.mean())
    assert float(counts["density"]) == pytest.approx(16 / mask.size) and counts["per_mm2"] == ""
    rows = rows_of("out/objects.csv")
    assert [int(row["id"]) for row in rows] == np.unique(objects)[1:].tolist()
    assert {(row["class"], row["kind"], row["count_Nucleus"]) for row in rows} == {
        ("Cell", "", "1"),
        ("Nucleus", "dim", ""),
        ("Nucleus", "'+", ""),
    }


def test_a_slide_in_many_parts_has_the_table_of_one_piece(two_classes, tmp_path, monkeypatch):
    monkeypatch.setitem(_stitch._CELL, 2, 170)
    image, _ = cells(2, 5, 16)
    model = two_classes.with_assay(two_classes.assay.changed(ring=Ring(width=9)))
    lazy = LazyImage([image.data])
    table = predict_slide(model, lazy, tmp_path, "s", Pool(), classes=CLASSES, tile_pixels=150_000)
    result = model.predict(image)
    whole = object_table(image, result, CLASSES)
    assert list(table) == list(whole)
    assert np.array_equal(tifffile.imread(slide_paths(tmp_path, "s", with_classes=True)[2]), result.classes)
    order, expected = (np.lexsort((own["x"].round(3), own["y"].round(3), own["class"])) for own in (table, whole))
    for name in set(table) - {"id", "parent"}:
        assert table[name][order].tolist() == pytest.approx(whole[name][expected].tolist(), nan_ok=True), name


@pytest.mark.parametrize("tiles", [False, True])
@pytest.mark.parametrize("source", ["file", "argument", "entry", "project", "file before project"])
def test_a_pixel_size_reaches_every_table_and_file(model, images, source, tiles):
    path = images[0]
    if source != "project":
        step = 0.5 if source.startswith("file") else 0.3
        tifffile.imwrite(path, PIXELS[0], imagej=True, resolution=(1 / step,) * 2, metadata={"unit": "um"})
    options = {
        "argument": {"pixel_size": HALF, "project": Project((Entry("a", path, pixel_size=OTHER),))},
        "entry": {"project": Project((Entry("a", path, pixel_size=HALF),), pixel_size=OTHER)},
        "project": {"project": Project(pixel_size=HALF)},
        "file before project": {"project": Project(pixel_size=OTHER)},
    }.get(source, {})
    assert resumed(model, [path], tiles=tiles, **options).pixel_sizes == {path: HALF}
    rows = rows_of("out/objects.csv")
    assert rows and all(row["unit"] == "µm" and float(row["area"]) == int(row["pixels"]) / 4 for row in rows)
    (counts,) = rows_of("out/counts.csv")
    assert counts["unit"] == "µm" and float(counts["per_mm2"]) == pytest.approx(len(rows) / PIXELS[0].size * 4e6)
    written = open_lazily(next(Path("out").glob("0_objects.*")))
    assert (written.spacing, written.spacing_unit) == HALF


def test_another_pixel_size_or_assay_is_not_resumed(model, images):
    resumed(model, images[:1], pixel_size=HALF)
    assert resumed(model, images[:1], pixel_size=HALF).reused
    changes = [{"pixel_size": OTHER}, {"pixel_size": HALF, "project": Project(assay=Assay(ring=Ring(width=1)))}]
    for options in changes:
        with pytest.raises(InTheWayError):
            resumed(model, images[:1], **options)
    resumed(model, images[:1], project=Project(pixel_size=HALF), overwrite=True)
    with pytest.raises(InTheWayError):
        resumed(model, images[:1], project=Project(pixel_size=OTHER))


def test_a_worker_gets_the_stated_size(images):
    remake, arguments = open_lazily(images[0]).with_pixel_size(HALF).__reduce_ex__(5)
    tile = remake(*arguments).read((slice(4), slice(4)))
    assert (tile.spacing, tile.spacing_unit) == HALF


@pytest.mark.parametrize("tiles", [False, True])
def test_an_image_in_pixels_fails_a_filter_in_micrometres(model, images, tiles):
    model = model.with_assay(Assay(filters=[Filter(column="area", low=1, unit="µm²")]))
    report = predict_files(model, images[:1], Path("out"), tiles=tiles)
    assert "state the image's pixel size" in report.failures[images[0]]


def test_the_commands_take_a_pixel_size_and_show_it(images, capsys):
    tifffile.imwrite("strokes.tif", SAMPLES[0].strokes)
    tifffile.imwrite("truth.tif", np.sign(SAMPLES[0].instances).astype(np.uint8))
    project = Project((Entry("a", images[0].absolute(), marks={0: Marks(SAMPLES[0].strokes)}),))
    save_project(project, "a.spcrfproj")
    save_project(replace(project, pixel_size=HALF), "sized.spcrfproj")
    for line in (
        "train images/0.tif strokes.tif -o a --pixel-size 0.5um",
        "train a.spcrfproj -o b --pixel-size 0.5,0.5µm",
        "train sized.spcrfproj -o c",
        "evaluate images/0.tif truth.tif --model a --pixel-size 5e-1microns",
        "predict a images/1.tif -o out --pixel-size .5um",
    ):
        assert command(line) == 0
        assert "Pixel size: 0.5 × 0.5 µm.\n" in capsys.readouterr().out, line
    assert Path("a").read_bytes() == Path("b").read_bytes() == Path("c").read_bytes()
    assert rows_of("out/objects.csv")[0]["unit"] == "µm"
    assert command("predict a images/1.tif -o plain") == 0
    assert "Pixel size: unknown." in capsys.readouterr().out
    for size in ("0.5", "um", "0um", "1,-1um", "1,1,1,1um", "1cats", "1,,1um", "1e999um", "2,0.5,0.5um"):
        assert command(f"predict a images/1.tif -o bad --pixel-size {size}") == 1
        assert "pixel size" in capsys.readouterr().err
    assert command("train a.spcrfproj -o d --pixel-size 2,1,1um") == 1
