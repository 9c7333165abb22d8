"""Connected components of a mask, of scattered pixels and of a graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..image import Array
from ..threads import kernel, over_spans

_PIXELS_PER_TASK = 1 << 19


@dataclass(frozen=True)
class Runs:
    """The runs of equal values along x, with flat `starts` and `lengths`, and the first run of each one's component."""

    starts: Array
    lengths: Array
    roots: Array

    @classmethod
    def of(cls, mask: Array) -> "Runs":
        """Components of both values of a (z, y, x) mask, joined across faces."""
        lines, (_, height, width) = mask.reshape(-1, mask.shape[2]), mask.shape

        def starts(start: int, stop: int) -> Array:
            flat, begins = lines[start:stop].ravel(), np.empty((stop - start) * width, bool)
            np.not_equal(flat[1:], flat[:-1], out=begins[1:])
            begins[::width] = True
            return np.flatnonzero(begins) + start * width

        bounds = np.concatenate([*over_spans(starts, len(lines), _PIXELS_PER_TASK // width), [mask.size]])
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
        back, other = width if axis else area, 0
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


def link_pixels(where: Array, values: Array, shape: tuple[int, ...]) -> Array:
    """Number from 0 the connected sets of equal `values` at sorted flat indices. Corners connect too."""
    z, y, x = np.unravel_index(where, shape)
    width, area = shape[2] + 1, (shape[1] + 1) * (shape[2] + 1)  # a margin keeps the end of a row from the next
    moves: Array = np.array(list(np.ndindex(3, 3, 3))[14 : 18 if shape[0] == 1 else None]) - 1
    roots = np.arange(len(where), dtype=np.int32)
    _link(z * area + y * width + x, values, moves @ [area, width, 1], roots)
    return (np.cumsum(roots == np.arange(len(roots))) - 1)[roots]


def link_nodes(ends: Array, values: Array) -> Array:
    """Number from 0 the connected sets of equal `values` in a graph with these (2, E) edges."""
    roots = np.arange(len(values), dtype=np.int32)
    _link_edges(ends, values.view(np.uint8), roots)
    return (np.cumsum(roots == np.arange(len(roots)), dtype=np.int32) - 1).take(roots)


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
