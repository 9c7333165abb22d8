"""From a mask to countable objects: holes and specks go, and objects that meet at a waist are parted."""

from dataclasses import dataclass, replace

import numpy as np

from ..image import Array, as_volume
from ..regions.graph import RegionGraph
from .components import Runs
from .scores import Counts, count_objects
from .split import Basins

Voxel = tuple[float, float, float]
_WAISTS = (0.9, 0.8, 0.6, 0.3, 0.0)
_SPECK = 0.36  # of a typical width
_LESSON_PIXELS = 4_000_000


@dataclass(frozen=True)
class Counting:
    """`width` is a typical object's, and the two sizes are pixel counts.

    Two lobes are parted if their waist is under `waist` times the narrower one's width. With `round_only`, both must
    also be as compact as a ball.
    """

    width: float
    smallest: float
    largest_hole: float
    waist: float
    round_only: bool

    @classmethod
    def for_width(cls, width: float, ndim: int, voxel: Voxel, solitary: bool) -> "Counting":
        """`solitary` says that each image shows one cell or lesion. Its lobes then seldom are several objects."""
        box = float(width**ndim / np.prod(voxel))
        return cls(width, box * _SPECK**2 * 0.7 ** (ndim - 2), box * 0.5**ndim, _WAISTS[0], solitary)

    def scaled(self, length: float, count: float) -> "Counting":
        """For pixels of another size: `length` scales widths, and `count` pixel counts."""
        return replace(
            self, width=self.width * length, smallest=self.smallest * count, largest_hole=self.largest_hole * count
        )

    def taught_by(self, instances: list[Array], voxel: Voxel) -> "Counting":
        """The rules that best recover these numbered objects from their mask."""
        lessons = [as_volume(ids) for ids in instances if ids.any()]
        if not lessons:
            return self
        enough = np.searchsorted(np.cumsum([ids.size for ids in lessons]), _LESSON_PIXELS) + 1
        areas = np.concatenate([np.unique(ids[ids > 0], return_counts=True)[1] for ids in lessons[:enough]])
        taught = replace(self, smallest=min(self.smallest, float(np.quantile(areas, 0.05))))

        def accuracy(rules: Counting) -> float:
            found = (count_objects(rules.number(ids > 0, voxel), ids) for ids in lessons[:enough])
            return sum(found, Counts()).accuracy

        return max([taught, *(replace(taught, waist=waist, round_only=False) for waist in _WAISTS)], key=accuracy)

    def number(
        self, mask: Array, voxel: Voxel, keep: Array | None = None, hints: tuple[Array, Array, Array] | None = None
    ) -> Array:
        """Number the objects of a (z, y, x) mask from 1.

        An object with a pixel in `keep` (flat indices) is never a speck. `hints` are region labels and two values for
        each region: its certainty up to 1, since a doubtful object must be larger, and a factor on its depth.
        """
        basins = Basins(mask, voxel, self.width, None if hints is None else (hints[0], hints[2]))
        owner, areas, balls = basins.merge(self.waist, self.smallest, 1.05 if self.round_only else np.inf)
        needed = np.full(len(owner), float(self.smallest))
        if hints is not None:
            certainty = basins.sums(hints[1][hints[0].ravel()[basins.where]])
            doubt = 1 - np.clip(np.bincount(owner, certainty, len(owner)) / np.maximum(areas, 1), 0, 1)
            needed *= np.exp(1.5 * doubt)
        needed[owner[basins.at_edge()]] *= 0.7  # part of such an object is out of view
        # A sliver is a speck however long it is, so an object counts for little more than the ball that fits inside it.
        kept = (owner == np.arange(len(owner))) & (np.minimum(areas, 1.7 * balls) >= needed)
        if keep is not None:
            kept[owner[basins.at(keep)]] = True
        kept[0] = False
        return basins.paint((np.cumsum(kept) * kept).astype(np.int32)[owner])


def fill_holes(mask: Array, largest: float) -> Array:
    """Fill the enclosed gaps of up to `largest` pixels in a (z, y, x) mask."""
    runs = Runs.of(mask)
    small = np.bincount(runs.roots, runs.lengths) <= largest
    for ends in (runs.starts, runs.starts + runs.lengths - 1):
        for place, length in zip(np.unravel_index(ends, mask.shape), mask.shape, strict=True):
            if length > 1:
                small[runs.roots[(place == 0) | (place == length - 1)]] = False
    return np.repeat(mask.ravel()[runs.starts] | small[runs.roots], runs.lengths).reshape(mask.shape)


def is_one_cluster(graph: RegionGraph, is_object: Array, voxel: Voxel, width: float) -> bool:
    """Whether nearly all of the object regions lie within one cell's reach of their middle."""
    points = graph.centroids[is_object] * voxel
    return not len(points) or bool(
        np.quantile(np.linalg.norm(points - np.median(points, axis=0), axis=1), 0.8) < 1.5 * width
    )
