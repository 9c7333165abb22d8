"""Locks, one history, and what a project restores, with no window."""

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from plugin.test_project_files import PIXELS, SAMPLES, files, folder, start  # noqa: F401

from napari_superpixel_crf import Localizer, read_image
from napari_superpixel_crf.geometry import PixelSize
from napari_superpixel_crf.objects.edits import anchors
from napari_superpixel_crf.project import load_project

# ruff: noqa: F811


def shown(controller):
    return controller.entry.layers["objects"].data.copy()


def largest(objects, count):
    return (np.argsort(-np.bincount(objects.ravel())[1:])[:count] + 1).tolist()


def test_painting_in_the_objects_locks_them_against_any_stroke_or_setting(painted, viewer):
    layer = viewer.layers["X objects"]
    first, second = largest(layer.data, 2)
    (y, x), other = anchors(layer.data, [first, second])
    layer.brush_size = 3
    layer.paint((y, x), 0)
    layer.fill(other, 500)
    edited = shown(painted)
    painted.settle()
    assert set(painted.proofreading.locks.ids) == {first, 500}
    locked = np.isin(edited, [first, 500])
    np.testing.assert_array_equal(viewer.layers["X locked"].data, locked)
    viewer.layers["X strokes"].data_setitem(np.nonzero(locked), 1)
    for change in (lambda: None, lambda: painted.choose_preset("cells"), painted.painting.clear_strokes):
        change()
        painted.settle()
        np.testing.assert_array_equal(np.where(np.isin(layer.data, [first, 500]), layer.data, 0), edited * locked)
        assert layer.editable and viewer.layers["X mask"].data[locked].all()


@pytest.mark.parametrize(
    ("mode", "label", "columns", "expected"),
    [
        ("paint", 1, (8, 13), [1] * 5 + [2] * 5),
        ("paint", 1, (3, 13), [1] * 5 + [2] * 5),
        ("polygon", 3, (3, 13), [1] * 5 + [2] * 5),
        ("erase", 1, (9, 13), [1] * 4 + [0] + [2] * 5),
        ("erase", 3, (9, 13), [1] * 5 + [0] * 3 + [2] * 2),
    ],
)
def test_a_stroke_spares_locked_neighbours(controller, mode, label, columns, expected):
    for first in (5, 10):
        controller.proofreading.add(tuple(np.mgrid[5:10, first : first + 5].reshape(2, -1)))
    controller.proofreading.take_brush()
    controller.settle()
    layer = controller.entry.layers["objects"]
    layer.mode, layer.selected_label = mode, label
    across = np.arange(*columns)
    layer.data_setitem((np.full_like(across, 7), across), 0 if mode == "erase" else label)
    controller.settle()
    for objects in (layer.data, controller.outcome.objects):
        assert objects[7, 5:15].tolist() == expected and objects[7, 3] == label * (columns[0] == 3)


def test_an_edit_shows_before_any_job_runs_and_changes_no_other_object(painted):
    before = shown(painted)
    model = painted.outcome.model
    first, second = before[tuple(np.argwhere(painted.outcome.strokes == 2)[[0, -1]].T)]
    painted.proofreading.use("delete", anchors(before, [first]))
    np.testing.assert_array_equal(shown(painted), before * (before != first))
    painted.proofreading.accept([second])
    painted.settle()
    assert painted.outcome.model is model and painted.review.progress == (1, len(np.unique(before)) - 2)
    np.testing.assert_array_equal(shown(painted), before * (before != first))


@pytest.mark.parametrize("occasion", ["button", "stroke", "done", "another image"])
def test_corrections_teach_at_the_next_occasion(painted, viewer, sample, occasion):
    painted.proofreading.accept([1, 2])
    painted.settle()
    assert not painted.loop.request().painted[0].marks.locks
    {
        "button": painted.proofreading.learn,
        "stroke": lambda: viewer.layers["X strokes"].paint((3, 3), 1),
        "done": lambda: painted.proofreading.set_done(True),
        "another image": lambda: painted.select(viewer.add_image(sample.image.data[::-1, :, 0])),
    }[occasion]()
    painted.settle()
    marks = painted.project.entries[0].marks()
    taught = marks.locks.annotation(marks.strokes)
    expected = Localizer().fit([sample.image], [taught.strokes], [taught.instances]).predict(sample.image)
    np.testing.assert_array_equal(painted.outcome.model.predict(sample.image).probability, expected.probability)


