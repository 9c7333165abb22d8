"""The key to the colours of a layer."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from .parts import tooltip

_SWATCH = 12  # screen pixels


class Legend(QListWidget):
    """Colours and their meanings, in a few lines that scroll. It takes no room while it is empty."""

    def __init__(self, help: str) -> None:
        super().__init__()
        self.setToolTip(tooltip(help))
        self.setFlow(QListWidget.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hide()
        self._entries: list[tuple[str, str]] = []

    def show_entries(self, entries: list[tuple[str, str]], lines: int = 3) -> None:
        """Each entry is a colour, as ``#rrggbb`` or ``#rrggbbaa``, and its meaning."""
        if entries != self._entries:
            self._entries = entries
            self.clear()
            for colour, meaning in entries:
                swatch = QPixmap(_SWATCH, _SWATCH)
                swatch.fill(QColor(colour[:7]))  # Qt would take the first two of eight digits as the opacity
                self.addItem(QListWidgetItem(QIcon(swatch), meaning))
            self.setFixedHeight(lines * max(self.sizeHintForRow(0), self.fontMetrics().height()) + 12)
            self.setVisible(bool(entries))
