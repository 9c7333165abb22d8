"""Colour and texture around each cell of a grid. Every reach is bounded, so a tile has the features of the whole.

Most features are ratios to the local contrast, which a paler or darker stain leaves alone.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..._parallel import kernel, kernel_array, over_spans, thread_map
from ...image import Array
from ...regions._filters import CoarseGrid, Steps, gaussian, spread, whole_box

CELL = 3
"""The octave of the cells."""
HALF = 1
"""The octave of every second pixel."""

_WIDE = 6  # the octave of the surroundings
_NEAR = (CELL, CELL + 1)
_LEVELS_PER_UNIT = 24  # of a feature, in the 8 bits that store it
_FLOOR = np.float32(3e-3)  # of the window: keeps ratios finite where the image is flat
_PIXELS_PER_TASK = 1 << 18

_Rungs = dict[int, Array]


class _Feature(NamedTuple):
    """A value for each cell, and the octave of its reach. One that is not local compares with the surroundings."""

    values: Array
    reach: int
    is_local: bool = True


class CellFeatures(NamedTuple):
    """The (features, cells) table in 8 bits, and the octave of each feature's reach.

    The first `n_local` see only the cell's own neighbourhood. They start with the plain level of each channel.
    """

    table: Array
    reaches: Array
    n_local: int


@dataclass(frozen=True)
class Octaves:
    """Octave o is sampled about 2**o of the finest pixel steps apart, and blurred by a little over half of that."""

    voxel: tuple[float, ...]
    shape: tuple[int, ...]

    def steps(self, octave: int) -> Steps:
        return tuple(
            1 << max(round(octave - np.log2(step)), 0) if length > 1 else 1
            for step, length in zip(self.voxel, self.shape, strict=True)
        )

    def climb(self, values: Array, octave: int, last: int) -> _Rungs:
        """The octaves from `octave`, which is given, up to `last`."""
        rungs = {octave: values}
        for lower in range(octave, last):
            sigmas = tuple(2**lower / step for step in self.voxel)
            rungs[lower + 1] = self.grid(rungs[lower], lower).coarser(sigmas, self.steps(lower + 1), (0, 0, 0)).values
        return rungs

    def grid(self, values: Array, octave: int = CELL) -> CoarseGrid:
        steps = self.steps(octave)
        return CoarseGrid(values.reshape(-(-np.array(self.shape) // steps)), steps)

    def at(self, cells: CoarseGrid, octave: int = CELL) -> Array:
        return cells.at(whole_box(self.shape, self.steps(octave)))

    def in_cells(self, rungs: _Rungs) -> _Rungs:
        """Those from the cells' octave up, each at the cells."""
        return {octave: self.at(self.grid(values, octave)) for octave, values in rungs.items() if octave >= CELL}

    def pooled(self, values: Array, octave: int, last: int = _NEAR[-1]) -> _Rungs:
        return self.in_cells(self.climb(values, octave, last))


@dataclass(frozen=True)
class Pyramid:
    """The channels' mean at every octave, and the `halves`: each channel at every second pixel."""

    mean: _Rungs
    halves: Array
    octaves: Octaves

    @classmethod
    def of(cls, planes: Array, octaves: Octaves) -> Pyramid:
        halves = np.stack([octaves.climb(plane, 0, HALF)[HALF] for plane in planes])
        return cls({0: planes.mean(axis=0), **octaves.climb(halves.mean(axis=0), HALF, _WIDE)}, halves, octaves)


def tile_steps(voxel: tuple[float, ...]) -> Steps:
    """Those of the coarsest grid."""
    return Octaves(voxel, (2, 2, 2)).steps(_WIDE)


def cell_features(pyramid: Pyramid) -> CellFeatures:
    around = _Surroundings.of(pyramid.mean, pyramid.octaves)
    halves = pyramid.halves
    groups = [
        partial(_plain_colour, pyramid),
        *(partial(_shapes, pyramid, octave, around) for octave in range(CELL + 1)),
        partial(_levels, pyramid, around),
        partial(_extremes, pyramid, around),
        *(partial(_colour, pyramid, half, around) for half in halves[int(len(halves) <= 3) :]),
    ]
    stored = thread_map(lambda group: [own._replace(values=_in_bytes(own.values)) for own in group()], groups)
    rows, reaches, is_local = zip(*sorted(chain(*stored), key=lambda own: not own.is_local), strict=True)
    return CellFeatures(np.stack(rows), np.array(reaches), sum(is_local))


