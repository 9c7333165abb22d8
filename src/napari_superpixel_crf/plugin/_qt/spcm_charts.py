"""The histogram above the co-occurrence matrix, and sample superpixels of each class."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPen
from qtpy.QtWidgets import QToolTip, QWidget

from ...image import Array
from .._spcm.describing import SAMPLES_PER_CLASS, Description
from .._spcm.pictures import class_colour
from .parts import tooltip

# Screen pixels.
_BARS = 40
_KEY = 6
_TILE = 32


def qt_picture(rgba: Array) -> QImage:
    height, width = rgba.shape[:2]
    return QImage(rgba.tobytes(), width, height, 4 * width, QImage.Format.Format_RGBA8888).copy()


class MatrixChart(QWidget):
    """Classes run down and to the right, in the colours of their layer."""

    def __init__(self, pick: Callable[[int, int], object]) -> None:
        super().__init__()
        self.setToolTip(tooltip("The share of each class, above how often two classes touch. Click a cell."))
        self.setMinimumHeight(160)
        self._pick = pick
        self._description: Description | None = None
        self._pair: tuple[int, int] | None = None

    def show_description(self, description: Description | None, pair: tuple[int, int] | None) -> None:
        if (description, pair) != (self._description, self._pair):
            self._description = description
            self._pair = pair
            self.update()

    def cell(self, row: int, column: int) -> QRectF:
        square = self._square()
        step = self._step()
        return QRectF(square.left() + column * step, square.top() + row * step, step, step)

    def paintEvent(self, event: Any) -> None:
        with QPainter(self) as painter:
            if self._description is None:
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "Press Describe to see the matrix.")
                return
            square = self._square()
            step = self._step()
            histogram = self._description.descriptor.histogram
            painter.drawImage(square, qt_picture(self._description.matrix_picture))
            for index, height in enumerate(((_BARS - 3) * histogram / (histogram.max() or 1)).tolist()):
                colour = QColor(class_colour(index))
                cell = self.cell(index, index)
                painter.fillRect(QRectF(cell.left(), _BARS - 2 - height, step, height), colour)
                painter.fillRect(QRectF(square.left() - _KEY - 2, cell.top(), _KEY, step), colour)
            if self._pair is not None:
                painter.setPen(QPen(QColor("#ff4040"), 2))
                painter.drawRect(self.cell(*self._pair))

    def mousePressEvent(self, event: Any) -> None:
        if pair := self._pair_at(QPointF(event.pos())):
            self._pick(*pair)

    def event(self, event: Any) -> bool:
        if event.type() == QEvent.Type.ToolTip and self._description and (pair := self._pair_at(QPointF(event.pos()))):
            descriptor = self._description.descriptor
            (row, column) = pair
            text = f"Classes {row + 1} and {column + 1}: {descriptor.matrix[pair]:.3g}"
            QToolTip.showText(event.globalPos(), text, self)
            return True
        return super().event(event)

    def _square(self) -> QRectF:
        side = min(self.width() - _KEY - 4, self.height() - _BARS - 2)
        return QRectF((self.width() - side + _KEY) / 2, _BARS, side, side)

    def _step(self) -> float:
        assert self._description is not None
        return self._square().width() / len(self._description.matrix_picture)

    def _pair_at(self, point: QPointF) -> tuple[int, int] | None:
        if self._description is None or not self._square().contains(point):
            return None
        offset = (point - self._square().topLeft()) / self._step()
        last = len(self._description.matrix_picture) - 1
        return min(int(offset.y()), last), min(int(offset.x()), last)


class SampleSheet(QWidget):
    """One row of superpixels for each class, as in the paper's Fig. 3."""

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip(tooltip("Superpixels of each class in this image. An empty row is a class that it lacks."))
        self._samples: list[list[Array]] = []

    def show_description(self, description: Description | None) -> None:
        self._samples = description.samples if description else []
        self.setMinimumSize((SAMPLES_PER_CLASS + 1) * _TILE + _KEY, len(self._samples) * _TILE)
        self.update()

    def paintEvent(self, event: Any) -> None:
        rows = range(event.rect().top() // _TILE, min(event.rect().bottom() // _TILE + 1, len(self._samples)))
        with QPainter(self) as painter:
            for index in rows:
                top = index * _TILE
                painter.fillRect(0, top + 1, _KEY, _TILE - 2, QColor(class_colour(index)))
                painter.drawText(QRectF(_KEY, top, _TILE, _TILE), Qt.AlignmentFlag.AlignCenter, str(index + 1))
                for place, crop in enumerate(self._samples[index], 1):
                    height, width = (np.array(crop.shape[:2]) * (_TILE - 2) / max(crop.shape[:2])).tolist()
                    painter.drawImage(QRectF(_KEY + place * _TILE, top + 1, width, height), qt_picture(crop))
