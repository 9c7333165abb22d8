"""Painted pixels: checking them, and turning them into labels for regions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..annotation import MAX_CLASS
from ..errors import InputError
from ..image import Array
from ..regions.graph import RegionGraph

DROPPED = 3
_MOST_PIXELS = 400_000


@dataclass(frozen=True)
class Strokes:
    """`labels` has the image's shape. `where` holds the flat index of each painted pixel, and `classes` its value."""

    labels: Array
    where: Array
    classes: Array

    @classmethod
    def check(cls, strokes: ArrayLike, shape: tuple[int, ...]) -> "Strokes":
        labels = np.asarray(strokes)
        if labels.shape != shape:
            raise InputError(f"The strokes have shape {labels.shape} and the image {shape}; paint them on this image.")
        if labels.dtype.kind not in "uif":
            raise InputError(
                f"The strokes have type {labels.dtype}; use 0 for unpainted, 1 for background, 2 for object."
            )
        where = np.flatnonzero(labels != 0)
        classes = labels.ravel()[where]
        if where.size and not (
            classes.min() > 0
            and classes.max() <= MAX_CLASS
            and (labels.dtype.kind != "f" or (classes == classes // 1).all())
        ):
            raise InputError(
                f"The strokes hold values that are no class; use whole numbers from 0 to {MAX_CLASS}, "
                "and give object numbers as instances."
            )
        return cls(np.ascontiguousarray(labels, np.uint8), where, classes.astype(np.uint8))

    @property
    def is_dense(self) -> bool:
        """Whether this is a full mask, which shows where borders lie."""
        return self.where.size > 0.9 * self.labels.size

    def thinned(self, most: int = _MOST_PIXELS) -> tuple[Array, Array]:
        """`where` and `classes` for at most about `most` pixels of each class."""
        if self.where.size <= most:
            return self.where, self.classes
        keep = np.concatenate([rows[:: max(len(rows) // most, 1) | 1] for rows in map(self._rows, self.values)])
        return self.where[keep], self.classes[keep]

    @cached_property
    def values(self) -> Array:
        return np.flatnonzero(np.bincount(self.classes))

    def _rows(self, value: int) -> Array:
        return np.flatnonzero(self.classes == value)

    def on_regions(self, graph: RegionGraph) -> "PaintedRegions":
        """Each painted region takes the class that covers most of it. Every class keeps at least one region."""
        values = self.values
        if not len(values):
            return PaintedRegions(self.where, self.classes, np.zeros(0))
        regions = graph.labels.take(self.where)
        counts = np.array([np.bincount(regions[self.classes == value], minlength=graph.n) for value in values])
        painted, counts = np.flatnonzero(counts.any(axis=0)), counts.T
        winners = counts[painted].argmax(axis=1)
        outvoted = np.setdiff1d(np.arange(len(values)), winners)
        painted = np.concatenate([painted, counts[:, outvoted].argmax(axis=0)])
        winners = np.concatenate([winners, outvoted])
        return PaintedRegions(painted, values[winners], counts[painted, winners] / graph.areas[painted])


@dataclass(frozen=True)
class PaintedRegions:
    """Region numbers, their classes, and the share of each that is painted with that class."""

    regions: Array
    classes: Array
    cover: Array

    def take(self, rows: Array) -> "PaintedRegions":
        return PaintedRegions(self.regions[rows], self.classes[rows], self.cover[rows])

    def plus(self, regions: Array, value: int, cover: float) -> "PaintedRegions":
        return PaintedRegions(
            np.append(self.regions, regions),
            np.append(self.classes, np.full(len(regions), value)),
            np.append(self.cover, np.full(len(regions), cover)),
        )
