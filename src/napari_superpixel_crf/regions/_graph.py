"""Regions as a graph: their sizes, positions, mean values and shared borders, and values that travel along it."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._parallel import kernel, kernel_array, over_spans, parts, thread_map, together
from ..image import Array
from ._planes import LazyPlanes, Planes, slabs

_BAND_PIXELS = 1 << 17
_LOOK_UPS_PER_TASK = 1 << 18
_OWN_WEIGHT = 0.05  # beside edges that add up to 1 at most


class RegionGraph:
    """The regions of a label volume, and which of them touch.

    Parameters
    ----------
    labels
        (Z, Y, X) region numbers, from 0 to n - 1.
    voxel
        The (z, y, x) spacing, which sets the size of a face between two pixels.

    Attributes
    ----------
    areas
        (n,) pixel counts.
    centroids
        (n, 3) mean pixel indices.
    edges
        (E, 2) pairs of regions that share a face, each once, with the lower number first.
    ends
        (2, E) the same pairs, laid out for fast indexing.
    borders
        (E,) the size of each pair's shared border.
    perimeters
        (n,) the sum of each region's shared borders. The edge of the image does not count.
    """

    def __init__(self, labels: Array, voxel: tuple[float, float, float] = (1.0, 1.0, 1.0)) -> None:
        self.labels = kernel_array(labels, np.int32)
        self.ends, self.borders, moments = _scan_regions(self.labels, voxel)
        self.n = moments.shape[1]
        self.edges = self.ends.T
        self.areas = moments[0].astype(np.int32)
        moments[1:4] /= np.maximum(moments[0], 1)
        self.centroids = moments[1:4].astype(np.float32).T
        self.perimeters = moments[4].astype(np.float32)

    @cached_property
    def border_shares(self) -> Array:
        """For each edge, its share of the borders of its two regions."""
        return 2 * self.borders / look_up(self.perimeters, self.ends).sum(axis=0)

    def means(self, planes: Planes) -> Array:
        """The (n, C) mean of each of the (C, Z, Y, X) planes in each region. Its columns are contiguous."""
        if planes.shape[1:] != self.labels.shape:
            raise ValueError(f"Planes of shape {planes.shape} do not fit regions of shape {self.labels.shape}.")
        pieces = slabs(planes.shape) if isinstance(planes, LazyPlanes) else [slice(None)]
        areas = np.maximum(self.areas, 1)
        means = np.empty((len(planes), self.n), np.float32)

        def average(channel: int) -> None:
            sums = np.zeros(self.n)
            for slab in pieces:
                _add_up(self.labels[slab].ravel().view(np.uint32), kernel_array(planes[channel, slab]).ravel(), sums)
            np.divide(sums, areas, out=means[channel])

        thread_map(average, range(len(planes)))
        return means.T

    def touching(self, one: Array, other: Array) -> Array:
        """Which regions of each of two boolean sets have a neighbour in the other."""
        found = np.zeros(self.n, bool)
        sets = one.view(np.uint8) + np.uint8(2) * other
        over_spans(
            lambda a, b: _touch(self.ends.view(np.uint32), sets, found, a, b), len(self.borders), _LOOK_UPS_PER_TASK
        )
        return found

    def paint(self, values: Array) -> Array:
        """Give each pixel the value of its region."""
        if len(values) != self.n:
            raise ValueError(f"There are {len(values)} values for {self.n} regions.")
        return look_up(values, self.labels)


def look_up(table: Array, indices: Array, out: Array | None = None) -> Array:
    """`table[indices]` on every core, for indices known to be in range. `out` may be the indices themselves."""
    found = np.empty(indices.shape, table.dtype) if out is None else out
    # Only bits move, so numbers of one size share a kernel.
    source, target = (part.view(f"u{table.itemsize}") for part in (kernel_array(table, table.dtype), found.ravel()))
    flat = kernel_array(indices, np.int32).ravel().view(np.uint32)
    over_spans(
        lambda start, stop: _look_up(source, flat[start:stop], target[start:stop]), flat.size, _LOOK_UPS_PER_TASK
    )
    return found


def diffused(values: Array, ends: Array, weights: Array, rounds: int) -> Array:
    """Replace each node's value by the weighted mean of its neighbours' and its own, `rounds` times."""
    current = np.array(values, np.float32)
    _diffuse(ends.view(np.uint32), kernel_array(weights), rounds, current, *np.zeros((2, len(current)), np.float32))
    return current


def flooded(seeds: Array, ends: Array, passes: Array, sweeps: int) -> Array:
    """Each node's greatest product of a seed and of the shares that the edges on the way from it let pass."""
    reached = np.array(seeds, np.float32)
    _flood(ends.view(np.uint32), kernel_array(passes), sweeps, reached)
    return reached


