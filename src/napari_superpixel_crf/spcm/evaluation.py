"""The paper's evaluation over a grid of settings (section 5), with a nested score beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._progress import Progress, part, silent
from ..errors import InputError
from ..image import Array, as_image
from .clustering import Centroids
from .descriptor import class_histogram, cooccurrence_matrix
from .dictionary import SuperpixelDictionary, common_dimensions
from .intensity import Images, Window
from .neighbours import K, Neighbours


class Point(NamedTuple):
    """A descriptor and its settings. LBP and GLCM have none."""

    method: str
    size: float | None = None
    regularization: float | None = None
    n_classes: int | None = None

    @property
    def settings(self) -> str:
        return "" if self.size is None else f"Sz {self.size:g}, Reg {self.regularization:g}, N {self.n_classes}"


class Score(NamedTuple):
    """The mean and standard deviation of the accuracy over the subsets, from 0 to 1."""

    accuracy: float
    deviation: float


@dataclass(frozen=True)
class GridResult:
    """What `evaluate_grid` measured.

    Attributes
    ----------
    scores
        The paper's score of each point of the grid, and of LBP and GLCM.
    held_out
        Each method's nested accuracy, with dictionaries and settings from the training folds alone.
    n_patients
        None if no patients were given.
    """

    scores: dict[Point, Score]
    held_out: dict[str, float]
    n_images: int
    n_patients: int | None
    majority: float
    subsets: int
    folds: int

    def best(self, method: str) -> Point:
        """The point where a method scored highest, whose score is therefore optimistic."""
        return max((point for point in self.scores if point.method == method), key=lambda p: self.scores[p].accuracy)

    def table(self) -> dict[str, Any]:
        """Columns with a row for each point, then a row for each method's held-out accuracy."""
        rows: list[tuple[Any, ...]] = [(*point, "subsets", *score) for point, score in self.scores.items()]
        rows += [(*Point(method), "held-out", accuracy, None) for method, accuracy in self.held_out.items()]
        names = (*Point._fields, "protocol", *Score._fields)
        return {name: list(column) for name, column in zip(names, zip(*rows, strict=True), strict=True)}

    @property
    def summary(self) -> str:
        lines = [f"5-NN on {self.n_images} images. Always naming the largest class gives {100 * self.majority:.1f} %."]
        for method, held_out in self.held_out.items():
            point = self.best(method)
            accuracy, deviation = self.scores[point]
            where = f" at its best grid point ({point.settings})" if point.settings else ""
            lines.append(
                f"{method}: {100 * held_out:.1f} % held out; "
                f"{100 * accuracy:.1f} ± {100 * deviation:.1f} % on subsets{where}."
            )
        unit = "image" if self.n_patients is None else "patient"
        lines += [
            f"Subsets (the paper's protocol): leave-one-{unit}-out in {self.subsets} random subsets of 80 %, with "
            "dictionaries fitted on all the images, without labels. The best grid point was picked by these same "
            "scores, so its score is optimistic. The subsets overlap, so ± is their spread, not a confidence interval.",
            f"Held out (the figure to report): {self.folds} folds, with dictionaries fitted and settings chosen on the "
            "training folds alone. Only the grey window comes from all the images.",
            "No patients were given: if several images come from one patient or slide, every score is optimistic."
            if self.n_patients is None
            else f"Each of the {self.n_patients} patients stays on one side of every split.",
        ]
        return "\n".join(lines)


PAPER_GRID = ((16, 0.1), (32, 0.1), (8, 0.1), (16, 0.3), (16, 0.03), (16, 0.01))
"""The paper's pairs of Sz and Reg."""
PAPER_CLASSES = (16, 32, 64, 128)
_SUBSET_SHARE, _FOLDS = 0.8, 5


class _Superpixels(NamedTuple):
    features: Array
    ends: Array


def evaluate_grid(
    images: Images,
    labels: Sequence[Any] | Array,
    patients: Sequence[Any] | Array | None = None,
    grid: Sequence[tuple[float, float]] = PAPER_GRID,
    n_classes: Sequence[int] = PAPER_CLASSES,
    subsets: int = 100,
    progress: Progress = silent,
) -> GridResult:
    """Score SP-hist and SPCM at each (Sz, Reg) of `grid` and each N of `n_classes`, beside LBP and GLCM.

    Parameters
    ----------
    labels
        The class of each image.
    patients
        The patient of each image. A patient's images never classify one another.
    subsets
        How many random subsets of 80 % of the images the paper's score is averaged over.
    """
    if not len(grid) or not len(n_classes) or subsets < 1:
        raise InputError("There is nothing to evaluate; give at least one superpixel size, class count and subset.")
    dictionaries = [[SuperpixelDictionary(*settings, count) for count in n_classes] for settings in grid]
    trial = _Trial(*_numbered(len(images), labels, patients), subsets)
    window = Window.fit(images, progress=part(progress, 0, 0.03))
    for method, rows in _baseline_rows(images, window, part(progress, 0.03, 0.1)).items():
        trial.add_subsets(Point(method), rows)
        for fold in range(len(trial.folds)):
            trial.add_fold(Point(method), fold, rows)
    for index, row in enumerate(dictionaries):
        share = 0.9 / len(grid)
        _score_settings(images, window, row, trial, part(progress, 0.1 + index * share, 0.1 + (index + 1) * share))
    return GridResult(
        trial.scores,
        trial.held_out(),
        n_images=len(images),
        n_patients=None if patients is None else int(trial.patients.max()) + 1,
        majority=float(np.bincount(trial.classes).max() / len(images)),
        subsets=subsets,
        folds=len(trial.folds),
    )


