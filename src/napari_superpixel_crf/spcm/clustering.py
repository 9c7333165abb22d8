"""k-means on superpixel features. Unlike scikit-learn's, its sums do not depend on the number of threads."""

from dataclasses import dataclass

import numpy as np

from .._parallel import kernel, over_spans
from ..errors import InputError
from ..image import Array

MAX_SAMPLES = 20_000
"""The most superpixels that are clustered."""

_ITERATIONS = 30
_SPAN = 8192  # points for one thread at a time
_CHUNK = 256  # points whose sums stay in the cache


@dataclass(frozen=True, eq=False)
class Centroids:
    """The typical superpixels: one centre for each of N classes.

    Attributes
    ----------
    centres
        Shape (N, features), float32, in units of `scales`.
    scales
        Shape (features,), float32: each feature's standard deviation, or 1 where it is constant.
    """

    centres: Array
    scales: Array

    @classmethod
    def fit(cls, features: Array, n_classes: int) -> "Centroids":
        """Cluster a seeded sample of up to `MAX_SAMPLES` superpixels.

        Parameters
        ----------
        features
            Shape (n, features): a row for each superpixel.
        n_classes
            N, the number of clusters.

        Returns
        -------
        centroids : Centroids
            The classes, numbered by rising first feature.

        Raises
        ------
        InputError
            If there are fewer superpixels than classes.
        """
        if len(features) < n_classes:
            raise InputError(
                f"There are only {len(features)} superpixels for {n_classes} classes; "
                "add images, or choose fewer classes or a smaller superpixel size."
            )
        rng = np.random.default_rng(0)
        features = features[rng.choice(len(features), min(len(features), MAX_SAMPLES), replace=False)]
        spread = features.std(axis=0, dtype=float)
        scales = np.where(spread > 1e-6, spread, 1).astype(np.float32)
        points = _columns(features, scales)
        centres = _seeds(points, n_classes, rng)
        classes = np.full(len(features), -1)
        for _ in range(_ITERATIONS):
            before = classes
            classes = _nearest(points, centres)[0]
            if np.array_equal(classes, before):
                break
            sizes = np.bincount(classes, minlength=n_classes)[:, None]
            sums = np.column_stack([np.bincount(classes, values, n_classes) for values in points])
            np.divide(sums, sizes, out=centres, where=sizes > 0)
        return cls(centres[np.argsort(centres[:, 0], kind="stable")], scales)

    def assign(self, features: Array) -> Array:
        """Give each superpixel the class of the nearest centre.

        Parameters
        ----------
        features
            Shape (n, features): a row for each superpixel, not scaled.

        Returns
        -------
        classes : ndarray
            Shape (n,), int32, from 0 to N − 1.
        """
        return _nearest(_columns(features, self.scales), self.centres)[0]


def _columns(features: Array, scales: Array) -> Array:
    return np.ascontiguousarray((features / scales).T, np.float32)


def _seeds(points: Array, count: int, rng: np.random.Generator) -> Array:
    """k-means++: a point is drawn in proportion to its squared distance from the seeds so far."""
    seeds = np.empty((count, len(points)), np.float32)
    distances = np.ones(points.shape[1], np.float32)
    for index in range(count):
        totals = np.cumsum(distances, dtype=float)
        seeds[index] = points[:, np.searchsorted(totals, rng.random() * totals[-1])]
        latest = _nearest(points, seeds[index : index + 1])[1]
        distances = np.minimum(distances, latest) if index else latest
    return seeds


def _nearest(points: Array, centres: Array) -> tuple[Array, Array]:
    classes = np.zeros(points.shape[1], np.int32)
    distances = np.full(points.shape[1], np.inf, np.float32)
    over_spans(
        lambda start, stop: _search(points, centres, start, stop, classes, distances, np.empty(_CHUNK, np.float32)),
        len(classes),
        _SPAN,
    )
    return classes, distances


@kernel
def _search(
    points: Array, centres: Array, start: int, stop: int, classes: Array, distances: Array, sums: Array
) -> None:
    """Points are the inner loop, with unsigned indices, so that it becomes vector code."""
    for first in range(start, stop, _CHUNK):
        count = np.uint64(_CHUNK if first + _CHUNK < stop else stop - first)
        origin = np.uint64(first)
        for centre in range(len(centres)):
            for i in range(count):
                sums[i] = 0
            for feature in range(len(points)):
                value = centres[centre, feature]
                for i in range(count):
                    difference = points[feature, origin + i] - value
                    sums[i] += difference * difference
            for i in range(count):
                distance = sums[i]
                best = distances[origin + i]
                choice = classes[origin + i]
                distances[origin + i] = distance if distance < best else best
                classes[origin + i] = np.int32(centre) if distance < best else choice