class _Band(NamedTuple):
    """What some lines show of the regions from `low` on. A row of `links` starts with an edge's two regions."""

    low: int
    moments: Array
    links: Array
    borders: Array


def _scan_regions(labels: Array, voxel: tuple[float, float, float]) -> tuple[Array, Array, Array]:
    """The (2, E) ends and (E,) border sizes of the edges, and each region's (area, Σz, Σy, Σx, perimeter) as (5, n)."""
    z, y, x = voxel
    depth, height, width = labels.shape
    faces = np.array([y * x, z * x, z * y], np.float64)
    reach = height if depth > 1 else 1

    def band(span: tuple[int, int]) -> _Band:
        seen = labels.reshape(-1, width)[max(span[0] - reach, 0) : span[1]]
        low = int(seen.min())
        count = -1
        if low < 0:
            raise ValueError("Region numbers must not be negative.")
        n = int(seen.max()) + 1 - low
        room = 4 * n * (1 if depth == 1 else 3)
        while count < 0:
            room = min(room, 3 * seen.size)  # a pixel has three faces of its own, so the last attempt has room
            moments = np.zeros((n, 5))
            links = np.empty((room, 3), np.int32)
            borders = np.empty(room, np.float32)
            scratch = np.full(1 << room.bit_length(), -1, np.int32), np.empty(width + 1, np.int32)
            count = _scan_lines(labels, faces, *span, low, moments, links, borders, *scratch)
            room *= 4
        return _Band(low, moments, links[:count], borders[:count])

    bands = thread_map(band, parts(depth * height, max(_BAND_PIXELS // width, 8 * reach)))
    (ends, borders), moments = together(lambda: _edges(bands), lambda: _moments(bands))
    return ends, borders, moments


def _moments(bands: list[_Band]) -> Array:
    moments = np.zeros((5, max(band.low + len(band.moments) for band in bands)))
    for band in bands:
        moments[:, band.low : band.low + len(band.moments)] += band.moments.T
    return moments


def _edges(bands: list[_Band]) -> tuple[Array, Array]:
    """An edge can be in several bands only if both of its regions are."""
    before = np.maximum.accumulate([0, *(band.low + len(band.moments) for band in bands)])
    after = np.minimum.accumulate([before[-1], *(band.low for band in bands[::-1])])[-2::-1]
    shared = [
        np.flatnonzero((band.links[:, 1] < int(top)) | (band.links[:, 0] >= int(bottom)))
        for band, top, bottom in zip(bands, before, after, strict=False)
    ]
    pairs = np.concatenate([band.links[rows, :2] for band, rows in zip(bands, shared, strict=True)])
    _, firsts, groups = np.unique(pairs.view(np.int64).ravel(), return_index=True, return_inverse=True)
    totals = np.zeros(len(pairs), np.float32)
    totals[firsts] = np.bincount(
        groups, np.concatenate([b.borders[rows] for b, rows in zip(bands, shared, strict=True)])
    )
    for band, rows, sizes in zip(bands, shared, np.split(totals, np.cumsum(list(map(len, shared)))), strict=False):
        band.borders[rows] = sizes  # the first holds the whole border, and the others none

    starts = np.cumsum([0, *(np.count_nonzero(band.borders > 0) for band in bands)])
    ends = np.empty((2, starts[-1]), np.int32)
    borders = np.empty(starts[-1], np.float32)

    def gather(index: int) -> None:
        band = bands[index]
        own = slice(*starts[index : index + 2])
        kept = band.borders > 0
        ends[0, own] = band.links[:, 0][kept]
        ends[1, own] = band.links[:, 1][kept]
        borders[own] = band.borders[kept]

    thread_map(gather, range(len(bands)))
    return ends, borders


@kernel
def _scan_lines(
    labels: Array,
    faces: Array,
    first_line: int,
    last_line: int,
    low: int,
    moments: Array,
    links: Array,
    borders: Array,
    buckets: Array,
    cuts: Array,
) -> int:
    """Sum moments and borders, run by run. Return the number of edges, or -1 if `links` is too short.

    A row of `links` is an edge's two regions and the next edge in its hash bucket.
    """
    _, height, width = labels.shape
    count = 0
    for line in range(first_line, last_line):
        z = line // height
        y = line % height
        row = labels[z, y]
        for axis in range(3):
            if (axis == 0 and z == 0) or (axis == 1 and y == 0):
                continue
            other = labels[z - (axis == 0), y - (axis == 1)]
            # Cut where either row changes. Writing every candidate avoids a branch that cannot be predicted.
            cuts[0] = 0
            runs = 1
            for x in range(width - 1):
                cuts[np.uint64(runs)] = x + 1
                runs += (row[x] != row[x + 1]) | (other[x] != other[x + 1])
            cuts[runs] = width
            for run in range(runs):
                start = cuts[run]
                stop = cuts[run + 1]
                p = row[np.uint64(start)]
                q = other[np.uint64(start)]
                length = stop - start
                if axis == 2:
                    own = np.uint64(p - low)
                    moments[own, 0] += length
                    moments[own, 1] += length * z
                    moments[own, 2] += length * y
                    moments[own, 3] += length * (start + stop - 1) >> 1
                    q = row[np.uint64(stop - (stop == width))]
                    length = 1
                if p == q:
                    continue
                p, q = (p, q) if p < q else (q, p)
                # Nearby regions get nearby buckets, which stay in the cache.
                bucket = np.uint64((6 * p + q) & (len(buckets) - 1))
                edge = buckets[bucket]
                while edge >= 0 and ((links[edge, 0] != p) | (links[edge, 1] != q)):
                    edge = links[edge, 2]
                if edge < 0:
                    if count == len(links):
                        return -1
                    edge = count
                    count += 1
                    links[edge, 0] = p
                    links[edge, 1] = q
                    links[edge, 2] = buckets[bucket]
                    buckets[bucket] = edge
                    borders[edge] = 0
                borders[np.uint64(edge)] += length * faces[axis]
    for edge in range(count):
        moments[np.uint64(links[edge, 0] - low), 4] += borders[edge]
        moments[np.uint64(links[edge, 1] - low), 4] += borders[edge]
    return count


@kernel
def _look_up(table: Array, indices: Array, found: Array) -> None:
    for at in range(len(indices)):
        found[at] = table[indices[at]]


@kernel
def _touch(ends: Array, sets: Array, found: Array, start: int, stop: int) -> None:
    for edge in range(np.uint64(start), np.uint64(stop)):
        p, q = ends[0, edge], ends[1, edge]
        if (sets[p] >> 1 & sets[q] | sets[q] >> 1 & sets[p]) & 1:
            found[p] = found[q] = True


@kernel
def _add_up(labels: Array, values: Array, sums: Array) -> None:
    # Four distant pixels at a time: neighbours share a region, so each would wait for the last one's sum.
    quarter = len(labels) // 4
    for first in range(quarter):
        for part in range(4):
            pixel = np.uint64(first + part * quarter)
            sums[labels[pixel]] += values[pixel]
    for rest in range(4 * quarter, len(labels)):
        sums[labels[rest]] += values[rest]


@kernel
def _diffuse(ends: Array, weights: Array, rounds: int, values: Array, sums: Array, totals: Array) -> None:
    for edge in range(len(weights)):
        totals[ends[0, edge]] += weights[edge]
        totals[ends[1, edge]] += weights[edge]
    for _ in range(rounds):
        for edge in range(len(weights)):
            p, q = ends[0, edge], ends[1, edge]
            sums[p] += weights[edge] * values[q]
            sums[q] += weights[edge] * values[p]
        for node in range(len(values)):
            own = np.float32(_OWN_WEIGHT) + np.float32(0.2) * totals[node]
            values[node] = (sums[node] + own * values[node]) / (totals[node] + own)
            sums[node] = 0


@kernel
def _flood(ends: Array, passes: Array, sweeps: int, reached: Array) -> None:
    for sweep in range(sweeps):
        for index in range(len(passes)):
            edge = np.uint64(len(passes) - 1 - index if sweep % 2 else index)
            p, q = ends[0, edge], ends[1, edge]
            if reached[p] + reached[q] > np.float32(0.02):
                a, b = reached[p] * passes[edge], reached[q] * passes[edge]
                reached[p], reached[q] = b if b > reached[p] else reached[p], a if a > reached[q] else reached[q]
