"""Connected components of a mask, by joining runs of pixels: most of an image is long runs."""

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
                    a, b = find(roots, np.int32(run)), find(roots, np.int32(touching))
                    roots[a if a > b else b] = b if a > b else a
                touching += 1
    for run in range(len(roots)):
        roots[run] = roots[roots[run]]
