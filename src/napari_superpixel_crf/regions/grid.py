"""Coarse grids over an image: every few pixels along each axis."""

from dataclasses import dataclass

import numpy as np

from ..image import Array, Box
from ..threads import kernel, over_spans, ready
from .filters import gaussian

Steps = tuple[int, ...]
_PIXELS_PER_TASK = 1 << 17


@dataclass(frozen=True)
class Cells:
    """(z, y, x) `values` at every `steps` pixels of an image, from the pixel `start`."""

    values: Array
    steps: Steps
    start: tuple[int, ...] = (0, 0, 0)

    def with_values(self, values: Array) -> "Cells":
        return Cells(values, self.steps, self.start)

    def coarser(self, sigmas: tuple[float, ...], steps: Steps, origin: tuple[int, ...]) -> "Cells":
        """Blurred by `sigmas` pixels, on a grid whose `steps` are multiples of these.

        The grid is anchored to the whole image, in which this one's first pixel lies at `origin`.
        """
        blurred = gaussian(self.values, np.divide(sigmas, self.steps).tolist())
        box, start = [], []
        for length, own, step, first, at in zip(blurred.shape, self.steps, steps, self.start, origin, strict=True):
            skipped = min(-(at + first) % step // own, length - 1)
            box.append(slice(skipped, None, step // own))
            start.append(first + skipped * own)
        return Cells(ready(blurred[tuple(box)]), steps, tuple(start))

    def at(self, box: Box) -> Array:
        """Linear interpolation at the pixels of a box, whose slices have a start, a stop and perhaps a step."""
        axes = list(zip(box, self.start, self.steps, strict=True))
        if all((part.start, part.step) == (first, step) for part, first, step in axes):
            return self.values
        places = [np.maximum(np.arange(p.start, p.stop, p.step) - first, 0) / step for p, first, step in axes]
        z, y, x = (part.astype(np.uint32) for part in places)
        deep, down, across = (ready(part % 1) for part in places)
        found = np.empty([len(part) for part in places], np.float32)

        def lines(start: int, stop: int) -> None:
            line = np.empty(self.values.shape[2] + 1, np.float32)
            _interpolate(self.values, z, y, x, deep, down, across, found, start, stop, line)

        over_spans(lines, found.shape[0] * found.shape[1], _PIXELS_PER_TASK // found.shape[2])
        return found


def every(steps: Steps) -> Box:
    return tuple(slice(None, None, step) for step in steps)


def whole_box(shape: tuple[int, ...], steps: Steps = (1, 1, 1)) -> Box:
    return tuple(slice(0, length, step) for length, step in zip(shape, steps, strict=True))


def nearest_cells(where: Array, shape: tuple[int, ...], steps: Steps) -> Array:
    """The flat index in the grid for each flat index in an image of this (z, y, x) shape."""
    places = tuple((axis + step // 2) // step for axis, step in zip(np.unravel_index(where, shape), steps, strict=True))
    return np.ravel_multi_index(places, tuple(-(-np.array(shape) // steps)), mode="clip")


@kernel
def _interpolate(
    values: Array,
    slices: Array,
    rows: Array,
    columns: Array,
    deep: Array,
    down: Array,
    across: Array,
    found: Array,
    start: int,
    stop: int,
    line: Array,
) -> None:
    """Beyond the last node, its value holds."""
    depth, height, width = values.shape
    for index in range(start, stop):
        i, j = np.uint64(index // len(rows)), np.uint64(index % len(rows))
        z, y = np.uint64(slices[i]), np.uint64(rows[j])
        far_z, far_y = np.uint64(slices[i] + (slices[i] + 1 < depth)), np.uint64(rows[j] + (rows[j] + 1 < height))
        a, b = deep[i], down[j]
        for x in range(width):
            near = values[z, y, x] + b * (values[z, far_y, x] - values[z, y, x])
            far = values[far_z, y, x] + b * (values[far_z, far_y, x] - values[far_z, y, x])
            line[x] = near + a * (far - near)
        line[width] = line[width - 1]
        for k in range(len(columns)):
            left = line[columns[k]]
            found[i, j, k] = left + across[k] * (line[np.uint64(columns[k] + 1)] - left)
