"""A run replaces only what the product wrote, and never reads it as input."""

import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from batch.runs import PIXELS, SAMPLES, TABLES, command, results, resumed, rows_of

from napari_superpixel_crf.batch import InTheWayError, check_outputs, predict_files
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.io import records
from napari_superpixel_crf.project import Entry, Marks, Project


@pytest.mark.parametrize("change", ["model", "switch", "axes", "strokes", "input", "record"])
def test_nothing_stale_is_reused_or_replaced_unasked(model, images, change):
    resumed(model, images[:1])
    options = {
        "switch": {"contrast": False},
        "axes": {"axes": "XY"},
        "strokes": {"project": Project((Entry("0", images[0], marks={0: Marks(SAMPLES[0].strokes)}),))},
    }.get(change, {})
    if change == "model":
        model = model.with_settings(model.settings.changed(smooth_weight=0.123))
    elif change == "input":
        old = images[0].stat()
        shutil.copyfile(images[1], images[0])
        os.utime(images[0], ns=(old.st_atime_ns, old.st_mtime_ns))
    elif change == "record":
        for path in Path("out/.resume").iterdir():
            path.write_text("mine")
    before = results("out")
    with pytest.raises(InputError, match="--overwrite"):
        resumed(model, images[:1], **options)
    assert results("out") == before
    assert not resumed(model, images[:1], overwrite=True, **options).reused
    predict_files(model, images[:1], Path("plain"), **options)
    assert results("out") == results("plain")


def test_the_table_of_other_images_and_an_input_are_not_replaced(model, images):
    resumed(model, images[:1])
    with pytest.raises(InputError, match=r"objects\.csv exists"):
        resumed(model, images[1:2])
    with pytest.raises(InputError, match="also an input"):
        resumed(model, [images[0], Path("out/0_mask.tif")], overwrite=True)


@pytest.mark.parametrize("is_changed_result", [False, True])
@pytest.mark.parametrize("name", ["0_mask.tif", *TABLES])
def test_not_even_overwrite_replaces_the_users_own_work(model, images, name, is_changed_result):
    Path("out").mkdir()
    if is_changed_result:
        resumed(model, images[:1])
    with Path("out", name).open("a") as file:
        file.write("mine")
    before = results("out")
    with pytest.raises(InputError, match=f"{name} .*would be lost; move it away") as refusal:
        resumed(model, images[:1], overwrite=True)
    assert results("out") == before and not isinstance(refusal.value, InTheWayError)


@pytest.mark.parametrize("earlier", ["0.1.0", "0.2.0"])
def test_a_later_release_replaces_an_earlier_ones_results_but_not_the_users_edits(model, images, monkeypatch, earlier):
    monkeypatch.setattr(records, "version", lambda _: earlier)
    resumed(model, images[:1])
    monkeypatch.setattr(records, "version", lambda _: "9.0.0")
    assert all(map(records.is_own_output, Path("out").glob("[!.]*")))
    table = Path("out/objects.csv")
    written = table.read_bytes()
    table.write_bytes(written + b"mine")
    with pytest.raises(InputError, match=r"objects\.csv .*would be lost"):
        resumed(model, images[:1], overwrite=True)
    table.write_bytes(written)
    assert not resumed(model, images[:1], overwrite=True).reused
    assert records.read_record("out/0_mask.tif")["version"] == "9.0.0"


@pytest.mark.parametrize("file_format", ["tiff", "ome-zarr", "nifti", "nrrd"])
def test_overwrite_knows_earlier_results_in_a_copy_and_without_their_records(model, images, file_format):
    predict_files(model, images[:1], Path("first"), resume=True, file_format=file_format)
    shutil.copytree("first", "out", copy_function=shutil.copyfile)
    for contrast in (False, True):
        options = {"file_format": file_format, "contrast": contrast}
        with pytest.raises(InTheWayError, match=r"from an earlier run.*strokes.*choose a new folder"):
            resumed(model, images[:1], **options)
        assert resumed(model, images[:1], overwrite=True, **options).counts
        shutil.rmtree("out/.resume")


@pytest.mark.parametrize("tiles", [False, True])
def test_a_series_folder_keeps_the_users_files_and_loses_stale_frames(model, images, tiles):
    ending = ".ome.tif" if tiles else ".tif"
    tifffile.imwrite(images[0], np.stack(PIXELS[:3]), imagej=True, metadata={"axes": "TYX"})
    resumed(model, images[:1], tiles=tiles)
    mine = ["t0001 corrected.tif", f"t0009{ending}"]
    for name in mine:
        tifffile.imwrite(f"out/0_mask/{name}", PIXELS[0])
    assert resumed(model, images[:1], tiles=tiles).reused
    tifffile.imwrite(images[0], np.stack(PIXELS[3:5]), imagej=True, metadata={"axes": "TYX"})
    resumed(model, images[:1], tiles=tiles, overwrite=True)
    assert set(results("out/0_mask")) == {f"t0000{ending}", f"t0001{ending}", *mine}
    np.testing.assert_array_equal(tifffile.imread(f"out/0_mask/t0001{ending}"), model.predict(PIXELS[4]).mask)


@pytest.mark.parametrize("file_format", ["tiff", "ome-zarr", "nifti"])
def test_a_run_into_its_own_folder_never_reads_its_results(images, file_format):
    for path in images[2:]:
        path.unlink()
    images[1].rename("images/0.tiff")  # their results are not named after either stem
    for _ in range(2):
        assert command(f"predict model images -o images --overwrite --format {file_format}") == 0
        assert [row["image"] for row in rows_of("images/counts.csv")] == ["0.tif", "0.tiff"]


def test_a_file_in_the_way_is_named_with_and_without_the_option(tmp_path):
    (taken := tmp_path / "a.csv").touch()
    with pytest.raises(InTheWayError) as refusal:
        check_outputs([None, tmp_path / "new.csv", taken])
    for error in (refusal.value, pickle.loads(pickle.dumps(refusal.value))):
        assert (error.path, error.cause) == (taken, f"{taken} exists; choose another place.")
        assert str(error) == f"{taken} exists; choose another place, or pass --overwrite to replace it."
    check_outputs([taken], overwrite=True)
    with pytest.raises(InputError, match="also an input"):
        check_outputs([taken], [tmp_path / "a.csv [first]"], overwrite=True)
