"""Regions as a graph: their sizes, positions, mean values and shared borders."""

import numpy as np

from ..image import Array
from ..threads import kernel, over_spans, thread_map

_PAINT_SPAN = 1 << 18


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
        self.labels = np.require(labels, np.int32, ["C", "W"])
        self.n = int(self.labels.view(np.uint32).max()) + 1  # unsigned, so that a negative label shows as a huge one
        if self.n > np.iinfo(np.int32).max:
            raise ValueError("Region numbers must not be negative.")
        z, y, x = voxel
        faces = np.array([y * x, z * x, z * y], np.float64)
        # A pixel has three faces of its own, so the last attempt always has room.
        room, count = 4 * self.n * (1 if len(self.labels) == 1 else 3), -1
        while count < 0:
            room = min(room, 3 * self.labels.size)
            moments = np.zeros((self.n, 4), np.int64)
            links, borders = np.empty((room, 3), np.int32), np.empty(room)
            buckets = np.full(1 << room.bit_length(), -1, np.int32)
            cuts = np.empty(self.labels.shape[2] + 1, np.int32)
            count = _survey(self.labels, faces, moments, links, borders, buckets, cuts)
            room *= 4
        self.areas = moments[:, 0].copy()
        self.centroids = (moments[:, 1:] / np.maximum(moments[:, :1], 1)).astype(np.float32)
        self.ends = np.ascontiguousarray(links[:count, :2].T, np.intp)
        self.edges = self.ends.T
        self.borders = borders[:count].astype(np.float32)
        first, second = (np.bincount(ends, borders[:count], self.n) for ends in self.ends)
        self.perimeters = (first + second).astype(np.float32)

    def means(self, planes: Array) -> Array:
        """The (n, C) mean of each of the (C, Z, Y, X) planes in each region."""
        if planes.shape[1:] != self.labels.shape:
            raise ValueError(f"Planes of shape {planes.shape} do not fit regions of shape {self.labels.shape}.")
        labels, areas = self.labels.ravel().view(np.uint32), np.maximum(self.areas, 1)
        means = np.empty((len(planes), self.n), np.float32)

        def average(channel: int) -> None:
            sums = np.zeros(self.n)
            _add_up(labels, np.require(planes[channel], np.float32, ["C", "W"]).ravel(), sums)
            np.divide(sums, areas, out=means[channel])

        thread_map(average, range(len(planes)))
        return np.ascontiguousarray(means.T)

    def paint(self, values: Array) -> Array:
        """Give each pixel the value, or row of values, of its region."""
        if len(values) != self.n:
            raise ValueError(f"There are {len(values)} values for {self.n} regions.")
        return look_up(values, self.labels)


def look_up(table: Array, indices: Array) -> Array:
    """`table[indices]` on every core, for indices known to be in range."""
    table, flat = np.ascontiguousarray(table), indices.ravel()
    found = np.empty((flat.size, *table.shape[1:]), table.dtype)
    over_spans(lambda a, b: table.take(flat[a:b], 0, found[a:b], "clip"), flat.size, _PAINT_SPAN)
    return found.reshape(indices.shape + table.shape[1:])


@kernel
def _survey(
    labels: Array, faces: Array, moments: Array, links: Array, borders: Array, buckets: Array, cuts: Array
) -> int:
    """Sum moments and borders, run by run. Return the number of edges, or -1 if `links` is too short.

    A row of `links` is an edge's two regions and the next edge in its hash bucket.
    """
    depth, height, width = labels.shape
    count = 0
    for z in range(depth):
        for y in range(height):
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
                    p, q, length = row[start], other[start], stop - start
                    if axis == 2:
                        moments[p, 0] += length
                        moments[p, 1] += length * z
                        moments[p, 2] += length * y
                        moments[p, 3] += length * (start + stop - 1) // 2
                        q, length = row[stop - (stop == width)], 1
                    if p == q:
                        continue
                    p, q = (p, q) if p < q else (q, p)
                    # Nearby regions get nearby buckets, which stay in the cache.
                    bucket = (6 * p + q) & (len(buckets) - 1)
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
                    borders[edge] += length * faces[axis]
    return count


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
