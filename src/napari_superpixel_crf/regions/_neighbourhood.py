"""Gaussian-weighted statistics over nearby regions, at a cost that does not grow with the reach."""

from collections.abc import Sequence

import numpy as np

from .._parallel import kernel, kernel_array, over_spans, thread_map
from ..image import Array
from ._filters import gaussian
from ._graph import RegionGraph

_REGIONS_PER_TASK = 1 << 15
_BLOCK = 512


class Neighbourhood:
    """Spreads region values onto a coarse grid, blurs them there, and reads them back at the centroids.

    `sigma` is in units of the finest pixel step. The grid is anchored to the image, in which the graph's first pixel
    lies at `origin`.
    """

    def __init__(
        self, graph: RegionGraph, sigma: float, voxel: tuple[float, float, float], origin: Sequence[int] = (0, 0, 0)
    ) -> None:
        reach = sigma / np.array(voxel)
        last = np.array(graph.labels.shape) - 1
        cell = np.maximum(reach, 1)
        # Where a cell is one pixel, the nearest node will do. Elsewhere spreading and reading each blur by 1/6 cell².
        between = (cell > 1) & (last > 0)
        phase = np.where(last > 0, np.array(origin) % cell, 0)
        self._shape = tuple(((last + phase) // cell + 1 + between).astype(int))
        self._cells_per_sigma = (reach / cell).astype(np.float32)
        self._sigmas = np.sqrt((reach / cell) ** 2 - between / 3)
        self._strides = np.array([self._shape[1] * self._shape[2], self._shape[2], 1])
        self._axes = kernel_array([1 / cell, phase / cell, np.array(self._shape) - 1 - between, between])
        self._places = graph.centroids.T
        self._areas = graph.areas
        self._coverage = self._blurred(np.ones(graph.n, np.float32))
        self._empty = np.flatnonzero(self._coverage < 1e-9)
        self._coverage.put(self._empty, 1)

    def mean(self, values: Array) -> Array:
        """The mean of (n, k) values around each region."""
        return self._at_regions(self._on_grid(list(values.T)))

    def weighted_mean(self, values: Array, weights: Array, fallback: Array | float, trust: float) -> Array:
        """The mean over the regions that `weights` selects, or `fallback` where their share is below `trust`."""
        weights = weights.astype(np.float32)
        sums = self._at_regions(self._on_grid([*(values.T * weights), weights]))
        means = sums[:, :-1]
        means += np.float32(trust) * fallback
        means /= sums[:, -1:] + np.float32(trust)
        return means

    def derivatives(self, values: Array) -> Array:
        """The (n, 3) slope, Laplacian and anisotropy of curvature of (n,) blurred values, with lengths in sigmas."""
        grid = self._on_grid([values])[0]
        axes = [axis for axis in range(3) if self._shape[axis] > 1]
        slope, trace, norm = shapes = np.zeros((3, *self._shape), np.float32)
        first, second = np.empty((2, *self._shape), np.float32)
        for axis in axes:
            self._differentiate(grid, axis, first)
            for other in axes[axes.index(axis) :]:
                self._differentiate(first, other, second, 1 if other == axis else 2**0.5)
                if other == axis:
                    trace += second
                norm += np.square(second, out=second)
            slope += np.square(first, out=first)
        np.square(trace, out=first)
        first /= max(len(axes), 1)
        norm -= first
        np.sqrt(np.abs(shapes[::2], out=shapes[::2]), out=shapes[::2])
        return self._at_regions(shapes)

    def _differentiate(self, grid: Array, axis: int, out: Array, factor: float = 1) -> None:
        """`np.gradient`, without its temporary arrays."""
        stride = self._strides[axis]
        flat = grid.ravel()
        np.subtract(flat[2 * stride :], flat[: -2 * stride], out=out.ravel()[stride:-stride])
        lines = grid.swapaxes(0, axis)
        ends = out.swapaxes(0, axis)
        ends[0] = 2 * (lines[1] - lines[0])
        ends[-1] = 2 * (lines[-1] - lines[-2])
        out *= self._cells_per_sigma[axis] * factor / 2

    def _blurred(self, column: Array) -> Array:
        grid = np.zeros(self._shape, np.float32)
        self._transfer(kernel_array(column)[np.newaxis], grid[np.newaxis], 0, len(column), True)
        return gaussian(grid, self._sigmas.tolist())

    def _on_grid(self, values: list[Array]) -> Array:
        grids = np.empty((len(values), *self._shape), np.float32)

        def spread(index: int) -> None:
            grid = np.divide(self._blurred(values[index]), self._coverage, out=grids[index])
            if self._empty.size:
                grid.put(self._empty, grid.sum() / (grid.size - self._empty.size))

        thread_map(spread, range(len(values)))
        return grids

    def _at_regions(self, grids: Array) -> Array:
        values = np.empty((len(grids), len(self._areas)), np.float32)
        over_spans(lambda a, b: self._transfer(values, grids, a, b, False), len(self._areas), _REGIONS_PER_TASK)
        return values.T

    def _transfer(self, values: Array, grids: Array, start: int, stop: int, to_grid: bool) -> None:
        geometry = self._places, self._areas, self._axes, self._strides
        scratch = np.empty(_BLOCK, np.uint32), np.empty((3, _BLOCK), np.float32)
        _transfer(values, grids.reshape(len(grids), -1), *geometry, start, stop, to_grid, *scratch)


@kernel
def _transfer(
    values: Array,
    grids: Array,
    places: Array,
    areas: Array,
    axes: Array,
    strides: Array,
    start: int,
    stop: int,
    to_grid: bool,
    nodes: Array,
    shares: Array,
) -> None:
    """Add the values to the grid's nodes around them, or interpolate them from there.

    The rows of `axes` are the scale and shift from pixels to cells, the last first node, and whether to interpolate.
    A corner along an axis with no choice repeats its neighbour, at no weight.
    """
    deep = np.uint64(strides[0])
    down = np.uint64(strides[1] if axes[3, 1] else 0)
    across = np.uint64(axes[3, 2])
    for first in range(start, stop, _BLOCK):
        count = _BLOCK if first + _BLOCK < stop else stop - first
        for axis in range(3):
            scale, shift, last, between = axes[0, axis], axes[1, axis], axes[2, axis], axes[3, axis]
            stride = np.uint32(strides[axis])
            for i in range(count):
                place = places[axis, np.uint64(first + i)] * scale + shift
                node = np.rint(place - between * np.float32(0.5))
                node = node if node < last else last
                shares[axis, i] = (place - node) * between
                nodes[i] = (nodes[i] if axis else np.uint32(0)) + np.uint32(np.int32(node)) * stride
        for column in range(len(values)):
            for plane in range(2 if axes[3, 0] else 1):
                for turn in range(_BLOCK):
                    # Successive regions share nodes, so each would wait for the last one's sums.
                    j = np.uint64(turn % 8 * (_BLOCK // 8) + turn // 8)
                    if j >= np.uint64(count):
                        continue
                    region = np.uint64(first + j)
                    top = nodes[j] + np.uint64(plane) * deep
                    z = shares[0, j] if plane else np.float32(1) - shares[0, j]
                    y = shares[1, j]
                    x = shares[2, j]
                    if to_grid:
                        upper = values[column, region] * np.float32(areas[region]) * z
                        lower = upper * y
                        upper -= lower
                        grids[column, top] += upper - upper * x
                        grids[column, top + across] += upper * x
                        grids[column, top + down] += lower - lower * x
                        grids[column, top + down + across] += lower * x
                    else:
                        upper = grids[column, top]
                        lower = grids[column, top + down]
                        upper += (grids[column, top + across] - upper) * x
                        lower += (grids[column, top + down + across] - lower) * x
                        value = (upper + (lower - upper) * y) * z
                        values[column, region] = values[column, region] + value if plane else value
