"""Retrieval precision and recall on held-out queries (Fig. 3), beside the bag-of-words baselines of section 5.1."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans, vq

from .._parallel import serial_blas
from .._progress import Progress, part, silent
from ..errors import InputError
from ..image import Array
from ._distance import Histograms, find_queries, learn_weights, normalized, relation_matrix
from .index import LesionIndex

RECALLS = np.arange(1, 11) / 10
"""The recalls at which precision is reported."""

_LEARNED = "Learned weights"
_UNIFORM = "Uniform weights"

_PATCH = 4
_LEVELS = 3
_PYRAMID_WORDS = 32
_SIFT_WORDS = 64
_MAX_SAMPLES = 20_000
_SIFT_LENGTH = 128
_SIFT_SMALLEST = 12


def precision_recall(index: LesionIndex, folds: int = 5, progress: Progress = silent) -> Curves:
    """Rank the judged cases for each query that has a similar and a dissimilar one, by each of four methods."""
    relations = relation_matrix(index.names, index.judgements)
    queries = find_queries(relations)
    if not len(queries):
        raise InputError("No case has both a similar and a dissimilar case; judge more pairs.")
    if folds < 2:
        raise InputError(f"Queries cannot be held out with {folds} fold(s); choose 2 or more.")
    folds = min(folds, len(queries))
    slices = [case.slices for case in index.cases.values()]
    methods = {
        _LEARNED: index.histograms,
        _UNIFORM: index.histograms,
        "Spatial pyramid": _spatial_pyramid(slices),
        "SIFT": _sift_words(slices, part(progress, 0, 0.6)),
    }
    precision = {}
    average = {}
    for done, (method, histograms) in enumerate(methods.items()):
        progress(0.6 + 0.4 * done / len(methods), method)
        distances = _held_out_distances(histograms, relations * (method != _UNIFORM), queries, folds)
        scores = [_ranking_scores(distances[query], relations[query]) for query in queries.tolist()]
        precision[method] = np.mean([curve for curve, _ in scores], axis=0)
        average[method] = np.array([score for _, score in scores])
    chance = np.mean((relations[queries] > 0).sum(axis=1) / (relations[queries] != 0).sum(axis=1))
    return Curves(precision, average, [index.names[query] for query in queries], float(chance), folds)


@dataclass(frozen=True, eq=False)
class Curves:
    """The scores of each method.

    Attributes
    ----------
    precision
        The interpolated precision at each of `RECALLS`, averaged over the queries.
    average_precision
        One value for each of `queries`.
    chance
        The mean share of similar cases among those judged for a query.
    """

    precision: dict[str, Array]
    average_precision: dict[str, Array]
    queries: list[str]
    chance: float
    folds: int

    @property
    def protocol(self) -> str:
        """A sentence on how the queries were held out."""
        return f"Queries: {len(self.queries)}. Folds: {self.folds}. No judgement on a query trains its weights."


def _held_out_distances(histograms: Histograms, relations: Array, queries: Array, folds: int) -> dict[int, Array]:
    """Each query's distance to every case, under weights learned with no pair that holds a query of its fold."""
    distances: dict[int, Array] = {}
    for held in np.array_split(np.random.default_rng(0).permutation(queries), folds):
        known = relations.copy()
        known[held] = known[:, held] = 0
        weights = learn_weights(histograms, known)
        distances |= {query: histograms.distances(histograms.bins[query], weights) for query in held}
    return distances


def _ranking_scores(distances: Array, relations: Array) -> tuple[Array, float]:
    """The interpolated precision at `RECALLS`, and the average precision. Cases at one distance arrive together."""
    judged = np.sort(distances[relations != 0])
    similar = np.sort(distances[relations > 0])
    precision = np.searchsorted(similar, similar, "right") / np.searchsorted(judged, similar, "right")
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    recall = np.arange(1, len(similar) + 1) / len(similar)
    return best_from_here[np.searchsorted(recall, RECALLS)], float(precision.mean())


def _spatial_pyramid(cases: list[Array]) -> Histograms:
    """Words of 4×4 patches' intensities, counted in 1, 2×2 and 4×4 cells: one histogram for each level."""
    patches = [_patches(slices) for slices in cases]
    words = _words([features.reshape(-1, features.shape[-1]) for features in patches], _PYRAMID_WORDS)
    grids = [own.reshape(features.shape[:-1]) for own, features in zip(words, patches, strict=True)]
    return Histograms.stack([[_level(grid, 2**level) for level in range(_LEVELS)] for grid in grids])


def _patches(slices: Array) -> Array:
    """(slices, rows, columns, 8): the mean, deviation, minimum and maximum of CT and PET."""
    padded = np.pad(slices, [(0, 0), (0, 0), *((0, -length % _PATCH) for length in slices.shape[2:])], mode="edge")
    cells = padded.reshape(len(slices), 2, padded.shape[2] // _PATCH, _PATCH, -1, _PATCH).astype(np.float32)
    statistics = [cells.mean((3, 5)), cells.std((3, 5)), cells.min((3, 5)), cells.max((3, 5))]
    return np.moveaxis(np.concatenate(statistics, axis=1), 1, -1)


def _level(words: Array, side: int) -> Array:
    rows, columns = (np.arange(length) * side // length for length in words.shape[1:])
    bins = (rows[:, None] * side + columns) * _PYRAMID_WORDS + words
    return normalized(np.bincount(bins.ravel(), minlength=side * side * _PYRAMID_WORDS))


def _sift_words(cases: list[Array], progress: Progress = silent) -> Histograms:
    """Words of SIFT descriptors: one vocabulary and one histogram for CT, and one for PET."""
    found = []
    for done, slices in enumerate(cases):
        progress(done / len(cases), "SIFT")
        found.append([np.concatenate([_sift(plane) for plane in slices[:, channel]]) for channel in range(2)])
    channels = [_words(list(descriptors), _SIFT_WORDS) for descriptors in zip(*found, strict=True)]
    return Histograms.stack(
        [[normalized(np.bincount(own, minlength=_SIFT_WORDS)) for own in case] for case in zip(*channels, strict=True)]
    )


def _sift(plane: Array) -> Array:
    from skimage.feature import SIFT

    if min(plane.shape) >= _SIFT_SMALLEST:
        with suppress(RuntimeError):  # how scikit-image says that it found no keypoint
            sift = SIFT(c_dog=0.004)  # the default suits photographs, and finds little in soft tissue
            sift.detect_and_extract(plane / np.float32(255))
            return sift.descriptors.astype(np.float32)
    return np.empty((0, _SIFT_LENGTH), np.float32)


def _words(features: list[Array], count: int) -> list[Array]:
    """Each case's word numbers, in a k-means vocabulary of all cases. No judgement goes into it."""
    pooled = np.concatenate(features)
    sample = np.random.default_rng(0).permutation(pooled)[:_MAX_SAMPLES]
    with serial_blas():
        words = vq(pooled, kmeans(sample, sample[:count], thresh=0.01)[0])[0] if len(pooled) else np.empty(0, int)
    return np.split(words, np.cumsum([len(own) for own in features])[:-1])
