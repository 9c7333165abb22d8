"""The painted regions of all training images, as rows for an SVM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..image import Array
from .strokes import PaintedRegions

_MOST_ROWS = 6000


@dataclass(frozen=True)
class Examples:
    """A capped choice of painted regions from each image, in which the classes count about equally."""

    painted: list[PaintedRegions]
    classes: Array
    importance: Array

    @classmethod
    def choose(cls, painted: Sequence[PaintedRegions], dense: bool, object_classes: tuple[int, ...]) -> "Examples":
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
        # A full mask shows how common each class really is. Strokes do not, but objects are usually the rarer.
        totals = np.bincount(classes, importance)[classes]
        importance = importance / (totals**0.25 if dense else totals * (1 + np.isin(classes, object_classes)))
        return cls(chosen, classes, importance / importance.sum())

    @property
    def penalty(self) -> float:
        """The SVM's price of errors. More examples can carry a more intricate boundary."""
        return float(max(len(self.classes), 500))

    def rows(self, tables: Sequence[Array]) -> Array:
        """Gather the examples' rows from one table of all regions for each image."""
        return np.concatenate([table[part.regions] for table, part in zip(tables, self.painted, strict=True)])
