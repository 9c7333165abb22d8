"""The paper's evaluation over a grid of settings (section 5), with a nested score beside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._progress import Progress, part, silent
from ..errors import InputError
from ..image import Array
from ._image_sets import Images, common_dimensions, each_image, encode_labels, patient_groups
from .clustering import Centroids
from .descriptor import class_histogram, cooccurrence_matrix
from .dictionary import SuperpixelDictionary
from .intensity import Window
from .neighbours import N_NEIGHBOURS, Neighbours
from .splits import Split, split_of

PAPER_GRID = ((16, 0.1), (32, 0.1), (8, 0.1), (16, 0.3), (16, 0.03), (16, 0.01))
"""The paper's pairs of Sz and Reg."""
PAPER_CLASSES = (16, 32, 64, 128)
"""The paper's values of N."""

_SUBSET_SHARE = 0.8
_FOLDS = 5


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
    images
        All 2D or all 3D. A 2D array stands for a grey image. The sequence may read them on access.
    labels
        Shape (images,): the class of each image.
    patients
        Shape (images,): the patient of each image. A patient's images never classify one another.
    grid
        Pairs of Sz, in pixels, and Reg.
    n_classes
        The dictionary sizes N.
    subsets
        How many random subsets of 80 % of the images the paper's score is averaged over.
    progress
        Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.

    Returns
    -------
    result : GridResult
        The paper's score of each point, and each method's held-out accuracy.

    Raises
    ------
    InputError
        If the grid is empty, there are fewer than two classes, or a class has fewer than five images or two patients.
    """
    if not len(grid) or not len(n_classes) or subsets < 1:
        raise InputError("There is nothing to evaluate; give at least one superpixel size, class count and subset.")
    dictionaries = [[SuperpixelDictionary(*settings, count) for count in n_classes] for settings in grid]
    split = split_of(patients)
    scorer = _Scorer(*_classes_and_patients(len(images), labels, patients), subsets)
    window = Window.fit(images, progress=part(progress, 0, 0.03))
    for method, rows in _baseline_rows(images, window, part(progress, 0.03, 0.1)).items():
        scorer.add_subsets(GridPoint(method), rows)
        for fold in range(len(scorer.folds)):
            scorer.add_fold(GridPoint(method), fold, rows)
    for index, row in enumerate(dictionaries):
        share = 0.9 / len(grid)
        _score_settings(images, window, row, scorer, part(progress, 0.1 + index * share, 0.1 + (index + 1) * share))
    return GridResult(
        scorer.scores,
        scorer.held_out(),
        n_images=len(images),
        n_patients=None if split.unit == "image" else int(scorer.patients.max()) + 1,
        majority=float(np.bincount(scorer.classes).max() / len(images)),
        subsets=subsets,
        folds=len(scorer.folds),
        split=split,
    )


@dataclass(frozen=True)
class GridResult:
    """What `evaluate_grid` measured.

    Attributes
    ----------
    scores
        The paper's score of each point of the grid, and of LBP and GLCM.
    held_out
        Each method's nested accuracy from 0 to 1, with dictionaries and settings from the training folds alone.
    n_images
        The number of images.
    n_patients
        The number of patients or other groups, or None if the split was by image.
    majority
        The share of the images that are in the largest class.
    subsets
        The number of random subsets behind `scores`.
    folds
        The number of folds behind `held_out`.
    split
        What stayed on one side of every split.
    """

    scores: dict[GridPoint, Score]
    held_out: dict[str, float]
    n_images: int
    n_patients: int | None
    majority: float
    subsets: int
    folds: int
    split: Split

    def best(self, method: str) -> GridPoint:
        """The point where a method scored highest, whose score is therefore optimistic.

        Parameters
        ----------
        method
            ``"SPCM"``, ``"SP-hist"``, ``"LBP"`` or ``"GLCM"``.

        Returns
        -------
        point : GridPoint
            A key of `scores`.
        """
        return max((point for point in self.scores if point.method == method), key=lambda p: self.scores[p].accuracy)

    def table(self) -> dict[str, Any]:
        """The scores, with a row for each point and then a row for each method's held-out accuracy.

        Returns
        -------
        columns : dict
            Lists under ``method``, ``size``, ``regularization``, ``n_classes``, ``protocol``, ``accuracy``,
            ``deviation`` and ``split``. None stands where a value does not apply.
        """
        rows: list[tuple[Any, ...]] = [(*point, "subsets", *score) for point, score in self.scores.items()]
        rows += [(*GridPoint(method), "held-out", accuracy, None) for method, accuracy in self.held_out.items()]
        names = ("method", "size", "regularization", "n_classes", "protocol", "accuracy", "deviation")
        columns = {name: list(column) for name, column in zip(names, zip(*rows, strict=True), strict=True)}
        return {**columns, "split": [self.split.label] * len(rows)}

    @property
    def summary(self) -> str:
        """Lines of text: each method's accuracies, and how they were measured."""
        lines = [f"5-NN on {self.n_images} images. Always naming the largest class gives {100 * self.majority:.1f} %."]
        lines.append(self.split.summary)
        unit = self.split.unit
        for method, held_out in self.held_out.items():
            point = self.best(method)
            accuracy, deviation = self.scores[point]
            where = f" at its best grid point ({point.settings})" if point.settings else ""
            lines.append(
                f"{method}: {100 * held_out:.1f} % held out by {unit}; "
                f"{100 * accuracy:.1f} ± {100 * deviation:.1f} % on subsets{where}."
            )
        lines += [
            f"Subsets (the paper's protocol): leave-one-{unit}-out in {self.subsets} random subsets of 80 %, with "
            "dictionaries fitted on all the images, without labels. The best grid point was picked by these same "
            "scores, so its score is optimistic. The subsets overlap, so ± is their spread, not a confidence interval.",
            f"Held out (the figure to report): {self.folds} folds, with dictionaries fitted and settings chosen on the "
            "training folds alone. Only the grey window comes from all the images.",
        ]
        return "\n".join(lines)


