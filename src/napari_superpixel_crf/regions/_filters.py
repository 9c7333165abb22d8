"""Separable filters on (z, y, x) volumes, with the edge value repeated beyond the edge, and coarse grids."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .._parallel import kernel, kernel_array, over_spans
from ..image import Array, Box

_REACH = 3.0  # in standard deviations
_PIXELS_PER_TASK = 1 << 17
_TAPS_AT_ONCE = 5

Steps = tuple[int, ...]


def gaussian(array: Array, sigmas: Sequence[float], kept: Box = ()) -> Array:
    """Blur along the last three axes, with a sigma for each. With a box that has steps, copy out only its pixels."""
    taps = [_gaussian_taps(float(sigma) * (length > 1)) for sigma, length in zip(sigmas, array.shape[-3:], strict=True)]
    return _separable(array, taps, kept) if kept or max(map(len, taps)) > 1 else array


def correlate(volume: Array, taps: Array, axis: int) -> Array:
    """Correlate with an odd number of taps along one axis."""
    return _separable(volume, [taps if other == axis else np.ones(1) for other in range(3)])


def despike(planes: Array) -> Array:
    """Hold each pixel between the second lowest and second highest of its eight neighbours in the slice.

    Hot and dead pixels go, alone or in pairs. Edges stay, and so do lines, whose pixels have two like neighbours.
    """
    height, width = planes.shape[-2:]
    if min(height, width) < 3:
        return planes
    cleaned = np.empty_like(planes)
    source = planes.reshape(-1, width)
    target = cleaned.reshape(-1, width)
    over_spans(lambda a, b: _despike(source, target, height, a, b), len(source), _PIXELS_PER_TASK // width)
    cleaned[..., 0], cleaned[..., -1] = cleaned[..., 1], cleaned[..., -2]
    return cleaned


def spread(values: Array, pick: np.ufunc, doublings: int) -> Array:
    """The extreme within 2 or 4 cells along y and x, for one doubling or two."""
    for shift in (1, 1, 2)[: doublings + 1]:
        for axis in (1, 2):
            source = values.swapaxes(0, axis)
            values = values.copy()
            target = values.swapaxes(0, axis)
            pick(target[shift:], source[:-shift], out=target[shift:])
            pick(target[:-shift], source[shift:], out=target[:-shift])
    return values


def gabor_magnitude(plane: Array, wavelength: float) -> Array:
    """The mean Gabor energy over four orientations, in each slice."""
    envelope = _gaussian_taps(0.56 * wavelength)  # one octave of bandwidth
    offsets = np.arange(len(envelope)) - len(envelope) // 2
    plane = plane - gaussian(plane, (0, wavelength, wavelength))
    total = np.zeros_like(plane)
    for angle in np.arange(4) * np.pi / 4:
        down, across = (
            envelope * np.exp(2j * np.pi * offsets * k / wavelength) for k in (np.sin(angle), np.cos(angle))
        )
        real = correlate(plane, down.real, 1)
        imaginary = correlate(plane, down.imag, 1)
        even = correlate(real, across.real, 2) - correlate(imaginary, across.imag, 2)
        odd = correlate(real, across.imag, 2) + correlate(imaginary, across.real, 2)
        total += np.sqrt(even * even + odd * odd)
    return total / 4


@dataclass(frozen=True)
class CoarseGrid:
    """(z, y, x) `values` at every `steps` pixels of an image, from the pixel `start`."""

    values: Array
    steps: Steps
    start: tuple[int, ...] = (0, 0, 0)

    def with_values(self, values: Array) -> CoarseGrid:
        return CoarseGrid(values, self.steps, self.start)

    def coarser(self, sigmas: tuple[float, ...], steps: Steps, origin: tuple[int, ...]) -> CoarseGrid:
        """Blurred by `sigmas` pixels, on a grid whose `steps` are multiples of these.

        The grid is anchored to the whole image, in which this one's first pixel lies at `origin`.
        """
        box = []
        start = []
        for length, own, step, first, at in zip(self.values.shape, self.steps, steps, self.start, origin, strict=True):
            skipped = min(-(at + first) % step // own, length - 1)
            box.append(slice(skipped, None, step // own))
            start.append(first + skipped * own)
        blurred = gaussian(self.values, np.divide(sigmas, self.steps).tolist(), tuple(box))
        return CoarseGrid(blurred, steps, tuple(start))

    def at(self, box: Box) -> Array:
        """Linear interpolation at the pixels of a box, whose slices have a start, a stop and perhaps a step."""
        axes = list(zip(box, self.start, self.steps, strict=True))
        if all((part.start, part.step) == (first, step) for part, first, step in axes):
            return self.values
        places = [np.maximum(np.arange(p.start, p.stop, p.step) - first, 0) / step for p, first, step in axes]
        z, y, x = (part.astype(np.uint32) for part in places)
        deep, down, across = (kernel_array(part % 1) for part in places)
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


@lru_cache
def _gaussian_taps(sigma: float) -> Array:
    radius = int(_REACH * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / max(sigma, 1e-3)) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def _separable(array: Array, taps: Sequence[Array], kept: Box = ()) -> Array:
    """Correlate the last three axes, each with an odd number of taps. Only the `kept` pixels are computed."""
    *leading, depth, height, width = array.shape
    z, y, x = (range(length)[part] for length, part in zip(array.shape[-3:], kept or every((1, 1, 1)), strict=True))
    source = kernel_array(array)
    if taps[0].tolist() != [1] or len(z) < depth:
        source = _in_planes(source.reshape(-1, depth, height * width), taps[0], np.ones(1), z, range(height * width))
    return _in_planes(source.reshape(-1, height, width), taps[1], taps[2], y, x).reshape(
        *leading, len(z), len(y), len(x)
    )


def _in_planes(planes: Array, down: Array, across: Array, rows: range, columns: range) -> Array:
    target = np.empty((len(planes), len(rows), len(columns)), np.float32)
    weights = np.zeros((2, max(len(down), len(across)) + _TAPS_AT_ONCE), np.float32)
    weights[0, : len(down)], weights[1, : len(across)] = down, across
    layout = np.array([len(down) // 2, len(across) // 2, rows.start, rows.step, columns.start, columns.step])

    def lines(start: int, stop: int) -> None:
        scratch = np.zeros((2, planes.shape[2] + weights.shape[1]), np.float32)
        _filter(planes.ravel(), planes.shape[1], planes.shape[2], weights, layout, start, stop, target, scratch.ravel())

    over_spans(lines, len(planes) * len(rows), _PIXELS_PER_TASK // planes.shape[2])
    return target


@kernel
def _filter(
    source: Array,
    height: int,
    width: int,
    weights: Array,
    layout: Array,
    start: int,
    stop: int,
    target: Array,
    scratch: Array,
) -> None:
    """A line goes down into the first half of `scratch`, is padded there, and goes across into the second."""
    second = len(scratch) // 2
    for line in range(start, stop):
        plane, row = line // target.shape[1], line % target.shape[1]
        for axis in range(2):
            radius = layout[axis]
            if axis == 0:
                given, made = source, layout[1]
                origin, stride, place, last = plane * height * width, width, layout[2] + row * layout[3], height - 1
            else:
                given, made = scratch, second
                origin, stride, place, last = 0, 1, radius, 2 * radius
                for x in range(radius):
                    scratch[x], scratch[radius + width + x] = scratch[radius], scratch[radius + width - 1]
            for tap in range(0, 2 * radius + 1, _TAPS_AT_ONCE):
                near = place + tap - radius
                i = origin + stride * (0 if near < 0 else near if near < last else last)
                j = origin + stride * (0 if near < -1 else near + 1 if near + 1 < last else last)
                k = origin + stride * (0 if near < -2 else near + 2 if near + 2 < last else last)
                m = origin + stride * (0 if near < -3 else near + 3 if near + 3 < last else last)
                n = origin + stride * (0 if near < -4 else near + 4 if near + 4 < last else last)
                a, b, c = weights[axis, tap], weights[axis, tap + 1], weights[axis, tap + 2]
                d, e = weights[axis, tap + 3], weights[axis, tap + 4]
                for x in range(width):
                    total = a * given[np.uint64(i + x)] + b * given[np.uint64(j + x)] + c * given[np.uint64(k + x)]
                    total += d * given[np.uint64(m + x)] + e * given[np.uint64(n + x)]
                    at = np.uint64(made + x)
                    scratch[at] = scratch[at] + total if tap else total
        first, step = second + layout[4], layout[5]
        if step == 1:
            for x in range(target.shape[2]):
                target[plane, row, x] = scratch[np.uint64(first + x)]
        else:
            for x in range(target.shape[2]):
                target[plane, row, x] = scratch[np.uint64(first + step * x)]


@kernel
def _despike(source: Array, target: Array, height: int, start: int, stop: int) -> None:
    """Plain comparisons become vector code."""
    for line in range(start, stop):
        y = line % height
        middle = line + (y == 0) - (y == height - 1)  # an edge row uses the window of the row beside it
        for x in range(source.shape[1] - 2):
            lowest = low = np.float32(np.inf)
            highest = high = -low
            for side in range(8):
                place = side + (side >= 4 + 3 * (line - middle))  # every one of the nine but the pixel itself
                value = source[np.uint64(middle + place // 3 - 1), np.uint64(x + place % 3)]
                larger, lowest = lowest if value < lowest else value, value if value < lowest else lowest
                smaller, highest = highest if value > highest else value, value if value > highest else highest
                low = larger if larger < low else low
                high = smaller if smaller > high else high
            value = source[line, x + 1]
            value = value if value < high else high
            target[line, x + 1] = value if value > low else low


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
        i = np.uint64(index // len(rows))
        j = np.uint64(index % len(rows))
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
