"""Whether a place looks like anything that was painted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...image import Array
from ...regions._filters import CoarseGrid, every, gaussian
from .features import CELL, Octaves

_MOST_ROWS = 2000
_CENTRES = 32  # of each class
_DRIFT = 2.0  # times the usual
_LEAST_SPREAD = 6.0  # in the table's levels
_FARTHEST = 1.1  # in standard deviations, as the root mean square over all features
_FARTHEST_COLOUR = 1.0
_DOUBT = 1.5  # few examples understate how a class varies


@dataclass(frozen=True)
class Familiar:
    """`projection` takes the first few features to a space in which familiar ones lie within 1 of one of the `centres`."""

    projection: Array
    centres: Array

    @classmethod
    def fit(cls, rows: Array, classes: Array, weights: Array, drift: Array, n_channels: int) -> list[Familiar]:
        """One for all features, and one for the plain colour, which among them all would count too little."""
        rng = np.random.default_rng(0)
        few = rows[rng.choice(len(rows), _MOST_ROWS, p=weights / weights.sum())].astype(np.float32)
        # A difference counts little if painted cells differ so among themselves, or if a stain's drift explains it.
        covariance = np.cov(few.T) + _DRIFT**2 * np.cov(drift.T) + _LEAST_SPREAD**2 * np.eye(rows.shape[1])
        members = (np.flatnonzero(classes == number) for number in range(classes.max() + 1))
        chosen = np.concatenate([rng.choice(own, _CENTRES, p=weights[own] / weights[own].sum()) for own in members])
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)) / (1 + _DOUBT / np.sqrt(len(rows)))
        found = []
        for count, farthest in ((len(covariance), _FARTHEST), (n_channels, _FARTHEST_COLOUR)):
            projection = (whitening[:count, :count] / (farthest * np.sqrt(count))).astype(np.float32)
            found.append(cls(projection, rows[chosen, :count] @ projection.T))
        return found

    def strangeness(self, table: Array, octaves: Octaves) -> CoarseGrid:
        """The distance to the nearest centre, at every second cell and averaged over its neighbours."""
        count = len(self.projection)
        skips = np.floor_divide(octaves.steps(CELL + 1), octaves.steps(CELL)).tolist()
        cells = table[:count].reshape(count, *octaves.grid(table[0]).values.shape)[:, *every(skips)]
        points = self.projection @ cells.reshape(count, -1).astype(np.float32)
        squares = np.square(self.centres).sum(axis=1, keepdims=True) - 2 * self.centres @ points
        nearest = octaves.grid(np.sqrt((squares.min(axis=0) + np.einsum("ij,ij->j", points, points)).clip(0)), CELL + 1)
        return nearest.with_values(gaussian(nearest.values, (1, 1, 1)))
