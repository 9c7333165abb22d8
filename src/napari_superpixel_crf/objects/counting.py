"""From a mask to countable objects: holes and specks go, and objects that meet at a waist are parted."""

from dataclasses import dataclass, replace

import numpy as np

from ..image import Array, as_volume
from ..regions.graph import RegionGraph, look_up
from ..threads import thread_map
from .components import Runs
from .scores import Counts, count_objects
from .split import Basins, Hints

Voxel = tuple[float, float, float]
_WAISTS = (0.9, 0.8, 0.6, 0.3, 0.0)
_SPECK = 0.36  # of a typical width
_SAMPLE = 2000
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

        candidates = [taught, *(replace(taught, waist=waist, round_only=False) for waist in _WAISTS)]

        def tried(ids: Array) -> list[Counts]:
            basins = Basins(ids > 0, voxel, self.width, None)
            return thread_map(lambda rules: count_objects(rules._number(basins), ids), candidates)

        totals = [sum(counts, Counts()) for counts in zip(*map(tried, lessons[:enough]), strict=True)]
        return candidates[int(np.argmax([total.accuracy for total in totals]))]

    def number(self, mask: Array, voxel: Voxel, keep: Array, hints: Hints) -> Array:
        """Number the objects of a (z, y, x) mask from 1.

        An object with a pixel in `keep` (flat indices) is never a speck, and a doubtful one must be larger.
        """
        return self._number(Basins(mask, voxel, self.width, hints), keep)

    def _number(self, basins: Basins, keep: Array | None = None) -> Array:
        owner, areas, balls = basins.merge(self.waist, self.smallest, 1.05 if self.round_only else np.inf)
        doubt = 1 - np.clip(np.bincount(owner, basins.certainty, len(owner)) / np.maximum(areas, 1), 0, 1)
        needed = self.smallest * np.exp(1.5 * doubt)
        needed[owner[basins.at_edge()]] *= 0.7  # part of such an object is out of view
        # A sliver is a speck however long it is, so an object counts for little more than the ball that fits inside it.
        kept = (owner == np.arange(len(owner))) & (np.minimum(areas, 1.7 * balls) >= needed)
        if keep is not None:
            kept[owner[basins.labels.take(keep)]] = True
        kept[0] = False
        return look_up((np.cumsum(kept) * kept).astype(np.int32)[owner], basins.labels)


def fill_holes(mask: Array, largest: float) -> None:
    """Fill the enclosed gaps of up to `largest` pixels in a (z, y, x) mask, in place."""
    runs, (depth, height, width) = Runs.of(mask), mask.shape
    small = np.bincount(runs.roots, runs.lengths) <= largest
    gaps = np.flatnonzero(small[runs.roots] & ~mask.take(runs.starts))
    starts, lengths, roots = runs.starts[gaps], runs.lengths[gaps], runs.roots[gaps]
    z, y, x = np.unravel_index(starts, mask.shape)
    for first, last, length in ((z, z, depth), (y, y, height), (x, x + lengths - 1, width)):
        if length > 1:
            small[roots[(first == 0) | (last == length - 1)]] = False
    lengths *= small[roots]
    mask.put(np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum()), True)


def is_one_cluster(graph: RegionGraph, is_object: Array, voxel: Voxel, width: float) -> bool:
    """Whether nearly all of the object regions lie within one cell's reach of their middle."""
    rows = np.flatnonzero(is_object)
    points = graph.centroids[rows[:: 1 + len(rows) // _SAMPLE]] * voxel
    return not len(points) or bool(
        np.quantile(np.linalg.norm(points - np.median(points, axis=0), axis=1), 0.8) < 1.5 * width
    )
