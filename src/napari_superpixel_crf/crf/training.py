"""The painted regions of all training images, as rows for an SVM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..image import Array
from ..learning.tables import Table
from .direction import thin
from .prepared import Level
from .strokes import PaintedRegions

_MOST_ROWS = 6000
_FEW_REGIONS = 12
_LOOKALIKES = 48


def with_lookalikes(levels: list[Level], painted: list[PaintedRegions]) -> list[PaintedRegions]:
    """Give a class that has only a dab some regions of the same colour, or the SVMs would learn the dab's accidents."""
    counts = np.bincount(np.concatenate([part.classes for part in painted]))
    widened = []
    for level, part in zip(levels, painted, strict=True):
        values = np.unique(part.classes)
        if len(values) > 1 and counts[values].min() < _FEW_REGIONS:
            free = thin(np.setdiff1d(np.arange(level.graph.n), part.regions))
            centres = np.array([np.median(level.colours[part.regions[part.classes == v]], axis=0) for v in values])
            distances = np.linalg.norm(level.colours[free, np.newaxis] - centres, axis=2)
            nearest, next_nearest = np.sort(distances, axis=1)[:, :2].T
            for index in np.flatnonzero(counts[values] < _FEW_REGIONS):
                alike = thin(free[(distances[:, index] == nearest) & (2 * nearest < next_nearest)], _LOOKALIKES)
                part = part.plus(alike, values[index], part.cover[part.classes == values[index]].mean() / 4)
        widened.append(part)
    return widened


@dataclass(frozen=True)
class Examples:
    """A capped choice of painted regions from each image, in which the classes count about equally."""

    painted: list[PaintedRegions]
    classes: Array
    importance: Array

    @classmethod
    def choose(
        cls, painted: Sequence[PaintedRegions], dense: bool, object_classes: tuple[int, ...], odds: float
    ) -> "Examples":
        rng = np.random.default_rng(0)
        values = np.unique(np.concatenate([part.classes for part in painted]))
        most = max(_MOST_ROWS // (len(painted) * len(values)), 8)
        chosen, weights = [], []
        for part in painted:
            rows, weight = [], []
            for value in values:
                members = np.flatnonzero(part.classes == value)
                rows.append(np.sort(rng.choice(members, most, replace=False)) if len(members) > most else members)
                weight.append(np.full(len(rows[-1]), len(members) / max(len(rows[-1]), 1)))
            chosen.append(part.take(np.concatenate(rows)))
            weights.append(np.concatenate(weight) * np.minimum(chosen[-1].cover * 3, 1))
        classes, importance = np.concatenate([part.classes for part in chosen]), np.concatenate(weights)
        # A full mask shows how common each class really is. Strokes do not, so they get `odds` against objects.
        # A few dabs cannot overcome such a prior, so it grows with their number.
        totals = np.bincount(classes, importance)[classes]
        rarity = 1 + (odds - 1) * min(len(classes) / 200, 1) ** 2 * np.isin(classes, object_classes)
        importance = importance / (totals**0.25 if dense else totals * rarity)
        return cls(chosen, classes, importance / importance.sum())

    @property
    def penalty(self) -> float:
        """The SVM's price of errors. More examples can carry a more intricate boundary."""
        return float(max(len(self.classes), 500))

    def rows(self, tables: Sequence[Table]) -> Array:
        """Gather the examples' rows from one table of all regions for each image."""
        return np.concatenate([table[part.regions] for table, part in zip(tables, self.painted, strict=True)])
