"""Painted pixels: checking them, telling one stroke from another, and turning them into labels for regions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..image import Array, as_volume
from ..labels import MAX_CLASS
from ..objects._morphology import link_pixels
from ..regions._graph import RegionGraph

DROPPED = 3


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

    @cached_property
    def values(self) -> Array:
        return np.flatnonzero(np.bincount(self.classes))

    @cached_property
    def numbers(self) -> Array:
        """For each painted pixel, the number of its stroke: a connected set of one class."""
        return link_pixels(self.where, self.classes, as_volume(self.labels).shape)

    def on_regions(self, graph: RegionGraph) -> "PaintedRegions":
        """Each painted region takes the class that covers most of it. Every class keeps at least one region."""
        values = self.values
        if not len(values):
            return PaintedRegions(self.where, self.classes, np.zeros(0), self.where)
        regions = graph.labels.take(self.where)
        counts = np.array([np.bincount(regions[self.classes == value], minlength=graph.n) for value in values])
        painted, counts = np.flatnonzero(counts.any(axis=0)), counts.T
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

    def take(self, rows: Array) -> "PaintedRegions":
        return PaintedRegions(self.regions[rows], self.classes[rows], self.cover[rows], self.sources[rows])

    def without(self, classes: Array | None) -> "PaintedRegions":
        return self if classes is None else self.take(~np.isin(self.classes, classes))

    def plus(self, regions: Array, value: int, cover: float, sources: Array | int) -> "PaintedRegions":
        return PaintedRegions(
            np.append(self.regions, regions),
            np.append(self.classes, np.full(len(regions), value)),
            np.append(self.cover, np.full(len(regions), cover)),
            np.append(self.sources, np.broadcast_to(sources, len(regions))),
        )
