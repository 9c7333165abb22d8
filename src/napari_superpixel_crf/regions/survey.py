"""One pass over a label volume that finds each region's moments and the borders between regions."""

from typing import NamedTuple

import numpy as np

from ..image import Array
from ..threads import kernel, parts, thread_map, together

_BAND_PIXELS = 1 << 17


class _Band(NamedTuple):
    """What some lines show of the regions from `low` on. A row of `links` starts with an edge's two regions."""

    low: int
    moments: Array
    links: Array
    borders: Array


def survey(labels: Array, voxel: tuple[float, float, float]) -> tuple[Array, Array, Array]:
    """The (2, E) ends and (E,) border sizes of the edges, and each region's (area, Σz, Σy, Σx, perimeter) as (5, n)."""
    (z, y, x), (depth, height, width) = voxel, labels.shape
    faces, reach = np.array([y * x, z * x, z * y], np.float64), height if depth > 1 else 1

    def band(span: tuple[int, int]) -> _Band:
        seen = labels.reshape(-1, width)[max(span[0] - reach, 0) : span[1]]
        low, count = int(seen.min()), -1
        if low < 0:
            raise ValueError("Region numbers must not be negative.")
        n = int(seen.max()) + 1 - low
        room = 4 * n * (1 if depth == 1 else 3)
        while count < 0:
            room = min(room, 3 * seen.size)  # a pixel has three faces of its own, so the last attempt has room
            moments, links, borders = np.zeros((n, 5)), np.empty((room, 3), np.int32), np.empty(room, np.float32)
            scratch = np.full(1 << room.bit_length(), -1, np.int32), np.empty(width + 1, np.int32)
            count = _survey(labels, faces, *span, low, moments, links, borders, *scratch)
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
    ends, borders = np.empty((2, starts[-1]), np.int32), np.empty(starts[-1], np.float32)

    def gather(index: int) -> None:
        band, own = bands[index], slice(*starts[index : index + 2])
        kept = band.borders > 0
        ends[0, own], ends[1, own], borders[own] = band.links[:, 0][kept], band.links[:, 1][kept], band.borders[kept]

    thread_map(gather, range(len(bands)))
    return ends, borders


@kernel
def _survey(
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
        z, y = line // height, line % height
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
                start, stop = cuts[run], cuts[run + 1]
                p, q, length = row[np.uint64(start)], other[np.uint64(start)], stop - start
                if axis == 2:
                    own = np.uint64(p - low)
                    moments[own, 0] += length
                    moments[own, 1] += length * z
                    moments[own, 2] += length * y
                    moments[own, 3] += length * (start + stop - 1) >> 1
                    q, length = row[np.uint64(stop - (stop == width))], 1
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
                    links[edge, 0], links[edge, 1], links[edge, 2] = p, q, buckets[bucket]
                    buckets[bucket] = edge
                    borders[edge] = 0
                borders[np.uint64(edge)] += length * faces[axis]
    for edge in range(count):
        moments[np.uint64(links[edge, 0] - low), 4] += borders[edge]
        moments[np.uint64(links[edge, 1] - low), 4] += borders[edge]
    return count