class _Trial:
    """The splits that all descriptors share, and the scores so far."""

    def __init__(self, classes: Array, patients: Array, subsets: int) -> None:
        from sklearn.model_selection import StratifiedGroupKFold

        self.classes, self.patients = classes, patients
        random, count = np.random.default_rng(0), len(classes)
        self.subsets = [random.permutation(count)[: round(_SUBSET_SHARE * count)] for _ in range(subsets)]
        splitter = StratifiedGroupKFold(min(_FOLDS, patients.max() + 1), shuffle=True, random_state=0)
        self.folds = [(train, test) for train, test in splitter.split(classes, classes, patients) if len(test)]
        self.scores: dict[Point, Score] = {}
        # For a method and fold: the training and test hits of the point that did best in training.
        self._chosen: dict[tuple[str, int], tuple[int, int]] = {}

    def add_subsets(self, point: Point, rows: Array) -> None:
        neighbours = Neighbours(rows, self.classes, self.patients)
        accuracies = [neighbours.hits(subset, subset) / len(subset) for subset in self.subsets]
        self.scores[point] = Score(float(np.mean(accuracies)), float(np.std(accuracies)))

    def add_fold(self, point: Point, fold: int, rows: Array) -> None:
        neighbours, (train, test) = Neighbours(rows, self.classes, self.patients), self.folds[fold]
        inner = neighbours.hits(train, train)
        if inner > self._chosen.get((point.method, fold), (-1, 0))[0]:
            self._chosen[point.method, fold] = inner, neighbours.hits(train, test)

    def held_out(self) -> dict[str, float]:
        hits = dict.fromkeys((method for method, _ in self._chosen), 0)
        for (method, _), (_, outer) in self._chosen.items():
            hits[method] += outer
        return {method: count / len(self.classes) for method, count in hits.items()}


def _numbered(count: int, labels: Sequence[Any] | Array, patients: Sequence[Any] | Array | None) -> tuple[Array, Array]:
    """Each image's class and patient as numbers. Without patients, each image is its own."""
    for what, values in (("labels", labels), ("patients", patients)):
        if values is not None and len(values) != count:
            raise InputError(f"There are {len(values)} {what} for {count} images; give one each.")
    names, classes = np.unique(np.asarray(labels, str), return_inverse=True)
    owners = np.arange(count) if patients is None else np.unique(np.asarray(patients, str), return_inverse=True)[1]
    if len(names) < 2:
        raise InputError("The images are all of one class, or there are none; give images of at least two classes.")
    for number, name in enumerate(names):
        members = owners[classes == number]
        if len(members) < K:
            raise InputError(
                f"The class '{name}' has too few images ({len(members)}) for a vote of {K} neighbours; "
                f"give it at least {K}, or leave it out."
            )
        if len(set(members)) < 2:
            raise InputError(f"The class '{name}' has only one patient, who cannot be held out; add a second one.")
    return classes, owners


def _baseline_rows(images: Images, window: Window, progress: Progress) -> dict[str, Array]:
    from .baselines import BASELINES

    rows, ndim = [], 0
    for index in range(len(images)):
        progress(index / len(images), "Computing LBP and GLCM")
        image = as_image(images[index])
        ndim, grey = common_dimensions(image, ndim), window.apply(image)
        rows.append([describe(grey) for describe in BASELINES.values()])
    return dict(zip(BASELINES, map(np.array, zip(*rows, strict=True)), strict=True))


def _score_settings(
    images: Images, window: Window, dictionaries: list[SuperpixelDictionary], trial: _Trial, progress: Progress
) -> None:
    """Score dictionaries that differ only in N, and so share their superpixels."""
    found = []
    for index in range(len(images)):
        progress(0.4 * index / len(images), f"Finding superpixels of size {dictionaries[0].size:g}")
        _, graph, features = dictionaries[0].measure(as_image(images[index]), window)
        found.append(_Superpixels(features, graph.ends.astype(np.int32)))
    fitting_sets = [*(train for train, _ in trial.folds), np.arange(len(images))]
    for index, dictionary in enumerate(dictionaries):
        for fold, fitted_on in enumerate(fitting_sets):
            progress(0.4 + 0.6 * (index + fold / len(fitting_sets)) / len(dictionaries), f"Scoring {dictionary.name}")
            centroids = Centroids.fit(np.concatenate([found[i].features for i in fitted_on]), dictionary.n_classes)
            for method, rows in _descriptor_rows(found, centroids).items():
                point = Point(method, dictionary.size, dictionary.regularization, dictionary.n_classes)
                if fold < len(trial.folds):
                    trial.add_fold(point, fold, rows)
                else:
                    trial.add_subsets(point, rows)


def _descriptor_rows(found: list[_Superpixels], centroids: Centroids) -> dict[str, Array]:
    """A matrix's row is its upper triangle, doubled off the diagonal: the same distances for half the work."""
    count = len(centroids.centres)
    upper = np.flatnonzero(np.tri(count).T)
    weights = (2 - np.eye(count)).take(upper)
    histograms, matrices = (np.empty((len(found), width), np.float32) for width in (count, len(upper)))
    for index, (features, ends) in enumerate(found):
        classes = centroids.assign(features)
        histograms[index] = class_histogram(classes, count)
        matrices[index] = cooccurrence_matrix(classes[ends], count).take(upper) * weights
    return {"SP-hist": histograms, "SPCM": matrices}
