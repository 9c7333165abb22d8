"""A real napari window, driven by mouse events. QT_API chooses the binding."""

import sys

import napari
import numpy as np
import pytest

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.window import Window, as_from_menu
from qtpy.QtCore import QEvent, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QApplication, QComboBox, QFileDialog

from napari_superpixel_crf import Settings, read_image
from napari_superpixel_crf.plugin._qt import dialogs
from napari_superpixel_crf.plugin._qt.localize import LocalizeDock
from napari_superpixel_crf.plugin.demo import demo_viewer


@pytest.fixture
def show(screen, monkeypatch):
    """Opens the dock in a viewer. An exception in any Qt callback fails the test."""
    raised, viewers = [], []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: raised.append(error))
    monkeypatch.setattr(dialogs, "_last_folder", None)
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)

    def show(viewer):
        viewers.append(viewer)
        return Window(viewer)

    yield show
    for viewer in viewers:
        viewer.close()
    QApplication.processEvents()
    assert not raised


def test_from_strokes_to_an_exported_file(show, sample, tmp_path):
    viewer = napari.Viewer()
    image = viewer.add_image(sample.image.data[..., 0], name="<b>X", scale=(0.5, 0.5), units="um")
    window = show(viewer)
    dock, strokes = window.dock, viewer.layers["<b>X strokes"]
    assert not dock.files.export_mask.isEnabled()

    for number in (1, 2, 3):
        centre = np.argwhere(sample.instances == number).mean(axis=0)
        window.drag(image, centre - 1, centre + 1)
    window.click(dock.painting.grid.brushes[1])
    for y, x in np.argwhere(sample.strokes == 1)[::100]:
        window.drag(image, (y, x), (y, x + 1))
    mask, truth = viewer.layers["<b>X mask"].data > 0, sample.instances > 0
    assert (mask & truth).sum() / (mask | truth).sum() > 0.6
    assert viewer.layers.selection.active is strokes and strokes.mode == "paint"
    assert viewer.layers["<b>X outlines"].nshapes > 0

    for switch, variant in ((dock.potentials.contrast, "(without “Stand out”)"), (dock.potentials.interest, "whole”)")):
        window.click(switch)
        assert variant in dock.status.message.text()
    window.choose_file(dock.files.export_mask, tmp_path / "mask")
    saved = read_image(tmp_path / "mask.tif")
    assert np.array_equal(saved.data[..., 0], viewer.layers["<b>X mask"].data)
    assert (saved.spacing, saved.spacing_unit) == ((0.5, 0.5), "µm")

    window.choose_file(dock.files.save, tmp_path / "model")
    window.choose_file(dock.files.load, tmp_path / "model.spcrf")
    assert not dock.files.learning.isChecked()
    dock.settings.form.fields["superpixel_size"].value = 20
    window.settle()
    assert (
        "Learn from strokes" in dock.status.message.text() and dock.settings.form.fields["superpixel_size"].value == 0
    )

    painted = strokes.data.copy()
    viewer.window.remove_dock_widget(window.frame)
    assert dock.controller.entry is None
    viewer.layers.remove(strokes)
    assert np.array_equal(Window(viewer).dock.controller.entry.strokes.data, painted)


def test_a_script_has_the_strokes_layer_as_soon_as_the_dock_opens(screen, sample, request):
    request.addfinalizer((viewer := napari.Viewer()).close)
    viewer.add_image(sample.image.data[..., 0], name="X")
    viewer.window.add_dock_widget(dock := LocalizeDock(viewer))
    assert [layer.name for layer in viewer.layers] == ["X", "X strokes"]
    assert dock.controller.painting.brush == 2


def test_a_dock_closes_cleanly_after_its_relay_has_gone_as_at_the_end_of_a_script(show, sample):
    viewer = napari.Viewer()
    viewer.add_image(sample.image.data[..., 0], name="X")
    window = show(viewer)
    controller = window.dock.controller
    for doomed in (window.dock._relay, window.dock):
        doomed.deleteLater()
        QApplication.sendPostedEvents(doomed, QEvent.Type.DeferredDelete)
    assert controller.entry is None


def test_from_the_menu_the_dock_comes_before_its_layers(screen, sample, request, wait):
    request.addfinalizer((viewer := napari.Viewer()).close)
    viewer.add_image(sample.image.data[..., 0], name="X")
    dock, count = as_from_menu(lambda: (LocalizeDock(viewer), len(viewer.layers)))
    viewer.window.add_dock_widget(dock)
    wait(lambda: dock.is_idle, QApplication.processEvents)
    assert count == 1 and viewer.layers.selection.active.name == "X strokes" and dock.controller.painting.brush == 2