def test_a_deleted_object_loses_its_strokes_and_comes_back_with_a_new_one(painted, viewer):
    strokes = viewer.layers["X strokes"]
    point = tuple(np.argwhere(strokes.data == 2)[0])
    inside = shown(painted) == shown(painted)[point]
    painted.proofreading.use("delete", [point])
    painted.settle()
    assert not shown(painted)[point] and not (strokes.data[inside] == 2).any()
    strokes.paint(anchors(inside.astype(int), [1])[0], 2)
    painted.settle()
    assert (shown(painted)[inside] > 0).mean() > 0.8


def test_undo_and_redo_walk_strokes_and_edits_in_order(painted, viewer):
    tools = painted.proofreading
    strokes = viewer.layers["X strokes"]
    first, second, third = largest(shown(painted), 3)
    states = [(strokes.data.copy(), tools.locks)]
    for step in (
        lambda: tools.merge([first, second]),
        lambda: strokes.paint((3, 3), 2),
        lambda: tools.delete([third]),
        lambda: viewer.layers["X objects"].paint((90, 5), 77),
        lambda: tools.set_done(True),
        tools.reset,
    ):
        step()
        painted.settle()
        states.append((strokes.data.copy(), tools.locks))
    for walk, expected in ((tools.undo, states[-2::-1]), (tools.redo, states[1:])):
        for painting, locks in expected:
            walk()
            painted.settle()
            assert np.array_equal(strokes.data, painting) and tools.locks is locks
            np.testing.assert_array_equal(
                shown(painted) * np.isin(shown(painted), locks.ids), locks.labels(painting.shape)
            )
    tools.redo()
    assert painted.failed and "nothing to redo" in painted.message


def test_objects_that_a_stroke_did_not_concern_keep_their_ids(painted, viewer):
    before = shown(painted)
    viewer.layers["X strokes"].data_setitem(np.nonzero(before == 1), 1)
    painted.settle()
    assert painted.outcome.result.objects.max() < before.max()
    others = range(2, before.max() + 1)
    assert [shown(painted)[point] for point in anchors(before, others)] == list(others)


def test_the_review_visits_every_unlocked_object_once(painted):
    painted.proofreading.accept([1])
    painted.settle()
    visited = []
    while not visited or painted.review.stop is not None:
        painted.review.next()
        painted.settle()
        visited += [painted.review.stop.id] if painted.review.stop else []
    assert sorted(filter(None, visited)) == np.unique(shown(painted))[2:].tolist()
    painted.review.next()
    painted.settle()
    while painted.review.stop is not None:
        painted.review.accept_and_next()
        painted.settle()
    assert len(set(painted.review.progress)) == 1


def test_objects_can_be_drawn_before_any_stroke_and_then_teach(controller, sample):
    for number in (1, 2, 3):
        y, x = np.argwhere(sample.instances == number).mean(axis=0)
        turn = np.linspace(0, 2 * np.pi, 20)
        controller.proofreading.use("draw", np.column_stack([y + 6 * np.sin(turn), x + 6 * np.cos(turn)]))
    controller.proofreading.learn()
    controller.settle()
    assert len(controller.proofreading.locks.ids) == 3 < controller.outcome.count


def test_outlines_on_neighbouring_slices_make_one_object(open_controller):
    viewer = ViewerModel()
    viewer.add_image(np.random.default_rng(0).random((6, 30, 30)), name="V")
    controller = open_controller(viewer)
    for z in (1, 2, 5):
        controller.proofreading.use("draw", [(z, 5, 5), (z, 5, 15), (z, 15, 15), (z, 15, 5)])
    assert shown(controller)[:, 10, 10].tolist() == [0, 1, 1, 0, 0, 2]


