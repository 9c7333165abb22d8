"""Level, colour, edges, ridges and texture at six scales, for each cell of a grid. None of it needs labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..._parallel import kernel, kernel_array, over_spans, thread_map
from ...image import Array
from ...regions._filters import CoarseGrid, Steps, gaussian, spread, whole_box

_OCTAVES = 6
_LEVELS_PER_UNIT = 24  # of a feature, in the 8 bits that store it
_TEXTURE_OCTAVES = 3
_N_STRUCTURE, _N_LEVELS, _N_EXTREMES, _N_COLOUR = (10, 10, 9, 3, 3, 3), 13, 12, 12  # features in each group
_PIXELS_PER_TASK = 1 << 17
_SAMPLE = 20_000
_END = 0.03  # of the pixels, beyond each end of the range

_Feature = tuple[CoarseGrid, int]
"""A feature's values, and the octave of its reach."""


def filter_bank(
    planes: Callable[[], Array], windows: Callable[[list[CoarseGrid]], tuple[Array, Array]], space: ScaleSpace
) -> tuple[Array, Array]:
    """The (features, cells) table in 8 bits, and each feature's octave.

    The first plane gets every filter, and the others those for level and fine structure. `windows` gives the window
    and the unit of each plane from its first octave.
    """
    pyramids = thread_map(lambda plane: space.pyramid(plane, _OCTAVES), planes())
    own, units = windows([pyramid[1] for pyramid in pyramids])

    def rescale(index: int) -> None:
        for cells in pyramids[index].values():
            cells.values[...] -= np.float32(own[index, 1])
            cells.values[...] *= np.float32(1 / units[index])

    thread_map(rescale, range(len(pyramids)))
    ends = (own[:, [0, 2]] - own[:, 1:2]) / units[:, np.newaxis]
    main, *others = pyramids
    groups = [
        *((count, _structure(main[octave], octave, space)) for octave, count in enumerate(_N_STRUCTURE)),
        (_N_LEVELS, _levels(main, ends[0], space)),
        (_N_EXTREMES, _extremes(main, space)),
        *((_N_COLOUR, _colour(rungs, -own[i, 1] / units[i], space)) for i, rungs in enumerate(others, 1)),
    ]
    starts = np.cumsum([0, *(count for count, _ in groups)])
    table = np.empty((starts[-1], main[1].values.size), np.int8)
    octaves = np.empty(len(table), int)

    def store(group: int) -> None:
        for row, (cells, octaves[row]) in zip(range(*starts[group : group + 2]), groups[group][1], strict=True):
            _in_bytes(kernel_array(space.on_grid(cells)).ravel(), table[row])

    thread_map(store, range(len(groups)))
    return table, octaves


@dataclass(frozen=True)
class ScaleSpace:
    """Octave o is blurred by `finest` * 2**o, in units of the finest pixel step, and sampled about that far apart."""

    finest: float
    voxel: tuple[float, ...]
    shape: tuple[int, ...]
    origin: tuple[int, ...] = (0, 0, 0)

    def sigmas(self, octave: float) -> tuple[float, ...]:
        return tuple(self.finest * 2**octave / step for step in self.voxel)

    def steps(self, octave: int) -> Steps:
        return tuple(1 << max(int(np.floor(np.log2(sigma) + 0.5)), 0) for sigma in self.sigmas(octave))

    def climb(self, cells: CoarseGrid, octave: int, last: int) -> dict[int, CoarseGrid]:
        """The octaves from `octave`, which is given, up to `last`."""
        rungs = {octave: cells}
        for lower in range(octave, last):
            rungs[lower + 1] = rungs[lower].coarser(
                self.sigmas(lower + np.log2(3) / 2), self.steps(lower + 1), self.origin
            )
        return rungs

    def pyramid(self, plane: Array, last: int) -> dict[int, CoarseGrid]:
        return self.climb(CoarseGrid(plane, (1, 1, 1)).coarser(self.sigmas(0), self.steps(0), self.origin), 0, last)

    def on_grid(self, cells: CoarseGrid) -> Array:
        """The values at the cells of octave 1, where the features are kept."""
        if cells.steps != self.steps(1) and max(np.divide(cells.steps, self.steps(1))) <= 1:
            return cells.coarser(self.sigmas(-0.5), self.steps(1), self.origin).values
        return cells.at(whole_box(self.shape, self.steps(1)))