def test_keys_clicks_and_the_reading_of_axes(show, sample):
    viewer = napari.Viewer()
    viewer.add_image(np.stack([sample.image.data[..., 0]] * 2), name="X")
    window = show(viewer)
    dock, controller = window.dock, window.dock.controller
    assert dock.image.axes.isVisible() and dock.image.axes.currentText() == "ZYX"
    QTest.keyClick(dock.image.axes, Qt.Key.Key_End)
    window.settle()
    assert dock.image.axes.currentText() == "CYX" and "2 channels" in dock.image.summary.text()

    dock.window().activateWindow()
    window.until(dock.window().isActiveWindow)
    QTest.keyClick(window.canvas, Qt.Key.Key_1, Qt.KeyboardModifier.ShiftModifier)
    window.settle()
    assert dock.painting.grid.brushes[1].isChecked()

    strokes, regions = viewer.layers["X strokes"], controller.outcome.model.superpixels(controller.outcome.prepared)
    window.click(dock.painting.fills)
    region = regions == regions[40, 50]
    centre = np.argwhere(region).mean(axis=0)
    window.drag(strokes, centre, centre)
    assert np.array_equal(strokes.data, region)
    window.drag(strokes, (10, 10), (30, 30))
    assert np.array_equal(strokes.data, region)

    dock.classes.expand(animate=False)
    window.settle()
    window.click(dock.classes.add)
    window.click(dock.classes.rows[4].is_object)
    QTest.keyClicks(dock.classes.rows[4].name, "&b")
    QTest.keyClick(dock.classes.rows[4].name, Qt.Key.Key_Return)
    window.settle()
    assert controller.options.classes[-1].is_object and dock.painting.grid.brushes[4].text() == "Class 4&&b"
    window.click(dock.classes.rows[4].remove)
    assert list(dock.classes.rows) == list(dock.painting.grid.brushes) == [1, 2, 3]


def test_the_demo_has_a_result_and_fits_a_small_screen(show):
    window = show(demo_viewer())
    dock = window.dock
    assert window.viewer.layers["immunohistochemistry mask"].data.any()
    assert not dock.settings.isExpanded() and not dock.classes.isExpanded()
    for theme in ("light", "dark"):
        window.viewer.theme = theme
        for index in reversed(range(dock.tabs.count())):
            dock.tabs.setCurrentIndex(index)
            window.settle()
            assert dock.window().width() <= 1366 and dock.window().height() <= 768
            assert dock.tabs.currentWidget().verticalScrollBar().maximum() == 0, dock.tabs.tabText(index)
    assert [
        button.text() for button in dock.findChildren(QAbstractButton) if button.text() and not button.toolTip()
    ] == []

    dock.classes.expand(animate=False)
    dock.settings.expand(animate=False)
    window.settle()
    assert dock.tabs.currentWidget().widget().width() <= dock.tabs.currentWidget().viewport().width()
    shown = {name: editor.value for name, editor in dock.settings.form.fields.items()}
    assert shown == Settings().model_dump(exclude={"pretrained"}) | {"channels": ""}
    lists = dock.settings.findChildren(QComboBox)
    texts = [box.itemText(index) for box in lists for index in range(box.count())]
    assert len(lists) == 6 and [text for text in texts if not text[0].isupper()] == []
    assert dock.settings.form.fields["superpixel_size"].native.text() == "Automatic"


def test_channels_are_chosen_by_typing_their_names(show):
    window = show(demo_viewer())
    editor, controller = window.dock.settings.form.fields["channels"], window.dock.controller
    editor.value = "blue, 0"
    assert controller.options.settings.channels == ()
    editor.native.editingFinished.emit()
    window.settle()
    assert controller.outcome.model._model.channels.used == (2, 0)


def test_the_pretrained_box_asks_before_it_downloads(show, sample, network):
    network.present.clear()
    viewer = napari.Viewer()
    viewer.add_image(sample.image.data[..., 0], name="X")
    viewer.add_labels(sample.strokes, name="X strokes")
    window = show(viewer)
    dock, pretrained = window.dock, window.dock.potentials.pretrained
    width = dock.minimumSizeHint().width()
    assert "pretrained" not in dock.settings.form.fields

    def answer(text):
        window.click(next(button for button in pretrained.question.buttons() if text in button.text()))

    window.click(pretrained.box)
    assert "88 MB, Apache-2.0" in pretrained.question.text()
    answer("Choose a folder")
    pretrained.findChild(QFileDialog).reject()
    answer("Cancel")
    assert not pretrained.box.isChecked() and not network.downloads
    window.click(pretrained.box)
    answer("Download")
    assert pretrained.box.isChecked() and dock.controller.outcome.model.settings.pretrained
    assert pretrained.question is None and dock.minimumSizeHint().width() == width
