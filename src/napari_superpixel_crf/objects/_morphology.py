"""Connected components and the distance transform."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._parallel import kernel, kernel_array, over_spans
from ..image import Array

IN_SLICE = np.pad(np.array([[[0, 1, 0], [1, 1, 1], [0, 1, 0]]], bool), ((1, 1), (0, 0), (0, 0)))
"""For `ndimage.label`: the neighbours of a voxel within its slice."""

_RUN_PIXELS_PER_TASK = 1 << 19
_DISTANCES_PER_TASK = 1 << 17
_PIECE = 128  # pixels
_FAR = 1e6  # pixels from the background, where a line has none


def depth_map(mask: Array, voxel: tuple[float, float, float]) -> Array:
    """The distance transform of a (z, y, x) mask, as float32."""
    first, *others = [axis for axis in range(3) if mask.shape[axis] > 1] or [0]
    lines = kernel_array(mask, bool).reshape(mask.shape[first], -1)
    squares = np.empty(mask.shape, np.float32)

    def columns(start: int, stop: int) -> None:
        _sweep(lines, np.float32(voxel[first]), squares.reshape(lines.shape), start, np.empty(stop - start, np.float32))

    over_spans(columns, lines.shape[1], max(_DISTANCES_PER_TASK // len(lines), 512))
    for axis in others:
        squares = _along(squares, axis, voxel[axis])
    flat = squares.ravel()
    over_spans(lambda start, stop: np.sqrt(flat[start:stop], out=flat[start:stop]), flat.size, 4 * _DISTANCES_PER_TASK)
    return squares


def apart(numbers: Array) -> Array:
    """The mask of (z, y, x) numbered objects, without the pixels where two of them meet."""
    inside = numbers > 0
    for axis in range(3):
        ids = numbers.swapaxes(0, axis)
        kept = inside.swapaxes(0, axis)
        meets = (ids[1:] != ids[:-1]) & (ids[1:] > 0) & (ids[:-1] > 0)
        kept[1:] &= ~meets
        kept[:-1] &= ~meets
    return inside


def link_pixels(where: Array, values: Array, shape: tuple[int, ...]) -> Array:
    """Number from 0 the connected sets of equal `values` at sorted flat indices. Corners connect too."""
    z, y, x = np.unravel_index(where, shape)
    width = shape[2] + 1  # a margin keeps the end of a row from the next
    area = (shape[1] + 1) * width
    moves: Array = np.array(list(np.ndindex(3, 3, 3))[14 : 18 if shape[0] == 1 else None]) - 1
    roots = np.arange(len(where), dtype=np.int32)
    _link(z * area + y * width + x, values, moves @ [area, width, 1], roots)
    return (np.cumsum(roots == np.arange(len(roots))) - 1)[roots]


def link_nodes(ends: Array, values: Array) -> Array:
    """Number from 0 the connected sets of equal `values` in a graph with these (2, E) edges."""
    roots = np.arange(len(values), dtype=np.int32)
    _link_edges(ends, values.view(np.uint8), roots)
    return (np.cumsum(roots == np.arange(len(roots)), dtype=np.int32) - 1).take(roots)


@dataclass(frozen=True)
class Runs:
    """The runs of equal values along x, with flat `starts` and `lengths`, and the first run of each one's component."""

    starts: Array
    lengths: Array
    roots: Array

    @classmethod
    def of(cls, mask: Array) -> Runs:
        """Components of both values of a (z, y, x) mask, joined across faces."""
        lines = mask.reshape(-1, mask.shape[2])
        _, height, width = mask.shape

        def starts(start: int, stop: int) -> Array:
            flat = lines[start:stop].ravel()
            begins = np.empty((stop - start) * width, bool)
            np.not_equal(flat[1:], flat[:-1], out=begins[1:])
            begins[::width] = True
            return np.flatnonzero(begins) + start * width

        bounds = np.concatenate([*over_spans(starts, len(lines), _RUN_PIXELS_PER_TASK // width), [mask.size]])
        roots = np.arange(len(bounds) - 1, dtype=np.int32)
        _join(bounds, mask.take(bounds[:-1]), width, width * height, roots)
        return cls(bounds[:-1], np.diff(bounds), roots)


@kernel
def find(parents: Array, node: Any) -> int:
    """The root of a node in a union-find forest."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return int(node)


@kernel
def _join(bounds: Array, values: Array, width: int, area: int, roots: Array) -> None:
    for axis in range(2):
        back = width if axis else area
        other = 0
        for run in range(len(roots)):
            start = bounds[run] - back
            if start < 0 or (axis == 1 and bounds[run] % area < width):
                continue
            while bounds[other + 1] <= start:
                other += 1
            touching = other
            while bounds[touching] < bounds[run + 1] - back:
                if values[touching] == values[run]:
                    _unite(roots, np.int32(run), np.int32(touching))
                touching += 1
    _flatten(roots)


@kernel
def _link(places: Array, values: Array, offsets: Array, roots: Array) -> None:
    for side in range(len(offsets)):
        other = 0
        for pixel in range(len(places)):
            while other + 1 < len(places) and places[other] < places[pixel] + offsets[side]:
                other += 1
            if places[other] == places[pixel] + offsets[side] and values[other] == values[pixel]:
                _unite(roots, np.int32(pixel), np.int32(other))
    _flatten(roots)


@kernel
def _link_edges(ends: Array, values: Array, roots: Array) -> None:
    for edge in range(ends.shape[1]):
        if values[np.uint32(ends[0, edge])] == values[np.uint32(ends[1, edge])]:
            _unite(roots, ends[0, edge], ends[1, edge])
    _flatten(roots)


@kernel
def _unite(roots: Array, one: Any, other: Any) -> None:
    a, b = find(roots, one), find(roots, other)
    roots[a if a > b else b] = b if a > b else a


@kernel
def _flatten(roots: Array) -> None:
    for node in range(len(roots)):
        roots[node] = roots[roots[node]]


@kernel
def _sweep(mask: Array, step: np.float32, squares: Array, start: int, steps: Array) -> None:
    """The squared distance along the first axis, by counting the steps from the background, down and then up."""
    for way in range(2):
        for i in range(len(steps)):
            steps[i] = _FAR
        for index in range(len(mask)):
            line = np.uint64(len(mask) - 1 - index if way else index)
            for i in range(len(steps)):
                at = np.uint64(start + i)
                steps[i] = steps[i] + np.float32(1) if mask[line, at] else np.float32(0)
                square = steps[i] * steps[i] * step * step
                squares[line, at] = squares[line, at] if way and squares[line, at] < square else square


def _along(squares: Array, axis: int, step: float) -> Array:
    """The squared distances along this axis too."""
    nearer = np.empty_like(squares)
    width = squares.shape[2]
    layout = squares.shape[axis], int(np.prod(squares.shape[axis + 1 :])), width
    over_spans(
        lambda start, stop: _nearest(squares.ravel(), *layout, np.float32(step**2), start, stop, nearer.ravel()),
        squares.size // width,
        _DISTANCES_PER_TASK // width,
    )
    return nearer


@kernel
def _nearest(
    squares: Array, length: int, stride: int, width: int, weight: np.float32, start: int, stop: int, nearer: Array
) -> None:
    """For a piece of a line at a time, look ever further to both sides, until none of its pixels can gain."""
    for line in range(start, stop):
        for left in range(0, width, _PIECE):
            first = line * width + left
            count = _PIECE if left + _PIECE < width else width - left
            place = first // stride % length
            for i in range(count):
                nearer[np.uint64(first + i)] = squares[np.uint64(first + i)]
            for reach in range(1, length):
                cost = weight * np.float32(reach * reach)
                if reach % 4 == 1:
                    may_gain = False
                    for i in range(count):
                        may_gain |= nearer[np.uint64(first + i)] > cost
                    if not may_gain:
                        break
                for side in range(2):
                    shift = reach if side else -reach
                    if stride > 1:
                        low, high = 0, count if 0 <= place + shift < length else 0
                    else:
                        low = -(place + shift) if place + shift < 0 else 0
                        high = count if place + shift + count <= length else length - place - shift
                    here, there = first + low, first + low + shift * stride
                    for i in range(high - low):
                        own, other = nearer[np.uint64(here + i)], squares[np.uint64(there + i)] + cost
                        nearer[np.uint64(here + i)] = other if other < own else own
