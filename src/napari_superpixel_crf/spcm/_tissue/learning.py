"""Learning classes from painted regions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._learning.network import NOISE_ROWS, Committee, Schedule
from ...image import Array
from ...regions._filters import CoarseGrid, nearest_cells
from .familiar import Familiar
from .features import CELL
from .intensity import Intensity
from .view import View

_MEMBERS = 4
_SCHEDULE = Schedule(hidden=12, steps=200, noise=1.0)
_MOST_PIXELS = 200_000  # of one image's strokes
_MOST_CELLS = 3000  # of one class in one image
_UNPAINTED = 400  # cells of each image
_COARSE_PENALTY = 0.55  # the scale of a feature for each octave above the cells'
_EVENNESS = 0.7  # 1 would give every image the same say in a class, however little of it is painted
_MIXING = 0.3  # of the differences between any two cells
_SUREST = 5.0


@dataclass(frozen=True)
class Examples:
    """The painted cells of one image: (n, features) `rows`, and each one's class and contrast. `others` are any cells."""

    rows: Array
    classes: Array
    contrast: Array
    others: Array

    @classmethod
    def of(cls, view: View, where: Array, classes: Array) -> Examples:
        """From flat indices into the view, and the class that is painted at each."""
        table, _ = view.features()
        cells = nearest_cells(where, view.octaves.shape, view.octaves.steps(CELL))
        kept = []
        for value in np.flatnonzero(np.bincount(classes)):
            own = np.flatnonzero(classes == value)
            own = own[:: (1 + len(own) // _MOST_PIXELS) | 1]
            own = own[np.unique(cells[own], return_index=True)[1]]
            kept.append(own[:: 1 + len(own) // _MOST_CELLS])
        chosen = np.concatenate(kept)
        regions = view.regions()
        others = table[:, np.random.default_rng(0).integers(table.shape[1], size=_UNPAINTED)].T
        return cls(table[:, cells[chosen]].T, classes[chosen], regions.contrast[regions.at(where[chosen])], others)


@dataclass(frozen=True)
class RegionModel:
    """A committee with an output for each class, and the kind of image that it reads."""

    intensity: Intensity
    ndim: int
    channel_names: tuple[str, ...]
    committee: Committee
    familiar: list[Familiar]

    def evidence(self, view: View) -> tuple[list[CoarseGrid], CoarseGrid]:
        """Each class's log probability, up to a constant, and the strangeness."""
        table, _ = view.features()
        # Each output is the odds of its class against the rest, so two of them count the evidence twice.
        odds = self.committee.log_odds(table).clip(-_SUREST, _SUREST) / 2
        grids = [part.strangeness(table, view.octaves) for part in self.familiar]
        strangeness = grids[0].with_values(np.max([cells.values for cells in grids], axis=0))
        return [view.octaves.grid(row) for row in odds], strangeness


def learn(examples: list[Examples], reaches: Array, drift: Array, n_channels: int) -> tuple[Committee, list[Familiar]]:
    """`reaches` has the octave of each feature, and `drift` has changes of them that mean nothing."""
    rows = np.concatenate([part.rows for part in examples])
    classes = np.unique(np.concatenate([part.classes for part in examples]), return_inverse=True)[1]
    weights = np.concatenate([np.bincount(part.classes)[part.classes] ** -_EVENNESS for part in examples])
    weights /= np.bincount(classes, weights)[classes]
    others = np.concatenate([part.others for part in examples]).astype(np.float32)
    first, second = others[np.random.default_rng(0).integers(len(others), size=(2, NOISE_ROWS))]
    committee = Committee.fit(
        rows,
        classes[:, np.newaxis] == np.arange(classes.max() + 1),
        weights,
        np.full(len(rows), -1),
        _MEMBERS,
        _COARSE_PENALTY ** (reaches - CELL),
        _SCHEDULE,
        rows[:0],
        drift + _MIXING * (first - second) / 2**0.5,
    )
    return committee, Familiar.fit(rows, classes, weights, drift, n_channels)
