"""One history of an image's strokes and corrections, for undo and redo."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from ...image import Array

_MOST_STEPS = 200


class Step(NamedTuple):
    """The flat indices of the strokes that changed, and any fields of the corrections of frame `time` that did."""

    where: Array
    strokes_before: Array
    strokes_after: Array
    time: int = 0
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None

    @classmethod
    def between(cls, before: Array, after: Array) -> "Step":
        where = np.flatnonzero(before != after)
        return cls(where, before.take(where), after.take(where))

    def reversed(self) -> "Step":
        return Step(self.where, self.strokes_after, self.strokes_before, self.time, self.after, self.before)


class History:
    def __init__(self) -> None:
        self._done: deque[Step] = deque(maxlen=_MOST_STEPS)
        self._undone: list[Step] = []

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def add(self, step: Step) -> None:
        self._done.append(step)
        self._undone.clear()

    def undo(self) -> Step:
        """The step that takes the last one back."""
        self._undone.append(self._done.pop())
        return self._undone[-1].reversed()

    def redo(self) -> Step:
        self._done.append(self._undone.pop())
        return self._done[-1]