class GridPoint(NamedTuple):
    """A descriptor and its settings. Those of LBP and GLCM are None.

    Attributes
    ----------
    method
        ``"SPCM"``, ``"SP-hist"``, ``"LBP"`` or ``"GLCM"``.
    size
        Sz, in pixels.
    regularization
        Reg.
    n_classes
        N.
    """

    method: str
    size: float | None = None
    regularization: float | None = None
    n_classes: int | None = None

    @property
    def settings(self) -> str:
        """The settings as text, which is empty where there are none."""
        if self.size is None or self.regularization is None or self.n_classes is None:
            return ""
        return SuperpixelDictionary(self.size, self.regularization, self.n_classes).name


class Score(NamedTuple):
    """A point's accuracy over the random subsets.

    Attributes
    ----------
    accuracy
        The mean, from 0 to 1.
    deviation
        The standard deviation, on the same scale.
    """

    accuracy: float
    deviation: float


class _FeaturesAndPairs(NamedTuple):
    """One image's (n, 6) superpixel features, and the (2, E) indices of adjacent superpixels."""

    features: Array
    ends: Array


class _Scorer:
    """The splits that all descriptors share, and the scores so far."""

    def __init__(self, classes: Array, patients: Array, subsets: int) -> None:
        from sklearn.model_selection import StratifiedGroupKFold

        self.classes = classes
        self.patients = patients
        rng = np.random.default_rng(0)
        count = len(classes)
        self.subsets = [rng.permutation(count)[: round(_SUBSET_SHARE * count)] for _ in range(subsets)]
        splitter = StratifiedGroupKFold(min(_FOLDS, patients.max() + 1), shuffle=True, random_state=0)
        self.folds = [(train, test) for train, test in splitter.split(classes, classes, patients) if len(test)]
        self.scores: dict[GridPoint, Score] = {}
        # For a method and fold: the numbers of correct training and test images at the point that did best in training.
        self._chosen: dict[tuple[str, int], tuple[int, int]] = {}

    def add_subsets(self, point: GridPoint, rows: Array) -> None:
        """Score a point's descriptors, one row for each image, by the paper's protocol."""
        neighbours = Neighbours(rows, self.classes, self.patients)
        accuracies = [neighbours.count_correct(subset, subset) / len(subset) for subset in self.subsets]
        self.scores[point] = Score(float(np.mean(accuracies)), float(np.std(accuracies)))

    def add_fold(self, point: GridPoint, fold: int, rows: Array) -> None:
        """Keep a point's score on a fold if it is its method's best on the training images."""
        neighbours = Neighbours(rows, self.classes, self.patients)
        (train, test) = self.folds[fold]
        inner = neighbours.count_correct(train, train)
        if inner > self._chosen.get((point.method, fold), (-1, 0))[0]:
            self._chosen[point.method, fold] = inner, neighbours.count_correct(train, test)

    def held_out(self) -> dict[str, float]:
        """Each method's accuracy over the test images of all folds."""
        correct = dict.fromkeys((method for method, _ in self._chosen), 0)
        for (method, _), (_, outer) in self._chosen.items():
            correct[method] += outer
        return {method: count / len(self.classes) for method, count in correct.items()}


