"""Going through an image's objects, the likeliest mistake first."""

from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...image import Array
from ...objects._runs import paint_runs
from ...uncertainty import Stop, review_order
from .._jobs import command
from .._view import zoom_to
from .analysis import Outcome
from .live import LiveLoop
from .proofreading import LOCKED, Proofreading

_LANE = "review"
_NO_OBJECT = "Is it right that no object is here? If one is missing, add it with Click or Draw."
_GAP = 3  # pixels between an object and its frame


class _Order(NamedTuple):
    outcome: Outcome
    stops: list[Stop]
    width: float
    """That of a typical object, in pixels."""


class Review:
    def __init__(self, loop: LiveLoop, proofreading: Proofreading) -> None:
        self._loop = loop
        self.jobs = loop.jobs
        self._proofreading = proofreading
        self._order: _Order | None = None
        self._visited: list[tuple[int, ...]] = []
        self._is_through = False
        self.stop: Stop | None = None
        """The place that is framed."""
        loop.events.result.connect(self._result_changed)
        loop.events.edits.connect(self._end_if_done)

    @property
    def progress(self) -> tuple[int, int]:
        """The number of locked objects, and of all."""
        locked = len(self._proofreading.locks.classes)
        return locked, max(self._loop.outcome.count if self._loop.outcome else 0, locked)

    @property
    def question(self) -> str:
        """About the framed place."""
        if self._proofreading.locks.done:
            return "This image is done."
        if self.stop is None:
            return 'That was the last place. Look over the image, and press "Image done".' * self._is_through
        outcome = self._loop.outcome
        number = 0 if outcome is None or outcome.objects is None else int(outcome.objects[self.stop.point])
        if number in self._proofreading.locks.classes or bool(number) != bool(self.stop.id):
            return "Mended. Go on to the next."
        return f"Is object {number} right?" if number else _NO_OBJECT

    @command
    def next(self) -> None:
        """Go to the likeliest mistake that has not been looked at: an unlocked object, or one that may be missing."""
        outcome = self._loop.outcome
        if outcome is None or outcome.edited is None:
            raise InputError("There are no objects yet; paint a stroke of background and one of object.")
        if self._order is not None and self._order.outcome is outcome:
            self._go_on(self._order)
        else:
            self.jobs.run(_LANE, lambda _: _order(outcome), self._go_on)

    @command
    def accept_and_next(self) -> None:
        """Lock the framed object as it is, and go on. At a place with no object, it only goes on."""
        if self.stop is not None and (number := int(self._proofreading.objects()[self.stop.point])):
            self._proofreading.accept([number])
        self.next()

    def _go_on(self, order: _Order) -> None:
        self._order = order
        objects = self._proofreading.objects()
        locks = self._proofreading.locks
        seen = {*locks.classes, *(int(objects[point]) for point in self._visited)}
        visited = np.array(self._visited).reshape(-1, objects.ndim)

        def is_new(stop: Stop) -> bool:
            number = int(objects[stop.point])
            if stop.id:
                return number > 0 and number not in seen
            return not number and not (np.linalg.norm(visited - stop.point, axis=1) < order.width / 2).any()

        self.stop = None if locks.done else next(filter(is_new, order.stops), None)
        self._is_through = self.stop is None
        if self.stop is None:
            self._visited = []
            self._proofreading.show_frame(None)
            return
        point = self.stop.point
        self._visited.append(point)
        box = _box_around(objects, point, order.width)
        self._proofreading.show_frame(box)
        zoom_to(self._loop.viewer, self._loop.chosen().layers[LOCKED], point, max(s.stop - s.start for s in box))

    def _end_if_done(self) -> None:
        if self.stop is not None and self._proofreading.locks.done:
            self.stop = None
            self._proofreading.show_frame(None)

    def _result_changed(self) -> None:
        if self._loop.outcome is None:  # another image or frame
            self.jobs.drop(_LANE)
            self._order = None
            self._is_through = False
            self._visited = []
            self.stop = None


def _order(outcome: Outcome) -> _Order:
    shown = outcome.shown
    locks = outcome.marks.locks
    reviewed = paint_runs(np.zeros(shown.objects.shape, bool), np.vstack([locks.objects, locks.rejected]))
    size = np.count_nonzero(shown.mask) / max(outcome.count, 1)
    return _Order(outcome, review_order(shown, reviewed), max(size ** (1 / reviewed.ndim), 4))


def _box_around(objects: Array, point: tuple[int, ...], width: float) -> tuple[slice, ...]:
    """In the point's slice: around its object, or else of this width."""
    plane = objects[point[:-2]]
    if objects[point]:
        inside = plane == objects[point]
        ends = [np.flatnonzero(inside.any(axis=axis))[[0, -1]] for axis in (1, 0)]
    else:
        ends = [at + np.array([-1, 1]) * round(width / 2) for at in point[-2:]]
    across = (slice(max(int(first) - _GAP, 0), int(last) + _GAP + 1) for first, last in ends)
    return (*(slice(at, at + 1) for at in point[:-2]), *across)
