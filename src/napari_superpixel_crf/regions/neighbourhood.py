"""Gaussian-weighted statistics over nearby regions, at a cost that does not grow with the reach."""

import itertools

import numpy as np
from scipy import sparse

from ..image import Array
from .filters import gaussian
from .graph import RegionGraph


class Neighbourhood:
    """Spreads region values onto a coarse grid, blurs them there, and reads them back at the centroids.

    `sigma` is in units of the finest pixel step. The grid is anchored at the image's origin.
    """

    def __init__(self, graph: RegionGraph, sigma: float, voxel: tuple[float, float, float]) -> None:
        reach, last = sigma / np.array(voxel), np.array(graph.labels.shape) - 1
        cell = np.maximum(reach, 1)
        # Where a cell is one pixel, the nearest node will do. Elsewhere spreading and reading each blur by 1/6 cell².
        between = (cell > 1) & (last > 0)
        points = graph.centroids / cell.astype(np.float32)
        points[:, ~between] = np.rint(points[:, ~between])
        self._shape = tuple((last // cell + 1 + between).astype(int))
        self._cells_per_sigma = (reach / cell).astype(np.float32)
        self._sigmas = np.sqrt((reach / cell) ** 2 - between / 3)
        self._read = _interpolation(points, self._shape, np.flatnonzero(between))
        self._spread = self._read.T
        areas = (graph.areas / graph.areas.mean()).astype(np.float32)
        self._spread.data = self._spread.data * areas.repeat(self._read.nnz // graph.n)
        self._coverage = self._blurred(np.ones((graph.n, 1), np.float32))
        self._empty = self._coverage[..., 0] < 1e-9
        self._coverage[self._empty] = 1

    def mean(self, values: Array) -> Array:
        """The mean of (n, k) values around each region."""
        return self._at_regions(self._on_grid(values))

    def weighted_mean(self, values: Array, weights: Array, fallback: Array | float, trust: float) -> Array:
        """The mean over the regions that `weights` selects, or `fallback` where their share is below `trust`."""
        weights = weights.astype(np.float32)[:, np.newaxis]
        sums = self.mean(np.hstack([values * weights, weights]))
        return (sums[:, :-1] + np.float32(trust) * fallback) / (sums[:, -1:] + np.float32(trust))

    def derivatives(self, values: Array) -> tuple[Array, Array, Array]:
        """The slope, Laplacian and anisotropy of curvature of the blurred values, with lengths in sigmas."""
        grid = self._on_grid(values)
        axes = [axis for axis in range(3) if self._shape[axis] > 1]
        slope, trace, norm = (np.zeros_like(grid) for _ in range(3))
        for axis in axes:
            first = np.gradient(grid, axis=axis) * self._cells_per_sigma[axis]
            slope += first**2
            for other in axes[axes.index(axis) :]:
                second = np.gradient(first, axis=other) * self._cells_per_sigma[other]
                norm += second**2 * (1 if other == axis else 2)
                if other == axis:
                    trace += second
        anisotropy = np.sqrt(np.maximum(norm - trace**2 / max(len(axes), 1), 0))
        return self._at_regions(np.sqrt(slope)), self._at_regions(trace), self._at_regions(anisotropy)

    def _blurred(self, values: Array) -> Array:
        return gaussian((self._spread @ values).reshape(*self._shape, -1), self._sigmas)

    def _on_grid(self, values: Array) -> Array:
        grid = self._blurred(values) / self._coverage
        if self._empty.any():
            grid[self._empty] = grid[~self._empty].mean(axis=0)
        return grid

    def _at_regions(self, grid: Array) -> Array:
        return self._read @ grid.reshape(-1, grid.shape[-1])


def _interpolation(points: Array, shape: tuple[int, ...], axes: Array) -> sparse.csr_array:
    """The matrix that reads a grid at the points, linearly along `axes`."""
    strides = (shape[1] * shape[2], shape[2], 1)
    below = np.minimum(points.astype(np.int32), np.array(shape, np.int32) - 1 - np.isin(range(3), axes)).T
    share = (points.T - below).astype(np.float32)
    origin = below[0] * strides[0] + below[1] * strides[1] + below[2]
    corners = list(itertools.product((0, 1), repeat=len(axes)))
    columns = np.empty((len(points), len(corners)), np.int32)
    weights = np.ones(columns.shape, np.float32)
    for index, corner in enumerate(corners):
        columns[:, index] = origin + sum(strides[axis] * far for axis, far in zip(axes, corner, strict=True))
        for axis, far in zip(axes, corner, strict=True):
            weights[:, index] *= share[axis] if far else 1 - share[axis]
    starts = np.arange(0, columns.size + 1, len(corners), dtype=np.int32)
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape=(len(points), int(np.prod(shape))))
