"""One row with the model's score, its course, and the way back from a harmful step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import QPointF
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from .._localize.scores import ScoreKeeper
from .parts import button, note, row, tooltip

_SIZE = 64, 26
_DOT = 2.5
_MOST_POINTS = 30
_LEAST_RANGE = 0.1  # or noise would fill the plot
_ALARM = "#e5484d"
_OF_STROKES = (
    "Each stroke is tested by a model that did not learn from it. Outlines are not tested, and corrections lie in the "
    "hardest places, so this figure can fall while the model improves: watch the plot. Finish an image for a real test."
)
_OF_IMAGES = (
    "The overlap (intersection over union) between your finished objects and those of a model that did not learn from "
    "that part of the images."
)
_NO_SCORE = "A score needs two strokes of objects and two of background, and a model that was trained here."


class Course(QWidget):
    """A line with no axes, which ends in a dot."""

    def __init__(self) -> None:
        super().__init__()
        self.points: list[float] = []
        self._is_alarming = False
        self.setFixedSize(*_SIZE)
        self.setToolTip(tooltip("The latest models. Each step compares two of them on the same painted pixels."))

    def plot(self, points: Sequence[float], is_alarming: bool) -> None:
        latest = list(points[-_MOST_POINTS:])
        if (latest, is_alarming) != (self.points, self._is_alarming):
            self.points = latest
            self._is_alarming = is_alarming
            self.update()

    def paintEvent(self, event: Any) -> None:
        if not self.points:
            return
        values = np.array(self.points)
        heights = (values - (values.min() + values.max()) / 2) / max(np.ptp(values), _LEAST_RANGE)
        edge = _DOT + 1
        xs = np.linspace(self.width() - edge, edge, len(values))[::-1]
        ys = self.height() / 2 - heights * (self.height() - 2 * edge)
        places = list(map(QPointF, xs.tolist(), ys.tolist()))
        ink = self.palette().color(self.foregroundRole())
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(ink, 1.3))
        painter.drawPolyline(QPolygonF(places))
        last = QColor(_ALARM) if self._is_alarming else ink
        painter.setPen(last)
        painter.setBrush(last)
        painter.drawEllipse(places[-1], _DOT, _DOT)
        painter.end()


class ScorePanel(QWidget):
    def __init__(self, keeper: ScoreKeeper) -> None:
        super().__init__()
        self._keeper = keeper
        self.text = note()
        self.course = Course()
        self.back = button(
            "Go back",
            "Use the model from before the last step, and stop learning. Your strokes stay: if the last one has the "
            "wrong class, undo it instead.",
            keeper.go_back,
        )
        self.setLayout(row(self.text, self.course, self.back, stretch=self.text))
        # A warning must not move the buttons below, while the user reaches for one.
        self.setFixedHeight(max(2 * self.fontMetrics().lineSpacing() + 4, _SIZE[1]))
        keeper.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        keeper = self._keeper
        is_worse = keeper.earlier is not None
        if keeper.score is None:
            text = "No score for this model." if keeper.is_fixed else "Paint more for a score."
            help = _NO_SCORE
        elif keeper.is_of_finished_images:
            text = f"{keeper.score:.0%} match to finished images"
            help = _OF_IMAGES
        else:
            text = f"{keeper.score:.0%} right on unseen strokes"
            help = _OF_STROKES
        self.text.setText("The last step likely made the model worse." if is_worse else text)
        self.text.setToolTip(tooltip(f"{text}. {help}" if is_worse else help))
        self.course.plot(keeper.course, is_worse)
        self.back.setVisible(is_worse)
