"""Whether a place looks like anything that was painted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...image import Array
from ...regions._filters import CoarseGrid, every, gaussian
from .examples import Examples
from .features import CELL, Octaves
from .view import View

BLANK = 0.004
"""A contrast, in windows, above which nothing is taken for glass."""

_BLANK_SHARE = 0.2  # of a class's usual contrast
_MOST_ROWS = 2000
_CENTRES = 32  # of each class
_DRIFT = 2.0  # times the usual
_LEAST_SPREAD = 6.0  # in the table's levels
_FARTHEST = 0.85  # in standard deviations, as the root mean square over the features
_FARTHEST_COLOUR = 1.0
_DOUBT = 1.5  # few examples understate how a class varies


@dataclass(frozen=True)
class Familiar:
    """A place is too blank for a class below that class's `least_contrast`, and strange beyond any reach."""

    least_contrast: Array
    reaches: list[Reach]

    @classmethod
    def fit(cls, examples: Examples) -> Familiar:
        """One reach is for the local features, and one for the plain colour, which they would drown."""
        rows, weights = examples.rows, examples.weights
        rng = np.random.default_rng(0)
        few = rows[rng.choice(len(rows), _MOST_ROWS, p=weights / weights.sum())].astype(np.float32)
        # A difference counts little if painted cells differ so among themselves, or if a stain's drift explains it.
        covariance = np.cov(few.T) + _DRIFT**2 * np.cov(examples.drift.T) + _LEAST_SPREAD**2 * np.eye(rows.shape[1])
        members = [np.flatnonzero(examples.classes == number) for number in range(len(examples.values))]
        chosen = np.concatenate([rng.choice(own, _CENTRES, p=weights[own] / weights[own].sum()) for own in members])
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)) / (1 + _DOUBT / np.sqrt(len(rows)))
        reaches = []
        for count, farthest in ((examples.n_local, _FARTHEST), (examples.n_channels, _FARTHEST_COLOUR)):
            projection = (whitening[:count, :count] / (farthest * np.sqrt(count))).astype(np.float32)
            reaches.append(Reach(projection, rows[chosen, :count] @ projection.T))
        usual = np.array([np.median(examples.contrast[own]) for own in members])
        return cls(np.minimum(BLANK, _BLANK_SHARE * usual), reaches)

    def strangeness(self, view: View) -> Array:
        """For each superpixel. Above 1, it is unlike every class."""
        table = view.features().table
        distances = (view.regions().means(reach.distances(table, view.octaves)) for reach in self.reaches)
        return np.max([np.zeros(view.regions().graph.n, np.float32), *distances], axis=0)


@dataclass(frozen=True)
class Reach:
    """`projection` takes the first few features to a space in which familiar ones lie within 1 of a centre."""

    projection: Array
    centres: Array

    def distances(self, table: Array, octaves: Octaves) -> CoarseGrid:
        """The distance to the nearest centre, at every second cell and averaged over its neighbours."""
        count = len(self.projection)
        skips = np.floor_divide(octaves.steps(CELL + 1), octaves.steps(CELL)).tolist()
        cells = table[:count].reshape(count, *octaves.grid(table[0]).values.shape)[:, *every(skips)]
        points = self.projection @ cells.reshape(count, -1).astype(np.float32)
        squares = np.square(self.centres).sum(axis=1, keepdims=True) - 2 * self.centres @ points
        nearest = octaves.grid(np.sqrt((squares.min(axis=0) + np.einsum("ij,ij->j", points, points)).clip(0)), CELL + 1)
        return nearest.with_values(gaussian(nearest.values, (1, 1, 1)))
