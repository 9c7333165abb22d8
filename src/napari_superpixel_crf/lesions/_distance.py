"""The distance between lists of histograms, and its weights by the triplet method (section 4.1; Frome et al. 2007)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .._parallel import serial_blas
from ..image import Array


def memberships(values: Array, centres: Array, period: float | None = None) -> Array:
    """The (values, bins) shares with which each value falls to the two nearest bin centres."""
    return np.column_stack([np.interp(values, centres, peak, period=period) for peak in np.eye(len(centres))])


def histogram(values: Array, centres: Array, weights: Array | None = None) -> Array:
    """Shares that sum to 1. Values beyond the outer centres count for those."""
    shares = memberships(values, centres)
    return normalized(shares.sum(axis=0) if weights is None else (shares * weights[:, None]).sum(axis=0))


def normalized(counts: Array) -> Array:
    """Scaled to sum to 1, and flat where nothing was counted."""
    total = counts.sum()
    return counts / total if total > 0 else np.full(counts.shape, 1 / counts.size)


@dataclass(frozen=True, eq=False)
class Histograms:
    """Each case's histograms end to end in a row of `bins`, and in `groups` the histogram that each bin is part of."""

    bins: Array
    groups: Array

    @classmethod
    def stack(cls, cases: list[list[Array]]) -> "Histograms":
        sizes = [len(one) for one in cases[0]]
        return cls(np.array([np.concatenate(case) for case in cases], float), np.repeat(np.arange(len(sizes)), sizes))

    def distances(self, query: Array, weights: Array) -> Array:
        """The weighted histogram intersection distance from one row to every case, from 0 to 1 at weights of 1."""
        return (unshared(self.bins, query) * weights).sum(axis=1) / (self.groups[-1] + 1)


def unshared(first: Array, second: Array) -> Array:
    """What each bin holds outside the intersection. Over one histogram this sums to 1 − Σ min(first, second)."""
    return (first + second) / 2 - np.minimum(first, second)


Judgements = Mapping[tuple[str, str], bool]
"""Whether two cases are similar. Each pair is there once, with its names in sorted order."""

MARGIN = 0.25
"""In units of the mean unweighted distance within the triplets."""
COST = 20.0
"""What one judged pair counts against the pull towards uniform weights."""
MAX_TRIPLETS = 20_000


def pair(first: str, second: str) -> tuple[str, str]:
    """The key of two cases in `Judgements`."""
    return min(first, second), max(first, second)


def relations(names: Sequence[str], judgements: Judgements) -> Array:
    """A symmetric matrix: 1 for similar, -1 for dissimilar and 0 for not judged."""
    places = {name: place for place, name in enumerate(names)}
    matrix = np.zeros((len(names), len(names)), np.int8)
    for (first, second), similar in judgements.items():
        matrix[places[first], places[second]] = 1 if similar else -1
    return matrix + matrix.T


def find_queries(related: Array) -> Array:
    """The cases that have both a similar and a dissimilar one."""
    return np.flatnonzero((related > 0).any(axis=1) & (related < 0).any(axis=1))


def find_triplets(related: Array) -> Array:
    """(query, similar, dissimilar) rows: all of them, or a seeded sample that gives each query an equal share."""
    random, found = np.random.default_rng(0), [np.empty((0, 3), int)]
    queries = find_queries(related)
    for query in queries:
        near, far = np.flatnonzero(related[query] > 0), np.flatnonzero(related[query] < 0)
        total = len(near) * len(far)
        chosen = random.choice(total, min(total, max(MAX_TRIPLETS // len(queries), 1)), replace=False)
        found.append(np.column_stack([np.full(len(chosen), query), near[chosen // len(far)], far[chosen % len(far)]]))
    return np.concatenate(found)


def learn_weights(histograms: Histograms, related: Array) -> Array:
    """Non-negative weights of mean 1 that put dissimilar cases a margin further from a query than similar ones.

    A bin's weight is its histogram's plus its own, so that a few judgements move whole histograms and many can single
    out bins. Both are pulled towards uniform weights, which is the answer without triplets.
    """
    from scipy.optimize import minimize

    bins, groups = histograms.bins, histograms.groups
    query, similar, dissimilar = find_triplets(related).T
    near, far = unshared(bins[query], bins[similar]), unshared(bins[query], bins[dissimilar])
    if not (far - near).any():
        return np.ones(len(groups))
    spread = np.hstack([np.eye(groups[-1] + 1)[groups], np.eye(len(groups))])  # from the unknowns to bins' weights
    uniform = np.append(np.ones(groups[-1] + 1), np.zeros(len(groups)))
    cost = COST * np.count_nonzero(related) / 2 / len(query)

    with serial_blas():
        gaps = (far - near) @ spread / ((far + near).sum(axis=1).mean() / 2)

        def loss(unknowns: Array) -> tuple[float, Array]:
            short, moved = np.maximum(MARGIN - gaps @ unknowns, 0), unknowns - uniform
            return moved @ moved / 2 + cost * short @ short, moved - 2 * cost * short @ gaps

        weights = spread @ minimize(loss, uniform, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(uniform)).x
    # Judgements that contradict every feature leave no weight, and so no ranking.
    return weights / weights.mean() if weights.any() else np.ones(len(groups))
