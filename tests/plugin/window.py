"""A real napari window with the dock, driven by mouse events. QT_API chooses the binding."""

import time

import numpy as np
from qtpy.QtCore import QEventLoop, QPoint, Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QOpenGLWidget

from napari_superpixel_crf.plugin.demo import PLUGIN

LEFT = Qt.MouseButton.LeftButton
PATIENCE = 120  # seconds: only to turn a hang into a failure


def as_from_menu(call):
    """Make a call within a running event loop, as a menu does, and return its answer."""
    loop, answers = QEventLoop(), []
    QTimer.singleShot(0, lambda: (loop.quit(), answers.append(call())))
    loop.exec()
    return answers[0]


class Window:
    def __init__(self, viewer, dock="Localize"):
        self.viewer = viewer
        viewer.window.resize(1366, 740)  # a title bar takes the rest of 768
        self.frame, self.dock = viewer.window.add_plugin_dock_widget(PLUGIN, dock)
        self.canvas = self.frame.window().findChild(QOpenGLWidget)
        self.settle()

    def turn(self):
        QApplication.processEvents()

    def until(self, is_done):
        deadline = time.monotonic() + PATIENCE
        self.turn()
        while not is_done():
            assert time.monotonic() < deadline, "the work never finished"
            time.sleep(0.001)
            self.turn()

    def settle(self):
        self.until(lambda: self.dock.is_idle)

    def click(self, widget, settle=True):
        QTest.mouseClick(widget, LEFT, pos=QPoint(8, widget.height() // 2))
        if settle:
            self.settle()

    def press(self, letter, modifiers=Qt.KeyboardModifier.NoModifier):
        QTest.keyClick(self.canvas, getattr(Qt.Key, f"Key_{letter}"), modifiers)
        self.settle()

    def place(self, layer, pixel):
        """Where the layer's pixel is on the canvas."""
        camera = self.viewer.scene.camera
        y, x = (np.array(layer.data_to_world(pixel))[-2:] - camera.center[1:]) * camera.zoom
        return self.canvas.rect().center() + QPoint(round(x), round(y))

    def drag(self, layer, *pixels, settle=True):
        """Along the layer's pixels."""
        first, *others = (self.place(layer, pixel) for pixel in pixels)
        QTest.mousePress(self.canvas, LEFT, pos=first)
        for last in others:
            QTest.mouseMove(self.canvas, last)
            self.turn()
        self.release(last)
        if settle:
            self.settle()

    def release(self, position):
        QTest.mouseRelease(self.canvas, LEFT, pos=position)

    def choose_file(self, button, path):
        self.click(button)
        (dialog,) = (dialog for dialog in self.dock.findChildren(QFileDialog) if dialog.isVisible())
        # Given a whole path while it loads another folder, Qt may select a second row, and then reports none.
        dialog.setDirectory(str(path.parent))
        dialog.focusWidget().setText(path.name)
        dialog.accept()
        self.settle()
