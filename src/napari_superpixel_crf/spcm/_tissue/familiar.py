"""Whether a place looks like anything that was painted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...image import Array


@dataclass(frozen=True)
class Familiar:
    """`projection` takes features to a space in which familiar ones lie within 1 of one of the `centres`."""

    projection: Array
    centres: Array

    @classmethod
    def fit(cls, rows: Array, classes: Array) -> Familiar:
        projection = np.diag(1 / (rows.std(axis=0) + 12) / (4 * np.sqrt(rows.shape[1]))).astype(np.float32)
        return cls(projection, np.array([projection @ rows[classes == k].mean(axis=0) for k in np.unique(classes)]))

    def strangeness(self, table: Array) -> Array:
        points = self.projection @ table.astype(np.float32)
        squares = (self.centres**2).sum(axis=1, keepdims=True) - 2 * self.centres @ points
        return np.sqrt(np.maximum(squares.min(axis=0) + np.einsum("ij,ij->j", points, points), 0))
