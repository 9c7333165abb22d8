import errno
import gc
import os
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from napari.layers._source import layer_source

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.batch import predict_files
from napari_superpixel_crf.errors import Cancelled
from napari_superpixel_crf.objects.edits import Edits, anchors
from napari_superpixel_crf.plugin._painting import autosave
from napari_superpixel_crf.plugin._painting.autosave import Autosave
from napari_superpixel_crf.project import Entry, Marks, Project, load_project, save_project
from napari_superpixel_crf.samples import synthetic_nuclei
from napari_superpixel_crf.uncertainty import image_uncertainty

SAMPLES = [synthetic_nuclei(seed, (64, 80), 5, radius=7) for seed in range(3)]
PIXELS = [sample.image.data[..., 0] for sample in SAMPLES]
WORK = Project((Entry("X", marks={0: Marks(SAMPLES[0].strokes)}),))


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "images").mkdir()
    for name, pixels in zip("abc", PIXELS, strict=True):
        tifffile.imwrite(folder / f"{name}.tif", pixels)
    return folder


@pytest.fixture
def start(open_controller):
    """Opens a study in a viewer of its own, with these layers. `do` runs a command to its end."""

    def start(**layers):
        viewer = ViewerModel()
        for name, pixels in layers.items():
            viewer.add_image(pixels, name=name)
        files = (controller := open_controller(viewer, autosave=True)).files
        files.controller = controller
        files.do = lambda command, *arguments: (command(*arguments), controller.settle())
        files.paint = lambda strokes: files.do(setattr, controller.entry.strokes, "data", strokes.copy())
        controller.settle()
        return files

    return start


@pytest.fixture
def files(start, folder):
    """The folder's study, with a and b painted, and b on show."""
    files = start()
    files.do(files.images.add_folder, folder)
    files.paint(SAMPLES[0].strokes)
    files.do(files.images.step, 1)
    files.paint(SAMPLES[1].strokes)
    return files


def strokes_of(files):
    return {one.name: one.read_strokes() for one in files.images.entries if one.painted_frames()}


BOTH = {"a": SAMPLES[0].strokes, "b": SAMPLES[1].strokes}


def test_a_saved_project_opens_and_trains_as_the_dock_did(files, start, tmp_path):
    controller = files.controller
    files.do(controller.set_edits, edits := Edits().delete(anchors(controller.outcome.objects, [1])))
    files.do(lambda: controller.change_class(2, name="Nucleus"))
    files.do(files.save, tmp_path / "p")
    found = load_project(tmp_path / "p").train().predict(SAMPLES[1].image, SAMPLES[1].strokes)
    np.testing.assert_array_equal(found.objects, controller.outcome.result.objects)
    other = start()
    other.do(other.open, tmp_path / "p")
    np.testing.assert_equal(strokes_of(other), BOTH)
    assert [one.corrections.edits or None for one in other.images.entries] == [None, edits, None]
    assert other.controller.options == controller.options and other.controller.outcome.result is not None


def test_saved_work_is_not_autosaved(files, tmp_path, autosave_folder):
    assert len(list(autosave_folder.iterdir())) == 1
    files.do(files.save, tmp_path / "p")
    files.do(files.open, tmp_path / "p")
    files.do(files.images.step, 1)
    assert not list(autosave_folder.iterdir())


@pytest.mark.parametrize("axes", ["YX", "ZYX", "TYX", "CYX", "CTYX"])
def test_a_layer_with_no_file_comes_back(start, tmp_path, axes):
    pixels = np.broadcast_to(PIXELS[0], (2, 3, 64, 80)[-len(axes) :]).copy()
    strokes = np.zeros(pixels.shape["C" in axes :], np.uint8)
    strokes.reshape(-1, 64, 80)[-1] = SAMPLES[0].strokes * (SAMPLES[0].strokes == 1)
    files = start(X=pixels)
    files.do(files.controller.set_axes, axes)
    files.paint(strokes)
    if "T" in axes:
        files.do(files.images.open, files.controller.entry, 2)
    files.do(files.save, tmp_path / "p")
    for other in (start(), start(X=pixels), start(X=pixels + 1)):
        other.do(other.open, tmp_path / "p")
        document = other.controller.entry
        np.testing.assert_array_equal(document.strokes.data, strokes)
        np.testing.assert_array_equal(other.controller.outcome.image.data, files.controller.outcome.image.data)
        assert document.time == 2 * ("T" in axes) and not other.images.waiting


