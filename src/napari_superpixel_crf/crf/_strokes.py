"""One image's checked strokes, and the labels that they give to its regions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..image import Array, as_volume
from ..labels import checked_strokes
from ..objects._morphology import link_pixels
from ..regions._graph import RegionGraph

_MARGIN = 3  # pixels: paint this near a locked object belongs to it
_BESIDE = (2, 0), (-2, 0), (0, 2), (0, -2), (1, 1), (1, -1), (-1, 1), (-1, -1)


@dataclass(frozen=True)
class Strokes:
    """`labels` has the image's shape. `where` holds the flat index of each painted pixel, and `classes` its value.

    If some objects are locked, `owners` numbers them from 1 at the painted pixels in and just around them.
    """

    labels: Array
    where: Array
    classes: Array
    owners: Array | None = None

    @classmethod
    def check(cls, strokes: ArrayLike, shape: tuple[int, ...]) -> Strokes:
        """From the user's array, for an image of this shape."""
        return cls.of(checked_strokes(strokes, shape))

    @classmethod
    def of(cls, labels: Array) -> Strokes:
        """From labels that have passed `check`, or from a part of them."""
        labels = np.ascontiguousarray(labels, np.uint8)
        where = np.flatnonzero(labels != 0)
        return cls(labels, where, labels.take(where))

    def with_locked(self, instances: Array) -> Strokes:
        """A numbered object that is painted whole is locked: it shows its border, as in a full mask."""
        numbers = as_volume(instances)
        ids, sizes = np.unique(numbers[numbers > 0], return_counts=True)
        found = numbers.take(self.where)
        places = np.array(np.unravel_index(self.where, numbers.shape))
        painted = np.bincount(np.searchsorted(ids, found[found > 0]), minlength=len(ids))
        ids = ids[painted == sizes]
        if not ids.size:
            return self
        rest = np.flatnonzero(found == 0)
        moves = np.array([move for move in np.ndindex(3, 3, 3) if len(numbers) > 1 or move[0] == 1]) - 1
        for reach in range(1, _MARGIN + 1):
            for move in reach * moves[moves.any(axis=1)]:
                beside = np.ravel_multi_index(tuple(places[:, rest] + move[:, np.newaxis]), numbers.shape, "clip")
                found[rest] = numbers.take(beside)
                rest = rest[found[rest] == 0]
        return replace(self, owners=np.where(np.isin(found, ids), np.searchsorted(ids, found) + 1, 0))

    def shows_border(self, rows: Array) -> Array:
        """Whether each of these places in `where` is in a stroke, or as near a locked border as the margin is wide."""
        shows = ~self.is_outlined(rows)
        labels = as_volume(self.labels)
        z, y, x = np.unravel_index(self.where[rows], labels.shape)
        for down, right in _BESIDE:
            beside = labels.take(np.ravel_multi_index((z, y + down, x + right), labels.shape, "clip"))
            shows |= (beside != self.classes[rows]) & (beside > 0)
        return shows

    @cached_property
    def n_locked(self) -> int:
        return 0 if self.owners is None else int(self.owners.max())

    def is_outlined(self, rows: Array) -> Array:
        """Whether the pixels at these places in `where` belong to a full mask or a locked object, and to no stroke."""
        return np.full(len(rows), self.is_dense) if self.owners is None else self.owners[rows] > 0

    @cached_property
    def n_strokes(self) -> int:
        if self.is_dense:
            return 0
        free = self.numbers if self.owners is None else self.numbers[self.owners == 0]
        return int(np.count_nonzero(np.bincount(free)))

    @property
    def is_dense(self) -> bool:
        """Whether this is a full mask, which shows where borders lie."""
        return self.where.size > 0.9 * self.labels.size

    @cached_property
    def values(self) -> Array:
        return np.flatnonzero(np.bincount(self.classes))

    @cached_property
    def numbers(self) -> Array:
        """For each painted pixel, the number of its stroke: a connected set of one class.

        Each locked object is one more, and so is its margin.
        """
        shape = as_volume(self.labels).shape
        if self.owners is None:
            return link_pixels(self.where, self.classes, shape)
        is_free = self.owners == 0
        keys = len(self.where) + self.owners * 256 + self.classes
        keys[is_free] = link_pixels(self.where[is_free], self.classes[is_free], shape)
        return np.unique(keys, return_inverse=True)[1]

    def on_regions(self, graph: RegionGraph) -> PaintedRegions:
        """Each painted region takes the class that covers most of it. Every class keeps at least one region."""
        values = self.values
        if not len(values):
            return PaintedRegions(self.where, self.classes, np.zeros(0), self.where)
        regions = graph.labels.take(self.where)
        counts = np.array([np.bincount(regions[self.classes == value], minlength=graph.n) for value in values])
        painted = np.flatnonzero(counts.any(axis=0))
        counts = counts.T
        winners = counts[painted].argmax(axis=1)
        outvoted = np.flatnonzero(np.bincount(winners, minlength=len(values)) == 0)
        painted = np.concatenate([painted, counts[:, outvoted].argmax(axis=0)])
        winners = np.concatenate([winners, outvoted])
        pixels = np.empty(graph.n, np.intp)
        pixels[regions] = np.arange(len(regions))
        cover = counts[painted, winners] / graph.areas[painted]
        return PaintedRegions(painted, values[winners], cover, pixels[painted])


@dataclass(frozen=True)
class PaintedRegions:
    """Region numbers, their classes, and the share of each that is painted with that class.

    `sources` holds the place in `Strokes.where` of a painted pixel that each label came from.
    """

    regions: Array
    classes: Array
    cover: Array
    sources: Array

    def take(self, rows: Array) -> PaintedRegions:
        return PaintedRegions(self.regions[rows], self.classes[rows], self.cover[rows], self.sources[rows])

    def without(self, classes: Array | None) -> PaintedRegions:
        return self if classes is None else self.take(~np.isin(self.classes, classes))

    def plus(self, regions: Array, value: int, cover: float, sources: Array | int) -> PaintedRegions:
        return PaintedRegions(
            np.append(self.regions, regions),
            np.append(self.classes, np.full(len(regions), value)),
            np.append(self.cover, np.full(len(regions), cover)),
            np.append(self.sources, np.broadcast_to(sources, len(regions))),
        )
