"""From a mask to countable objects: holes and specks go, and objects that meet at a waist are parted."""

from dataclasses import dataclass, replace

import numpy as np

from ..image import Array
from ..regions.graph import RegionGraph, look_up
from .components import Runs, link_nodes
from .split import Basins

Voxel = tuple[float, float, float]
_WAIST = 0.9
_ROUND, _ANY_SHAPE = 1.05, 1e3
_RELIEF = 0.5
_SPECK = 0.39  # of a typical width
_SLIVER = 1.7
_SAMPLE = 2000
_CAUTION = 1.5
_DEEP = 0.4  # pixels of a stroke, for each pixel of width
_GRAZE = 0.25  # of a stroke's mean share in each object that it touches


@dataclass(frozen=True)
class Counting:
    """`width` is a typical object's, and the sizes are pixel counts.

    Two lobes are parted if their waist is under `waist` times the narrower one's width, and neither is over `roundness`
    times the ball that fits inside it. `relief` says how much the experts' doubt deepens a waist.

    An object that is less certain than the painted ones' `certainty` must be larger, by up to exp(`caution`).
    A sliver is a speck however long it is: the ball inside an object must have about `thinnest` pixels.
    """

    width: float
    smallest: float
    largest_hole: float
    waist: float
    roundness: float
    relief: float
    caution: float = _CAUTION
    certainty: float = 1.0
    thinnest: float = 0.0

    @classmethod
    def for_width(
        cls, width: float, ndim: int, voxel: Voxel, solitary: bool, detail: float, certainty: float
    ) -> "Counting":
        """`solitary` says that each image shows one cell or lesion. Its lobes then seldom are several objects.

        `detail` is the trust in experts that see finer than the regions.
        """
        box = float(width**ndim / np.prod(voxel))
        smallest = box * _SPECK**2 * 0.7 ** (ndim - 2)
        roundness = _ROUND if solitary else _ANY_SHAPE
        return cls(width, smallest, box * 0.5**ndim, _WAIST, roundness, _RELIEF * detail, _CAUTION, certainty, smallest)

    def scaled(self, length: float, count: float) -> "Counting":
        """For pixels of another size: `length` scales widths, and `count` pixel counts."""
        sizes = {name: getattr(self, name) * count for name in ("smallest", "largest_hole", "thinnest")}
        return replace(self, width=self.width * length, **sizes)

    def merged(self, basins: Basins) -> tuple[Array, Array, Array]:
        return basins.merge(self.waist, self.smallest, self.roundness)

    def owners(self, basins: Basins, keep: Array | None = None, strokes: Array | None = None) -> tuple[Array, Array]:
        """The basin that owns each basin, which is 0 for a speck, and each owner's pixel count.

        An object with a pixel in `keep` (flat indices) is never a speck, and a doubtful one must be larger. Pixels of
        `keep` that have one number in `strokes` are in one object.
        """
        owner, areas, balls = self.merged(basins)
        doubt = 1 - np.clip(
            np.bincount(owner, basins.certainty, len(owner)) / np.maximum(areas, 1) / self.certainty, 0, 1
        )
        leeway = np.exp(-self.caution * self.certainty**2 * doubt)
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


def _joined_by(strokes: Array, owners: Array, count: int, enough: float) -> Array:
    """Each of `count` owners' lowest fellow under the same strokes. One that a stroke only grazes stays apart.

    It takes a fair share of the stroke's pixels to be held by it, or `enough` of them.
    """
    pairs, shares = np.unique(strokes.astype(np.int64) * count + owners, return_counts=True)
    stroke, owner = np.divmod(pairs, count)
    fair = _GRAZE * np.bincount(stroke, shares)[stroke] / np.bincount(stroke)[stroke]
    held = shares >= np.minimum(fair, enough)
    stroke, owner = stroke[held], owner[held].astype(np.int32)
    same = stroke[1:] == stroke[:-1]
    groups = link_nodes(np.array([owner[:-1][same], owner[1:][same]]), np.zeros(count, bool))
    return np.unique(groups, return_index=True)[1][groups]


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
