"""Regions as a graph: their sizes, positions, mean values and shared borders."""

from functools import cached_property

import numpy as np

from ..image import Array
from ..threads import kernel, over_spans, ready, thread_map
from .survey import survey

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
        self.labels = ready(labels, np.int32)
        self.ends, self.borders, moments = survey(self.labels, voxel)
        self.n, self.edges, self.areas = moments.shape[1], self.ends.T, moments[0].astype(np.int32)
        moments[1:4] /= np.maximum(moments[0], 1)
        self.centroids, self.perimeters = moments[1:4].astype(np.float32).T, moments[4].astype(np.float32)

    @cached_property
    def border_shares(self) -> Array:
        """For each edge, its share of the borders of its two regions."""
        return 2 * self.borders / look_up(self.perimeters, self.ends).sum(axis=0)

    def means(self, planes: Array) -> Array:
        """The (n, C) mean of each of the (C, Z, Y, X) planes in each region. Its columns are contiguous."""
        if planes.shape[1:] != self.labels.shape:
            raise ValueError(f"Planes of shape {planes.shape} do not fit regions of shape {self.labels.shape}.")
        labels, areas = self.labels.ravel().view(np.uint32), np.maximum(self.areas, 1)
        means = np.empty((len(planes), self.n), np.float32)

        def average(channel: int) -> None:
            sums = np.zeros(self.n)
            _add_up(labels, ready(planes[channel]).ravel(), sums)
            np.divide(sums, areas, out=means[channel])

        thread_map(average, range(len(planes)))
        return means.T

    def touching(self, one: Array, other: Array) -> Array:
        """Which regions of each of two boolean sets have a neighbour in the other."""
        found = np.zeros(self.n, bool)
        sets = one.view(np.uint8) + np.uint8(2) * other
        over_spans(lambda a, b: _touch(self.ends.view(np.uint32), sets, found, a, b), len(self.borders), 1 << 18)
        return found

    def paint(self, values: Array) -> Array:
        """Give each pixel the value of its region."""
        if len(values) != self.n:
            raise ValueError(f"There are {len(values)} values for {self.n} regions.")
        return look_up(values, self.labels)


def look_up(table: Array, indices: Array) -> Array:
    """`table[indices]` on every core, for indices known to be in range."""
    found = np.empty(indices.shape, table.dtype)
    # Only bits move, so numbers of one size share a kernel.
    source, target = (part.view(f"u{table.itemsize}") for part in (ready(table, table.dtype), found.ravel()))
    flat = ready(indices, np.int32).ravel().view(np.uint32)
    over_spans(lambda start, stop: _look_up(source, flat[start:stop], target[start:stop]), flat.size, _PAINT_SPAN)
    return found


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