def _classes_and_patients(
    count: int, labels: Sequence[Any] | Array, patients: Sequence[Any] | Array | None
) -> tuple[Array, Array]:
    """Each image's class and patient as numbers, in the order of their names as text."""
    names, classes = encode_labels(np.asarray(labels, str), count, "labels")
    groups = patient_groups(None if patients is None else np.asarray(patients, str), count)
    if len(names) < 2:
        raise InputError("The images are all of one class, or there are none; give images of at least two classes.")
    for number, name in enumerate(names):
        members = groups[classes == number]
        if len(members) < N_NEIGHBOURS:
            raise InputError(
                f"The class '{name}' has too few images ({len(members)}) for a vote of {N_NEIGHBOURS} neighbours; "
                f"give it at least {N_NEIGHBOURS}, or leave it out."
            )
        if len(set(members)) < 2:
            unit = split_of(patients).unit
            raise InputError(f"The class '{name}' has only one {unit}, so none can be held out; add a second one.")
    return classes, groups


def _baseline_rows(images: Images, window: Window, progress: Progress) -> dict[str, Array]:
    from .baselines import BASELINES  # skimage.feature is slow to load

    rows = []
    ndim = 0
    for image in each_image(images, progress, "Computing LBP and GLCM"):
        ndim = common_dimensions(image, ndim)
        grey = window.apply(image)
        rows.append([describe(grey) for describe in BASELINES.values()])
    return dict(zip(BASELINES, map(np.array, zip(*rows, strict=True)), strict=True))


def _score_settings(
    images: Images, window: Window, dictionaries: list[SuperpixelDictionary], scorer: _Scorer, progress: Progress
) -> None:
    """Score dictionaries that differ only in N, and so share their superpixels."""
    found = []
    for image in each_image(images, part(progress, 0, 0.4), f"Finding superpixels of size {dictionaries[0].size:g}"):
        _, graph, features = dictionaries[0].extract_features(image, window)
        found.append(_FeaturesAndPairs(features, graph.ends.astype(np.int32)))
    fitting_sets = [*(train for train, _ in scorer.folds), np.arange(len(images))]
    for index, dictionary in enumerate(dictionaries):
        for fold, fitted_on in enumerate(fitting_sets):
            progress(0.4 + 0.6 * (index + fold / len(fitting_sets)) / len(dictionaries), f"Scoring {dictionary.name}")
            centroids = Centroids.fit(np.concatenate([found[i].features for i in fitted_on]), dictionary.n_classes)
            for method, rows in _descriptor_rows(found, centroids).items():
                point = GridPoint(method, dictionary.size, dictionary.regularization, dictionary.n_classes)
                if fold < len(scorer.folds):
                    scorer.add_fold(point, fold, rows)
                else:
                    scorer.add_subsets(point, rows)


def _descriptor_rows(found: list[_FeaturesAndPairs], centroids: Centroids) -> dict[str, Array]:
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
