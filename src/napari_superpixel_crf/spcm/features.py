"""Superpixels and their six features (section 4 of the paper)."""

import math
from collections.abc import Iterator

import numpy as np

from .._parallel import kernel, kernel_array
from ..errors import InputError
from ..image import Array
from ..regions._graph import RegionGraph
from ..regions._slic import grid_steps, slic_planes

FEATURE_NAMES = ("mean", "deviation", "entropy", "gradient", "compactness", "squareness")
"""The columns of `superpixel_features`."""
Voxel = tuple[float, float, float]
"""A (z, y, x) spacing in units of the finest in-plane step, as `Image.voxel` gives it."""

_ENTROPY_BINS = 16


def superpixels(grey: Array, voxel: Voxel, size: float, regularization: float) -> RegionGraph:
    """Divide an image by SLIC, with the paper's Sz and Reg.

    Parameters
    ----------
    grey
        Shape (z, y, x): grey levels from 0 to 1. A 2D image is one slice.
    voxel
        The (z, y, x) spacing in units of the finest in-plane step.
    size
        Sz: the side of a typical superpixel, in pixels of the finest in-plane axis.
    regularization
        Reg: the weight of position against intensity. scikit-image's compactness is its square root.

    Returns
    -------
    graph : RegionGraph
        The superpixels, and which of them adjoin.

    Raises
    ------
    InputError
        If the image is too small to hold two superpixels.
    """
    z, y, x = grid_steps(size, voxel)
    depth, height, width = grey.shape
    if height < y or width < x or (depth <= z and (height, width) == (y, x)):
        raise InputError(
            f"An image of {height} × {width} pixels is too small for superpixels of size {size:g}; "
            "use a larger image or a smaller superpixel size."
        )
    return RegionGraph(slic_planes(grey[np.newaxis], (z, y, x), math.sqrt(regularization)), voxel)


def superpixel_features(grey: Array, graph: RegionGraph, voxel: Voxel = (1.0, 1.0, 1.0)) -> Array:
    """Measure the paper's six features in each superpixel.

    Parameters
    ----------
    grey
        Shape (z, y, x): grey levels from 0 to 1. A 2D image is one slice.
    graph
        The n superpixels.
    voxel
        The (z, y, x) spacing in units of the finest in-plane step.

    Returns
    -------
    features : ndarray
        Shape (n, 6), float32, in the order of `FEATURE_NAMES`. Entropy is in bits, and the gradient is per pixel of the
        finest in-plane axis.

    Raises
    ------
    ValueError
        If `grey` and the superpixels differ in shape.
    """
    if grey.shape != graph.labels.shape:
        raise ValueError(f"Grey levels of shape {grey.shape} do not fit regions of shape {graph.labels.shape}.")
    sums = np.zeros((graph.n, 3))
    counts = np.zeros((graph.n, _ENTROPY_BINS), np.int32)
    first, last = np.full((graph.n, 3), max(grey.shape), np.int32), np.zeros((graph.n, 3), np.int32)
    grey = kernel_array(grey)
    slopes = np.empty(grey.shape[2], np.float32)
    _accumulate(grey, graph.labels, np.array(voxel, np.float32), slopes, sums, counts, first, last)

    mean, square, gradient = sums.T / graph.areas
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    shares = np.divide(counts, graph.areas[:, None], dtype=np.float32)
    entropy = -np.einsum("nb,nb->n", shares, np.log2(np.maximum(shares, np.float32(1e-30))))
    squareness = graph.areas / (last - first + 1).prod(axis=1)
    return np.stack([mean, deviation, entropy, gradient, _compactness(graph, voxel), squareness], 1, dtype=np.float32)


def in_mask(graph: RegionGraph, mask: Array) -> Array:
    """Find the superpixels that lie mostly in a mask. If none does, those that it touches count.

    Parameters
    ----------
    graph
        The n superpixels.
    mask
        In the image's spatial shape, and positive in the region.

    Returns
    -------
    inside : ndarray
        Shape (n,), bool.
    """
    overlaps = np.bincount(graph.labels.ravel()[mask.ravel() > 0], minlength=graph.n)
    return _belongs(overlaps, graph.areas)


