"""Connected components of a mask, by joining runs of pixels: most of an image is long runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..image import Array
from ..threads import kernel


@dataclass(frozen=True)
class Runs:
    """The runs of equal values along x, with flat `starts` and `lengths`, and the first run of each one's component."""

    starts: Array
    lengths: Array
    roots: Array

    @classmethod
    def of(cls, mask: Array) -> "Runs":
        """Components of both values of a (z, y, x) mask, joined across faces."""
        flat, (_, height, width) = mask.ravel(), mask.shape
        begins = np.empty(flat.size, bool)
        np.not_equal(flat[1:], flat[:-1], out=begins[1:])
        begins[::width] = True
        bounds = np.append(np.flatnonzero(begins), flat.size)
        roots, values = np.arange(len(bounds) - 1), flat[bounds[:-1]]
        _join(bounds, values, width, width * height, roots)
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
                    a, b = find(roots, run), find(roots, touching)
                    roots[max(a, b)] = min(a, b)
                touching += 1
    for run in range(len(roots)):
        roots[run] = roots[roots[run]]
