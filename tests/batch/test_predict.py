"""Folder runs on this machine: their rows, their faults, and resuming."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from batch.runs import PIXELS, SKIPPED, TABLES, command, results, resumed, rows_of

from napari_superpixel_crf import SuperpixelDictionary
from napari_superpixel_crf.batch import _predict, predict_files
from napari_superpixel_crf.cluster import Pool
from napari_superpixel_crf.errors import Cancelled
from napari_superpixel_crf.io import _memory
from napari_superpixel_crf.io.lazy import most_at_once


def test_any_fault_of_one_file_spares_the_others_and_leaves_no_file(model, images, monkeypatch):
    def export(kind, path, *rest, write=_predict.export):
        if path.name == "1_objects.tif":
            raise KeyError("odd")
        write(kind, path, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(_predict, "export", export)
        report = resumed(model, images[:3], pool=Pool(2))
    assert list(report.failures) == [images[1]] and "KeyError" in report.failures[images[1]]
    assert set(results("out")) == {"0_mask.tif", "0_objects.tif", "2_mask.tif", "2_objects.tif", *TABLES, SKIPPED}
    assert resumed(model, images[:3]).reused == [images[0], images[2]]
    predict_files(model, images[:3], Path("plain"))
    assert results("out") == results("plain")


def test_a_cancelled_run_resumes(model, images):
    def cancel(done, name):
        if name == "2.tif":
            raise Cancelled

    with pytest.raises(Cancelled):
        resumed(model, images[:3], progress=cancel)
    Path("out/0_mask.tif").unlink()
    assert resumed(model, images[:3]).reused == [images[1]]
    predict_files(model, images[:3], Path("plain"))
    assert results("out") == results("plain")


def test_a_run_killed_between_two_files_of_an_image_resumes(model, images, capsys):
    script = """
import os, pathlib
from napari_superpixel_crf.cli import main
rename = pathlib.Path.rename
pathlib.Path.rename = lambda old, new: os._exit(9) if new.name == "2_objects.tif" else rename(old, new)
main("predict model images -o out".split())
"""
    one_at_a_time = os.environ | {"NUMBA_NUM_THREADS": "1"}
    assert subprocess.run([sys.executable, "-c", script], env=one_at_a_time).returncode == 9
    assert command("predict model images -o out") == 0
    assert "Reused the results of 2 " in capsys.readouterr().out
    predict_files(model, images, Path("plain"))
    assert results("out") == results("plain")


def test_inputs_with_one_stem_do_not_collide(model, images):
    names = {"a.tif": "a_tif_2", "images/a.tif": "a_tif_3", "A.tiff": "A_tiff", "a_tif.tif": "a_tif"}
    resumed(model, [image.rename(name) for image, name in zip(images, names, strict=False)])
    for name, pixels in zip(names.values(), PIXELS, strict=False):
        np.testing.assert_array_equal(tifffile.imread(f"out/{name}_objects.tif"), model.predict(pixels).objects)
    assert {row["image"] for row in csv.DictReader(Path("out/objects.csv").read_text().splitlines())} == set(names)


def test_fewer_images_run_at_once_when_they_are_large(images, monkeypatch):
    monkeypatch.setattr(_memory, "MAX_WHOLE_PLANE", 2 * PIXELS[0].size)
    assert most_at_once((path, None) for path in [*images, Path("missing.tif")]) == 2


def test_spcm_resumes_with_the_same_table(images, monkeypatch):
    SuperpixelDictionary(8, 0.1, 4).fit(PIXELS).save("dictionary")
    Path("images/bad.tif").write_text("no image")
    assert command("spcm describe dictionary images -o first.csv") == 1
    first = Path("first.csv").rename("kept.csv").read_text()
    Path("images/bad.tif").unlink()
    monkeypatch.delattr(SuperpixelDictionary, "classify")
    assert command("spcm describe dictionary images -o first.csv") == 0
    assert Path("first.csv").read_text() == first and not list(Path().glob(".*"))


def test_every_finished_image_and_frame_has_a_count_also_after_resuming(model, images):
    blank = np.full_like(PIXELS[0], np.median(PIXELS[0]))
    tifffile.imwrite(images[1], blank)
    tifffile.imwrite(images[2], np.stack([PIXELS[2], blank]), imagej=True, metadata={"axes": "TYX"})
    images[3].write_text("damaged")
    resumed(model, images[:2])
    assert [list(row)[:3] for row in rows_of("out/counts.csv")] == [["image", "objects", "unit"]] * 2
    assert resumed(model, images[:4]).reused == images[:2]
    first, third = (str(model.predict(PIXELS[index]).objects.max()) for index in (0, 2))
    expected = [("0.tif", "", first), ("1.tif", "", "0"), ("2.tif", "0", third), ("2.tif", "1", "0")]
    assert [tuple(row.values())[:3] for row in rows_of("out/counts.csv")] == expected


def test_every_file_that_is_passed_over_is_named_with_its_reason(images, capsys):
    for path, name in zip(images[1:], ["=1.oib", "0_mask.tif", "2.lsm", "3.czi", ".hidden.tif"], strict=True):
        path.rename(path.with_name(name))
    Path("images/more").mkdir()
    assert command("predict model images -o out") == 1
    assert [row["image"] for row in rows_of("out/counts.csv")] == ["0.tif", "2.lsm"]
    rows, said = {row["file"]: row for row in rows_of(f"out/{SKIPPED}")}, capsys.readouterr().err
    expected = {"3.czi": "damaged", "0_mask.tif": "labels", "'=1.oib": "not a TIFF", "more": "subfolder"}
    assert list(rows) == list(expected)
    for name, reason in expected.items():
        assert reason in rows[name]["reason"] and reason in said and name.lstrip("'") in said
    assert [row["outcome"] for row in rows.values()] == ["failed", *["skipped"] * 3]
    assert command("predict model images/0.tif -o out --overwrite") == 0
    assert not Path("out", SKIPPED).exists()


@pytest.mark.parametrize("tiles", [False, True])
def test_each_scene_has_its_own_row_and_files(model, images, tiles):
    with tifffile.TiffWriter("wells.ome.tif") as tiff:
        for name, pixels in zip(["A1", "../B:2", "macro image"], PIXELS, strict=False):
            tiff.write(pixels, metadata={"axes": "YX", "Name": name})
    resumed(model, [Path("wells.ome.tif")], tiles=tiles)
    expected = {"A1": model.predict(PIXELS[0]).objects, "_B_2": model.predict(PIXELS[1]).objects}
    counts = {f"wells.ome.tif [{name}]": str(objects.max()) for name, objects in expected.items()}
    assert {row["image"]: row["objects"] for row in rows_of("out/counts.csv")} == counts
    for name, objects in expected.items():
        np.testing.assert_array_equal(tifffile.imread(f"out/wells_{name}_mask{'.ome' * tiles}.tif"), objects > 0)
    assert len(resumed(model, [Path("wells.ome.tif")], tiles=tiles).reused) == 2
