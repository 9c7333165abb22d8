"""The Click tool: with no window, and then by mouse and keys in a real one."""

import threading

import napari
import numpy as np
import pytest
from napari.components import ViewerModel
from plugin.test_window import show  # noqa: F401
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.objects._scores import pixel_accuracy
from napari_superpixel_crf.project import load_project

Y, X = np.mgrid[:80, :110]
FIRST, SECOND = (np.hypot(Y - y, X - x) < 12 for y, x in ((25, 30), (55, 80)))
PIXELS = 0.2 + 0.5 * (FIRST | SECOND) + np.random.default_rng(0).normal(0, 0.03, Y.shape)
PENDING = 4


def viewing(pixels, **options):
    viewer = ViewerModel()
    viewer.add_image(pixels, name="X", **options)
    return viewer


@pytest.fixture
def viewer():
    return viewing(PIXELS)


def click(controller, *path, shift=False):
    controller.proofreading.take_tool("click")
    controller.proofreading.use("click", path, shift)
    controller.settle()
    return controller.entry.layers["locked"].data >= PENDING


def locked(entry, time=0):
    return entry.marks(time).locks.labels(entry.marks().strokes.shape)


def test_an_outline_is_pending_until_it_is_accepted_and_undo_takes_it_back(controller):
    pending = click(controller, (25, 30))
    assert pixel_accuracy(pending, FIRST) > 0.85 and not controller.proofreading.locks
    controller.clicking.accept()
    controller.settle()
    np.testing.assert_array_equal(locked(controller.entry), pending)
    np.testing.assert_array_equal(controller.entry.layers["objects"].data, pending)
    controller.clicking.undo()
    assert not controller.proofreading.locks


def test_clicks_mend_the_outline_and_undo_takes_back_the_last(controller):
    first = click(controller, (25, 30))
    assert not click(controller, (25, 39))[25, 39]
    assert click(controller, (25, 46))[25, 46]
    assert not click(controller, (70, 10), shift=True)[70, 10]
    for _ in range(3):
        controller.clicking.undo()
    controller.settle()
    np.testing.assert_array_equal(controller.entry.layers["locked"].data >= PENDING, first)
    controller.clicking.discard()
    assert not controller.entry.layers["locked"].data.any() and not controller.proofreading.locks


def test_a_drag_is_a_box_and_a_click_beside_the_image_is_named(controller):
    assert not click(controller, (-5, 30)).any() and "beside the image" in controller.message
    assert pixel_accuracy(click(controller, (68, 67), (42, 93)), SECOND) > 0.85


def test_the_window_does_not_wait_and_quick_hands_lose_nothing(controller, monkeypatch):
    go = threading.Event()
    outline = Localizer.outline
    monkeypatch.setattr(Localizer, "outline", lambda *arguments: go.wait(60) and outline(*arguments))
    for point in ((25, 30), (55, 80)):
        controller.proofreading.use("click", [point])
        controller.clicking.accept()
    go.set()
    controller.settle()
    assert len(controller.proofreading.locks.ids) == 2
    assert pixel_accuracy(locked(controller.entry), FIRST | SECOND) > 0.85


@pytest.mark.parametrize("leave", ["tool", "image", "done", "close"])
def test_turning_to_something_else_locks_the_outline(controller, viewer, leave):
    entry = controller.entry
    pending = click(controller, (25, 30))
    {
        "tool": lambda: controller.proofreading.take_tool("delete"),
        "image": lambda: controller.select(viewer.add_image(PIXELS[::-1], name="other")),
        "done": lambda: controller.proofreading.set_done(True),
        "close": controller.close,
    }[leave]()
    assert not controller.clicking.is_pending
    np.testing.assert_array_equal(locked(entry), pending)


def test_saving_keeps_the_outline(controller, tmp_path):
    pending = click(controller, (25, 30))
    controller.files.save(tmp_path / "a.spcrfproj")
    controller.settle()
    (entry,) = load_project(tmp_path / "a.spcrfproj").entries
    np.testing.assert_array_equal(entry.marks[0].locks.labels(PIXELS.shape), pending)


def test_an_outline_stays_in_its_own_time_point(open_controller):
    controller = open_controller(viewing(np.array([PIXELS] * 3), axis_labels=("t", "y", "x")))
    controller.viewer.dims.set_current_step(0, 0)
    controller.settle()
    pending = click(controller, (25, 30))
    controller.viewer.dims.set_current_step(0, 2)
    controller.settle()
    np.testing.assert_array_equal(locked(controller.entry, 0), pending)
    assert not controller.proofreading.locks and not controller.entry.layers["locked"].data.any()


def test_a_click_in_a_volume_locks_the_whole_object(open_controller):
    ball = np.square(np.indices((30, 40, 40)) - np.reshape([15, 20, 20], (3, 1, 1, 1))).sum(axis=0) < 81
    pixels = ball + np.random.default_rng(0).normal(0, 0.05, ball.shape)
    controller = open_controller(viewing(pixels, axis_labels=("z", "y", "x")))
    click(controller, (15, 20, 20))
    controller.clicking.accept()
    assert pixel_accuracy(locked(controller.entry), ball) > 0.75


def test_by_mouse_and_keys(show):  # noqa: F811
    viewer = napari.Viewer()
    image = viewer.add_image(PIXELS, name="X")
    window = show(viewer)
    controller, panel = window.dock.controller, window.dock.proofread
    window.dock.tabs.show_panel(panel)
    window.press("K")
    window.drag(image, (25, 30), (25, 30))
    assert panel.tools["click"].isChecked() and panel.lock.isEnabled()
    window.press("Escape")
    assert not panel.lock.isEnabled()
    window.drag(image, (25, 30), (25, 30))
    QTest.mouseClick(window.canvas, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier)
    window.settle()
    window.press("Y")
    window.drag(image, (42, 67), (68, 93))
    window.press("Return")
    assert len(controller.proofreading.locks.ids) == 2
    assert pixel_accuracy(viewer.layers["X objects"].data, FIRST | SECOND) > 0.85