def screen_of(controller):
    options = controller.options
    model = options.fixed and options.fixed._to_record()
    locks = controller.proofreading.locks
    state = (options.switches, options.superpixels, options.classes, controller.entry.name, locks.classes, locks.done)
    return shown(controller), controller.entry.layers["mask"].visible, model, state, controller.outcome.image.spacing


@pytest.mark.parametrize("by_autosave", [False, True])
@pytest.mark.parametrize("model", ["learning", "kept", "loaded"])
def test_a_project_restores_what_was_on_screen(files, start, tmp_path, model, by_autosave):
    controller = files.controller
    files.do(controller.entry.strokes.data_setitem, np.nonzero(shown(controller) == 1), 1)
    files.do(controller.proofreading.take_tool, "merge")
    files.do(controller.proofreading.merge, largest(shown(controller), 2))
    if model == "kept":
        files.do(controller.set_learning, False)
        files.do(controller.painting.clear_strokes)
    elif model == "loaded":
        Localizer("cells").fit([PIXELS[2]], [SAMPLES[2].strokes]).save(tmp_path / "m")
        files.do(controller.load_model, tmp_path / "m")
    files.do(lambda: controller.choose(contrast=False, superpixels=True))
    files.do(controller.set_pixel_size, PixelSize((0.5, 0.5), "um"))
    if not by_autosave:
        files.do(files.save, tmp_path / "p")
    other = start()
    other.do(other.open, files._kept.autosave.path if by_autosave else tmp_path / "p")
    np.testing.assert_equal(screen_of(other.controller), screen_of(controller))


def test_a_stated_pixel_size_reaches_other_images_and_keeps_their_files(files, tmp_path):
    files.do(files.controller.set_pixel_size, PixelSize((0.25, 0.5), "µm"), True)
    files.do(files.images.step, 1)
    files.do(files.controller.export, "mask", tmp_path / "mask.tif")
    assert read_image(tmp_path / "mask.tif").spacing == (0.25, 0.5)
    files.do(files.save, tmp_path / "p")
    assert not any(entry.pixels for entry in load_project(tmp_path / "p").entries)


@pytest.mark.parametrize(("layout", "names"), [("cellpose", ("b", "b_masks")), ("stardist", ("images/b", "masks/b"))])
def test_finished_images_are_exported_as_pairs(files, tmp_path, layout, names):
    controller = files.controller
    files.do(controller.images.export_finished, tmp_path / "out", layout)
    assert controller.failed and "No image is finished" in controller.message
    files.do(controller.proofreading.delete, [1])
    files.do(controller.proofreading.set_done, True)
    files.do(controller.images.export_finished, tmp_path / "out", layout)
    image, labels = (tifffile.imread(tmp_path / "out" / f"{name}.tif") for name in names)
    np.testing.assert_array_equal(image, PIXELS[1])
    np.testing.assert_array_equal(labels, np.unique(shown(controller), return_inverse=True)[1].reshape(labels.shape))
    clashes = []
    files.do(lambda: controller.images.export_finished(tmp_path / "out", layout, on_clash=lambda: clashes.append(1)))
    assert clashes and controller.failed


def test_another_programs_masks_are_proofread_and_then_train(start, folder, tmp_path):
    (masks := tmp_path / "masks").mkdir()
    for name, sample in zip("ab", SAMPLES, strict=False):
        tifffile.imwrite(masks / f"{name}_cp_masks.tif", sample.instances.astype(np.uint16))
    files = start()
    controller = files.controller
    files.do(files.images.add_folder, folder)
    files.do(files.images.import_masks, masks)
    np.testing.assert_array_equal(shown(controller), SAMPLES[0].instances)
    files.do(controller.review.next)
    assert controller.review.stop.id and not controller.outcome.model.is_fitted
    files.do(controller.proofreading.set_done, True)
    files.do(files.images.step, 1)
    np.testing.assert_array_equal(shown(controller), SAMPLES[1].instances)
    files.do(files.images.step, 1)
    found, truth = shown(controller) > 0, SAMPLES[2].instances > 0
    assert (found & truth).sum() > 0.8 * (found | truth).sum()
    files.do(files.save, tmp_path / "p")
    np.testing.assert_array_equal(load_project(tmp_path / "p").train().predict(PIXELS[2]).mask, found)