def test_a_time_series_file_is_painted_frame_by_frame(start, tmp_path):
    tifffile.imwrite(tmp_path / "t.tif", np.stack(PIXELS), imagej=True, metadata={"axes": "TYX"})
    files = start()
    files.do(files.images.add_folder, tmp_path)
    files.paint(strokes := np.stack([0 * SAMPLES[0].strokes, SAMPLES[1].strokes, SAMPLES[2].strokes]))
    files.do(files.save, tmp_path / "p")
    (entry,) = load_project(tmp_path / "p").entries
    assert (entry.path.name, list(entry.marks), entry.pixels) == ("t.tif", [1, 2], ())
    other = start()
    other.do(other.open, tmp_path / "p")
    np.testing.assert_equal(strokes_of(other), {"t": strokes})


def test_a_layer_that_no_longer_matches_its_file_is_saved_with_its_pixels(start, folder, tmp_path):
    files = start()
    with layer_source(path=str(folder / "a.tif")):
        files.controller.viewer.add_image(PIXELS[0])
    files.controller.settle()
    files.do(setattr, files.controller.entry.image, "data", PIXELS[1])
    files.paint(SAMPLES[1].strokes)
    files.do(files.save, tmp_path / "p")
    np.testing.assert_array_equal(load_project(tmp_path / "p").entries[0].read()[0].data[..., 0], PIXELS[1])


@pytest.mark.parametrize("reopened", [False, True])
def test_moved_images_are_relinked(files, start, folder, tmp_path, reopened):
    files.do(files.save, tmp_path / "p")
    folder.rename(tmp_path / "moved")
    if reopened:
        files = start()
        files.do(files.open, tmp_path / "p")
        files.do(files.save, tmp_path / "p")
        assert len(files.images.waiting) == 3 and len(load_project(tmp_path / "p").painted) == 2
    files.do(files.relink, tmp_path)
    np.testing.assert_equal(strokes_of(files), BOTH)
    assert not files.images.waiting and all(one.path.is_file() for one in files.images.entries)


def test_a_removed_image_keeps_its_strokes_but_trains_nothing(files, tmp_path):
    files.do(files.images.remove, files.images.entries[0])
    files.do(files.save, tmp_path / "p")
    assert [entry.name for entry in load_project(tmp_path / "p").painted] == ["b"]
    files.do(files.open, tmp_path / "p")
    files.do(files.bring_back, files.images.waiting[0])
    np.testing.assert_equal(strokes_of(files), BOTH)


def test_opening_a_project_offers_back_the_work_it_replaces(files, tmp_path):
    save_project(Project(), tmp_path / "p")
    files.do(files.open, tmp_path / "p")
    assert not strokes_of(files)
    files.do(files.restore, files.offers[0])
    np.testing.assert_equal(strokes_of(files), BOTH)
    assert not files.offers


def test_the_least_certain_image_comes_first(files):
    model = Localizer().fit([s.image for s in SAMPLES[:2]], list(BOTH.values()))
    ranks = {n: image_uncertainty(model.predict(s.image, BOTH.get(n))) for n, s in zip("abc", SAMPLES, strict=True)}
    files.do(files.images.rank)
    for name in sorted(ranks, key=ranks.get, reverse=True):
        assert files.controller.entry.name == name
        files.do(files.images.step, 1)