@dataclass(frozen=True)
class _Surroundings:
    """A plane's fine `detail` at every second pixel, and its `level` and the detail's size around each cell."""

    detail: Array
    level: _Rungs
    contrast: _Rungs

    @classmethod
    def of(cls, rungs: _Rungs, octaves: Octaves) -> _Surroundings:
        detail = rungs[HALF] - octaves.at(octaves.grid(rungs[CELL + 1], CELL + 1), HALF)
        return cls(detail, octaves.in_cells(rungs), octaves.pooled(np.abs(detail) + _FLOOR / 2, HALF, _WIDE))


def _in_bytes(values: Array) -> Array:
    scaled = values.ravel() * np.float32(_LEVELS_PER_UNIT)
    return np.rint(scaled.clip(-127, 127, out=scaled), out=scaled).astype(np.int8)


def _plain_colour(pyramid: Pyramid) -> Iterator[_Feature]:
    for channel in pyramid.halves:
        yield _Feature(6 * pyramid.octaves.pooled(channel, HALF)[CELL + 1] - 3, CELL + 1)


def _levels(pyramid: Pyramid, around: _Surroundings) -> Iterator[_Feature]:
    """Level and contrast, alone and against the surroundings, and a soft histogram of the detail."""
    octaves, level, contrast = pyramid.octaves, around.level, around.contrast
    for reach in range(CELL, _WIDE):
        yield _Feature(6 * level[reach] - 3, reach, reach in _NEAR)
        yield _Feature(np.log(contrast[reach]) + 3, reach, reach in _NEAR)
        yield _Feature((level[reach] - level[_WIDE]) / contrast[_WIDE], reach, is_local=False)
        yield _Feature(2 * np.log(contrast[reach] / contrast[_WIDE]), reach, is_local=False)
    yield _Feature(2 * (level[CELL] - level[CELL + 1]) / contrast[CELL + 2], CELL, is_local=False)
    detail = around.detail / octaves.at(octaves.grid(contrast[CELL + 1]), HALF)
    for share in (
        (-1 - detail).clip(0, 1),
        (detail - 1).clip(0, 1),
        detail.clip(-0.5, 0.5),
        (1 - 2 * np.abs(detail)).clip(0),
    ):
        for reach, values in octaves.pooled(share, HALF).items():
            yield _Feature(8 * values, reach)


def _shapes(pyramid: Pyramid, octave: int, around: _Surroundings) -> Iterator[_Feature]:
    """How much of one octave is edges, dark spots and bright spots, and how aligned the edges are."""
    octaves = pyramid.octaves
    means = _stencil_means(pyramid.mean[octave], octaves, octave)
    blurred = gaussian(means, (0.4, 0.4, 0.4))
    slope, dark, bright, along, aslant = (octaves.pooled(values, CELL) for values in blurred)
    for reach in _NEAR:
        edges = slope[reach] + _FLOOR / 2
        yield _Feature(2 * np.log(edges / around.contrast[reach]) + 1, reach)
        for spots in (dark, bright):
            yield _Feature(np.log((spots[reach] + _FLOOR / 8) / edges) + 2, reach)
        yield _Feature(5 * np.sqrt(np.square(along[reach]) + np.square(aslant[reach])) / edges, reach)


def _extremes(pyramid: Pyramid, around: _Surroundings) -> Iterator[_Feature]:
    """The brightest and the darkest nearby, and the closing and the opening, against the surroundings."""
    octaves = pyramid.octaves
    for octave, doublings, reach in ((2, 1, CELL), (2, 2, CELL + 1), (3, 2, CELL + 2)):
        for first, second in ((np.maximum, np.minimum), (np.minimum, np.maximum)):
            extreme = spread(pyramid.mean[octave], first, doublings)
            for values in (extreme, spread(extreme, second, doublings)):
                in_cells = octaves.pooled(values, octave, CELL)[CELL]
                yield _Feature(0.7 * (in_cells - around.level[_WIDE]) / around.contrast[_WIDE], reach, is_local=False)


