"""Quick shift superpixels (Vedaldi and Soatto 2008): each pixel links to its nearest neighbour of higher density.

The planes are padded with a colour far from any other, then flattened. A neighbour is then a fixed shift away, and the
inner loops run along pixels with no bounds to check.
"""

import math

import numba
import numpy as np
from numpy.typing import ArrayLike

from .._parallel import kernel, kernel_array, over_spans
from ..errors import InputError
from ..image import Array, Image, as_image
from ._colour import rgb_to_lab
from ._connect import connect
from ._window import robust_range, scaled_planes

_MAX_KERNEL_SIZE = 30  # the time grows with its square
_CHUNK = 1024
_SPAN = 1 << 15
_FAR = 1e12
_MIN_PIECE = 10  # pixels that a detached part of a tree needs to be a region of its own
_WHITES = (1, 255, 1023, 4095, 16383, 65535)


def quickshift(image: Image | ArrayLike, kernel_size: float = 3, max_dist: float = 10) -> Array:
    """Divide an image into connected superpixels whose size follows its detail. A volume is taken slice by slice.

    Parameters
    ----------
    image
        An `Image`, or a 2D array. Three channels are taken as RGB and converted to Lab.
        Any other number is scaled so that dark and bright, outliers aside, are 100 apart, as in Lab.
    kernel_size
        The width of the Gaussian that measures density, in pixels from 1 to 30. Larger values give fewer regions.
    max_dist
        The longest link, in colour and pixels together. Larger values give fewer regions.

    Returns
    -------
    regions : ndarray of int32
        Region numbers from 0, in the image's spatial shape.

    Raises
    ------
    InputError
        If the array is no image, or a parameter is out of range.
    """
    image = as_image(image)
    if not 1 <= kernel_size <= _MAX_KERNEL_SIZE:
        raise InputError(f"The kernel size is {kernel_size}; give a number from 1 to {_MAX_KERNEL_SIZE}.")
    if not max_dist > 0:
        raise InputError(f"The maximum distance is {max_dist}; give a positive number.")
    if image.n_channels == 3:
        black, white = _black_and_white(image)
        planes = rgb_to_lab(scaled_planes(image, np.full(3, black), np.full(3, white)))
    else:
        planes = scaled_planes(image, *robust_range(image))
        planes *= 100 / math.sqrt(image.n_channels)
    return quickshift_planes(planes, kernel_size, max_dist).reshape(image.shape)


def quickshift_planes(planes: Array, kernel_size: float, max_dist: float) -> Array:
    """Connected int32 regions, numbered from 0, of finite (C, Z, Y, X) planes in Lab-like units, slice by slice."""
    planes = kernel_array(planes)
    colours = planes.reshape(len(planes), -1)
    return connect(find_modes(planes, kernel_size, max_dist), planes, colours, _MIN_PIECE, across_slices=False)


