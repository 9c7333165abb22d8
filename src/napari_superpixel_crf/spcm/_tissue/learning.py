"""Learning classes from painted regions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._learning.network import NOISE_ROWS, Committee, Schedule
from ...regions._filters import CoarseGrid
from .examples import Examples
from .features import CELL
from .intensity import Intensity
from .view import View

_MEMBERS = 4
_SCHEDULE = Schedule(hidden=12, steps=200, noise=0.3)
_COARSE_PENALTY = 0.55  # the scale of a feature for each octave above the cells'
_MIXING = 0.3  # of the differences between any two cells
_SUREST = 5.0


@dataclass(frozen=True)
class RegionModel:
    """A committee with an output for each class, and the kind of image that it reads."""

    intensity: Intensity
    ndim: int
    channel_names: tuple[str, ...]
    committee: Committee

    def evidence(self, view: View) -> list[CoarseGrid]:
        """Each class's log probability, up to a constant."""
        # Each output is the odds of its class against the rest, so two of them count the evidence twice.
        odds = self.committee.log_odds(view.features().table).clip(-_SUREST, _SUREST) / 2
        return [view.octaves.grid(row) for row in odds]


def learn(examples: Examples) -> Committee:
    rows = examples.rows
    pairs = np.random.default_rng(0).integers(len(examples.others), size=(2, NOISE_ROWS))
    first, second = examples.others[pairs].astype(np.float32)
    return Committee.fit(
        rows,
        examples.classes[:, np.newaxis] == np.arange(len(examples.values)),
        examples.weights,
        np.full(len(rows), -1),
        _MEMBERS,
        _COARSE_PENALTY ** (examples.reaches - CELL),
        _SCHEDULE,
        rows[:0],
        examples.drift + _MIXING * (first - second) / 2**0.5,
    )