def window_of(fine: CoarseGrid, space: ScaleSpace) -> Array:
    """From a plane's first octave: its low end, median and high end, and its usual local contrast."""
    detail = np.abs(fine.values - gaussian(fine.values, np.divide(space.sigmas(3), fine.steps).tolist()))
    stride = (1 + detail.size // _SAMPLE) | 1
    levels = np.sort(fine.values.ravel()[::stride])
    details = detail.ravel()[::stride]
    low, middle, high = levels[(np.array([_END, 0.5, 1 - _END]) * len(levels)).astype(int)]
    return np.array([low, middle, high, np.sqrt(details).mean() ** 2], float)


def unit_of(window: Array) -> float:
    """What counts as a clear difference: between the range, which debris stretches, and the local contrast."""
    low, _, high, contrast = window
    return max(float(np.sqrt((high - low) * contrast / 4)), 1e-4)


@kernel
def _in_bytes(values: Array, row: Array) -> None:
    top = np.float32(127)
    for cell in range(len(values)):
        level = values[cell] * np.float32(_LEVELS_PER_UNIT)
        row[cell] = np.int32(np.rint(top if level > top else level if level > -top else -top))


def _soft(cells: CoarseGrid, gain: float = 1) -> CoarseGrid:
    """Linear for small values and logarithmic for large ones, so that outliers stay in reach."""
    values = cells.values * np.float32(gain)
    return cells.with_values(np.arcsinh(values, out=values))


def _levels(pyramid: dict[int, CoarseGrid], ends: Array, space: ScaleSpace) -> Iterator[_Feature]:
    """The level against the image's median and both its ends, and against its surroundings."""
    for octave in range(_OCTAVES):
        yield _soft(pyramid[octave]), octave
    for octave in (0, 2):
        for end in ends:
            yield _soft(pyramid[octave].with_values(pyramid[octave].values - np.float32(end)), 0.4), octave
    for octave in (2, 4, 6):
        yield _above(pyramid, octave, space), 1


def _above(pyramid: dict[int, CoarseGrid], octave: int, space: ScaleSpace) -> CoarseGrid:
    return _soft(pyramid[1].with_values(pyramid[1].values - space.on_grid(pyramid[octave])), 2)


def _structure(cells: CoarseGrid, octave: int, space: ScaleSpace) -> Iterator[_Feature]:
    """Edges, ridges and valleys, and for the finer octaves how much of each lies around, and how aligned it is."""
    slope, valley, ridge, *tensor = _derivatives(cells, space.sigmas(octave), with_tensor=octave < 2)
    if octave < 2:  # first, to free its planes
        a, b = (space.climb(cells.with_values(tensor.pop()), octave, octave + 3)[octave + 3] for _ in range(2))
        total = space.climb(cells.with_values(np.square(slope)), octave, octave + 3)[octave + 3]
        alignment = a.with_values(3 * np.hypot(a.values, b.values) / (total.values + np.float32(1e-3)))
    for values, gain in ((slope, 4), (valley, 8), (ridge, 8)):
        yield _soft(cells.with_values(values), gain), octave
    if octave >= _TEXTURE_OCTAVES:
        return
    reaches = octave + 2, min(octave + 4, _OCTAVES - 1)
    for energy, gain in ((slope, 1), (np.maximum(valley, 0, out=valley), 2), (np.minimum(ridge, 0, out=ridge), -2)):
        yield from _pooled(cells.with_values(energy), octave, reaches, space, gain)
    if octave < 2:
        yield alignment, octave + 3


def _pooled(
    energy: CoarseGrid, octave: int, reaches: tuple[int, ...], space: ScaleSpace, gain: int = 1
) -> Iterator[_Feature]:
    rungs = space.climb(energy, octave, max(reaches))
    for reach in reaches:
        yield rungs[reach].with_values(1.5 * np.log(gain * rungs[reach].values + np.float32(0.03)) + 2), reach


def _derivatives(cells: CoarseGrid, sigmas: tuple[float, ...], with_tensor: bool = False) -> list[Array]:
    """The slope, and the greatest and least curvature, with lengths in sigmas. `with_tensor` adds the slope within the
    slice, squared as a complex number. In a volume, the curvature is that within the slice, plus half of that across.
    """
    values = cells.values
    found = [np.empty_like(values) for _ in range(5 if with_tensor else 3)]
    outputs = [*found, values[:0], values[:0]][:5]
    scales = kernel_array(np.divide(sigmas, cells.steps))
    width = values.shape[2]

    def lines(start: int, stop: int) -> None:
        _differentiate(values, scales, start, stop, np.empty((3, width + 2), np.float32), *outputs)

    over_spans(lines, values.size // width, _PIXELS_PER_TASK // width)
    return found


@kernel
def _differentiate(
    values: Array,
    scales: Array,
    start: int,
    stop: int,
    rows: Array,
    slope: Array,
    valley: Array,
    ridge: Array,
    real: Array,
    imaginary: Array,
) -> None:
    depth, height, width = values.shape
    half = np.float32(0.5)
    deep, tall, wide = scales[0], scales[1], scales[2]
    for line in range(start, stop):
        z, y = np.uint64(line // height), np.uint64(line % height)
        before, behind = np.uint64(z - (z > 0)), np.uint64(z + (z + 1 < depth))
        for row in range(3):
            source = np.uint64(y - (y > 0) if row == 0 else y + (y + 1 < height) if row == 2 else y)
            for x in range(width):
                rows[row, x + 1] = values[z, source, x]
            rows[row, 0], rows[row, width + 1] = rows[row, 1], rows[row, width]
        for x in range(width):
            own, near, far = rows[1, x + 1], values[before, y, x], values[behind, y, x]
            down = (rows[2, x + 1] - rows[0, x + 1]) * half * tall
            across = (rows[1, x + 2] - rows[1, x]) * half * wide
            through = (far - near) * half * deep
            bend_y = ((rows[2, x + 1] + rows[0, x + 1]) * half - own) * tall * tall
            bend_x = ((rows[1, x + 2] + rows[1, x]) * half - own) * wide * wide
            twist = (rows[2, x + 2] - rows[0, x + 2] - rows[2, x] + rows[0, x]) * half * tall * half * wide
            mean = bend_y + bend_x + ((far + near) * half - own) * deep * deep
            unequal = np.sqrt((bend_y - bend_x) * (bend_y - bend_x) + twist * twist)
            slope[z, y, x] = np.sqrt(down * down + across * across + through * through)
            valley[z, y, x], ridge[z, y, x] = mean + unequal, mean - unequal
        for x in range(width if len(real) else 0):
            down = (rows[2, x + 1] - rows[0, x + 1]) * half * tall
            across = (rows[1, x + 2] - rows[1, x]) * half * wide
            real[z, y, x], imaginary[z, y, x] = down * down - across * across, (down + down) * across


def _extremes(pyramid: dict[int, CoarseGrid], space: ScaleSpace) -> Iterator[_Feature]:
    """Where a cell lies between the darkest and the brightest nearby, and the closing and the opening there."""
    for octave, doublings, reach in ((1, 1, 2), (1, 2, 3), (2, 2, 4), (3, 2, 5)):
        cells = pyramid[octave]
        top, bottom = (spread(cells.values, pick, doublings) for pick in (np.maximum, np.minimum))
        for values, pick in ((top, np.minimum), (bottom, np.maximum)):
            yield _soft(cells.with_values(spread(values, pick, doublings))), reach
        top, bottom = (space.on_grid(cells.with_values(gaussian(part, (0, 1, 1)))) for part in (top, bottom))
        place = (4 * pyramid[1].values - 2 * (top + bottom)) / (top - bottom + np.float32(0.5))
        yield pyramid[1].with_values(place), 1


def _colour(pyramid: dict[int, CoarseGrid], grey: float, space: ScaleSpace) -> Iterator[_Feature]:
    for octave in range(_OCTAVES):
        yield _soft(pyramid[octave], 2), octave
    for octave in (0, 2):
        yield _soft(pyramid[octave].with_values(pyramid[octave].values - np.float32(grey)), 2), octave
    yield _above(pyramid, 3, space), 1
    slope, valley, ridge = _derivatives(pyramid[1], space.sigmas(1))
    for values in (valley, ridge):
        yield _soft(pyramid[1].with_values(values), 16), 1
    yield from _pooled(pyramid[1].with_values(slope), 1, (3,), space)
