"""What superpixels' means leave out: patterns of single pixels, and where in the image things lie.

A small image has few superpixels, but enough pixels for these. All are measured within slices.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from ..image import Array
from ..regions._filters import gaussian
from ..regions._graph import RegionGraph

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NEIGHBOURS = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))  # around a 3 × 3 square, in turn
_CLEAR_STEP = 0.02  # of the intensity window
_CONTRAST_OCTAVES = (-9, -1)  # of the intensity window
_SHAPE_LEVELS = 8  # the grey levels at which patterns' shapes are counted apart
_JOINT_BINS = (16, 8)  # of grey level and contrast
_FINER = 2  # those are counted in narrower bins, and then shared between the two nearest
_DIRECTIONS = 8
_CELLS = 4  # along each axis, and from the centre outwards
_OUTER_RING = 0.6  # of the image's side


@dataclass(frozen=True)
class Patterns:
    """A row for each superpixel: sparse counts of its pixels' codes, its slope in each direction, and its (y, x)."""

    counts: list[csr_array]
    slopes: Array
    places: Array

    @classmethod
    def find(cls, grey: Array, graph: RegionGraph) -> Patterns:
        """From (z, y, x) grey levels whose window has the length 1."""
        from scipy.sparse import csr_array

        labels = graph.labels.ravel()
        ones = np.ones(len(labels), np.float32)
        counts = [csr_array((ones, (labels, codes.ravel())), (graph.n, n)) for codes, n in _pixel_codes(grey)]
        return cls(counts, _directed_slopes(grey, graph), graph.centroids[:, 1:])

    def subset(self, keep: Array) -> Patterns:
        """The superpixels that the boolean `keep` selects."""
        rows = np.flatnonzero(keep)
        return Patterns([counts[rows] for counts in self.counts], self.slopes[rows], self.places[rows])

    def blocks(self, features: Array) -> list[Array]:
        """Three histograms of codes; then the superpixels' `features` in rings and in cells, and slopes in cells."""
        totals = [np.ones(counts.shape[0], np.float32) @ counts for counts in self.counts]
        brighter, darker, shapes, joint = (total / max(total.sum(), 1) for total in totals)
        levels, contrasts = (_shares((np.arange(_FINER * n) + 0.5) / (_FINER * n), n) for n in _JOINT_BINS)
        joint = levels.T @ joint.reshape(len(levels), -1) @ contrasts
        rings, cells = _rings_and_cells(self.places)
        blocks = [
            np.sqrt(np.concatenate([brighter, darker])),
            np.sqrt(shapes),
            np.sqrt(joint),
            rings.T @ features,
            cells.T @ features,
            np.sqrt(cells.T @ self.slopes),
        ]
        return [block.ravel() for block in blocks]


def _pixel_codes(grey: Array) -> list[tuple[Array, int]]:
    """Four codes for each pixel, each with the number of its values.

    They say which neighbours are clearly brighter, and clearly darker (a local ternary pattern); the shape of its local
    binary pattern, with its grey level; and its contrast, with its grey level.
    """
    _, height, width = grey.shape
    padded = np.pad(grey, ((0, 0), (1, 1), (1, 1)), "reflect")
    brighter, darker, binary = np.zeros((3, *grey.shape), np.uint8)
    contrast = np.full_like(grey, 2.0 ** _CONTRAST_OCTAVES[0])
    for bit, (y, x) in enumerate(_NEIGHBOURS):
        step = padded[:, y : y + height, x : x + width] - grey
        for code, is_set in ((brighter, step > _CLEAR_STEP), (darker, step < -_CLEAR_STEP), (binary, step >= 0)):
            code += is_set * np.uint8(1 << bit)
        contrast += np.abs(step) / len(_NEIGHBOURS)
    low, high = _CONTRAST_OCTAVES
    n_levels, n_contrasts = (_FINER * n for n in _JOINT_BINS)
    joint = _bin(grey, n_levels) * n_contrasts + _bin((np.log2(contrast) - low) / (high - low), n_contrasts)
    shapes = _shape_of_pattern()
    return [
        (brighter, 256),
        (darker, 256),
        (shapes[binary] * _SHAPE_LEVELS + _bin(grey, _SHAPE_LEVELS), (int(shapes.max()) + 1) * _SHAPE_LEVELS),
        (joint, n_levels * n_contrasts),
    ]


@cache
def _shape_of_pattern() -> Array:
    """For each pattern of eight bits, a number that it shares with its turns and mirror images."""
    rings = [f"{pattern:08b}" for pattern in range(256)]
    least = [min(own[turn:] + own[:turn] for own in (ring, ring[::-1]) for turn in range(8)) for ring in rings]
    return np.unique(least, return_inverse=True)[1].astype(np.int16)


def _bin(values: Array, count: int) -> Array:
    return (values * count).clip(0, count - 1).astype(np.int16)


def _directed_slopes(grey: Array, graph: RegionGraph) -> Array:
    """Each superpixel's mean slope, shared among the directions near its own."""
    down, right = np.gradient(gaussian(grey, [0, 1, 1]), axis=(1, 2))
    square = down**2 + right**2 + np.float32(1e-12)
    columns = []
    for angle in np.arange(_DIRECTIONS, dtype=np.float32) * np.float32(2 * np.pi / _DIRECTIONS):
        along = np.maximum(down * np.sin(angle) + right * np.cos(angle), 0)
        columns.append(graph.means((along * along * along / square)[np.newaxis]))
    return np.hstack(columns)


def _rings_and_cells(places: Array) -> tuple[Array, Array]:
    """Each place's weight in the mean of each ring about the centre, and of each cell of a grid, over their extent."""
    if len(places):
        places = (places - places.min(axis=0) + 0.5) / (np.ptp(places, axis=0) + 1)
    rings = _shares(np.hypot(*(places - 0.5).T) / _OUTER_RING, _CELLS)
    cells = np.einsum("ni,nj->nij", *(_shares(axis, _CELLS) for axis in places.T)).reshape(-1, _CELLS**2)
    return rings / (rings.sum(axis=0) + 1e-6), cells / (cells.sum(axis=0) + 1e-6)


def _shares(values: Array, count: int) -> Array:
    """Share each value, from 0 to 1, between the two nearest of `count` bins."""
    positions = (values * count - 0.5).clip(0, count - 1)
    return np.maximum(1 - np.abs(positions[:, np.newaxis] - np.arange(count)), 0).astype(np.float32)
