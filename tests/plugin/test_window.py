"""A real napari window, driven by mouse events. QT_API chooses the binding."""

import sys

import napari
import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QApplication, QFileDialog, QOpenGLWidget

from napari_superpixel_crf import Settings, read_image
from napari_superpixel_crf.plugin.demo import PLUGIN, demo_viewer

LEFT = Qt.MouseButton.LeftButton


class Window:
    def __init__(self, viewer, wait):
        self.viewer, self._wait = viewer, wait
        self.frame, self.dock = viewer.window.add_plugin_dock_widget(PLUGIN, "Localize")
        self.settle()

    def settle(self):
        self._wait(lambda: self.dock.is_idle, QApplication.processEvents)

    def click(self, widget):
        QTest.mouseClick(widget, LEFT, pos=QPoint(8, widget.height() // 2))
        self.settle()

    def drag(self, layer, start, end):
        """Between two of the layer's pixels."""
        canvas, camera = self.frame.window().findChild(QOpenGLWidget), self.viewer.scene.camera
        offsets = [(np.array(layer.data_to_world(p)) - camera.center[1:]) * camera.zoom for p in (start, end)]
        first, last = (canvas.rect().center() + QPoint(round(x), round(y)) for y, x in offsets)
        QTest.mousePress(canvas, LEFT, pos=first)
        QTest.mouseMove(canvas, last)
        QTest.mouseRelease(canvas, LEFT, pos=last)
        self.settle()

    def choose_file(self, button, path):
        self.click(button)
        (dialog,) = (dialog for dialog in self.dock.findChildren(QFileDialog) if dialog.isVisible())
        dialog.focusWidget().setText(str(path))
        dialog.accept()
        self.settle()


@pytest.fixture
def show(screen, wait, monkeypatch, tmp_path):
    """Opens the dock in a viewer. An exception in any Qt callback fails the test."""
    raised, viewers = [], []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: raised.append(error))
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)

    def show(viewer):
        viewers.append(viewer)
        viewer.window.resize(1366, 700)
        return Window(viewer, wait)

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
    window.click(dock.painting.brushes[1])
    for y, x in np.argwhere(sample.strokes == 1)[::100]:
        window.drag(image, (y, x), (y, x + 1))
    mask, truth = viewer.layers["<b>X mask"].data > 0, sample.instances > 0
    assert (mask & truth).sum() / (mask | truth).sum() > 0.6
    assert viewer.layers.selection.active is strokes and strokes.mode == "paint"
    assert viewer.layers["<b>X outlines"].nshapes > 0

    for switch, variant in ((dock.potentials.contrast, "(L+S+R)"), (dock.potentials.interest, "(L+S)")):
        window.click(switch)
        assert variant in dock.status.message.text()
    window.choose_file(dock.files.export_mask, tmp_path / "mask")
    saved = read_image(tmp_path / "mask.tif")
    assert np.array_equal(saved.data[..., 0], viewer.layers["<b>X mask"].data)
    assert (saved.spacing, saved.spacing_unit) == ((0.5, 0.5), "µm")

    window.choose_file(dock.files.save, tmp_path / "model")
    window.choose_file(dock.files.load, tmp_path / "model.spcrf")
    assert not dock.files.learning.isChecked()
    dock.settings.fields["superpixel_size"].value = 20
    window.settle()
    assert "Learn from strokes" in dock.status.message.text() and dock.settings.fields["superpixel_size"].value == 0

    painted = strokes.data.copy()
    viewer.window.remove_dock_widget(window.frame)
    assert dock.controller.document is None
    viewer.layers.remove(strokes)
    assert np.array_equal(Window(viewer, window._wait).dock.controller.document.strokes.data, painted)


def test_the_demo_has_a_result_and_fits_a_small_screen(show):
    window = show(demo_viewer())
    dock = window.dock
    assert window.viewer.layers["immunohistochemistry mask"].data.any()
    assert window.frame.window().width() <= 1366 and window.frame.window().height() <= 768
    assert not dock.settings.isExpanded() and dock.scroll_area.verticalScrollBar().maximum() == 0
    assert all(button.toolTip() for button in dock.findChildren(QAbstractButton))

    dock.settings.expand(animate=False)
    window.settle()
    assert dock.scroll_area.widget().width() <= dock.scroll_area.viewport().width()
    assert {name: editor.value for name, editor in dock.settings.fields.items()} == Settings().model_dump()
