"""Separable filters on (z, y, x) volumes, with the edge value repeated beyond the edge."""

from collections.abc import Sequence

import numpy as np

from ..image import Array
from ..threads import kernel, over_spans

_REACH = 3.0  # in standard deviations
_PIXELS_PER_TASK = 1 << 17


def gaussian_taps(sigma: float) -> Array:
    radius = int(_REACH * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / max(sigma, 1e-3)) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def gaussian(array: Array, sigmas: Sequence[float]) -> Array:
    """Blur along the first axes, one for each sigma. Further axes are left alone."""
    for axis, sigma in enumerate(sigmas):
        if array.shape[axis] > 1 and _REACH * sigma >= 0.5:
            array = correlate(array, gaussian_taps(sigma), axis)
    return array


def correlate(array: Array, taps: Array, axis: int) -> Array:
    """Correlate with an odd number of taps along one axis."""
    length, inner = array.shape[axis], int(np.prod(array.shape[axis + 1 :]))
    source = np.ascontiguousarray(array, np.float32).reshape(-1, length * inner)
    target = np.empty_like(source)
    taps = np.ascontiguousarray(taps, np.float32)
    over_spans(lambda start, stop: _correlate(source, taps, inner, target, start, stop), source.size, _PIXELS_PER_TASK)
    return target.reshape(array.shape)


@kernel
def _correlate(source: Array, taps: Array, inner: int, target: Array, start: int, stop: int) -> None:
    """Each row is one line of `inner` interleaved signals. Fills the flat range from `start` to `stop`."""
    width, radius = source.shape[1], len(taps) // 2
    while start < stop:
        row, first = start // width, start % width
        count = min(width - first, stop - start, 2048)  # a piece that stays in the first-level cache
        line, out = source[row], target[row, first : first + count]
        for at in range(count):
            out[at] = 0
        for tap in range(len(taps)):
            weight, origin = taps[tap], first + (tap - radius) * inner
            low = min(max(-origin, 0), count)
            high = max(min(width - origin, count), low)
            inside, added = line[origin + low : origin + high], out[low:high]
            for at in range(high - low):
                added[at] += weight * inside[at]
            phase = first % inner
            for at in range(low):
                out[at] += weight * line[phase]
                phase = phase + 1 if phase + 1 < inner else 0
            phase = (first + high) % inner
            for at in range(high, count):
                out[at] += weight * line[width - inner + phase]
                phase = phase + 1 if phase + 1 < inner else 0
        start += count


def despike(planes: Array) -> Array:
    """Hold each pixel between the second lowest and second highest of its eight neighbours in the slice.

    Hot and dead pixels go, alone or in pairs. Edges stay, and so do lines, whose pixels have two like neighbours.
    """
    height, width = planes.shape[-2:]
    if min(height, width) < 3:
        return planes
    cleaned = np.empty_like(planes)
    source, target = planes.reshape(-1, width), cleaned.reshape(-1, width)
    over_spans(lambda a, b: _despike(source, target, height, a, b), len(source), _PIXELS_PER_TASK // width)
    cleaned[..., 0], cleaned[..., -1] = cleaned[..., 1], cleaned[..., -2]
    return cleaned


@kernel
def _despike(source: Array, target: Array, height: int, start: int, stop: int) -> None:
    """The limits are the third highest and third lowest of the nine. Plain comparisons become vector code."""

    def ordered(a: float, b: float) -> tuple[float, float]:
        return a if a < b else b, b if a < b else a

    def sort(a: float, b: float, c: float) -> tuple[float, float, float]:
        a, b = ordered(a, b)
        b, c = ordered(b, c)
        a, b = ordered(a, b)
        return a, b, c

    for line in range(start, stop):
        y = line % height
        middle = line + (y == 0) - (y == height - 1)  # an edge row uses the window of the row beside it
        above, level, below, own, out = (
            source[middle - 1],
            source[middle],
            source[middle + 1],
            source[line],
            target[line],
        )
        for x in range(len(out) - 2):
            a, b, c = sort(above[x], level[x], below[x])
            d, e, f = sort(above[x + 1], level[x + 1], below[x + 1])
            g, h, i = sort(above[x + 2], level[x + 2], below[x + 2])
            # With rows and columns sorted, the third lowest is the least but one beside the corner.
            a, d, g = sort(a, d, g)
            b, e, h = sort(b, e, h)
            c, f, i = sort(c, f, i)
            low = ordered(ordered(b, d)[1], ordered(c, g)[0])[0]
            high = ordered(ordered(f, h)[0], ordered(c, g)[1])[1]
            out[x + 1] = ordered(ordered(own[x + 1], high)[0], low)[1]


def gabor_magnitude(plane: Array, wavelength: float) -> Array:
    """The mean Gabor energy over four orientations, in each slice."""
    envelope = gaussian_taps(0.56 * wavelength)  # one octave of bandwidth
    offsets = np.arange(len(envelope)) - len(envelope) // 2
    plane = plane - gaussian(plane, (0, wavelength, wavelength))
    total = np.zeros_like(plane)
    for angle in np.arange(4) * np.pi / 4:
        down, across = (
            envelope * np.exp(2j * np.pi * offsets * k / wavelength) for k in (np.sin(angle), np.cos(angle))
        )
        real, imaginary = correlate(plane, down.real, 1), correlate(plane, down.imag, 1)
        even = correlate(real, across.real, 2) - correlate(imaginary, across.imag, 2)
        odd = correlate(real, across.imag, 2) + correlate(imaginary, across.real, 2)
        total += np.sqrt(even * even + odd * odd)
    return total / 4
