"""A histogram with a range whose ends are dragged."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QWidget

from ...image import Array
from .parts import tooltip

_BINS = 48
_MARGIN = 6  # pixels at each side; an end that is dragged into it is open
_KEPT = QColor("#19e68c")
_REMOVED = QColor("#808080")
_END = QColor("#ffb000")


class Histogram(QWidget):
    """Calls `chosen` with the range when the user lets go. An open end is infinite."""

    def __init__(self, help: str, chosen: Callable[[float, float], object]) -> None:
        super().__init__()
        self._chosen = chosen
        self._counts: Array = np.zeros(0)
        self._edges: Array = np.array([0.0, 1.0])
        self._dragged: int | None = None
        self.ends = [-np.inf, np.inf]
        self.setToolTip(tooltip(help))
        self.setFixedHeight(72)
        self.setCursor(Qt.CursorShape.SizeHorCursor)

    def show_values(self, values: Array, low: float, high: float) -> None:
        if self._dragged is not None:
            return
        finite = values[np.isfinite(values)].astype(float)
        least, most = (finite.min(), finite.max()) if len(finite) else (0, 1)
        slack = 0.5 * max(1, 1e-6 * abs(most)) * np.isclose(least, most, atol=0)  # bins need some width
        self._counts, self._edges = np.histogram(finite, _BINS, (least - slack, most + slack))
        self.ends = [low, high]
        self.update()

    def x_of(self, value: float) -> float:
        share = np.interp(value, self._edges[[0, -1]], (0, 1))
        return float(_MARGIN + share * (self.width() - 2 * _MARGIN))

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        floor = self.height() - self.fontMetrics().height()
        painter.fillRect(QRectF(0, 0, self.width(), floor), QColor(0, 0, 0, 50))
        if self._counts.any():
            heights = (floor - 2) * np.sqrt(self._counts / self._counts.max())  # so that one outlier shows
            for start, stop, height in zip(self._edges[:-1], self._edges[1:], heights, strict=True):
                bar = QRectF(self.x_of(start), floor - height, self.x_of(stop) - self.x_of(start) - 1, height)
                painter.fillRect(bar, _KEPT if self.ends[0] <= (start + stop) / 2 <= self.ends[1] else _REMOVED)
            for end in self.ends:
                painter.fillRect(QRectF(self.x_of(end) - 1.5, 0, 3, floor), _END)
            line = QRectF(0, floor, self.width(), self.height() - floor)
            painter.drawText(line, Qt.AlignmentFlag.AlignLeft, f"{self._edges[0]:.5g}")
            painter.drawText(line, Qt.AlignmentFlag.AlignRight, f"{self._edges[-1]:.5g}")
        painter.end()

    def mousePressEvent(self, event: Any) -> None:
        if self._counts.any() and event.button() == Qt.MouseButton.LeftButton:
            self._dragged = int(2 * event.pos().x() > sum(map(self.x_of, self.ends)))
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: Any) -> None:
        if (end := self._dragged) is None:
            return
        share = (event.pos().x() - _MARGIN) / (self.width() - 2 * _MARGIN)
        least, most = self._edges[[0, -1]].tolist()
        value = round(least + min(max(share, 0), 1) * (most - least), 2 - int(np.floor(np.log10(most - least))))
        if end:
            self.ends[1] = np.inf if share >= 1 else max(value, self.ends[0])
        else:
            self.ends[0] = -np.inf if share <= 0 else min(value, self.ends[1])
        self.update()

    def mouseReleaseEvent(self, event: Any) -> None:
        if self._dragged is not None:
            self._dragged = None
            self._chosen(*self.ends)
