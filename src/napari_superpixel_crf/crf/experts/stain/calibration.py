"""Calibrated channels, such as CT in HU and PET in SUV, whose absolute level counts."""

from dataclasses import dataclass

import numpy as np

from ....image import Array
from ...prepared import Level
from ...strokes import PaintedRegions

_QUANTILES = np.linspace(0.02, 0.98, 9)


@dataclass(frozen=True)
class Calibration:
    """The calibrated channels, and for each the quantiles of its painted values.

    A value's rank among them resolves the few units between two soft tissues as finely as the thousand from there to
    air, and a lesion hotter than any painted one is simply the hottest.
    """

    channels: Array
    knots: Array

    @classmethod
    def fit(cls, levels: list[Level], painted: list[PaintedRegions], units: tuple[str, ...]) -> "Calibration":
        channels = np.flatnonzero([bool(unit) for unit in units])
        pairs = zip(levels, painted, strict=True)
        values = np.concatenate([level.low + level.span * level.colours[part.regions] for level, part in pairs])
        classes = np.concatenate([part.classes for part in painted])
        weights = 1 / np.bincount(classes)[classes]
        knots = [np.quantile(values[:, c], _QUANTILES, weights=weights, method="inverted_cdf") for c in channels]
        return cls(channels, np.reshape(knots, (len(channels), len(_QUANTILES))))

    def ranks(self, level: Level, colours: Array) -> Array:
        """From -1 to 1, for each calibrated channel of these (n, channels) colours."""
        ranks = np.empty((len(colours), len(self.channels)), np.float32)
        for column, (channel, knots) in enumerate(zip(self.channels, self.knots, strict=True)):
            scaled = (knots - level.low[channel]) / level.span[channel]
            ranks[:, column] = np.interp(colours[:, channel], scaled, np.linspace(-1, 1, len(knots)))
        return ranks
