"""The distance between lists of histograms, and its weights by the triplet method (section 4.1; Frome et al. 2007)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .._parallel import serial_blas
from ..image import Array

Judgements = Mapping[tuple[str, str], bool]
"""Whether two cases are similar. Each pair is there once, with its names in sorted order."""

_HINGE_MARGIN = 0.25  # of the mean unweighted distance within the triplets
_PAIR_COST = 20.0  # what one judged pair counts against the pull towards uniform weights
_MAX_TRIPLETS = 20_000


@dataclass(frozen=True, eq=False)
class Histograms:
    """Each case's histograms end to end in a row of `bins`, and in `groups` the histogram that each bin is part of."""

    bins: Array
    groups: Array

    @classmethod
    def stack(cls, cases: list[list[Array]]) -> "Histograms":
        """From a list of histograms for each case."""
        sizes = [len(one) for one in cases[0]]
        return cls(np.array([np.concatenate(case) for case in cases], float), np.repeat(np.arange(len(sizes)), sizes))

    def distances(self, query: Array, weights: Array) -> Array:
        """The weighted histogram intersection distance from one row to every case, from 0 to 1 at weights of 1."""
        return (_bin_distances(self.bins, query) * weights).sum(axis=1) / (self.groups[-1] + 1)


def normalized(counts: Array) -> Array:
    """Scaled to sum to 1, and flat where nothing was counted."""
    total = counts.sum()
    return counts / total if total > 0 else np.full(counts.shape, 1 / counts.size)


def _bin_distances(first: Array, second: Array) -> Array:
    """What each bin holds outside the intersection. Over one histogram this sums to 1 − Σ min(first, second)."""
    return (first + second) / 2 - np.minimum(first, second)


def learn_weights(histograms: Histograms, relations: Array) -> Array:
    """Non-negative weights of mean 1 that put dissimilar cases a margin further from a query than similar ones.

    A bin's weight is its histogram's plus its own, so that a few judgements move whole histograms and many can single
    out bins. Both are pulled towards uniform weights, which is the answer without triplets.
    """
    from scipy.optimize import minimize

    bins = histograms.bins
    groups = histograms.groups
    query, similar, dissimilar = _find_triplets(relations).T
    near, far = _bin_distances(bins[query], bins[similar]), _bin_distances(bins[query], bins[dissimilar])
    if not (far - near).any():
        return np.ones(len(groups))
    spread = np.hstack([np.eye(groups[-1] + 1)[groups], np.eye(len(groups))])  # from the unknowns to bins' weights
    uniform = np.append(np.ones(groups[-1] + 1), np.zeros(len(groups)))
    cost = _PAIR_COST * np.count_nonzero(relations) / 2 / len(query)

    with serial_blas():
        gaps = (far - near) @ spread / ((far + near).sum(axis=1).mean() / 2)

        def loss(unknowns: Array) -> tuple[float, Array]:
            short = np.maximum(_HINGE_MARGIN - gaps @ unknowns, 0)
            moved = unknowns - uniform
            return moved @ moved / 2 + cost * short @ short, moved - 2 * cost * short @ gaps

        weights = spread @ minimize(loss, uniform, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(uniform)).x
    # Judgements that contradict every feature leave no weight, and so no ranking.
    return weights / weights.mean() if weights.any() else np.ones(len(groups))


def judgement_key(first: str, second: str) -> tuple[str, str]:
    """The key of two cases in `Judgements`."""
    return min(first, second), max(first, second)


def relation_matrix(names: Sequence[str], judgements: Judgements) -> Array:
    """A symmetric matrix: 1 for similar, -1 for dissimilar and 0 for not judged."""
    places = {name: place for place, name in enumerate(names)}
    matrix = np.zeros((len(names), len(names)), np.int8)
    for (first, second), similar in judgements.items():
        matrix[places[first], places[second]] = 1 if similar else -1
    return matrix + matrix.T


def find_queries(relations: Array) -> Array:
    """The cases that have both a similar and a dissimilar one."""
    return np.flatnonzero((relations > 0).any(axis=1) & (relations < 0).any(axis=1))


def _find_triplets(relations: Array) -> Array:
    """(query, similar, dissimilar) rows: all of them, or a seeded sample that gives each query an equal share."""
    rng = np.random.default_rng(0)
    found = [np.empty((0, 3), int)]
    queries = find_queries(relations)
    for query in queries:
        near, far = np.flatnonzero(relations[query] > 0), np.flatnonzero(relations[query] < 0)
        total = len(near) * len(far)
        chosen = rng.choice(total, min(total, max(_MAX_TRIPLETS // len(queries), 1)), replace=False)
        found.append(np.column_stack([np.full(len(chosen), query), near[chosen // len(far)], far[chosen % len(far)]]))
    return np.concatenate(found)
