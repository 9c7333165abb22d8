"""Colour and texture around each cell of a grid. Every reach is bounded, so a tile has the features of the whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._parallel import thread_map
from ...image import Array
from ...regions._filters import CoarseGrid, Steps, gaussian, whole_box

CELL_OCTAVE = 3
_TOP = 6
_LEVELS_PER_UNIT = 24
_FLOOR = np.float32(2e-3)


@dataclass(frozen=True)
class Octaves:
    """Octave o is sampled about 2**o of the finest pixel steps apart, and blurred by half of that."""

    voxel: tuple[float, ...]
    shape: tuple[int, ...]

    def steps(self, octave: int) -> Steps:
        return tuple(
            1 << max(round(octave - np.log2(step)), 0) if length > 1 else 1
            for step, length in zip(self.voxel, self.shape, strict=True)
        )

    def climb(self, cells: CoarseGrid, octave: int, last: int) -> dict[int, CoarseGrid]:
        """The octaves from `octave`, which is given, up to `last`."""
        rungs = {octave: cells}
        for lower in range(octave, last):
            sigmas = tuple(2**lower / step for step in self.voxel)
            rungs[lower + 1] = rungs[lower].coarser(sigmas, self.steps(lower + 1), (0, 0, 0))
        return rungs

    def at(self, cells: CoarseGrid, octave: int = CELL_OCTAVE) -> Array:
        return cells.at(whole_box(self.shape, self.steps(octave)))


@dataclass(frozen=True)
class CellFeatures:
    """The (features, cells) `table` in 8 bits, and each feature's `scales`: less for those that a stain changes."""

    table: Array
    scales: Array
    octaves: Octaves

    def grid(self, values: Array) -> CoarseGrid:
        steps = self.octaves.steps(CELL_OCTAVE)
        return CoarseGrid(values.reshape(-(-np.array(self.octaves.shape) // steps)), steps)


def tile_steps(voxel: tuple[float, ...]) -> Steps:
    """Those of the coarsest grid."""
    return Octaves(voxel, (2, 2, 2)).steps(_TOP)


def cell_features(planes: Array, octaves: Octaves) -> CellFeatures:
    def of_plane(plane: Array) -> list[Array]:
        return list(_features(plane, octaves))

    rows = [row for group in thread_map(of_plane, planes) for row in group]
    table = np.rint((np.stack(rows).reshape(len(rows), -1) * _LEVELS_PER_UNIT).clip(-127, 127)).astype(np.int8)
    return CellFeatures(table, np.ones(len(table)), octaves)


def _features(plane: Array, octaves: Octaves) -> Iterator[Array]:
    rungs = octaves.climb(CoarseGrid(plane, (1, 1, 1)), 0, _TOP)
    for octave in (3, 5):
        yield 4 * octaves.at(rungs[octave])
    for octave in range(4):
        band = rungs[octave].values - gaussian(rungs[octave].values, (0, 1, 1))
        for energy in (np.maximum(band, 0), np.maximum(-band, 0)):
            pooled = octaves.climb(rungs[octave].with_values(energy), octave, 5)
            for reach in (3, 5):
                yield np.log(octaves.at(pooled[reach]) + _FLOOR) + 4
