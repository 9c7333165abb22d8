"""What makes one object, learned from the painted images: the rules of counting that get them least wrong."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ..image import Array
from .counting import Counting
from .split import Basins

Choices = dict[str, Sequence[float]]
_SHAPES: Choices = {"waist": (0.9, 0.8, 0.65, 0.45, 0.25, 0.0), "roundness": (1.05, 2.5, 6.0, 1e3)}
_RELIEFS = (0.0, 0.5, 1.5, 4.0)
_CAUTIONS = (0.3, 0.8, 1.5, 2.2)
_SPECKS = (0.03, 0.06, 0.12, 0.2, 0.3)  # of a typical object
_LEAST_SPECK, _MOST_SPECK = 0.1, 0.2  # of an object under a stroke
_MOST_GROWTH = 8.0  # such an object may be a whole clump, or a network of vessels
_STEP_COST = 0.6  # mistakes, for each place that a choice lies from the usual one
_CARELESS = 0.025  # of the object strokes: those that run on into a neighbour add to that cost
_PARTING = 0.5  # of a background stroke, with objects on both sides
_JOINED = 0.5  # of a mistake: a background stroke inside an object may only mark a false one


class Lesson(ABC):
    """One painted image. `basins` gives its objects' basins for a `Counting.relief`.

    `scale` holds what the model's lengths and pixel counts are multiplied by in its grid.
    """

    def __init__(self, basins: Callable[[float], Basins], scale: tuple[float, float]) -> None:
        self._basins, self._scale = cache(basins), scale

    @abstractmethod
    def mistakes(self, counting: Counting) -> float: ...

    @abstractmethod
    def sizes(self, counting: Counting) -> Array:
        """Those of the painted objects, in the model's pixels."""


class MaskLesson(Lesson):
    """The true objects are known by their `numbers`."""

    def __init__(self, basins: Callable[[float], Basins], scale: tuple[float, float], numbers: Array) -> None:
        super().__init__(basins, scale)
        self._inside = np.flatnonzero(numbers)
        _, self._truth, self._sizes = np.unique(numbers.take(self._inside), return_inverse=True, return_counts=True)
        self._overlaps = cache(self._find_overlaps)

    def mistakes(self, counting: Counting) -> float:
        """The missed objects, and half of the spurious ones."""
        owners, areas = counting.scaled(*self._scale).owners(self._basins(counting.relief))
        basins, truth, shared = self._overlaps(counting.relief)
        found, true, index = self._pairs(owners[basins], truth)
        is_hit = (3 * np.bincount(index, shared) > areas[found] + self._sizes[true]) & (found > 0)
        return float(len(self._sizes) + 0.5 * np.count_nonzero(areas) - 1.5 * np.count_nonzero(is_hit))

    def sizes(self, counting: Counting) -> Array:
        return self._sizes / self._scale[1]

    def _find_overlaps(self, relief: float) -> tuple[Array, Array, Array]:
        basins, truth, index = self._pairs(self._basins(relief).labels.take(self._inside), self._truth)
        return basins, truth, np.bincount(index)

    def _pairs(self, found: Array, truth: Array) -> tuple[Array, Array, Array]:
        """The distinct pairs of a found and a true number, and which of them each given pair is."""
        count = max(len(self._sizes), 1)
        pairs, index = np.unique(found.astype(np.int64) * count + truth, return_inverse=True)
        return pairs // count, pairs % count, index


