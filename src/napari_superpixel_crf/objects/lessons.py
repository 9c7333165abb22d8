"""What makes one object, learned from the painted images: the rules of counting that get them least wrong."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ..image import Array
from .counting import Counting
from .split import Basins

_CHOICES = {
    "waist": (0.93, 0.88, 0.78, 0.65, 0.45, 0.25, 0.0),
    "roundness": (1.05, 2.5, 6.0, 1e3),
}
_RELIEFS = (0.0, 0.5, 1.5, 4.0)
_CAUTIONS = (0.2, 0.6, 1.2, 2.0)
_SPECKS = (0.03, 0.06, 0.12, 0.2, 0.3, 0.45)  # of a typical object
_SPECK = 0.2
_STEP_COST = 0.6  # mistakes, for each place that a choice lies from the usual one
_PARTING = 0.5  # of a background stroke, with objects on both sides


class Lesson(ABC):
    """One painted image. `basins` gives its objects' basins for a `Counting.relief`.

    `scale` holds what lengths and pixel counts of the model are multiplied by in its grid.
    """

    def __init__(self, basins: Callable[[float], Basins], scale: tuple[float, float]) -> None:
        self._basins, self._scale = cache(basins), scale

    @abstractmethod
    def mistakes(self, counting: Counting) -> float: ...

    @abstractmethod
    def sizes(self, counting: Counting) -> Array:
        """Those of the painted objects, in the model's pixels."""

    def _owners(self, counting: Counting) -> tuple[Array, Array]:
        return counting.scaled(*self._scale).owners(self._basins(counting.relief))


class MaskLesson(Lesson):
    """The true objects are known."""

    def __init__(self, basins: Callable[[float], Basins], scale: tuple[float, float], numbers: Array) -> None:
        super().__init__(basins, scale)
        self._inside = np.flatnonzero(numbers)
        _, self._truth, self._sizes = np.unique(numbers.take(self._inside), return_inverse=True, return_counts=True)
        self._overlaps = cache(self._find_overlaps)

    def mistakes(self, counting: Counting) -> float:
        """The objects that are missed or spurious. One that is both counts once and a half."""
        owners, areas = self._owners(counting)
        basins, truth, shared = self._overlaps(counting.relief)
        pairs, index = np.unique(owners[basins].astype(np.int64) * len(self._sizes) + truth, return_inverse=True)
        found, true = np.divmod(pairs, max(len(self._sizes), 1))
        hits = np.count_nonzero((3 * np.bincount(index, shared) > areas[found] + self._sizes[true]) & (found > 0))
        return len(self._sizes) + np.count_nonzero(areas[1:]) * 0.5 - 1.5 * hits

    def sizes(self, counting: Counting) -> Array:
        return self._sizes / self._scale[1]

    def _find_overlaps(self, relief: float) -> tuple[Array, Array, Array]:
        codes = self._basins(relief).labels.take(self._inside).astype(np.int64) * len(self._sizes) + self._truth
        pairs, shared = np.unique(codes, return_counts=True)
        return *np.divmod(pairs, max(len(self._sizes), 1)), shared


class StrokeLesson(Lesson):
    """An object stroke lies in one object, and a background line with objects on both sides parts two.

    Each painted pixel has an entry in `cells`, its flat index in the mask, in `strokes` and in `is_object`. The two
    sides of a line lie `reach` cells away along (z, y, x).
    """

    def __init__(
        self,
        basins: Callable[[float], Basins],
        scale: tuple[float, float],
        mask: Array,
        cells: Array,
        strokes: Array,
        is_object: Array,
        reach: Sequence[int],
    ) -> None:
        super().__init__(basins, scale)
        inside = np.flatnonzero(is_object & mask.take(cells))
        inside = inside[np.argsort(strokes[inside], kind="stable")]
        lengths = np.bincount(strokes[inside])
        starts, own = np.cumsum(lengths) - lengths, strokes[inside]
        # Each pixel is paired with the one half a stroke further on.
        partners = inside[starts[own] + (np.arange(len(inside)) - starts[own] + lengths[own] // 2) % lengths[own]]
        self._joined = cells[inside], cells[partners], own
        self._middles = cells[inside[(starts + lengths // 2)[lengths > 0]]]

        places = np.array(np.unravel_index(cells[~is_object], mask.shape))
        moves = np.array([[0, 1, 0], [0, 0, 1]]) * reach
        sides = [
            np.concatenate([np.ravel_multi_index(tuple(places + sign * move[:, None]), mask.shape, "clip") for move in moves])
            for sign in (1, -1)
        ]
        between, lines = mask.take(sides[0]) & mask.take(sides[1]), np.tile(strokes[~is_object], len(moves))
        between &= (len(moves) * np.bincount(lines, between) > _PARTING * np.bincount(lines))[lines]
        self._parted = sides[0][between], sides[1][between], lines[between]

    def mistakes(self, counting: Counting) -> float:
        owners = counting.scaled(*self._scale).merged(self._basins(counting.relief))[0]
        broken, apart = (self._share_apart(owners, counting, *pairs) for pairs in (self._joined, self._parted))
        return float(np.minimum(2 * broken, 1).sum() + _JOINED * np.maximum(1 - 2 * apart, 0).sum())

    def sizes(self, counting: Counting) -> Array:
        basins = self._basins(counting.relief)
        owners, areas, _ = counting.scaled(*self._scale).merged(basins)
        return areas[np.unique(owners[basins.labels.take(self._middles)])] / self._scale[1]

    def _share_apart(self, owners: Array, counting: Counting, one: Array, other: Array, strokes: Array) -> Array:
        labels, counts = self._basins(counting.relief).labels, np.bincount(strokes)
        return np.bincount(strokes, owners[labels.take(one)] != owners[labels.take(other)])[counts > 0] / counts[counts > 0]


_JOINED = 0.5


def taught(usual: Counting, lessons: list[Lesson]) -> Counting:
    """Change one rule at a time, wherever that saves more mistakes than the change costs."""
    if not lessons:
        return usual
    masks = [lesson for lesson in lessons if isinstance(lesson, MaskLesson)]

    def typical(counting: Counting) -> float:
        sizes = np.concatenate([lesson.sizes(counting) for lesson in masks or lessons])
        return float(np.quantile(sizes, _TYPICAL)) if sizes.size else usual.smallest / _SPECK

    @cache
    def mistakes(counting: Counting) -> float:
        return sum(lesson.mistakes(counting) for lesson in lessons)

    choices: dict[str, Sequence[float]] = dict(_CHOICES)
    if not masks:
        best = _searched(usual, usual, choices, mistakes)
    else:
        choices |= {"smallest": tuple(typical(usual) * share for share in _SPECKS), "caution": _CAUTIONS}
        starts = [replace(usual, relief=relief) for relief in _RELIEFS]
        best = min((_searched(usual, _searched(usual, start, choices, mistakes), choices, mistakes) for start in starts), key=mistakes)
    return best if masks else replace(best, smallest=min(usual.smallest, _SPECK * typical(best)))


def _searched(usual: Counting, best: Counting, choices: dict[str, Sequence[float]], mistakes: Callable[[Counting], float]) -> Counting:
    for name, values in choices.items():
        home = int(np.abs(np.subtract(values, getattr(usual, name))).argmin())
        if mistakes(best):
            candidates = [replace(best, **{name: value}) for value in values]
            costs = [mistakes(other) + _STEP_COST * abs(place - home) for place, other in enumerate(candidates)]
            best = candidates[int(np.argmin(costs))]
    return best


_TYPICAL = 0.5