def in_objects(graph: RegionGraph, objects: Array) -> Iterator[tuple[int, Array, Array]]:
    """Find the superpixels of each object, as `in_mask` would.

    Parameters
    ----------
    graph
        The n superpixels.
    objects
        Whole-number ids in the image's spatial shape, with 0 outside the objects.

    Yields
    ------
    id : int
        Each positive id, in rising order.
    members : ndarray
        The indices of its superpixels.
    pairs : ndarray
        Shape (2, E): the indices of the adjacent pairs among them.
    """
    from scipy import sparse

    inside = objects.ravel() > 0
    ids, numbers = np.unique(objects.ravel()[inside], return_inverse=True)
    overlaps = sparse.csr_array((np.ones(len(numbers)), (numbers, graph.labels.ravel()[inside])), (len(ids), graph.n))
    adjacent = sparse.csr_array((np.ones(len(graph.edges), bool), tuple(graph.ends)), (graph.n, graph.n))
    for number, start, stop in zip(ids, overlaps.indptr, overlaps.indptr[1:], strict=False):
        touched = overlaps.indices[start:stop]
        members = touched[_belongs(overlaps.data[start:stop], graph.areas[touched])]
        yield int(number), members, members[np.array(adjacent[members][:, members].nonzero())]


def _belongs(overlaps: Array, areas: Array) -> Array:
    mostly = 2 * overlaps > areas
    return mostly if mostly.any() else overlaps > 0


def _compactness(graph: RegionGraph, voxel: Voxel) -> Array:
    """√area / border length. In 3D it is ∛volume / √surface, which is likewise free of scale."""
    is_volume = len(graph.labels) > 1
    cell = math.prod(voxel)
    border = graph.perimeters.astype(float)
    for axis in range(0 if is_volume else 1, 3):  # the image's edge is border too
        border += np.bincount(graph.labels.take([0, -1], axis).ravel(), minlength=graph.n) * (cell / voxel[axis])
    if is_volume:
        return np.cbrt(graph.areas * cell) / np.sqrt(border)
    return np.sqrt(graph.areas * cell / voxel[0]) / (border / voxel[0])


@kernel
def _accumulate(
    grey: Array, labels: Array, voxel: Array, slopes: Array, sums: Array, counts: Array, first: Array, last: Array
) -> None:
    """Each region's sums of grey, grey² and gradient magnitude, its histogram and its bounding box.

    Differences are central, and one-sided at the image's edge.
    """
    depth, height, width = grey.shape
    for z in range(depth):
        z0, z1 = z - (z > 0), z + (z < depth - 1)
        per_z = np.float32(1 / (voxel[0] * (2 if z1 - z0 == 2 else 1)))
        for y in range(height):
            y0, y1 = y - (y > 0), y + (y < height - 1)
            per_y = np.float32(1 / (voxel[1] * (2 if y1 - y0 == 2 else 1)))
            row = grey[z, y]
            regions = labels[z, y]
            per_x = np.float32(0.5 / voxel[2])
            for x in range(width - 2):
                slopes[x + 1] = (row[x + 2] - row[x]) * per_x
            slopes[0] = (row[int(width > 1)] - row[0]) / voxel[2]
            slopes[width - 1] = (row[width - 1] - row[width - 1 - (width > 1)]) / voxel[2]
            for x in range(width):
                dz, dy = (grey[z1, y, x] - grey[z0, y, x]) * per_z, (grey[z, y1, x] - grey[z, y0, x]) * per_y
                slopes[x] = np.sqrt(dz * dz + dy * dy + slopes[x] * slopes[x])
            for x in range(width):
                region = np.uint32(regions[x])
                value = np.float64(row[x])
                sums[region, 0] += value
                sums[region, 1] += value * value
                sums[region, 2] += slopes[x]
                level = np.uint32(np.int32(value * _ENTROPY_BINS))
                counts[region, level if level < _ENTROPY_BINS else np.uint32(_ENTROPY_BINS - 1)] += 1
                for axis in range(3):
                    place = z if axis == 0 else y if axis == 1 else x
                    first[region, axis] = place if place < first[region, axis] else first[region, axis]
                    last[region, axis] = place if place > last[region, axis] else last[region, axis]