class StrokeLesson(Lesson):
    """An object stroke lies in one object, and a background line with objects on both sides parts two.

    Each painted pixel has an entry in `cells`, its flat index in the mask, in `strokes` and in `is_object`. The two
    sides of a line lie `reach` cells away along y and x.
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
        inside = is_object & mask.take(cells)
        self._joined = _halves(cells[inside], strokes[inside])
        self._parted = _sides(mask, cells[~is_object], strokes[~is_object], reach)
        self.n_strokes = np.count_nonzero(np.bincount(strokes[inside]))

    def mistakes(self, counting: Counting) -> float:
        owners, _, labels = self._merged(counting)

        def share_apart(one: Array, other: Array, strokes: Array) -> Array:
            counts = np.bincount(strokes)
            apart = np.bincount(strokes, owners[labels.take(one)] != owners[labels.take(other)])
            return apart[counts > 0] / counts[counts > 0]

        broken = np.minimum(2 * share_apart(*self._joined), 1)
        joined = np.maximum(1 - 2 * share_apart(*self._parted), 0)
        return float(broken.sum() + _JOINED * joined.sum())

    def sizes(self, counting: Counting) -> Array:
        owners, areas, labels = self._merged(counting)
        cells, _, strokes = self._joined
        middles = (np.searchsorted(strokes, strokes) + np.searchsorted(strokes, strokes, "right")) // 2
        return areas[np.unique(owners[labels.take(cells[middles])])] / self._scale[1]

    def _merged(self, counting: Counting) -> tuple[Array, Array, Array]:
        basins = self._basins(counting.relief)
        owners, areas, _ = counting.scaled(*self._scale).merged(basins)
        return owners, areas, basins.labels


def _halves(cells: Array, strokes: Array) -> tuple[Array, Array, Array]:
    """Each cell, the one half a stroke further on, and their stroke, in the order of the strokes."""
    order = np.argsort(strokes, kind="stable")
    cells, strokes = cells[order], strokes[order]
    starts, lengths = np.searchsorted(strokes, strokes), np.bincount(strokes)[strokes]
    partners: Array = starts + (np.arange(len(cells)) - starts + lengths // 2) % lengths
    return cells, cells[partners], strokes


def _sides(mask: Array, cells: Array, strokes: Array, reach: Sequence[int]) -> tuple[Array, Array, Array]:
    """The pairs of cells in the mask on both sides of the strokes that run through it, and their stroke."""
    places = np.array(np.unravel_index(cells, mask.shape))[:, np.newaxis]
    moves = np.array([[0, 0], [reach[0], 0], [0, reach[1]]])[..., np.newaxis]
    one, other = (np.ravel_multi_index(tuple(places + move), mask.shape, "clip").ravel() for move in (moves, -moves))
    between, lines = mask.take(one) & mask.take(other), np.tile(strokes, 2)
    crossings: Array = np.bincount(lines, between)
    between &= ((2 * crossings > _PARTING * np.bincount(lines)) & (crossings > 3 * max(reach)))[lines]
    return one[between], other[between], lines[between]


def taught(usual: Counting, lessons: Sequence[Lesson]) -> Counting:
    """Strokes teach the shapes that are parted and the size of a speck. Numbered masks teach every rule."""

    @cache
    def mistakes(counting: Counting) -> float:
        return sum(lesson.mistakes(counting) for lesson in lessons)

    step_cost = _STEP_COST + _CARELESS * sum(own.n_strokes for own in lessons if isinstance(own, StrokeLesson))

    def searched(best: Counting, choices: Choices) -> Counting:
        """Change one rule at a time, wherever that saves more mistakes than the change costs."""
        for name, values in choices.items():
            home = int(np.abs(np.subtract(values, getattr(usual, name))).argmin())
            candidates = [replace(best, **{name: value}) for value in values]
            least, best = mistakes(candidates[home]), candidates[home]
            for place in sorted(range(len(values)), key=lambda place: abs(place - home))[1:]:
                cost = step_cost * abs(place - home)
                if cost < least and cost + mistakes(candidates[place]) < least:
                    least, best = cost + mistakes(candidates[place]), candidates[place]
        return best

    true_sizes = np.concatenate([[], *(own.sizes(usual) for own in lessons if isinstance(own, MaskLesson))])
    if true_sizes.size:
        choices = _SHAPES | {"smallest": (np.median(true_sizes) * np.array(_SPECKS)).tolist(), "caution": _CAUTIONS}
        starts = [replace(usual, relief=relief) for relief in _RELIEFS]
        return min((searched(searched(start, choices), choices) for start in starts), key=mistakes)
    best = searched(usual, _SHAPES)
    sizes = np.concatenate([[], *(lesson.sizes(best) for lesson in lessons)])
    if not sizes.size:
        return best
    typical = float(np.median(sizes))
    least = min(_LEAST_SPECK * typical, _MOST_GROWTH * usual.smallest)
    return replace(best, smallest=min(max(usual.smallest, least), _MOST_SPECK * typical))
