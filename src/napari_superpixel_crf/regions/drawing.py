"""The pixels that a click or a drawn shape covers, as indices into an array of strokes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..image import Array

Pixels = tuple[Array, ...]
_ELLIPSE_CORNERS = 96
_LONGEST_STEP = 128


def region_at(regions: Array, point: ArrayLike) -> Pixels:
    """Find the pixels of the region under a point.

    Parameters
    ----------
    regions
        Region numbers, as from `Localizer.superpixels`.
    point
        A position in pixels, as (y, x) or (z, y, x). Off the image, it gives no pixels.

    Returns
    -------
    pixels : tuple of ndarray
        One array of indices for each axis, as from `numpy.nonzero`.
    """
    pixel = np.rint(point).astype(int)
    if ((pixel < 0) | (pixel >= regions.shape)).any():
        return tuple(np.empty((regions.ndim, 0), int))
    return np.nonzero(regions == regions[tuple(pixel)])


def shape_pixels(shape: tuple[int, ...], kind: str, vertices: ArrayLike, width: float = 1) -> Pixels:
    """Find the pixels that a drawn shape covers.

    Parameters
    ----------
    shape
        The shape of the array that is drawn on.
    kind
        A ``"polygon"``, ``"rectangle"`` or ``"ellipse"`` is filled. A ``"line"`` or ``"path"`` is `width` wide.
    vertices
        (n, ndim) positions in pixels, in one plane of the last two axes. A rectangle or an ellipse is given by the four
        corners of its box.
    width
        That of a line or path, in pixels.

    Returns
    -------
    pixels : tuple of ndarray
        One array of indices for each axis, as from `numpy.nonzero`.

    Raises
    ------
    InputError
        If the vertices have another number of axes, or lie in several slices.
    """
    from skimage.draw import polygon2mask

    vertices = np.asarray(vertices, float)
    plane = np.rint(vertices[:, :-2]).astype(int)
    corners = vertices[:, -2:]
    if vertices.shape[1] != len(shape) or (plane != plane[0]).any():
        raise InputError(f"A shape needs {len(shape)} coordinates and must lie in one slice; draw it on the image.")
    if kind == "ellipse":
        angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
        radii = (corners[[1, 3]] - corners[0]) / 2
        corners = corners.mean(axis=0) + np.column_stack([np.cos(angles), np.sin(angles)]) @ radii
    if kind in ("line", "path"):
        trace_line(covered := np.zeros(shape[-2:], bool), corners, width, True)
    else:
        covered = polygon2mask(shape[-2:], corners)
    rows, columns = np.nonzero(covered & ((plane[0] >= 0) & (plane[0] < shape[:-2])).all())
    return (*(np.full(len(rows), index) for index in plane[0]), rows, columns)


def fill_rings(target: Array, rings: Sequence[Array], value: int) -> None:
    """Paint the pixels whose centres lie inside an odd number of rings.

    Parameters
    ----------
    target
        The 2D array that is drawn on.
    rings
        Each is (n, 2) corners in pixels, such as a polygon and its holes. They may leave the array.
    value
        What is painted.
    """
    starts = np.concatenate(rings)
    ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])
    (top, left), (bottom, right) = np.ceil([starts.min(axis=0), starts.max(axis=0)]).clip(0, target.shape).astype(int)
    first, last = np.ceil(np.sort([starts[:, 0], ends[:, 0]], axis=0)).clip(top, bottom).astype(int)
    counts = last - first
    edges = np.repeat(np.arange(len(starts)), counts)
    rows = np.arange(len(edges)) + (last - np.cumsum(counts))[edges]
    (y, x), (dy, dx) = starts[edges].T, (ends - starts)[edges].T
    columns = np.ceil(x + (rows - y) * dx / dy).clip(left, right).astype(int)
    crossings = np.zeros((bottom - top, right - left + 1), bool)
    np.logical_xor.at(crossings, (rows - top, columns - left), True)
    target[top:bottom, left:right][np.logical_xor.accumulate(crossings, axis=1)[:, :-1]] = value


def trace_line(target: Array, corners: Array, width: float, value: int) -> None:
    """Paint the pixels along a line.

    Parameters
    ----------
    target
        The 2D array that is drawn on.
    corners
        (n, 2) positions in pixels. They may leave the array.
    width
        That of the line, in pixels.
    value
        What is painted.
    """
    reach = max(width, 1) / 2
    segments = list(pairwise(corners))
    while segments:
        start, end = segments.pop()
        low = np.clip(np.minimum(start, end) - reach, 0, target.shape).astype(int)
        high = np.clip(np.maximum(start, end) + reach + 1, 0, target.shape).astype(int)
        if (high - low).min() > _LONGEST_STEP + width:  # a long diagonal's box is nearly all empty
            segments += [(start, (start + end) / 2), ((start + end) / 2, end)]
            continue
        box = np.s_[low[0] : high[0], low[1] : high[1]]
        offsets = np.moveaxis(np.mgrid[box], 0, -1) - start
        step = end - start
        along = np.clip(offsets @ step / (step @ step or 1), 0, 1)
        target[box][np.linalg.norm(offsets - along[..., np.newaxis] * step, axis=-1) <= reach] = value
