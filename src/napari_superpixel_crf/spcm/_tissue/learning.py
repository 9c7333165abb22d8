"""Learning classes from painted regions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._learning.network import Committee, Schedule
from ...image import Array
from ...regions._filters import CoarseGrid, nearest_cells
from .familiar import Familiar
from .features import CELL_OCTAVE
from .intensity import Intensity
from .view import View

_MEMBERS = 4
_MOST_PIXELS = 40_000


@dataclass(frozen=True)
class Examples:
    """The painted cells of one image: (n, features) rows, and each one's class and contrast."""

    rows: Array
    classes: Array
    contrast: Array
    scales: Array

    @classmethod
    def of(cls, view: View, strokes: Array) -> Examples:
        features = view.features()
        where = np.flatnonzero(strokes)
        where = where[:: (1 + len(where) // _MOST_PIXELS) | 1]
        classes = strokes.take(where)
        where = view.places(where, strokes.shape)
        cells = nearest_cells(where, view.octaves.shape, view.octaves.steps(CELL_OCTAVE))
        _, firsts = np.unique(cells * 64 + classes, return_index=True)
        regions = view.regions()
        contrast = regions.contrast[regions.at(where[firsts])]
        return cls(features.table[:, cells[firsts]].T, classes[firsts], contrast, features.scales)


@dataclass(frozen=True)
class RegionModel:
    """A committee with an output for each class, and the kind of image that it reads."""

    intensity: Intensity
    ndim: int
    channel_names: tuple[str, ...]
    committee: Committee
    familiar: Familiar

    def evidence(self, view: View) -> tuple[list[CoarseGrid], CoarseGrid]:
        """Each class's log odds, and the strangeness."""
        features = view.features()
        odds = self.committee.log_odds(features.table).clip(-5, 5) / 2
        return [features.grid(row) for row in odds], features.grid(self.familiar.strangeness(features.table))


def learn(examples: list[Examples]) -> tuple[Committee, Familiar]:
    rows = np.concatenate([part.rows for part in examples])
    values, classes, counts = np.unique(
        np.concatenate([part.classes for part in examples]), return_inverse=True, return_counts=True
    )
    targets = classes[:, np.newaxis] == np.arange(len(values))
    committee = Committee.fit(
        rows,
        targets,
        1 / counts[classes],
        np.full(len(rows), -1),
        _MEMBERS,
        examples[0].scales,
        Schedule(16, 200, 0.6),
        rows[:0],
    )
    return committee, Familiar.fit(rows, classes)
