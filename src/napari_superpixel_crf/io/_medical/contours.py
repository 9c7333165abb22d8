"""Between plane contours and voxels. A voxel is inside if an odd number of contours encloses its centre."""

from collections.abc import Sequence

import numpy as np

from ...image import Array


def keyhole(outer: Array, holes: Sequence[Array]) -> Array:
    """One ring of (x, y), in which a channel of no width leads to each hole. `holes` come from top to bottom."""
    for hole in holes:
        x = hole[hole[:, 1].argmin(), 0] - 0.25  # meets no corner and no voxel's centre
        edges, ys = _crossings(hole, x)
        inner_edge, inner = edges[ys.argmin()] + 1, (x, ys.min())
        edges, ys = _crossings(outer, x)
        nearest = np.where(ys < inner[1], ys, -np.inf).argmax()
        edge, mouth = edges[nearest] + 1, (x, ys[nearest])
        outer = np.vstack(
            [outer[:edge], mouth, inner, hole[inner_edge:], hole[:inner_edge], inner, mouth, outer[edge:]]
        )
    return outer


def enclosed(rings: Sequence[Array]) -> Array:
    """The whole-numbered points inside rings of two coordinates, as rows."""
    starts = np.concatenate(rings)
    ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])
    rising = (starts[:, 0] < ends[:, 0])[:, np.newaxis]
    low, high = np.where(rising, starts, ends), np.where(rising, ends, starts)  # so a channel's two sides agree
    first = np.ceil(low[:, 0]).astype(int)
    edges, lines = _ranges(first, np.ceil(high[:, 0]).astype(int))
    low, high = low[edges], high[edges]
    cuts = low[:, 1] + (lines - low[:, 0]) * (high[:, 1] - low[:, 1]) / (high[:, 0] - low[:, 0])
    order = np.lexsort((cuts, lines))
    bounds = np.ceil(cuts[order]).astype(int)
    spans, along = _ranges(bounds[::2], bounds[1::2])
    return np.column_stack([lines[order][::2][spans], along]).astype(np.int32)


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Every number of every range, after the index of its range."""
    lengths = stops - starts
    which = np.repeat(np.arange(len(starts)), lengths)
    return which, np.arange(len(which)) + (starts - np.cumsum(lengths) + lengths)[which]


def _crossings(ring: Array, x: float) -> tuple[Array, Array]:
    """The edges that cross a vertical line, and at which y."""
    following = np.roll(ring, -1, axis=0)
    edges = np.flatnonzero((ring[:, 0] < x) != (following[:, 0] < x))
    start, step = ring[edges], (following - ring)[edges]
    return edges, start[:, 1] + (x - start[:, 0]) * step[:, 1] / step[:, 0]
