"""From a mask to countable objects: holes and specks go, and objects that meet at a waist are parted."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..image import Array
from ..regions.filters import gaussian
from ..regions.graph import look_up
from ..threads import kernel
from ..tune import T
from .distance import depth_map


@dataclass(frozen=True)
class Counting:
    """Sizes are in pixels. Two lobes are parted if their waist is under `waist` times the narrower one's width."""

    width: float
    smallest: float
    largest_hole: float
    waist: float


def fill_holes(mask: Array, largest: float) -> Array:
    """Fill the enclosed gaps of up to `largest` pixels."""
    gaps, count = ndimage.label(~mask)
    small = np.bincount(gaps.ravel(), minlength=count + 1) <= largest
    for axis in range(3):
        if mask.shape[axis] > 1:
            small[gaps.take([0, -1], axis)] = False
    small[0] = True
    return look_up(small, gaps)


def number_objects(mask: Array, voxel: tuple[float, float, float], counting: Counting, keep: Array, relief=None) -> Array:
    """Number the objects of a (z, y, x) mask from 1. An object with a pixel in `keep` (flat indices) is never a speck."""
    depth = gaussian(depth_map(mask, voxel), [counting.width * T("dblur", 0.04) / step for step in voxel])
    if relief is not None:
        depth = depth * relief
    depth = np.pad((depth + np.float32(1e-3)) * mask, [(int(length > 1),) * 2 for length in mask.shape])
    pixels = np.flatnonzero(depth > 0)
    strides = np.array(depth.strides) // depth.itemsize
    moves = np.array([move for move in np.ndindex(3, 3, 3) if move != (1, 1, 1)]) - 1
    moves = moves[(moves[:, np.array(mask.shape) == 1] == 0).all(axis=1)]
    offsets, slopes = moves @ strides, (1 / np.linalg.norm(moves * voxel, axis=1)).astype(np.float32)
    basins, peaks = np.zeros(depth.size, np.int32), np.zeros(len(pixels) + 1, np.float32)
    count = _climb(depth.ravel(), pixels, offsets, slopes, basins, peaks, np.empty(len(pixels) + 1, np.int64))
    own = basins[pixels]
    pairs, saddles = [], []
    for offset in offsets[(offsets > 0) & (np.abs(moves).sum(axis=1) <= 2)]:
        other = basins[pixels + offset]
        meet = np.flatnonzero((other != own) & (other > 0))
        pairs.append(np.column_stack([own[meet], other[meet]]))
        saddles.append(np.minimum(depth.ravel()[pixels[meet]], depth.ravel()[pixels[meet] + offset]))
    pair, saddle = np.concatenate([np.zeros((0, 2), np.int32), *pairs]), np.concatenate([np.zeros(0, np.float32), *saddles])
    order = np.argsort(-saddle, kind="stable")
    areas, owner = np.bincount(own, minlength=count + 1), np.arange(count + 1)
    _merge(pair[order], saddle[order], peaks, areas, owner, float(counting.waist), float(counting.smallest * T("piece", 1.5)))
    inner = tuple(slice(1, -1) if length > 1 else slice(None) for length in mask.shape)
    basins = np.ascontiguousarray(basins.reshape(depth.shape)[inner])
    kept = (owner == np.arange(count + 1)) & (areas >= counting.smallest)
    kept[owner[basins.ravel()[keep]]] = True
    kept[0] = False
    return look_up((np.cumsum(kept) * kept).astype(np.int32)[owner], basins)


@kernel
def _climb(depth: Array, pixels: Array, offsets: Array, slopes: Array, basins: Array, peaks: Array, path: Array) -> int:
    """Give each pixel the number of the peak that the steepest way up leads to. Returns the number of peaks."""
    count = 0
    for pixel in pixels:
        steps = 0
        while basins[np.uint64(pixel)] == 0:
            path[steps] = pixel
            steps += 1
            here, steepest, way = depth[np.uint64(pixel)], np.float32(0), 0
            for side in range(len(offsets)):
                rise = (depth[np.uint64(pixel + offsets[side])] - here) * slopes[side]
                way = offsets[side] if rise > steepest else way
                steepest = max(rise, steepest)
            if way == 0:
                count += 1
                basins[pixel], peaks[count] = count, here
            pixel += way
        for step in range(steps):
            basins[np.uint64(path[step])] = basins[np.uint64(pixel)]
    return count


@kernel
def _merge(pairs: Array, saddles: Array, peaks: Array, areas: Array, owner: Array, waist: float, smallest: float) -> None:
    """Join basins from the highest saddle down, unless a waist parts two that are large enough."""
    for index in range(len(pairs)):
        a, b = np.int64(pairs[index, 0]), np.int64(pairs[index, 1])
        while owner[a] != a:
            owner[a] = owner[owner[a]]
            a = owner[a]
        while owner[b] != b:
            owner[b] = owner[owner[b]]
            b = owner[b]
        if a != b and (saddles[index] >= waist * min(peaks[a], peaks[b]) or min(areas[a], areas[b]) < smallest):
            a, b = min(a, b), max(a, b)
            owner[b], peaks[a] = a, max(peaks[a], peaks[b])
            areas[a] += areas[b]
    for basin in range(len(owner)):
        owner[basin] = owner[owner[basin]]
