"""Interest regions as blobs: each structure is outlined at the height where its own edge is steepest.

That height differs from blob to blob, so a faint object is found whole, and the halo of a bright one is left out.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..image import Array
from ..objects.components import find
from ..regions.neighbourhood import columns
from ..threads import kernel
from .features import View, compress
from .interest import Detection
from .scale import REGIONS_ACROSS
from .settings import Settings
from .strokes import PaintedRegions

_HEIGHT_STEPS = 24
_LARGEST = 12  # objects; a larger blob is a whole clump, and would reach beyond a tile
_SPECK = 5  # regions; a blob of this size counts half


@dataclass(frozen=True)
class BlobDetector:
    """A blob is an object if its edge is nearly as sharp as the painted objects' and the local SVM half believes it."""

    sharpness: float
    kind: Literal["blobs"] = "blobs"

    @classmethod
    def fit(
        cls, views: list[View], painted: list[PaintedRegions], object_class: int, settings: Settings
    ) -> "BlobDetector":
        found = [(_blobs(view), part) for view, part in zip(views, painted, strict=True)]
        own = [blobs.sharpness[blobs.of[part.regions[part.classes == object_class]]] for blobs, part in found]
        return cls(max(float(np.median(np.concatenate(own))), 1e-3))

    def detect(self, view: View, probability: Array, active: Array) -> Detection:
        graph, blobs = view.level.graph, _blobs(view)
        belief = np.bincount(blobs.of, graph.areas * probability) / np.bincount(blobs.of, graph.areas)
        sharpness = blobs.sharpness / self.sharpness
        labels = blobs.is_core & (belief > 0.3) & (sharpness > 0.6)
        side = np.where(labels, np.float32(1), np.float32(-1))
        signs = belief - 0.5, np.minimum(sharpness, 2) / 2, blobs.is_core - 0.5, 0.5
        evidence = columns([(side * sign)[blobs.of] for sign in signs])
        return Detection(np.arange(graph.n), blobs.of, np.ones(graph.n), labels, evidence)


@dataclass(frozen=True)
class _Blobs:
    """`of` is each region's blob. One that is no core is the ring left around a sharper blob, or a flat region."""

    of: Array
    sharpness: Array
    is_core: Array


def _blobs(view: View) -> _Blobs:
    return view.level.remember("blobs", lambda: _find_blobs(view), view)


def _find_blobs(view: View) -> _Blobs:
    level, graph, n = view.level, view.level.graph, view.level.graph.n
    height = compress(view.height)
    first, second = graph.ends
    ends = height[first], height[second]
    rank = np.clip(np.minimum(*ends) * _HEIGHT_STEPS, 0, 255).astype(np.uint8)
    order = np.flatnonzero(rank > _HEIGHT_STEPS // 8)
    order = order[np.argsort(~rank[order], kind="stable")]

    # The drop across a component's outline is the sum over its regions, since inner edges cancel.
    drop = graph.borders * (ends[0] - ends[1])
    area, perimeter, flux = np.zeros((3, 2 * n))
    area[:n], perimeter[:n] = graph.areas, graph.perimeters
    flux[:n] = np.bincount(first, drop, n) - np.bincount(second, drop, n)
    parent, ranks = np.arange(2 * n), np.full(2 * n, -1)
    tree = area, perimeter, flux, ranks, parent, parent.copy()
    count = _grow_tree(graph.ends.take(order, axis=1), graph.borders[order], rank[order], n, *tree)

    nodes = n + np.flatnonzero((ranks[parent[n:count]] != ranks[n:count]) | (parent[n:count] == np.arange(n, count)))
    outline, regions = (
        np.maximum(perimeter[nodes], 1e-6),
        area[nodes] * np.prod(level.voxel) / level.size ** len(level.shape),
    )
    # A ball's diameter is 2 * ndim * volume / surface. Its staircase outline is 1.3 times too long.
    widths = 2.6 * len(level.shape) * area[nodes] * np.prod(level.voxel) / outline / (REGIONS_ACROSS * level.size)
    # The sharpest outline wins, unless it is that of a speck, or of something much wider than the objects.
    score = np.zeros(count)
    score[nodes] = flux[nodes] / outline * regions / (regions + _SPECK) / (1 + widths**4)
    score[nodes[regions > _LARGEST * REGIONS_ACROSS ** len(level.shape)]] = 0
    best = np.arange(count)
    _sharpest_ancestor(parent[:count], score, best)

    chosen = np.where(score[best[:n]] > 0, best[:n], np.arange(n))
    held = np.bincount(chosen, graph.areas, count)
    used = np.flatnonzero(held)
    return _Blobs((np.cumsum(held > 0) - 1)[chosen], score[used], (2 * held[used] > area[used]) & (used >= n))


@kernel
def _grow_tree(
    ends: Array,
    borders: Array,
    edge_ranks: Array,
    count: int,
    area: Array,
    perimeter: Array,
    flux: Array,
    ranks: Array,
    parent: Array,
    top: Array,
) -> int:
    """The component tree: join regions from the highest edge down. Returns the number of nodes."""
    for index in range(len(borders)):
        a, b = find(top, ends[0, index]), find(top, ends[1, index])
        if a != b:
            parent[a] = parent[b] = top[a] = top[b] = count
            area[count], flux[count] = area[a] + area[b], flux[a] + flux[b]
            perimeter[count], ranks[count] = perimeter[a] + perimeter[b], edge_ranks[index]
            a = count
            count += 1
        perimeter[a] -= 2 * borders[index]
    return count


@kernel
def _sharpest_ancestor(parent: Array, score: Array, best: Array) -> None:
    for node in range(len(parent) - 1, -1, -1):
        above = best[parent[node]]
        if score[above] >= score[node]:
            best[node] = above