def find_modes(planes: Array, kernel_size: float, max_dist: float) -> Array:
    """For each pixel, the flat index of the root of its tree. A tree's pixels need not touch."""
    channels, depth, height, width = planes.shape
    reach = math.ceil(3 * kernel_size)
    reach_y, reach_x = min(reach, height - 1), min(reach, width - 1)
    frame = depth, height + reach_y, width + reach_x
    size = math.prod(frame)
    margin = reach_y * frame[2] + reach_x

    def pixels_of(flat: Array) -> Array:
        return flat[..., margin : margin + size].reshape(*flat.shape[:-1], *frame)[..., :height, :width]

    padded = np.zeros((-(-channels // 3) * 3, size + 2 * margin), np.float32)  # kernels take three channels at a time
    padded[0] = _FAR
    pixels_of(padded)[:channels] = planes
    dy, dx = np.mgrid[-reach_y : reach_y + 1, -reach_x : reach_x + 1].reshape(2, -1)
    shifts = dy * frame[2] + dx
    spreads = (dy**2 + dx**2).astype(np.float32)

    density = _density(padded, margin, shifts[shifts > 0], spreads[shifts > 0], kernel_size)
    # Equal densities would leave each pixel of a flat area alone. A faint peak in each square of a grid settles them.
    from_y, from_x = (np.abs(np.arange(n, dtype=np.int32) % (2 * reach + 1) - reach) for n in (height, width))
    pixels_of(density)[...] -= from_y[:, None] + from_x

    limit = np.nextafter(np.float32(min(max_dist, math.sqrt(_FAR)) ** 2), np.float32(np.inf))
    near = (spreads > 0) & (spreads < limit)
    neighbours = shifts[near], spreads[near], (dy * width + dx)[near].astype(np.int32)
    links = np.zeros_like(density)

    def link(start: int, stop: int) -> None:
        _link(padded, density, *neighbours, limit, margin + start, margin + stop, links, _scratch())

    over_spans(link, size, _SPAN)
    modes = pixels_of(links) + np.arange(planes[0].size, dtype=np.int32).reshape(planes.shape[1:])
    _climb(modes.ravel())
    return modes


def _black_and_white(image: Image) -> tuple[float, float]:
    """The ends of the usual scale that an RGB image fills, such as 12 bits or 0 to 1, or else its own range."""
    if image.data.dtype == np.uint8:
        return 0.0, 255.0
    lows, highs = robust_range(image)
    low = float(lows.min())
    high = float(highs.max())
    white = next((white for white in _WHITES if high <= white), math.inf)
    return (0.0, float(white)) if low >= 0 and high - low >= white / 8 else (low, high)


def _density(padded: Array, margin: int, shifts: Array, spreads: Array, kernel_size: float) -> Array:
    """The Parzen density in fixed point. Integer sums are exact in any order, so equal surroundings always tie."""
    decay = 0.5 / kernel_size**2
    unit = np.float32(2**30 / (1 + np.exp(-decay * spreads).sum() * 2))

    def add_up(start: int, stop: int) -> Array:
        sums = np.zeros(stop - start + margin, np.int32)
        _weigh(padded, shifts, spreads, np.float32(decay), unit, margin + start, margin + stop, sums, _scratch())
        return sums

    density = np.zeros(padded.shape[1], np.int32)
    for index, sums in enumerate(over_spans(add_up, len(density) - 2 * margin, _SPAN)):
        density[margin + index * _SPAN :][: len(sums)] += sums
    return density


def _scratch() -> Array:
    """Four rows that start on a 64-byte cache line, so that no vector store straddles two lines."""
    room = np.empty(4 * _CHUNK + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: 4 * _CHUNK].reshape(4, _CHUNK)


@kernel
def _measure(
    padded: Array, here: np.uint64, there: np.uint64, count: np.uint64, spread: np.float32, out: Array
) -> None:
    """Put the squared distances between two stretches of pixels in `out[0]`.

    Indices are unsigned here and below, or numba's check for negative ones would prevent vector code.
    """
    for channel in range(0, len(padded), 3):
        for i in range(count):
            out[0, i] = _distance(padded, channel, here + i, there + i, out[0, i] if channel else spread)


@numba.njit(inline="always")
def _distance(padded: Array, channel: int, here: np.uint64, there: np.uint64, rest: np.float32) -> np.float32:
    """`rest` and the squared distance in three channels. As a call, it would prevent vector code."""
    a = padded[channel, here] - padded[channel, there]
    b = padded[channel + 1, here] - padded[channel + 1, there]
    c = padded[channel + 2, here] - padded[channel + 2, there]
    total: np.float32 = rest + a * a + b * b + c * c
    return total


@kernel
def _weigh(
    padded: Array,
    shifts: Array,
    spreads: Array,
    decay: np.float32,
    unit: np.float32,
    start: int,
    stop: int,
    sums: Array,
    scratch: Array,
) -> None:
    """Add the Gaussian weight of each pair of pixels to both. `sums[0]` belongs to the pixel `start`."""
    real = np.float32
    one = real(1)
    most = real(1.5)
    rate = decay / real(16)
    weights = scratch[1].view(np.int32)
    last = len(padded) - 3
    for first in range(start, stop, _CHUNK):
        count = np.uint64(_CHUNK if first + _CHUNK < stop else stop - first)
        own = np.uint64(first - start)
        for k in range(len(shifts)):
            here, there, spread = np.uint64(first), np.uint64(first + shifts[k]), spreads[k]
            if last:
                _measure(padded[:last], here, there, count, spread, scratch)
            for i in range(count):
                # exp(-16u) as the 16th power of a Taylor series: right to a millionth, and it makes vector code.
                u = _distance(padded, last, here + i, there + i, scratch[0, i] if last else spread) * rate
                u = u if u < most else most
                root = one - u * (one - u * (real(1 / 2) - u * (real(1 / 6) - u * (real(1 / 24) - u * real(1 / 120)))))
                root *= root
                root *= root
                root *= root
                weight = np.int32(root * root * unit)
                weights[i] = weight
                sums[own + i] += weight
            other = own + np.uint64(shifts[k])
            for i in range(count):
                sums[other + i] += weights[i]


@kernel
def _link(
    padded: Array,
    density: Array,
    shifts: Array,
    spreads: Array,
    steps: Array,
    limit: np.float32,
    start: int,
    stop: int,
    links: Array,
    scratch: Array,
) -> None:
    """Set `links` to the step, in the unpadded image, to the nearest denser pixel closer than `limit`, if any."""
    bits = scratch.view(np.int32)
    last = len(padded) - 3
    for first in range(start, stop, _CHUNK):
        count = np.uint64(_CHUNK if first + _CHUNK < stop else stop - first)
        here = np.uint64(first)
        for i in range(count):
            scratch[2, i] = limit
            bits[3, i] = 0
        for k in range(0, len(shifts), 2):  # two neighbours at a time halve the stores; they come in pairs
            one, other = np.uint64(first + shifts[k]), np.uint64(first + shifts[k + 1])
            spread, next_spread, step, next_step = spreads[k], spreads[k + 1], steps[k], steps[k + 1]
            if last:
                _measure(padded[:last], here, one, count, spread, scratch)
                _measure(padded[:last], here, other, count, next_spread, scratch[1:])
            for i in range(count):
                near = _distance(padded, last, here + i, one + i, scratch[0, i] if last else spread)
                far = _distance(padded, last, here + i, other + i, scratch[1, i] if last else next_spread)
                best, link, own = scratch[2, i], bits[3, i], density[here + i]
                is_better = (near < best) & (density[one + i] > own)
                best, link = near if is_better else best, step if is_better else link
                is_better = (far < best) & (density[other + i] > own)
                scratch[2, i], bits[3, i] = far if is_better else best, next_step if is_better else link
        for i in range(count):
            links[here + i] = bits[3, i]


@kernel
def _climb(parents: Array) -> None:
    """Replace each parent by the root of its tree."""
    for pixel in range(len(parents)):
        root = parents[np.uint64(parents[pixel])]
        while parents[np.uint64(root)] != root:
            root = parents[np.uint64(root)]
        node = pixel
        while parents[np.uint64(node)] != root:
            parent = parents[np.uint64(node)]
            parents[np.uint64(node)] = root
            node = parent
