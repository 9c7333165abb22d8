"""From a mask to countable objects, by rules for holes, specks and waists that the painted images teach."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated

import numpy as np
from pydantic import Field

from ..image import Array
from ..regions._graph import RegionGraph, look_up
from ._morphology import Runs, link_nodes
from ._split import Basins

Voxel = tuple[float, float, float]
_WAIST = 0.9
_ROUND = 1.05
_ANY_SHAPE = 1e3
_RELIEF = 0.5
_SPECK = 0.39  # of a typical width
_SLIVER = 1.7
_CLUSTER_SAMPLE = 2000
_CAUTION = 1.5
_DEEP = 0.4  # pixels of a stroke, for each pixel of width
_GRAZE = 0.25  # of a stroke's mean share in each object that it touches

# What `fit_counting` chooses from, and what it counts:
_Choices = dict[str, Sequence[float]]
_SHAPES: _Choices = {"waist": (_WAIST, 0.8, 0.65, 0.45, 0.25, 0.0), "roundness": (_ROUND, 2.5, 6.0, _ANY_SHAPE)}
_RELIEFS = (0.0, 0.5, 1.5, 4.0)
_CAUTIONS = (0.3, 0.8, 1.5, 2.2)
_SPECKS = (0.03, 0.06, 0.12, 0.2, 0.3)  # of a typical object
_LEAST_SPECK, _MOST_SPECK = 0.1, 0.2  # of an object under a stroke
_MOST_GROWTH = 8.0  # such an object may be a whole clump, or a network of vessels
_STEP_COST = 0.6  # mistakes, for each place that a choice lies from the usual one
_RELIEF_STEPS = 3  # that locked objects must pay for a deeper relief
_CARELESS = 0.025  # of the object strokes: those that run on into a neighbour add to that cost
_PARTING = 0.5  # of a background stroke, with objects on both sides
_JOINED = 0.5  # of a mistake: a background stroke inside an object may only mark a false one


@dataclass(frozen=True)
class Counting:
    """`width` is a typical object's, and the sizes are pixel counts.

    Two lobes are parted if their waist is under `waist` times the narrower one's width, and neither is over `roundness`
    times the ball that fits inside it. `relief` says how much the experts' uncertainty deepens a waist.

    An object that is less certain than the painted ones' `certainty` must be larger, by up to exp(`caution`).
    A sliver is a speck however long it is: the ball inside an object must have about `thinnest` pixels.
    """

    width: Annotated[float, Field(alias="width")]
    smallest: Annotated[float, Field(alias="smallest")]
    largest_hole: Annotated[float, Field(alias="largest_hole")]
    waist: Annotated[float, Field(alias="waist")]
    roundness: Annotated[float, Field(alias="roundness")]
    relief: Annotated[float, Field(alias="relief")]
    caution: Annotated[float, Field(alias="caution")] = _CAUTION
    certainty: Annotated[float, Field(alias="certainty")] = 1.0
    thinnest: Annotated[float, Field(alias="thinnest")] = 0.0

    @classmethod
    def for_width(
        cls, width: float, ndim: int, voxel: Voxel, solitary: bool, detail: float, certainty: float
    ) -> Counting:
        """`solitary` says that each image shows one cell or lesion. Its lobes then seldom are several objects.

        `detail` is the trust in experts that see finer than the regions.
        """
        box = float(width**ndim / np.prod(voxel))
        smallest = box * _SPECK**2 * 0.7 ** (ndim - 2)
        roundness = _ROUND if solitary else _ANY_SHAPE
        return cls(width, smallest, box * 0.5**ndim, _WAIST, roundness, _RELIEF * detail, _CAUTION, certainty, smallest)

    def scaled(self, length: float, count: float) -> Counting:
        """For pixels of another size: `length` scales widths, and `count` pixel counts."""
        sizes = {name: getattr(self, name) * count for name in ("smallest", "largest_hole", "thinnest")}
        return replace(self, width=self.width * length, **sizes)

    def merged(self, basins: Basins) -> tuple[Array, Array, Array]:
        return basins.merge(self.waist, self.smallest, self.roundness)

    def owners(self, basins: Basins, keep: Array | None = None, strokes: Array | None = None) -> tuple[Array, Array]:
        """The basin that owns each basin, which is 0 for a speck, and each owner's pixel count.

        An object with a pixel in `keep` (flat indices) is never a speck, and an uncertain one must be larger. Pixels of
        `keep` that have one number in `strokes` are in one object.
        """
        owner, areas, balls = self.merged(basins)
        uncertainty = 1 - np.clip(
            np.bincount(owner, basins.certainty, len(owner)) / np.maximum(areas, 1) / self.certainty, 0, 1
        )
        leeway = np.exp(-self.caution * self.certainty**2 * uncertainty)
        leeway[owner[basins.at_edge]] /= 0.7  # part of such an object is out of view
        is_large = (areas * leeway >= self.smallest) & (_SLIVER * balls * leeway >= min(self.thinnest, self.smallest))
        kept = (owner == np.arange(len(owner))) & is_large
        if keep is not None:
            painted = owner[basins.labels.take(keep)]
            kept[painted] = True
            if strokes is not None:
                owner = _joined_by(strokes, painted, len(owner), _DEEP * self.width)[owner]
        kept[0] = False
        return owner * kept[owner], areas * kept

    def number(self, basins: Basins, keep: Array | None = None, strokes: Array | None = None) -> Array:
        """Number the objects from 1. The arguments are those of `owners`."""
        owner = self.owners(basins, keep, strokes)[0]
        kept = np.bincount(owner, minlength=len(owner)) > 0
        return look_up((np.cumsum(kept) - 1).astype(np.int32)[owner], basins.labels)


def fit_counting(usual: Counting, losses: Sequence[CountingLoss]) -> Counting:
    """Strokes teach the shapes that are parted and the size of a speck. Numbered masks teach every rule.

    Locked objects are too few for that, and add only the relief to what strokes teach.
    """

    @cache
    def mistakes(counting: Counting) -> float:
        return sum(loss.mistakes(counting) for loss in losses)

    step_cost = _STEP_COST + _CARELESS * sum(own.n_strokes for own in losses if isinstance(own, StrokeLoss))

    def searched(best: Counting, choices: _Choices) -> Counting:
        """Change one rule at a time, wherever that saves more mistakes than the change costs."""
        for name, values in choices.items():
            home = int(np.abs(np.subtract(values, getattr(usual, name))).argmin())
            candidates = [replace(best, **{name: value}) for value in values]
            least = mistakes(candidates[home])
            best = candidates[home]
            for place in sorted(range(len(values)), key=lambda place: abs(place - home))[1:]:
                cost = step_cost * abs(place - home)
                if cost < least and cost + mistakes(candidates[place]) < least:
                    least = cost + mistakes(candidates[place])
                    best = candidates[place]
        return best

    true_sizes = np.concatenate([[], *(own.sizes(usual) for own in losses if type(own) is MaskLoss)])
    if true_sizes.size:
        choices = _SHAPES | {"smallest": (np.median(true_sizes) * np.array(_SPECKS)).tolist(), "caution": _CAUTIONS}
        starts = [replace(usual, relief=relief) for relief in _RELIEFS]
        return min((searched(searched(start, choices), choices) for start in starts), key=mistakes)
    best = searched(usual, _SHAPES)
    if any(isinstance(own, LockedLoss) for own in losses):
        others = [searched(replace(usual, relief=relief), _SHAPES) for relief in _RELIEFS if relief > _RELIEF]
        best = min([best, *others], key=lambda own: mistakes(own) + _RELIEF_STEPS * step_cost * (own is not best))
    sizes = np.concatenate([[], *(loss.sizes(best) for loss in losses)])
    if not sizes.size:
        return best
    typical = float(np.median(sizes))
    least = min(_LEAST_SPECK * typical, _MOST_GROWTH * usual.smallest)
    return replace(best, smallest=min(max(usual.smallest, least), _MOST_SPECK * typical))


def fill_holes(mask: Array, largest: float) -> None:
    """Fill the enclosed gaps of up to `largest` pixels in a (z, y, x) mask, in place."""
    runs = Runs.of(mask)
    depth, height, width = mask.shape
    small = np.bincount(runs.roots, runs.lengths) <= largest
    gaps = np.flatnonzero(small[runs.roots] & ~mask.take(runs.starts))
    starts = runs.starts[gaps]
    lengths = runs.lengths[gaps]
    roots = runs.roots[gaps]
    z, y, x = np.unravel_index(starts, mask.shape)
    for first, last, length in ((z, z, depth), (y, y, height), (x, x + lengths - 1, width)):
        if length > 1:
            small[roots[(first == 0) | (last == length - 1)]] = False
    lengths *= small[roots]
    mask.put(np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum()), True)


def is_one_cluster(graph: RegionGraph, is_object: Array, voxel: Voxel, width: float) -> bool:
    """Whether nearly all of the object regions lie within one cell's reach of their middle."""
    rows = np.flatnonzero(is_object)
    points = graph.centroids[rows[:: 1 + len(rows) // _CLUSTER_SAMPLE]] * voxel
    return not len(points) or bool(
        np.quantile(np.linalg.norm(points - np.median(points, axis=0), axis=1), 0.8) < 1.5 * width
    )


class CountingLoss(ABC):
    """One painted image. `basins` gives its objects' basins for a `Counting.relief`.

    `scale` holds what the model's lengths and pixel counts are multiplied by in its grid.
    """

    def __init__(self, basins: Callable[[float], Basins], scale: tuple[float, float]) -> None:
        self._basins = cache(basins)
        self._scale = scale

    @abstractmethod
    def mistakes(self, counting: Counting) -> float: ...

    @abstractmethod
    def sizes(self, counting: Counting) -> Array:
        """Those of the painted objects, in the model's pixels."""


class MaskLoss(CountingLoss):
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


class LockedLoss(MaskLoss):
    """Only some of the true objects are known, so a found one is spurious only if it lies mostly in them."""

    def mistakes(self, counting: Counting) -> float:
        owners, areas = counting.scaled(*self._scale).owners(self._basins(counting.relief))
        basins, _, shared = self._overlaps(counting.relief)
        elsewhere = (areas > 0) & (2 * np.bincount(owners[basins], shared, len(areas)) <= areas)
        return super().mistakes(counting) - 0.5 * np.count_nonzero(elsewhere)


class StrokeLoss(CountingLoss):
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


def _joined_by(strokes: Array, owners: Array, count: int, enough: float) -> Array:
    """Each of `count` owners' lowest fellow under the same strokes. One that a stroke only grazes stays apart.

    It takes a fair share of the stroke's pixels to be held by it, or `enough` of them.
    """
    pairs, shares = np.unique(strokes.astype(np.int64) * count + owners, return_counts=True)
    stroke, owner = np.divmod(pairs, count)
    fair = _GRAZE * np.bincount(stroke, shares)[stroke] / np.bincount(stroke)[stroke]
    held = shares >= np.minimum(fair, enough)
    stroke = stroke[held]
    owner = owner[held].astype(np.int32)
    same = stroke[1:] == stroke[:-1]
    groups = link_nodes(np.array([owner[:-1][same], owner[1:][same]]), np.zeros(count, bool))
    return np.unique(groups, return_index=True)[1][groups]


def _halves(cells: Array, strokes: Array) -> tuple[Array, Array, Array]:
    """Each cell, the one half a stroke further on, and their stroke, in the order of the strokes."""
    order = np.argsort(strokes, kind="stable")
    cells, strokes = cells[order], strokes[order]
    starts = np.searchsorted(strokes, strokes)
    lengths = np.bincount(strokes)[strokes]
    partners: Array = starts + (np.arange(len(cells)) - starts + lengths // 2) % lengths
    return cells, cells[partners], strokes


def _sides(mask: Array, cells: Array, strokes: Array, reach: Sequence[int]) -> tuple[Array, Array, Array]:
    """The pairs of cells in the mask on both sides of the strokes that run through it, and their stroke."""
    places = np.array(np.unravel_index(cells, mask.shape))[:, np.newaxis]
    moves = np.array([[0, 0], [reach[0], 0], [0, reach[1]]])[..., np.newaxis]
    one, other = (np.ravel_multi_index(tuple(places + move), mask.shape, "clip").ravel() for move in (moves, -moves))
    between = mask.take(one) & mask.take(other)
    lines = np.tile(strokes, 2)
    crossings: Array = np.bincount(lines, between)
    between &= ((2 * crossings > _PARTING * np.bincount(lines)) & (crossings > 3 * max(reach)))[lines]
    return one[between], other[between], lines[between]
