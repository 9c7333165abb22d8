"""Histograms that change smoothly with their values, and the distance between lists of them (section 4.1)."""

from dataclasses import dataclass

import numpy as np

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
