"""k-means on superpixel features. Unlike scikit-learn's, its sums do not depend on the number of threads."""

from dataclasses import dataclass

import numpy as np

from .._parallel import kernel, over_spans
from ..errors import InputError
from ..image import Array

MAX_SAMPLES = 20_000
_ITERATIONS = 30
_SPAN, _CHUNK = 8192, 256


@dataclass(frozen=True, eq=False)
class Centroids:
    """The typical superpixels: (N, features) `centres`, in units of each feature's standard deviation, `scales`."""

    centres: Array
    scales: Array

    @classmethod
    def fit(cls, features: Array, n_classes: int) -> "Centroids":
        """Cluster a seeded sample of the (n, features) rows. Classes are numbered by rising first feature."""
        if len(features) < n_classes:
            raise InputError(
                f"There are only {len(features)} superpixels for {n_classes} classes; "
                "add images, or choose fewer classes or a smaller superpixel size."
            )
        random = np.random.default_rng(0)
        features = features[random.choice(len(features), min(len(features), MAX_SAMPLES), replace=False)]
        spread = features.std(axis=0, dtype=float)
        scales = np.where(spread > 1e-6, spread, 1).astype(np.float32)
        points = _columns(features, scales)
        centres, classes = _seeds(points, n_classes, random), np.full(len(features), -1)
        for _ in range(_ITERATIONS):
            classes, before = _nearest(points, centres)[0], classes
            if np.array_equal(classes, before):
                break
            sizes = np.bincount(classes, minlength=n_classes)[:, None]
            sums = np.column_stack([np.bincount(classes, values, n_classes) for values in points])
            np.divide(sums, sizes, out=centres, where=sizes > 0)
        return cls(centres[np.argsort(centres[:, 0], kind="stable")], scales)

    def assign(self, features: Array) -> Array:
        """The int32 class of each row: that of the nearest centre."""
        return _nearest(_columns(features, self.scales), self.centres)[0]


def _columns(features: Array, scales: Array) -> Array:
    return np.ascontiguousarray((features / scales).T, np.float32)


def _seeds(points: Array, count: int, random: np.random.Generator) -> Array:
    """k-means++: a point is drawn in proportion to its squared distance from the seeds so far."""
    seeds, gaps = np.empty((count, len(points)), np.float32), np.ones(points.shape[1], np.float32)
    for index in range(count):
        totals = np.cumsum(gaps, dtype=float)
        seeds[index] = points[:, np.searchsorted(totals, random.random() * totals[-1])]
        latest = _nearest(points, seeds[index : index + 1])[1]
        gaps = np.minimum(gaps, latest) if index else latest
    return seeds


def _nearest(points: Array, centres: Array) -> tuple[Array, Array]:
    classes, gaps = np.zeros(points.shape[1], np.int32), np.full(points.shape[1], np.inf, np.float32)
    over_spans(
        lambda start, stop: _search(points, centres, start, stop, classes, gaps, np.empty(_CHUNK, np.float32)),
        len(classes),
        _SPAN,
    )
    return classes, gaps


@kernel
def _search(points: Array, centres: Array, start: int, stop: int, classes: Array, gaps: Array, sums: Array) -> None:
    """Points are the inner loop, with unsigned indices, so that it becomes vector code."""
    for first in range(start, stop, _CHUNK):
        count, origin = np.uint64(_CHUNK if first + _CHUNK < stop else stop - first), np.uint64(first)
        for centre in range(len(centres)):
            for i in range(count):
                sums[i] = 0
            for feature in range(len(points)):
                value = centres[centre, feature]
                for i in range(count):
                    gap = points[feature, origin + i] - value
                    sums[i] += gap * gap
            for i in range(count):
                distance, best, choice = sums[i], gaps[origin + i], classes[origin + i]
                gaps[origin + i] = distance if distance < best else best
                classes[origin + i] = np.int32(centre) if distance < best else choice
