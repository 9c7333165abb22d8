"""The painted regions of all training images, as rows for an SVM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..image import Array
from ..tune import T
from .strokes import PaintedRegions

_MOST_ROWS = 6000


@dataclass(frozen=True)
class Examples:
    """A capped choice of painted regions from each image, in which the classes count about equally."""

    painted: list[PaintedRegions]
    classes: Array
    importance: Array

    @classmethod
    def choose(cls, painted: Sequence[PaintedRegions], dense: bool) -> "Examples":
        rng = np.random.default_rng(0)
        values = np.unique(np.concatenate([part.classes for part in painted]))
        most = max(T("most", _MOST_ROWS) // (len(painted) * len(values)), 8)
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
        # A full mask shows how common each class really is; strokes only show how much was painted.
        totals = np.bincount(classes, importance)
        importance = importance / totals[classes] ** (0.25 if dense else 1)
        return cls(chosen, classes, importance / importance.sum())

    def rows(self, tables: Sequence[Array]) -> Array:
        """Gather the examples' rows from one table of all regions for each image."""
        return np.concatenate([table[part.regions] for table, part in zip(tables, self.painted, strict=True)])
