"""A watershed on the distance map, whose basins are joined again unless a waist parts them."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._parallel import kernel, kernel_array, over_spans, parts, thread_map
from ..image import Array
from ..regions._filters import gaussian
from ..regions._graph import look_up
from ._morphology import depth_map, find

_THINNEST = 3.0  # pixels of depth; along anything thinner, the pixel grid itself makes waists
_PIXELS_PER_TASK = 1 << 16
_PIECE = 64
_SUMMIT = 1  # of a pixel's way. 0 is outside the mask, and the moves come after.


class Basins:
    """The pixels of a (z, y, x) mask, grouped by the peak of depth that each climbs to.

    `labels` numbers the basins from 1. `certainty` is the sum of the hints' over each basin's pixels.
    """

    def __init__(self, mask: Array, voxel: tuple[float, float, float], width: float, hints: Hints | None) -> None:
        depth = depth_map(mask, voxel)
        regions = np.zeros(0, np.int32) if hints is None else hints.labels.ravel()
        heights = gaussian(
            depth if hints is None else _weighed(depth, hints), [min(0.05 * width, 3) / step for step in voxel]
        )
        moves = np.array([move for move in np.ndindex(3, 3, 3) if move != (1, 1, 1)]) - 1
        moves = moves[(moves[:, np.array(mask.shape) == 1] == 0).all(axis=1) & (np.abs(moves).sum(axis=1) <= 2)]
        ways = _ways(kernel_array(mask, bool), heights, moves, voxel).ravel()

        summits = np.flatnonzero(ways == _SUMMIT)
        radii = np.append(0, depth.take(summits)).astype(float) + 0.5
        self._balls = np.pi * (radii**2 if len(mask) == 1 else 4 / 3 * radii**3) / np.prod(voxel)
        self._peaks = np.append(0, heights.take(summits))
        self._is_thin = radii < _THINNEST
        del depth
        self.labels = np.zeros(mask.shape, np.int32)
        self.labels.put(summits, np.arange(1, len(summits) + 1))
        offsets = np.append([0, 0], moves @ [mask[0].size, mask.shape[2], 1])
        certainty = np.zeros(0, np.float32) if hints is None else hints.certainty.astype(np.float32)

        def follow(span: tuple[int, int]) -> Array:
            sums = np.zeros((2, len(self._peaks)))
            _follow(ways, offsets, self.labels.ravel(), regions, certainty, sums, *span)
            return sums

        spans = parts(mask.size, max(_PIXELS_PER_TASK, 4 * len(summits)))  # each has sums for all basins
        self._areas, self.certainty = np.sum(thread_map(follow, spans), axis=0)
        self._pairs, self._saddles = _saddles(self.labels, heights, moves[len(moves) // 2 :])

    def merge(self, waist: float, smallest: float, roundness: float) -> tuple[Array, Array, Array]:
        """The basin that owns each basin, and for each owner its pixel count and that of the largest ball inside it.

        Lobes stay apart if their waist is narrow, each has `smallest` pixels, and none is over `roundness` of its ball.
        """
        owner = np.arange(len(self._peaks), dtype=np.int32)
        areas = self._areas.copy()
        balls = self._balls.copy()
        limits = float(waist), float(smallest), float(roundness)
        _merge(
            self._pairs, self._saddles, self._peaks.astype(float), self._is_thin.copy(), balls, areas, owner, *limits
        )
        return owner, areas, balls

    @cached_property
    def at_edge(self) -> Array:
        axes = [axis for axis in range(3) if self.labels.shape[axis] > 1]
        touches = np.zeros(len(self._peaks), bool)
        for axis in axes:
            touches[self.labels.swapaxes(0, axis)[[0, -1]]] = True
        return np.flatnonzero(touches)


class Hints(NamedTuple):
    """Region labels, and two values for each region: its certainty up to 1, and a factor on its depth.

    `fine` is a further factor for each pixel.
    """

    labels: Array
    certainty: Array
    relief: Array
    fine: Array | None = None


def _weighed(depth: Array, hints: Hints) -> Array:
    heights = look_up(kernel_array(hints.relief), hints.labels)
    heights *= depth
    if hints.fine is not None:
        heights *= hints.fine
    return heights


def _ways(mask: Array, heights: Array, moves: Array, voxel: tuple[float, float, float]) -> Array:
    ways = np.zeros(mask.shape, np.uint8)
    width = mask.shape[2]
    slopes = (1 / np.linalg.norm(moves * voxel, axis=1)).astype(np.float32)

    def lines(start: int, stop: int) -> None:
        _steepest(mask, heights, moves, slopes, ways, start, stop, np.empty(width, np.float32))

    over_spans(lines, mask.size // width, 2 * _PIXELS_PER_TASK // width)
    return ways


def _saddles(basins: Array, heights: Array, moves: Array) -> tuple[Array, Array]:
    """The pairs of basins at each place where two meet, and the heights there, from the highest down."""
    width = basins.shape[2]

    def lines(start: int, stop: int, room: int = 1 << 13) -> tuple[Array, Array]:
        pairs = np.empty((room, 2), np.int32)
        saddles = np.empty(room, np.float32)
        count = _meetings(basins, heights, moves, start, stop, pairs, saddles)
        return (pairs[:count], saddles[:count]) if count <= room else lines(start, stop, count)

    found = over_spans(lines, basins.size // width, 2 * _PIXELS_PER_TASK // width)
    pairs, saddles = (np.concatenate(part) for part in zip(*found, strict=True))
    # Positive floats sort as their bits do, and a plain sort of (height, index) is several times faster than argsort.
    order = np.sort(-saddles.view(np.int32).astype(np.int64) << 32 | np.arange(len(saddles))) & 0xFFFFFFFF
    return pairs.take(order, axis=0), saddles[order]


@kernel
def _steepest(
    mask: Array, heights: Array, moves: Array, slopes: Array, ways: Array, start: int, stop: int, steepest: Array
) -> None:
    depth, height, width = mask.shape
    for line in range(start, stop):
        z = np.uint64(line // height)
        y = np.uint64(line % height)
        filled = False
        for x in range(width):
            steepest[x] = 0
            ways[z, y, x] = mask[z, y, x]
            filled |= mask[z, y, x]
        for side in range(len(moves) if filled else 0):
            far_z = np.uint64(z + moves[side, 0])
            far_y = np.uint64(y + moves[side, 1])
            shift = moves[side, 2]
            if far_z < np.uint64(depth) and far_y < np.uint64(height):
                slope = slopes[side]
                way = np.uint8(side + _SUMMIT + 1)
                for i in range(width - (shift != 0)):
                    here = np.uint64(i + (shift < 0))
                    there = np.uint64(i + (shift > 0))
                    rise = (heights[far_z, far_y, there] - heights[z, y, here]) * slope
                    best = steepest[here]
                    kept = ways[z, y, here]
                    better = (rise > best) & mask[far_z, far_y, there] & (kept != 0)
                    steepest[here], ways[z, y, here] = rise if better else best, way if better else kept


@kernel
def _follow(
    ways: Array, offsets: Array, basins: Array, regions: Array, certainty: Array, sums: Array, start: int, stop: int
) -> None:
    """Threads may walk the same path at once. They write the same numbers."""
    for index in range(start, stop):
        pixel = ahead = np.uint64(index)
        if ways[pixel]:
            while basins[ahead] == 0:
                ahead = np.uint64(ahead + offsets[ways[ahead]])
            basin = basins[ahead]
            sums[0, np.uint64(basin)] += 1
            sums[1, np.uint64(basin)] += certainty[np.uint64(regions[pixel])] if len(certainty) else 1
            while pixel != ahead:
                basins[pixel] = basin
                pixel = np.uint64(pixel + offsets[ways[pixel]])


@kernel
def _meetings(basins: Array, heights: Array, moves: Array, start: int, stop: int, pairs: Array, saddles: Array) -> int:
    """Count the adjacent pixels that belong to two basins, and list as many as there is room for."""
    depth, height, width = basins.shape
    count = 0
    for line in range(start, stop):
        z = np.uint64(line // height)
        y = np.uint64(line % height)
        for side in range(len(moves)):
            far_z = np.uint64(z + moves[side, 0])
            far_y = np.uint64(y + moves[side, 1])
            shift = moves[side, 2]
            if far_z < np.uint64(depth) and far_y < np.uint64(height):
                for first in range(0, width - (shift != 0), _PIECE):
                    here = first + (shift < 0)
                    there = first + (shift > 0)
                    length = width - (shift != 0) - first
                    met = False
                    length = length if length < _PIECE else _PIECE
                    for i in range(length):  # vector code, which spares most pieces the loop below
                        a, b = basins[z, y, np.uint64(here + i)], basins[far_z, far_y, np.uint64(there + i)]
                        met |= (a != b) & (a != 0) & (b != 0)
                    for i in range(length if met else 0):
                        a, b = basins[z, y, np.uint64(here + i)], basins[far_z, far_y, np.uint64(there + i)]
                        if (a != b) & (a != 0) & (b != 0):
                            if count < len(pairs):
                                own, other = heights[z, y, here + i], heights[far_z, far_y, there + i]
                                pairs[count, 0] = a
                                pairs[count, 1] = b
                                saddles[count] = own if own < other else other
                            count += 1
    return count


@kernel
def _merge(
    pairs: Array,
    saddles: Array,
    peaks: Array,
    is_thin: Array,
    balls: Array,
    areas: Array,
    owner: Array,
    waist: float,
    smallest: float,
    roundness: float,
) -> None:
    """Join basins from the highest saddle down."""
    for index in range(len(pairs)):
        a, b = find(owner, pairs[index, 0]), find(owner, pairs[index, 1])
        if a == b:
            continue
        a, b = (a, b) if a < b else (b, a)
        lower, higher = (peaks[a], peaks[b]) if peaks[a] < peaks[b] else (peaks[b], peaks[a])
        wide = (saddles[index] >= waist * lower) | is_thin[a] | is_thin[b]
        small = (areas[a] < smallest) | (areas[b] < smallest)
        if wide | small | (areas[a] > roundness * balls[a]) | (areas[b] > roundness * balls[b]):
            owner[b] = a
            peaks[a] = higher
            balls[a] = balls[a] if balls[a] > balls[b] else balls[b]
            areas[a] += areas[b]
            is_thin[a] &= is_thin[b]
    for basin in range(len(owner)):
        owner[basin] = owner[owner[basin]]
