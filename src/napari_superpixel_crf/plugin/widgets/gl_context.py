"""Keeping the removal of a layer from crashing the process.

napari frees a removed layer's OpenGL objects at once, in whichever context is current. After the window has been
painted that can be Qt's own and not the canvas's, and a later draw then crashes in the driver.
"""

from napari.components import LayerList
from qtpy.QtCore import QObject
from qtpy.QtWidgets import QOpenGLWidget, QWidget


class _ContextGuard(QObject):
    def __init__(self, canvas: QOpenGLWidget, stack: LayerList) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        stack.events.removing.connect(self._make_current)

    def _make_current(self) -> None:
        self._canvas.makeCurrent()


def guard_removals(widget: QWidget, stack: LayerList) -> None:
    """Make the canvas of this widget's window current before each removal, for as long as that canvas lives."""
    while parent := widget.parentWidget():  # `window` would stop at a floating dock
        widget = parent
    canvas = widget.findChild(QOpenGLWidget)
    if canvas is not None and canvas.findChild(_ContextGuard) is None:
        _ContextGuard(canvas, stack)
