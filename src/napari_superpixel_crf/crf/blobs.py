"""Interest regions as blobs: each structure is outlined at the height where its own edge is steepest.

That height differs from blob to blob, so a faint object is found whole, and the halo of a bright one is left out.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..image import Array
from ..threads import kernel
from ..tune import T
from .features import View, compress
from .interest import Detection
from .settings import Settings
from .strokes import PaintedRegions

_HEIGHT_STEPS = 24


@dataclass(frozen=True)
class BlobDetector:
    kind: Literal["blobs"] = "blobs"

    @classmethod
    def fit(cls, views: list[View], painted: list[PaintedRegions], object_class: int, settings: Settings) -> "BlobDetector":
        return cls()

    def detect(self, view: View, probability: Array, active: Array) -> Detection:
        graph = view.level.graph
        blob, strength, share = view.level.remember("blobs", lambda: _blobs(view), view)
        area = np.bincount(blob, graph.areas)
        belief = np.bincount(blob, graph.areas * probability) / np.maximum(area, 1)
        core = share > T("bshare", 0.5)
        labels = np.where(core, belief > T("bcore", 0.3), belief > T("bring", 0.9))
        side = np.where(labels, 1, -1)[blob]
        evidence = np.column_stack([side * (belief[blob] - 0.5), side * strength[blob], side * (core[blob] - .5), side * 0.5])
        return Detection(np.arange(graph.n), blob, np.ones(graph.n), labels, evidence)


def _blobs(view: View) -> tuple[Array, Array, Array]:
    """Each region's blob, each blob's edge strength, and the share of its outline's area that no sharper blob took."""
    level, graph = view.level, view.level.graph
    height = compress(view.height * T("bk", 1.0)) / T("bk", 1.0)
    first, second = graph.edges.T
    rank = np.clip(np.minimum(height[first], height[second]) * _HEIGHT_STEPS, 0, 255).astype(np.uint8)
    order = np.flatnonzero(rank > 1)
    order = order[np.argsort(~rank[order], kind="stable")]
    drop = graph.borders * (height[first] - height[second])
    n = graph.n
    area, perimeter, flux = (np.zeros(2 * n) for _ in range(3))
    area[:n], perimeter[:n] = graph.areas, graph.perimeters
    flux[:n] = np.bincount(first, drop, n) - np.bincount(second, drop, n)
    parent, top, ranks = np.arange(2 * n), np.arange(2 * n), np.full(2 * n, 256)
    count = _grow_tree(graph.edges[order], graph.borders[order], rank[order], n, area, perimeter, flux, ranks, parent, top)
    area, perimeter, flux, parent, ranks = (part[:count] for part in (area, perimeter, flux, parent, ranks))
    strength = flux / np.maximum(perimeter, 1e-6)
    complete = (ranks[parent] != ranks) | (parent == np.arange(count))
    size = area / graph.areas.mean()
    score = np.where(complete & (ranks < 256), strength * size / (size + T("bsize", 4)), 0)
    best = np.arange(count)
    _sharpest_ancestor(parent, score, best)
    chosen = np.where(score[best[:n]] > 0, best[:n], count)
    nodes = np.flatnonzero(np.bincount(chosen))
    blob = np.searchsorted(nodes, chosen)
    share = np.bincount(blob, graph.areas) / np.append(area, np.inf)[nodes]
    return blob, np.append(score, 0)[nodes], share


@kernel
def _grow_tree(
    edges: Array, borders: Array, edge_ranks: Array, count: int, area: Array, perimeter: Array, flux: Array,
    ranks: Array, parent: Array, top: Array,
) -> int:
    """The component tree: join regions from the highest edge down. Returns the number of nodes."""
    for index in range(len(edges)):
        a, b = np.int64(edges[index, 0]), np.int64(edges[index, 1])
        while top[a] != a:
            top[a] = top[top[a]]
            a = top[a]
        while top[b] != b:
            top[b] = top[top[b]]
            b = top[b]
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
