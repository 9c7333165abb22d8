"""What a second job, a second run or a change of mind needs from the dock."""

import numpy as np
import pytest
import tifffile
from plugin.test_project_files import BOTH, PIXELS, files, folder, start, strokes_of  # noqa: F401

from napari_superpixel_crf.crf.result import VARIANTS
from napari_superpixel_crf.io.exports import EXPORTS
from napari_superpixel_crf.labels import DEFAULT_CLASSES
from napari_superpixel_crf.objects.edits import Edits, anchors
from napari_superpixel_crf.plugin._localize.analysis import Options
from napari_superpixel_crf.plugin.controller import Controller
from napari_superpixel_crf.project import load_project
from napari_superpixel_crf.project._training import labels_in

# ruff: noqa: F811


@pytest.fixture
def second(tmp_path):
    (second := tmp_path / "second").mkdir()
    for name in "yz":
        tifffile.imwrite(second / f"{name}.tif", np.dstack(PIXELS), photometric="rgb")
    return second


def test_a_new_study_keeps_nothing_of_the_old_one_and_offers_its_strokes_back(files, second, tmp_path):
    files.do(files.save, tmp_path / "p")
    files.do(files.controller.add_class)
    files.do(files.new)
    assert not files.images.entries and not files.controller.viewer.layers
    assert files.path is None and not files.is_unsaved and files.controller.options == Options()
    files.do(files.images.add_folder, second)
    assert [one.path.stem for one in files.images.entries] == ["y", "z"] and files.controller.entry.path.stem == "y"
    files.do(files.restore, files.offers[0])
    np.testing.assert_equal(strokes_of(files), BOTH)
    assert len(files.controller.options.classes) == 4 and len(load_project(tmp_path / "p").painted) == 2


def test_adding_a_folder_goes_to_its_first_new_image(files, folder, second):
    for source, name in ((folder, "b"), (second, "y"), (folder, "y")):
        files.do(files.images.add_folder, source)
        assert files.controller.entry.path.stem == name


def test_every_kind_of_change_is_unsaved_until_it_is_saved(files, second, tmp_path):
    controller = files.controller
    assert files.is_unsaved
    for change in (
        lambda: controller.set_edits(Edits().delete(anchors(controller.outcome.objects, [1]))),
        lambda: controller.entry.strokes.paint((3, 3), 3),
        controller.painting.clear_strokes,
        lambda: controller.change_class(2, name="Nucleus"),
        lambda: controller.change_settings(smooth_weight=3),
        lambda: files.images.add_folder(second),
        lambda: files.images.remove(files.images.entries[-1]),
    ):
        files.do(files.save, tmp_path / "p")
        assert not files.is_unsaved
        files.do(change)
        assert files.is_unsaved
    files.do(files.open, tmp_path / "p")
    files.do(files.images.step, 1)
    assert not files.is_unsaved


def test_ranks_are_stale_after_whatever_changes_the_model_and_nothing_else(files):
    controller, images = files.controller, files.images
    for change in (lambda: controller.entry.strokes.paint((3, 3), 3), lambda: controller.choose(contrast=False)):
        files.do(images.rank)
        for _ in images.entries:
            files.do(images.step, 1)
        files.do(lambda: controller.choose(superpixels=not controller.options.superpixels))
        assert images.ranks and not images.ranks_are_stale
        files.do(change)
        assert images.ranks_are_stale


def test_the_brush_keeps_its_class_wherever_its_layer_changes(files):
    controller, viewer = files.controller, files.controller.viewer
    files.do(controller.painting.paint, 1)
    for change in (
        lambda: files.images.step(1),
        lambda: files.images.step(-1),
        lambda: files.images.remove(controller.entry) or controller.settle() or files.images.step(1),
        lambda: controller.select(viewer.add_image(np.stack(PIXELS), name="stack")),
        lambda: controller.set_axes("CYX"),
        controller.add_class,
    ):
        files.do(change)
        assert controller.painting.brush == 1


def test_a_class_is_removed_only_if_no_stroke_has_it(files):
    controller, images = files.controller, files.images
    files.do(controller.add_class)
    files.do(controller.entry.strokes.paint, (3, 3), 4)
    painted = controller.entry
    for move in (lambda: None, lambda: images.step(1), lambda: images.remove(painted)):
        files.do(move)
        controller.remove_class(4)
        assert controller.message == "That class has strokes on b; erase them first."
    files.do(files.forget, images.waiting[0])
    files.do(controller.painting.paint, 4)
    for value in (4, 3, 2, 1):
        files.do(controller.remove_class, value)
        assert controller.options.classes == DEFAULT_CLASSES and controller.painting.brush == 2


def test_export_names_keep_the_users_text_and_differ_by_variant(controller, viewer):
    viewer.layers["X"].name = "37°C, µ+é (a/b:c)"
    controller.settle()
    assert controller.export_name("mask") == "37°C, µ+é (a_b_c)_mask.tif"
    names = []
    for switches in VARIANTS.values():
        controller.choose(**switches)
        names += map(controller.export_name, EXPORTS)
    assert len(set(names)) == len(names) and "37°C, µ+é (a_b_c)_L+S_mask.tif" in names


def test_opening_makes_one_layer_a_turn_and_then_warms_up(viewer, wait, monkeypatch, request):
    monkeypatch.setattr(Controller, "_is_warm", False)
    request.addfinalizer((controller := Controller(viewer)).close)
    counts = [len(viewer.layers)]
    assert controller.painting.brush == 2 and len(viewer.layers) == 2
    wait(lambda: Controller._is_warm, lambda: (counts.append(len(viewer.layers)), controller.tick()))
    assert counts[-1] == 5 and np.diff(counts).max() == 1
    wait(lambda: not controller.busy, controller.tick)


def test_labels_are_found_wherever_they_lie():
    random = np.random.default_rng(0)
    for shape in [(1, 1), (1, 9), (4, 5), (2, 3, 4)] * 20:
        labels = random.integers(30, size=shape) * (random.random(shape) < random.random())
        assert labels_in(labels) == set(labels.flat) - {0}
