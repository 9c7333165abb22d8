"""Interest regions as blobs: each structure is outlined at the height where its own edge is steepest.

That height differs from blob to blob, so a faint object is found whole, and the halo of a bright one is left out.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..image import Array
from ..objects.components import find
from ..threads import kernel
from .features import View, compress
from .interest import Detection
from .scale import REGIONS_ACROSS
from .settings import Settings
from .strokes import PaintedRegions

_HEIGHT_STEPS = 24
_LOWEST = _HEIGHT_STEPS // 8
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
        belief = np.bincount(blobs.of, graph.areas * probability).astype(np.float32) / blobs.areas
        sharpness, half = blobs.sharpness / np.float32(self.sharpness), np.full_like(belief, 0.5)
        labels = blobs.is_core & (belief > 0.3) & (sharpness > 0.6)
        evidence = np.stack([belief - half, np.minimum(sharpness, 2) / 2, blobs.is_core - half, half])
        evidence *= labels * np.float32(2) - 1
        regions, overlap = np.arange(graph.n, dtype=np.int32), np.ones(graph.n, np.float32)
        return Detection(regions, blobs.of, overlap, labels, evidence.take(blobs.of, axis=1, mode="clip").T)


@dataclass(frozen=True)
class _Blobs:
    """`of` is each region's blob. One that is no core is the ring left around a sharper blob, or a flat region."""

    of: Array
    areas: Array
    sharpness: Array
    is_core: Array


def _blobs(view: View) -> _Blobs:
    return view.level.remember("blobs", lambda: _find_blobs(view), view)


def _find_blobs(view: View) -> _Blobs:
    level, graph, n = view.level, view.level.graph, view.level.graph.n
    height, ends = compress(view.height), graph.ends.view(np.uint32)
    # The regions are the leaves of a tree, whose nodes have an area, a perimeter and the drop across their outline.
    sums, ranks = np.zeros((2 * n, 3), np.float32), np.full(2 * n, 255, np.uint8)
    sums[:n, 0], sums[:n, 1], ranks[:n] = graph.areas, graph.perimeters, np.clip(height * _HEIGHT_STEPS, 0, 254)
    parent, order = np.arange(2 * n, dtype=np.int32), np.empty(len(graph.borders), np.uint32)
    count = _grow_tree(ends, graph.borders, height, sums, ranks, parent, parent.copy(), order, np.zeros(257, np.int64))

    area, outline, flux = sums[n:count].T
    ndim, outline = len(level.shape), np.maximum(outline, 1e-6)
    regions = area * np.float32(np.prod(level.voxel) / level.size**ndim)
    # A ball's diameter is 2 * ndim * volume / surface. Its staircase outline is 1.3 times too long.
    widths = np.minimum(regions / outline * np.float32(2.6 * ndim * level.size ** (ndim - 1) / REGIONS_ACROSS), 1e6)
    # The sharpest outline wins, unless it is that of a speck, or of something much wider than the objects.
    score = np.zeros(count, np.float32)
    score[n:] = flux / outline * regions / (regions + _SPECK) / (1 + np.square(widths**2))
    score[n:] *= regions <= _LARGEST * REGIONS_ACROSS**ndim
    of, nodes, held = np.empty(n, np.int32), np.empty(n, np.int32), np.zeros(n, np.float32)
    found = _choose(parent[:count], ranks, score, graph.areas, np.full(count, -1, np.int32), of, nodes, held)
    nodes, held = nodes[:found], held[:found]
    return _Blobs(of, held, score.take(nodes), (2 * held > sums[:, 0].take(nodes)) & (nodes >= n))


@kernel
def _grow_tree(
    ends: Array,
    borders: Array,
    height: Array,
    sums: Array,
    ranks: Array,
    parent: Array,
    top: Array,
    order: Array,
    starts: Array,
) -> int:
    """The component tree: join regions from the highest edge down. Returns the number of nodes."""
    total = 0
    for edge in range(len(borders)):
        p, q = ends[0, edge], ends[1, edge]
        drop = borders[edge] * (height[p] - height[q])  # inner edges will cancel
        sums[p, 2] += drop
        sums[q, 2] -= drop
        if ranks[p] > _LOWEST and ranks[q] > _LOWEST:
            starts[ranks[p] if ranks[p] < ranks[q] else ranks[q]] += 1
    for rank in range(255, _LOWEST, -1):
        starts[rank], total = total, total + starts[rank]
    for edge in range(len(borders)):
        p, q = ends[0, edge], ends[1, edge]
        rank = ranks[p] if ranks[p] < ranks[q] else ranks[q]
        if rank > _LOWEST:
            order[starts[rank]] = edge
            starts[rank] += 1
    count = len(height)
    for index in range(total):
        p, q = ends[0, order[index]], ends[1, order[index]]
        a, b = find(top, np.int32(p)), find(top, np.int32(q))
        if a != b:
            parent[a] = parent[b] = top[a] = top[b] = count
            for column in range(3):
                sums[count, column] = sums[a, column] + sums[b, column]
            ranks[count] = ranks[p] if ranks[p] < ranks[q] else ranks[q]
            a = count
            count += 1
        sums[a, 1] -= 2 * borders[order[index]]
    return count


@kernel
def _choose(
    parent: Array, ranks: Array, score: Array, areas: Array, numbers: Array, of: Array, nodes: Array, held: Array
) -> int:
    """Give each region to its sharpest ancestor, which takes the place of its parent. Returns the number of blobs."""
    for node in range(len(parent) - 1, len(of) - 1, -1):
        above = np.uint64(parent[node])
        if parent[node] != node and ranks[above] == ranks[node]:  # only a part of a component
            score[node] = 0
        parent[node] = parent[above] if score[np.uint64(parent[above])] >= score[node] else node
    count = 0
    for region in range(len(of)):
        best = np.uint64(parent[np.uint64(parent[region])])
        best = best if score[best] > 0 else np.uint64(region)
        if numbers[best] < 0:
            numbers[best], nodes[count] = count, best
            count += 1
        of[region] = numbers[best]
        held[np.uint64(numbers[best])] += areas[region]
    return count
