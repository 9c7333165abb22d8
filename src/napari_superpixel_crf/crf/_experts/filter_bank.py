"""Level, colour, edges, ridges and texture at six scales, for each cell of a grid. None of it needs labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..._parallel import thread_map
from ...image import Array
from ...regions._filters import CoarseGrid, Steps, gaussian, spread, whole_box

_OCTAVES = 6
_LEVELS_PER_UNIT = 24  # of a feature, in the 8 bits that store it
_TEXTURE_OCTAVES = 3
_SAMPLE = 20_000
_END = 0.03  # of the pixels, beyond each end of the range

_Feature = tuple[CoarseGrid, int]
"""A feature's values, and the octave of its reach."""


def filter_bank(planes: list[Array], windows: Array, units: Array, space: ScaleSpace) -> tuple[Array, Array]:
    """The (features, cells) table in 8 bits, and each feature's octave.

    The first plane gets every filter, and the others those for level and fine structure.
    """

    def pyramid(index: int) -> dict[int, CoarseGrid]:
        scaled = (planes[index] - np.float32(windows[index, 1])) / np.float32(units[index])
        return space.pyramid(scaled, _OCTAVES)

    def stored(features: Callable[[], Iterator[_Feature]]) -> list[tuple[Array, int]]:
        return [(_in_bytes(space.on_grid(cells)), octave) for cells, octave in features()]

    pyramids = thread_map(pyramid, range(len(planes)))
    ends = (windows[:, [0, 2]] - windows[:, 1:2]) / units[:, np.newaxis]
    main = pyramids[0]
    groups: list[Callable[[], Iterator[_Feature]]] = [
        *(lambda o=o: _structure(main[o], o, space) for o in range(_OCTAVES)),  # type: ignore[misc]
        lambda: _levels(main, ends[0], space),
        lambda: _extremes(main, space),
        *(lambda i=i: _colour(pyramids[i], -windows[i, 1] / units[i], space) for i in range(1, len(planes))),  # type: ignore[misc]
    ]
    rows, octaves = zip(*(row for group in thread_map(stored, groups) for row in group), strict=True)
    return np.stack(rows), np.array(octaves)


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


def window_of(plane: Array, space: ScaleSpace) -> Array:
    """A plane's low end, median and high end, and its usual local contrast."""
    fine = space.pyramid(plane, 1)[1]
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


def _in_bytes(values: Array) -> Array:
    scaled = values.ravel() * np.float32(_LEVELS_PER_UNIT)
    return np.rint(scaled.clip(-127, 127, out=scaled), out=scaled).astype(np.int8)


def _soft(cells: CoarseGrid, gain: float = 1) -> CoarseGrid:
    """Linear for small values and logarithmic for large ones, so that outliers stay in reach."""
    return cells.with_values(np.arcsinh(cells.values * np.float32(gain)))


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
    down, across, slope, valley, ridge = _derivatives(cells, space.sigmas(octave))
    for values, gain in ((slope, 4), (valley, 8), (ridge, 8)):
        yield _soft(cells.with_values(values), gain), octave
    if octave >= _TEXTURE_OCTAVES:
        return
    reaches = octave + 2, min(octave + 4, _OCTAVES - 1)
    for energy in (slope, 2 * np.maximum(valley, 0), -2 * np.minimum(ridge, 0)):
        yield from _pooled(cells.with_values(energy), octave, reaches, space)
    if octave < 2:
        tensor = down * down - across * across, 2 * down * across, slope * slope
        a, b, total = (space.climb(cells.with_values(part), octave, octave + 3)[octave + 3] for part in tensor)
        yield a.with_values(3 * np.hypot(a.values, b.values) / (total.values + np.float32(1e-3))), octave + 3


def _pooled(energy: CoarseGrid, octave: int, reaches: tuple[int, ...], space: ScaleSpace) -> Iterator[_Feature]:
    rungs = space.climb(energy, octave, max(reaches))
    for reach in reaches:
        yield rungs[reach].with_values(1.5 * np.log(rungs[reach].values + np.float32(0.03)) + 2), reach


def _derivatives(cells: CoarseGrid, sigmas: tuple[float, ...]) -> tuple[Array, ...]:
    """The slopes along y and x and in all, and the greatest and least curvature, with lengths in sigmas.

    In a volume, the curvature is that within the slice, plus half of that across.
    """
    values = cells.values
    z, y, x = np.divide(sigmas, cells.steps).astype(np.float32)
    padded = np.pad(values, ((0, 0), (1, 1), (1, 1)), "edge")
    rise = (padded[:, 2:] - padded[:, :-2]) * (y / 2)
    down = rise[..., 1:-1]
    across = (padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]) * (x / 2)
    bend_y = ((padded[:, 2:, 1:-1] + padded[:, :-2, 1:-1]) / 2 - values) * y**2
    bend_x = ((padded[:, 1:-1, 2:] + padded[:, 1:-1, :-2]) / 2 - values) * x**2
    squares = down * down + across * across
    mean = bend_y + bend_x
    spread = np.sqrt(np.square(bend_y - bend_x) + np.square((rise[..., 2:] - rise[..., :-2]) * (x / 2)))
    if len(values) > 1:
        padded = np.pad(values, ((1, 1), (0, 0), (0, 0)), "edge")
        squares += np.square((padded[2:] - padded[:-2]) * (z / 2))
        mean += ((padded[2:] + padded[:-2]) / 2 - values) * z**2
    return down, across, np.sqrt(squares), mean + spread, mean - spread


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
    _, _, slope, valley, ridge = _derivatives(pyramid[1], space.sigmas(1))
    for values in (valley, ridge):
        yield _soft(pyramid[1].with_values(values), 16), 1
    yield from _pooled(pyramid[1].with_values(slope), 1, (3,), space)
