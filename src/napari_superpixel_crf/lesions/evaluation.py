"""Retrieval precision and recall on held-out queries (Fig. 3)."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..image import Array
from ..progress import Progress, part, silent
from .baselines import sift_words, spatial_pyramid
from .histograms import Histograms
from .index import LesionIndex
from .triplets import find_queries, learn_weights, relations

RECALLS = np.arange(1, 11) / 10
LEARNED, UNIFORM, PYRAMID, SIFT = "Learned weights", "Uniform weights", "Spatial pyramid", "SIFT"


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
        return f"{len(self.queries)} queries in {self.folds} folds; no judgement on a query trains its weights."


def precision_recall(index: LesionIndex, folds: int = 5, progress: Progress = silent) -> Curves:
    """Rank the judged cases for each query that has a similar and a dissimilar one, by each of four methods."""
    related = relations(index.names, index.judgements)
    queries = find_queries(related)
    if not len(queries):
        raise InputError("No case has both a similar and a dissimilar case; judge more pairs.")
    if folds < 2:
        raise InputError(f"Queries cannot be held out with {folds} fold(s); choose 2 or more.")
    folds = min(folds, len(queries))
    slices = [case.slices for case in index.cases.values()]
    methods = {
        LEARNED: index.histograms,
        UNIFORM: index.histograms,
        PYRAMID: spatial_pyramid(slices),
        SIFT: sift_words(slices, part(progress, 0, 0.6)),
    }
    precision, average = {}, {}
    for done, (method, histograms) in enumerate(methods.items()):
        progress(0.6 + 0.4 * done / len(methods), method)
        distances = held_out_distances(histograms, related * (method != UNIFORM), queries, folds)
        scores = [ranking_scores(distances[query], related[query]) for query in queries.tolist()]
        precision[method] = np.mean([curve for curve, _ in scores], axis=0)
        average[method] = np.array([score for _, score in scores])
    chance = np.mean((related[queries] > 0).sum(axis=1) / (related[queries] != 0).sum(axis=1))
    return Curves(precision, average, [index.names[query] for query in queries], float(chance), folds)


def held_out_distances(histograms: Histograms, related: Array, queries: Array, folds: int) -> dict[int, Array]:
    """Each query's distance to every case, under weights learned with no pair that holds a query of its fold."""
    distances: dict[int, Array] = {}
    for held in np.array_split(np.random.default_rng(0).permutation(queries), folds):
        known = related.copy()
        known[held] = known[:, held] = 0
        weights = learn_weights(histograms, known)
        distances |= {query: histograms.distances(histograms.bins[query], weights) for query in held}
    return distances


def ranking_scores(distances: Array, related: Array) -> tuple[Array, float]:
    """The interpolated precision at `RECALLS`, and the average precision. Cases at one distance arrive together."""
    judged, similar = np.sort(distances[related != 0]), np.sort(distances[related > 0])
    precision = np.searchsorted(similar, similar, "right") / np.searchsorted(judged, similar, "right")
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    recall = np.arange(1, len(similar) + 1) / len(similar)
    return best_from_here[np.searchsorted(recall, RECALLS)], float(precision.mean())
