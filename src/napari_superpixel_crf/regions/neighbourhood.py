"""Gaussian-weighted statistics over nearby regions, at a cost that does not grow with the reach."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..image import Array
from ..threads import kernel, thread_map
from .filters import gaussian
from .graph import RegionGraph

_THREADS_FROM = 60_000  # regions; fewer take less time than the hand-over


def columns(parts: Sequence[Array]) -> Array:
    """Join (n,) and (n, k) arrays into a float32 table whose columns are contiguous."""
    rows = [np.atleast_2d(part.T) for part in parts]
    return np.concatenate(rows, out=np.empty((sum(map(len, rows)), len(parts[0])), np.float32), casting="unsafe").T


class Neighbourhood:
    """Spreads region values onto a coarse grid, blurs them there, and reads them back at the centroids.

    `sigma` is in units of the finest pixel step. The grid is anchored to the image, in which the graph's first pixel
    lies at `origin`.
    """

    def __init__(
        self, graph: RegionGraph, sigma: float, voxel: tuple[float, float, float], origin: Sequence[int] = (0, 0, 0)
    ) -> None:
        reach, last = sigma / np.array(voxel), np.array(graph.labels.shape) - 1
        cell = np.maximum(reach, 1)
        # Where a cell is one pixel, the nearest node will do. Elsewhere spreading and reading each blur by 1/6 cell².
        between, phase = (cell > 1) & (last > 0), np.where(last > 0, np.array(origin) % cell, 0)
        self._shape = tuple(((last + phase) // cell + 1 + between).astype(int))
        self._cells_per_sigma = (reach / cell).astype(np.float32)
        self._sigmas = np.sqrt((reach / cell) ** 2 - between / 3)

        strides = np.array([self._shape[1] * self._shape[2], self._shape[2], 1])
        first, shares = np.zeros(graph.n, np.int64), np.zeros((3, graph.n), np.float32)
        for axis in np.flatnonzero(last):
            place = (graph.centroids[:, axis] + np.float32(phase[axis])) / np.float32(cell[axis])
            node = np.minimum(np.floor(place), self._shape[axis] - 2) if between[axis] else np.rint(place)
            first += node.astype(np.int64) * strides[axis]
            shares[axis] = (place - node) * between[axis]
        # One or two planes of four corners. A corner along an axis with no choice repeats its neighbour, at no weight.
        self._nodes, self._steps = first.astype(np.uint32), (strides * between).astype(np.uint32)
        sides = [(1 - share, share) for share in shares]
        corners = itertools.product(sides[0][: 1 + between[0]], sides[1], sides[2])
        self._weights = np.column_stack([z * y * x for z, y, x in corners]).reshape(graph.n, -1, 4)
        self._areas = graph.areas.astype(np.float32)
        self._coverage = self._blurred(np.ones((graph.n, 1), np.float32))[0]
        self._empty = self._coverage < 1e-9
        self._coverage[self._empty] = 1

    def mean(self, values: Array) -> Array:
        """The mean of (n, k) values around each region."""
        return self._at_regions(self._on_grid(values))

    def weighted_mean(self, values: Array, weights: Array, fallback: Array | float, trust: float) -> Array:
        """The mean over the regions that `weights` selects, or `fallback` where their share is below `trust`."""
        weights = weights.astype(np.float32)[:, np.newaxis]
        sums = self.mean(columns([values * weights, weights]))
        return (sums[:, :-1] + np.float32(trust) * fallback) / (sums[:, -1:] + np.float32(trust))

    def derivatives(self, values: Array) -> tuple[Array, Array, Array]:
        """The slope, Laplacian and anisotropy of curvature of the blurred values, with lengths in sigmas."""
        grid = self._on_grid(values)
        axes = [axis for axis in range(3) if self._shape[axis] > 1]
        slope, trace, norm = (np.zeros_like(grid) for _ in range(3))
        for axis in axes:
            first = np.gradient(grid, axis=1 + axis) * self._cells_per_sigma[axis]
            slope += first**2
            for other in axes[axes.index(axis) :]:
                second = np.gradient(first, axis=1 + other) * self._cells_per_sigma[other]
                norm += second**2 * (1 if other == axis else 2)
                if other == axis:
                    trace += second
        anisotropy = np.sqrt(np.maximum(norm - trace**2 / max(len(axes), 1), 0))
        return self._at_regions(np.sqrt(slope)), self._at_regions(trace), self._at_regions(anisotropy)

    def _blurred(self, values: Array) -> Array:
        grid = np.zeros((values.shape[1], *self._shape), np.float32)
        self._transfer(np.ascontiguousarray(values.T * self._areas, np.float32), grid, True)
        return gaussian(grid, (0, *self._sigmas))

    def _on_grid(self, values: Array) -> Array:
        grid = self._blurred(values) / self._coverage
        if self._empty.any():
            grid[:, self._empty] = grid[:, ~self._empty].mean(axis=1, keepdims=True)
        return grid

    def _at_regions(self, grid: Array) -> Array:
        values = np.empty((len(grid), len(self._nodes)), np.float32)
        self._transfer(values, grid, False)
        return values.T

    def _transfer(self, values: Array, grid: Array, to_grid: bool) -> None:
        def column(index: int) -> None:
            _transfer(values[index], grid[index].ravel(), self._nodes, self._steps, self._weights, to_grid)

        if len(self._nodes) >= _THREADS_FROM:
            thread_map(column, range(len(values)))
        else:
            for index in range(len(values)):
                column(index)


@kernel
def _transfer(values: Array, grid: Array, nodes: Array, steps: Array, weights: Array, to_grid: bool) -> None:
    """Add the values to the grid's nodes around them, or interpolate them from there."""
    down, across = steps[1], steps[2]
    for plane in range(weights.shape[1]):
        shift = np.uint64(plane) * steps[0]
        for region in range(np.uint64(len(nodes))):
            top = nodes[region] + shift
            a, b = weights[region, plane, 0], weights[region, plane, 1]
            c, d = weights[region, plane, 2], weights[region, plane, 3]
            if to_grid:
                value = values[region]
                grid[top] += a * value
                grid[top + across] += b * value
                grid[top + down] += c * value
                grid[top + down + across] += d * value
            else:
                value = a * grid[top] + b * grid[top + across] + c * grid[top + down] + d * grid[top + down + across]
                values[region] = values[region] + value if plane else value
