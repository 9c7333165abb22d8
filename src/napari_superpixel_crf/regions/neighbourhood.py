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
        self._cell = np.maximum(sigma / np.array(voxel), 1)
        extent = np.array(graph.labels.shape)
        self._shape = tuple(np.where(extent > 1, (extent - 1) // self._cell + 2, 1).astype(int))
        # Spreading and reading each add a variance of 1/6 cell.
        self._sigmas = np.sqrt(np.maximum((sigma / np.array(voxel) / self._cell) ** 2 - 1 / 3, 0))
        self._read = _interpolation(graph.centroids / self._cell.astype(np.float32), self._shape)
        self._areas = (graph.areas / graph.areas.mean()).astype(np.float32)[:, np.newaxis]
        self._coverage = np.maximum(self._on_grid(self._areas), 1e-12)

    def mean(self, values: Array) -> Array:
        """The mean of (n, k) values around each region."""
        return self._at_regions(self._on_grid(values * self._areas) / self._coverage)

    def weighted_mean(self, values: Array, weights: Array, fallback: Array, trust: float) -> Array:
        """The mean over the regions that `weights` selects. It tends to `fallback` where their share is below `trust`."""
        weights = weights.astype(np.float32)[:, np.newaxis]
        sums = self.mean(np.hstack([values * weights, weights]))
        return (sums[:, :-1] + np.float32(trust) * fallback) / (sums[:, -1:] + np.float32(trust))

    def derivatives(self, values: Array) -> tuple[Array, Array, Array]:
        """The slope, the Laplacian and the anisotropy of the curvature of the blurred values, for each sigma of travel."""
        grid = self._on_grid(values * self._areas) / self._coverage
        axes = [axis for axis in range(3) if self._shape[axis] > 1]
        slope, trace, norm = (np.zeros_like(grid) for _ in range(3))
        for axis in axes:
            first = np.gradient(grid, axis=axis)
            slope += first**2
            for other in axes:
                second = np.gradient(first, axis=other)
                norm += second**2
                if other == axis:
                    trace += second
        anisotropy = np.sqrt(np.maximum(norm - trace**2 / max(len(axes), 1), 0))
        return self._at_regions(np.sqrt(slope)), self._at_regions(trace), self._at_regions(anisotropy)

    def _on_grid(self, values: Array) -> Array:
        return gaussian((self._read.T @ values).reshape(*self._shape, -1), self._sigmas)

    def _at_regions(self, grid: Array) -> Array:
        return self._read @ grid.reshape(-1, grid.shape[-1])


def _interpolation(points: Array, shape: tuple[int, ...]) -> sparse.csr_array:
    """The matrix that interpolates a grid linearly at the points."""
    axes = [axis for axis in range(3) if shape[axis] > 1]
    strides = (shape[1] * shape[2], shape[2], 1)
    below = points.astype(np.int32)
    share = (points - below).astype(np.float32).T
    origin = below @ np.array(strides, np.int32)
    corners = list(itertools.product((0, 1), repeat=len(axes)))
    columns = np.empty((len(points), len(corners)), np.int32)
    weights = np.ones(columns.shape, np.float32)
    for index, corner in enumerate(corners):
        columns[:, index] = origin + sum(strides[axis] * far for axis, far in zip(axes, corner, strict=True))
        for axis, far in zip(axes, corner, strict=True):
            weights[:, index] *= share[axis] if far else 1 - share[axis]
    starts = np.arange(0, columns.size + 1, len(corners), dtype=np.int32)
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape=(len(points), int(np.prod(shape))))