def test_applying_to_a_folder_gives_the_objects_on_show_and_replaces_nothing(files, folder, tmp_path):
    controller = files.controller
    files.do(controller.set_edits, Edits().delete(anchors(controller.outcome.objects, [1])))
    files.do(files.images.apply, folder, tmp_path / "out")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out/b_objects.tif"), controller.outcome.objects)
    files.do(files.images.apply, folder, tmp_path / "out")
    assert not controller.failed and "Reused 3" in controller.message
    (tmp_path / "out/c_mask.tif").unlink()
    files.do(files.images.apply, folder, tmp_path / "out")
    assert "Reused 2" in controller.message and (tmp_path / "out/c_mask.tif").exists()
    before = {path: path.read_bytes() for path in (tmp_path / "out").glob("*.*") if path.is_file()}
    files.paint(SAMPLES[2].strokes)
    files.do(files.images.apply, folder, tmp_path / "out")
    assert controller.failed and controller.message.endswith("choose a new folder.")
    assert before == {path: path.read_bytes() for path in before}


def test_a_cancelled_run_keeps_the_table_of_what_was_finished(files, folder, tmp_path):
    def cancel_at_b(done, name):
        if name == "b.tif":
            raise Cancelled

    with pytest.raises(Cancelled):
        predict_files(files.controller.outcome.model, sorted(folder.iterdir()), tmp_path / "out", None, cancel_at_b)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "a_mask.tif",
        "a_objects.tif",
        "counts.csv",
        "objects.csv",
    ]


def test_a_full_disk_is_reported_and_loses_nothing(files, monkeypatch, tmp_path, autosave_folder):
    threads = set()

    def full(_):
        threads.add(threading.current_thread())
        raise OSError(errno.ENOSPC, "No space left on device")

    save_project(Project(), tmp_path / "other")
    (kept,) = autosave_folder.iterdir()
    before = kept.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        files.paint(SAMPLES[2].strokes)
        assert "No space left" in files.warning
        for command, name in ((files.save, "p"), (files.open, "other")):
            files.do(command, tmp_path / name)
            assert files.controller.failed and "No space left" in files.controller.message
    assert kept.read_bytes() == before and threading.main_thread() not in threads
    files.do(files.autosave)
    assert not files.warning
    np.testing.assert_array_equal(load_project(kept).entries[1].marks[0].strokes, SAMPLES[2].strokes)


def test_strokes_are_offered_after_a_crash_and_not_before(start, tmp_path):
    save_project(WORK, tmp_path / "p")
    code = """
import sys, time
from napari_superpixel_crf.plugin._painting.autosave import Autosave, load_project
Autosave().write(load_project(sys.argv[1]), 1)
print(flush=True)
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "p"], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        while_alive = Autosave().offers()
        child.kill()
    files = start()
    assert not while_alive and [offer.names for offer in files.offers] == [("X",)]
    files.do(files.restore, files.offers[0])
    files.do(lambda: files.controller.viewer.add_image(PIXELS[0], name="X"))
    np.testing.assert_array_equal(files.controller.entry.strokes.data, SAMPLES[0].strokes)


def test_two_windows_keep_to_their_own_files(start, autosave_folder):
    first = start(X=PIXELS[0])
    first.paint(SAMPLES[0].strokes)
    second = start(X=PIXELS[1])
    second.paint(SAMPLES[1].strokes)
    second.do(second.controller.viewer.layers.remove, "X")
    kept = {load_project(path).entries[0].marks[0].strokes.tobytes() for path in autosave_folder.iterdir()}
    assert not second.offers and kept == {sample.strokes.tobytes() for sample in SAMPLES[:2]}


def test_pruning_spares_what_is_recent_or_among_the_newest(autosave_folder):
    def leave(days):
        (writer := Autosave()).write(WORK, 1)
        os.utime(writer.path, (time.time() - days * 86400,) * 2)
        return writer.path

    paths = [leave(days) for days in range(25, 40)]
    (foreign := autosave_folder / "notes.txt").touch()
    os.utime(foreign, (0, 0))
    gc.collect()
    offers = Autosave().offers()
    assert [offer.path for offer in offers] == paths[: autosave.KEEP_NEWEST]
    Autosave().discard(offers[-1])
    assert len(Autosave().offers()) == 9 and len(list(autosave_folder.iterdir())) == 11
