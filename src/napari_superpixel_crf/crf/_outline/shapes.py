"""Small operations on 2D masks."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...image import Array


class Piece(NamedTuple):
    """A mask whose first pixel lies at the (y, x) `origin` of its slice."""

    origin: Array
    mask: Array

    def at(self, rows: Array, columns: Array) -> Array:
        """At these pixels of the slice, which may lie beyond it."""
        places = zip((rows, columns), self.origin, self.mask.shape, strict=True)
        return np.pad(self.mask, 1)[np.ix_(*((at - start + 1).clip(0, length + 1) for at, start, length in places))]

    def miss(self, point: Array, is_inside: bool) -> float:
        """How far a (y, x) point lies from the side that it should be on."""
        mask = np.pad(self.mask, 1)
        y, x = point - self.origin + 1
        if is_inside == (0 <= y < mask.shape[0] and 0 <= x < mask.shape[1] and mask[y, x]):
            return 0
        rows, columns = np.nonzero(mask == is_inside)
        return float(np.hypot(rows - y, columns - x).min())

    def corners(self) -> Array:
        """The lowest and the highest pixel of the box around it."""
        spans = [np.flatnonzero(self.mask.any(axis=axis))[[0, -1]] for axis in (1, 0)]
        return self.origin + np.transpose(spans)


def clicked_parts(mask: Array, points: Array) -> Array:
    """The parts of a mask that hold one of the points, without their holes."""
    parts, count = ndimage.label(mask)
    is_kept = np.zeros(count + 1, bool)
    is_kept[parts[tuple(points.T)]] = True
    is_kept[0] = False
    gaps, count = ndimage.label(~is_kept[parts])
    is_kept = np.ones(count + 1, bool)
    is_kept[gaps[[0, -1]]] = is_kept[gaps[:, [0, -1]]] = False
    is_kept[0] = True
    return is_kept[gaps]


def signed_depth(mask: Array) -> Array:
    """The distance to the border, positive inside."""
    if mask.all() or not mask.any():
        return np.full(mask.shape, max(mask.shape) * (0.5 if mask.any() else -0.5), np.float32)
    inner, outer = (ndimage.distance_transform_edt(side) for side in (mask, ~mask))
    return np.where(mask, inner - 0.5, 0.5 - outer).astype(np.float32)


def bent(depth: Array, inside: Array, outside: Array, reach: float, overshoot: float) -> Array:
    """A `signed_depth` whose border has moved past each point that was on the wrong side of it.

    People click in the middle of a mistake, so it goes on by `overshoot` times the way that it came. It moves for
    about `reach` cells to either side, and less near the points that were right.
    """
    points = np.vstack([inside, outside])
    signs = np.where(np.arange(len(points)) < len(inside), 1, -1)
    misses = -signs * depth[tuple(points.T)]
    y, x = np.indices(depth.shape, np.float32)
    moved = depth.copy()
    for index in np.argsort(-misses):
        point, sign = points[index], signs[index]
        if (miss := -sign * moved[tuple(point)]) > 0:
            squares = np.square(y - point[0]) + np.square(x - point[1])
            pull = np.exp(-squares / np.float32(reach + 1.5 * miss) ** 2)
            for down, across in points[signs != sign].tolist():
                others = np.square(y - down) + np.square(x - across)
                pull *= np.minimum(2 * others / (others + squares + 1e-6), 1)
            moved += sign * (miss + max(overshoot * min(miss, reach), 0.3)) * pull
    return moved


def resampled(values: Array, *places: Array) -> Array:
    """Linear interpolation at rows and columns."""
    for at in places:
        at = at.clip(0, len(values) - 1)
        below = at.astype(int)
        share = (at - below).astype(np.float32)[:, np.newaxis]
        values = (values[below] * (1 - share) + values[np.minimum(below + 1, len(values) - 1)] * share).T
    return values
