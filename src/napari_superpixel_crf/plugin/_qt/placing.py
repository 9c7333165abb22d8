"""Where a dock goes in the window."""

from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget


def share_place(content: QWidget, kind: type[QWidget]) -> None:
    """Put its dock in tabs with another of this `kind` on the same side. One above the other, both would be too low."""
    own = content.parentWidget()
    if not isinstance(own, QDockWidget) or not isinstance(window := own.parentWidget(), QMainWindow):
        return
    side = window.dockWidgetArea(own)
    for other in window.findChildren(QDockWidget):
        is_beside = other is not own and window.dockWidgetArea(other) == side and other.isVisible()
        if is_beside and other.findChild(kind) and not (other.isFloating() or own.isFloating()):
            window.tabifyDockWidget(other, own)
            own.raise_()
            return