def _colour(pyramid: Pyramid, channel: Array, grey: _Surroundings) -> Iterator[_Feature]:
    """How a channel differs from the mean, and how far that goes beyond what the level predicts."""
    octaves = pyramid.octaves
    tint = _Surroundings.of(octaves.climb(channel - pyramid.mean[HALF], HALF, _WIDE), octaves)
    together = octaves.pooled(tint.detail * np.sign(grey.detail), HALF, _WIDE)
    usual = together[_WIDE] / grey.contrast[_WIDE]
    for reach in _NEAR:
        above = tint.level[reach] - tint.level[_WIDE]
        slope = together[reach] / grey.contrast[reach]
        yield _Feature(15 * tint.level[reach], reach)
        yield _Feature(4 * tint.level[reach] / (np.abs(1 - grey.level[reach]) + np.float32(0.1)), reach)
        yield _Feature(above / tint.contrast[_WIDE], reach, is_local=False)
        yield _Feature(2 * np.log(tint.contrast[reach] / grey.contrast[reach]) + 2, reach)
        yield _Feature(8 * slope, reach)
        yield _Feature(12 * (slope - usual), reach, is_local=False)
        yield _Feature(
            1.5 * (above - usual * (grey.level[reach] - grey.level[_WIDE])) / tint.contrast[_WIDE],
            reach,
            is_local=False,
        )


def _stencil_means(values: Array, octaves: Octaves, octave: int) -> Array:
    """The (5, z, y, x) means of `_add_stencils` over each cell."""
    cells = -(-np.array(octaves.shape) // octaves.steps(CELL))
    ratios = np.floor_divide(octaves.steps(CELL), octaves.steps(octave))
    z, y, x = (
        np.append((np.arange(count) * ratio - ratio // 2).clip(0), length)
        for count, ratio, length in zip(cells, ratios, values.shape, strict=True)
    )
    means = np.empty((5, *cells), np.float32)
    values = kernel_array(values)

    def rows(start: int, stop: int) -> None:
        _add_stencils(values, z, y, x, start, stop, np.empty((5, values.shape[2]), np.float32), means)

    over_spans(rows, int(cells[0] * cells[1]), int(_PIXELS_PER_TASK * cells[0] * cells[1] // values.size))
    return means


@kernel
def _add_stencils(
    values: Array, slices: Array, rows: Array, columns: Array, start: int, stop: int, sums: Array, means: Array
) -> None:
    """In each slice: the slope, the curvature of dark and of bright spots, and the slope's doubled angle as a vector.

    Cells lie between the consecutive `slices`, `rows` and `columns`.
    """
    _, height, width = values.shape
    zero, half, tiny = np.float32(0), np.float32(0.5), np.float32(3e-3)
    for line in range(start, stop):
        i, j = line // (len(rows) - 1), line % (len(rows) - 1)
        for kind in range(5):
            for x in range(width):
                sums[kind, x] = 0
        for z in range(slices[i], slices[i + 1]):
            for y in range(rows[j], rows[j + 1]):
                up, here, below = values[z, y - (y > 0)], values[z, y], values[z, y + (y + 1 < height)]
                for x in range(width - 2):
                    down = (below[x + 1] - up[x + 1]) * half
                    across = (here[x + 2] - here[x]) * half
                    bend_y = (below[x + 1] + up[x + 1]) * half - here[x + 1]
                    bend_x = (here[x + 2] + here[x]) * half - here[x + 1]
                    twist = (below[x + 2] - below[x] - up[x + 2] + up[x]) * half * half
                    slope = np.sqrt(down * down + across * across)
                    unequal = np.sqrt((bend_y - bend_x) * (bend_y - bend_x) + twist * twist)
                    dark, bright = bend_y + bend_x - unequal, -bend_y - bend_x - unequal
                    sums[0, x + 1] += slope
                    sums[1, x + 1] += dark if dark > zero else zero
                    sums[2, x + 1] += bright if bright > zero else zero
                    sums[3, x + 1] += (down * down - across * across) / (slope + tiny)
                    sums[4, x + 1] += (down + down) * across / (slope + tiny)
        lines = (slices[i + 1] - slices[i]) * (rows[j + 1] - rows[j])
        for kind in range(5):
            sums[kind, 0], sums[kind, width - 1] = sums[kind, int(width > 1)], sums[kind, width - 1 - (width > 1)]
            for k in range(len(columns) - 1):
                total = zero
                for x in range(columns[k], columns[k + 1]):
                    total += sums[kind, np.uint64(x)]
                means[kind, i, j, k] = total / (lines * (columns[k + 1] - columns[k]))
