"""SLIC superpixels (Achanta et al. 2012): k-means on colour and position, started from a grid.

A pixel chooses among the grid's nearest two centres on each axis. The pixels that share those candidates form a block,
which is a grid cell moved by half a step. Pixels are stored by their place in the block, with the blocks last, so that
every inner loop runs over blocks and is as fast for a step of 2 as for a step of 20.
"""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from .._parallel import kernel, kernel_array, over_spans, together
from ..errors import InputError
from ..image import Array, Image, as_image
from ._connect import connect
from ._planes import LazyPlanes, Planes, slabs
from ._window import robust_range, scaled_planes

_CHUNK = 256  # blocks whose centres and sums fit in the fastest cache
_SPAN_PIXELS = 1 << 17
_FAR = 1e15  # the position of a centre that only pads the grid


def slic(image: Image | ArrayLike, size: float = 10, regularization: float = 0.1) -> Array:
    """Divide an image into compact, connected superpixels.

    Parameters
    ----------
    image
        An `Image`, or a 2D array. Each channel is scaled so that its range, outliers aside, is 0 to 1.
    size
        The side of a typical region, in pixels of the finest in-plane axis. Other axes follow the spacing.
    regularization
        The weight of position against colour: distance² = Δcolour² + regularization · (Δposition / size)².
        Larger values give squarer regions.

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
    if not 1 <= size < math.inf:
        raise InputError(f"The superpixel size is {size}; give a number of pixels, 1 or more.")
    if not 0 <= regularization < math.inf:
        raise InputError(f"The regularization is {regularization}; give a number, 0 or more.")
    planes = scaled_planes(image, *robust_range(image))
    return slic_planes(planes, grid_steps(size, image.voxel), math.sqrt(regularization)).reshape(image.shape)


def grid_steps(size: float, voxel: tuple[float, float, float]) -> tuple[int, int, int]:
    """The pixels along z, y and x from one centre to the next."""
    z, y, x = (max(1, round(size / spacing)) for spacing in voxel)
    return z, y, x


def slic_planes(planes: Planes, step: tuple[int, int, int], compactness: float, iterations: int = 5) -> Array:
    """Connected int32 regions, numbered from 0, of finite (C, Z, Y, X) planes.

    The distance is Δcolour² + compactness² · Σ(Δaxis / step)². The grid of `step` pixels starts at the origin, and
    its centres move `iterations` times. With a z step of 1, each region lies within one slice.
    """
    # The floor lets position decide between equal colours; the ceiling keeps the padding centres out of reach.
    grid = _Grid(planes, step, min(max(compactness, 1e-4), 1e6))
    for iteration in range(iterations):
        grid.move_centres(iteration)
    clusters = grid.clusters()
    colours = grid.centres[4:]
    min_area = max(2, len(grid.places) // 4)
    del grid  # it holds a copy of the planes
    return connect(clusters, planes, colours, min_area, across_slices=step[0] > 1)


class _Grid:
    """Pixels by block, and the centres that compete for them.

    A column of `centres` is (1, z, y, x, colours), with the position taken from its own cell's corner and weighted.
    Block `b` has the candidates `b + shifts`.
    """

    def __init__(self, planes: Planes, step: tuple[int, int, int], compactness: float) -> None:
        self.shape = shape = np.array(planes.shape[1:])
        self.step = np.minimum(step, shape)
        cells = -(-shape // self.step)
        # An axis with a choice of centres has one more block than cells, and starts with a padding centre.
        choice = ((self.step > 1) & (cells > 1)).astype(np.int64)
        self.blocks = cells + choice
        self.lead = choice * (self.step // 2)
        self.n_blocks = int(self.blocks.prod())
        corners = np.array(list(itertools.product(*(range(1 + extra) for extra in choice))))
        self.shifts = corners @ np.array([self.blocks[1] * self.blocks[2], self.blocks[2], 1])
        self.places = np.indices(tuple(self.step)).reshape(3, -1).T
        weights = compactness / np.array(step, float)
        self.positions = np.ascontiguousarray((self.places - self.lead) * weights, np.float32)
        self.corners = ((choice - corners) * self.step * weights).astype(np.float32)
        self.span = _CHUNK * -(-_SPAN_PIXELS // (len(self.places) * _CHUNK))

        self.centres = np.zeros((4 + len(planes), self.n_blocks + self.shifts[-1]), np.float32)
        self.centres[1:4] = _FAR
        real = self.centres[:, : self.n_blocks].reshape(-1, *self.blocks)[:, choice[0] :, choice[1] :, choice[2] :]
        real[1:4] = ((self.step - 1) / 2 * weights).reshape(3, 1, 1, 1)
        self.pixels = np.empty((len(planes), len(self.places), self.n_blocks), np.float32)
        real[4:], _ = together(lambda: _seed_colours(planes, self.step), lambda: self._store(planes))

    def move_centres(self, iteration: int) -> None:
        """One k-means step. A large cell's mean needs only a lattice of its pixels, another one each time."""
        stride = min(max(len(self.places) // 16, 1), 5)
        chosen = np.flatnonzero((self.places @ (49, 7, 1) + iteration) % stride == 0)

        def add_up(start: int, stop: int) -> Array:
            sums = np.zeros((len(self.centres), stop - start + self.shifts[-1]), np.float32)
            self._sweep(chosen, start, stop, sums, np.empty((0, 0), np.int32))
            return sums

        # A span's sums reach `shifts[-1]` beyond it, so shorter spans would mostly hold overlap.
        span = max(self.span, int(self.shifts[-1]))
        spans = over_spans(add_up, self.n_blocks, span)

        def divide(start: int, stop: int) -> None:
            index = start // span
            totals = spans[index][:, : span if stop < self.n_blocks else None]
            if index:
                overlap = spans[index - 1][:, span:]
                totals[:, : overlap.shape[1]] += overlap
            np.divide(totals[1:], totals[0], out=self.centres[1:, start : start + totals.shape[1]], where=totals[0] > 0)

        over_spans(divide, self.n_blocks, span)

    def clusters(self) -> Array:
        """Each pixel's nearest centre, as a (Z, Y, X) volume. It is the last step, and uses up the pixels."""
        nearest = self.pixels[0].view(np.int32)
        every = np.arange(len(self.places))
        no_sums = np.empty((0, 0), np.float32)
        over_spans(lambda start, stop: self._sweep(every, start, stop, no_sums, nearest), self.n_blocks, self.span)
        self.pixels.resize((1, *nearest.shape), refcheck=False)  # frees the other channels, so `nearest` is void
        clusters = np.empty(tuple(self.shape), np.int32)
        self._transfer(clusters[None], self.pixels, to_blocks=False)
        return clusters

    def _store(self, planes: Planes) -> None:
        """A few layers of blocks at a time, if the planes are lazy."""
        if not isinstance(planes, LazyPlanes):
            self._transfer(kernel_array(planes), self.pixels, to_blocks=True)
            return
        depth, lead = self.step[0], self.lead[0]
        for layers in slabs((self.blocks[0], depth * self.shape[1], self.shape[2])):
            first = max(layers.start * depth - lead, 0)
            part = planes[:, first : layers.stop * depth - lead]
            self._transfer(part, self.pixels, to_blocks=True, layers=layers, first=first)

    def _sweep(self, places: Array, start: int, stop: int, sums: Array, nearest: Array) -> None:
        scratch = np.empty((2, _CHUNK), np.float32), np.empty(_CHUNK, np.int32)
        geometry = self.positions, self.corners, self.shifts
        _assign(self.pixels, self.centres, *geometry, places, start, stop, sums, nearest, *scratch)

    def _transfer(
        self, volume: Array, stored: Array, to_blocks: bool, layers: slice = slice(None), first: int = 0
    ) -> None:
        """Some `layers` of blocks, and a `volume` that starts at the slice `first`."""
        arrays = volume.view(np.int32), stored.view(np.int32)  # only bits move, so one kernel serves both types
        layout = self.step, self.lead + np.array([first, 0, 0]), self.blocks
        low, high = (int(end * self.blocks[1]) for end in layers.indices(self.blocks[0])[:2])
        over_spans(
            lambda start, stop: _rearrange(*arrays, *layout, low + start, low + stop, to_blocks),
            high - low,
            int(-(-self.span // self.blocks[2])),
        )


def _seed_colours(planes: Planes, step: Array) -> Array:
    """The median of three pixels in the middle of each cell, so that a hot pixel does not claim a centre."""
    z, y, x = (np.arange(0, n, side) + side // 2 for n, side in zip(planes.shape[1:], step, strict=True))
    rows = planes[:, np.minimum(z, planes.shape[1] - 1)[:, None], np.minimum(y, planes.shape[2] - 1)]
    a, b, c = (rows.take(x + way * (step[2] // 4), 3, mode="clip") for way in (-1, 0, 1))
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


@kernel
def _rearrange(
    volume: Array, stored: Array, step: Array, lead: Array, blocks: Array, start: int, stop: int, to_blocks: bool
) -> None:
    """Copy rows of blocks to or from the volume. Places outside it get -1, whose bits are a float32 NaN."""
    channels, depth, height, width = volume.shape
    across = blocks[2]
    stride = step[2]
    for channel in range(channels):
        for row in range(start, stop):
            for line in range(step[0] * step[1]):
                z = row // blocks[1] * step[0] + line // step[1] - lead[0]
                y = row % blocks[1] * step[1] + line % step[1] - lead[1]
                inside = 0 <= z < depth and 0 <= y < height
                pixels = volume[channel, z if inside else 0, y if inside else 0]
                end = np.uint64(width if inside else 0)
                for column in range(stride):
                    slots = stored[channel, line * stride + column]
                    origin = np.uint64(row * across)
                    x = np.uint64(column - lead[2])  # unsigned: before the start is beyond the end
                    for block in range(np.uint64(across)):
                        if to_blocks:
                            slots[origin + block] = pixels[x] if x < end else -1
                        elif x < end:
                            pixels[x] = slots[origin + block]
                        x += np.uint64(stride)


@kernel
def _assign(
    pixels: Array,
    centres: Array,
    positions: Array,
    corners: Array,
    shifts: Array,
    places: Array,
    start: int,
    stop: int,
    sums: Array,
    nearest: Array,
    distances: Array,
    choices: Array,
) -> None:
    """Find the nearest centre of these places in these blocks. Add each pixel to its `sums`, or store it in `nearest`.

    A NaN pixel is nearest to none. Indices are unsigned, or numba's check for negative ones would prevent vector code.
    """
    zero = np.float32(0)
    for first in range(start, stop, _CHUNK):
        count = np.uint64(_CHUNK if first + _CHUNK < stop else stop - first)
        block = np.uint64(first)
        for place in places:
            for i in range(count):
                distances[1, i] = np.inf
                choices[i] = -1
            for k in range(len(shifts)):
                centre = np.uint64(first + shifts[k])
                shift = np.int32(shifts[k])
                z = positions[place, 0] + corners[k, 0]
                y = positions[place, 1] + corners[k, 1]
                x = positions[place, 2] + corners[k, 2]
                for i in range(count):
                    dz, dy, dx = centres[1, centre + i] - z, centres[2, centre + i] - y, centres[3, centre + i] - x
                    distances[0, i] = dz * dz + dy * dy + dx * dx
                for channel in range(len(pixels)):
                    for i in range(count):
                        gap = centres[4 + channel, centre + i] - pixels[channel, place, block + i]
                        distances[0, i] += gap * gap
                for i in range(count):
                    distance = distances[0, i]
                    best = distances[1, i]
                    choice = choices[i]
                    distances[1, i] = distance if distance < best else best
                    choices[i] = shift if distance < best else choice
            if len(nearest):
                for i in range(count):
                    nearest[place, block + i] = first + np.int64(i) + (choices[i] if choices[i] > 0 else 0)
                continue
            for k in range(len(shifts)):
                centre = np.uint64(first - start + shifts[k])
                shift = np.int32(shifts[k])
                for row in range(4):
                    value = positions[place, row - 1] + corners[k, row - 1] if row else np.float32(1)
                    for i in range(count):
                        sums[row, centre + i] += value if choices[i] == shift else zero
                for channel in range(len(pixels)):
                    for i in range(count):
                        value = pixels[channel, place, block + i]
                        sums[4 + channel, centre + i] += value if choices[i] == shift else zero
