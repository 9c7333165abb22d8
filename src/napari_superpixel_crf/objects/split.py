"""A watershed on the distance map, whose basins are joined again unless a waist parts them."""

import numpy as np

from ..image import Array
from ..regions.filters import gaussian
from ..threads import kernel, over_spans, thread_map
from .components import find
from .distance import depth_map

_THINNEST = 2.3  # pixels of depth; along anything thinner, the pixel grid itself makes waists
_PIXELS_PER_TASK = 1 << 15


class Basins:
    """The pixels of a (z, y, x) mask, grouped by the peak of depth that each climbs to. Basins are numbered from 1.

    `relief` is region labels with a factor for each region's depth.
    """

    def __init__(
        self, mask: Array, voxel: tuple[float, float, float], width: float, relief: tuple[Array, Array] | None
    ) -> None:
        # A border of zeros spares the kernels every test for the edge.
        self.shape, margins = mask.shape, np.array(mask.shape) > 1
        self._padded = tuple(mask.shape + 2 * margins)
        self._inner = tuple(slice(1, -1) if margin else slice(None) for margin in margins)
        padded = np.zeros(self._padded, bool)
        padded[self._inner] = mask
        self.where, pixels = thread_map(np.flatnonzero, (mask, padded))
        depth, plain = depth_map(mask, voxel), np.empty(len(pixels), np.float32)

        def weigh(start: int, stop: int) -> None:
            where = self.where[start:stop]
            plain[start:stop] = depth.take(where)
            if relief is not None:
                depth.put(where, plain[start:stop] * relief[1].take(relief[0].take(where)))

        over_spans(weigh, len(pixels), _PIXELS_PER_TASK)
        depth = gaussian(depth, [min(0.05 * width, 3) / step for step in voxel])
        heights = np.zeros(padded.size, np.float32)
        over_spans(
            lambda a, b: heights.put(pixels[a:b], depth.take(self.where[a:b]) + 1e-3), len(pixels), _PIXELS_PER_TASK
        )
        moves = np.array([move for move in np.ndindex(3, 3, 3) if move != (1, 1, 1)]) - 1
        moves = moves[(moves[:, ~margins] == 0).all(axis=1) & (np.abs(moves).sum(axis=1) <= 2)]
        offsets = moves @ np.array(padded.strides)
        slopes = (1 / np.linalg.norm(moves * voxel, axis=1)).astype(np.float32)

        ways = np.zeros(padded.size, np.int32)
        over_spans(lambda a, b: _steepest(heights, pixels[a:b], offsets, slopes, ways), len(pixels), _PIXELS_PER_TASK)
        summits = np.flatnonzero(ways[pixels] == 0)
        self._basins = np.zeros(padded.size, np.int32)
        self._basins[pixels[summits]] = np.arange(1, len(summits) + 1)
        _follow(ways, pixels, self._basins)
        self._own = self._basins[pixels]
        self._peaks, radii = np.append(0, heights[pixels[summits]]), np.append(0, plain[summits]).astype(float) + 0.5
        self._balls = np.pi * (radii**2 if len(mask) == 1 else 4 / 3 * radii**3) / np.prod(voxel)

        def meetings(start: int, stop: int) -> Array:
            found = np.empty(((stop - start) * len(offsets) // 2, 2), np.int64)
            return found[: _meetings(self._basins, pixels[start:stop], offsets[offsets > 0], found)].copy()

        pairs = np.concatenate([np.zeros((0, 2), np.int64), *over_spans(meetings, len(pixels), _PIXELS_PER_TASK)])
        saddles = np.minimum(heights[pairs[:, 0]], heights[pairs[:, 1]])
        order = np.argsort(-saddles, kind="stable")
        self._pairs, self._saddles = self._basins[pairs[order]].astype(np.int64), saddles[order]

    def merge(self, waist: float, smallest: float, roundness: float) -> tuple[Array, Array, Array]:
        """The basin that owns each basin, and for each owner its pixel count and that of the largest ball inside it.

        Lobes stay apart if their waist is narrow, each has `smallest` pixels, and none is over `roundness` of its ball.
        """
        owner, areas, balls = np.arange(len(self._peaks)), self.sums(None).astype(float), self._balls.copy()
        limits = float(waist), float(smallest), float(roundness)
        _merge(self._pairs, self._saddles, self._peaks.astype(float), balls, areas, owner, *limits)
        return owner, areas, balls

    def sums(self, values: Array | None) -> Array:
        """The sum for each basin of one value for each pixel of the mask, or the pixel counts."""
        return np.bincount(self._own, values, len(self._peaks))

    def at(self, where: Array) -> Array:
        """The basins at these flat indices of mask pixels."""
        return self._own[np.searchsorted(self.where, where)]

    def at_edge(self) -> Array:
        basins = self._basins.reshape(self._padded)[self._inner]
        faces = [np.moveaxis(basins, axis, 0)[[0, -1]].ravel() for axis in range(3) if self.shape[axis] > 1]
        return np.concatenate([np.zeros(0, np.int32), *faces])

    def paint(self, numbers: Array) -> Array:
        painted = np.zeros(self.shape, np.int32)
        painted.ravel()[self.where] = numbers[self._own]
        return painted


@kernel
def _steepest(heights: Array, pixels: Array, offsets: Array, slopes: Array, ways: Array) -> None:
    for pixel in pixels:
        here, steepest, way = heights[np.uint64(pixel)], np.float32(0), 0
        for side in range(len(offsets)):
            rise = (heights[np.uint64(pixel + offsets[side])] - here) * slopes[side]
            way = offsets[side] if rise > steepest else way
            steepest = rise if rise > steepest else steepest
        ways[np.uint64(pixel)] = way


@kernel
def _follow(ways: Array, pixels: Array, basins: Array) -> None:
    for pixel in pixels:
        ahead = pixel
        while basins[np.uint64(ahead)] == 0:
            ahead += ways[np.uint64(ahead)]
        while pixel != ahead:
            basins[np.uint64(pixel)] = basins[np.uint64(ahead)]
            pixel += ways[np.uint64(pixel)]


@kernel
def _meetings(basins: Array, pixels: Array, offsets: Array, found: Array) -> int:
    """List the adjacent pixels that belong to two basins."""
    count = 0
    for pixel in pixels:
        own = basins[np.uint64(pixel)]
        for offset in offsets:
            other = basins[np.uint64(pixel + offset)]
            if (other != own) & (other != 0):
                found[count, 0], found[count, 1] = pixel, pixel + offset
                count += 1
    return count


@kernel
def _merge(
    pairs: Array,
    saddles: Array,
    peaks: Array,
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
        lower = min(peaks[a], peaks[b])
        wide = saddles[index] >= waist * lower or lower < _THINNEST
        if wide or min(areas[a], areas[b]) < smallest or max(areas[a] / balls[a], areas[b] / balls[b]) > roundness:
            a, b = min(a, b), max(a, b)
            owner[b], peaks[a], balls[a] = a, max(peaks[a], peaks[b]), max(balls[a], balls[b])
            areas[a] += areas[b]
    for basin in range(len(owner)):
        owner[basin] = owner[owner[basin]]
