"""Scoring the texture classifier on images that it has not seen."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._progress import Progress, part, silent
from ..errors import InputError
from ..image import Array
from ._image_sets import Images, LazySequence, check_classes, encode_labels, patient_groups
from .classifier import TextureClassifier
from .splits import Split, split_of

_FOLDS = 5


def cross_validate(
    images: Images, names: ArrayLike, patients: ArrayLike | None = None, progress: Progress = silent
) -> CrossValidation:
    """Score a `TextureClassifier` on up to five folds. Dictionaries and SVM see the training folds only.

    Parameters
    ----------
    images
        Images of one kind. A 2D array stands for a grey image.
    names
        Shape (images,): the class of each image, as text or as numbers.
    patients
        Shape (images,): the patient of each image. A patient's images stay in one fold.
    progress
        Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.

    Returns
    -------
    result : CrossValidation
        Each image's held-out probabilities, and their scores.

    Raises
    ------
    InputError
        If there are fewer than two classes, a class has fewer than three images or two patients, or one fold holds
        nearly all of a class.
    """
    from sklearn.model_selection import StratifiedGroupKFold

    classes, numbers = encode_labels(names, len(images), "class names")
    groups = patient_groups(patients, len(images))
    split = split_of(patients)
    check_classes(classes, numbers, np.arange(len(images)), 3, "image")
    n_folds = min(_FOLDS, check_classes(classes, numbers, groups, 2, split.unit))
    proba = np.empty((len(images), len(classes)))
    folds = np.empty(len(images), int)
    splits = list(StratifiedGroupKFold(n_folds, shuffle=True, random_state=0).split(numbers, numbers, groups))
    if any(np.bincount(numbers[train], minlength=len(classes)).min() < 2 for train, _ in splits):
        raise InputError("One fold holds nearly all the images of a class; add images of it from other patients.")
    subset = partial(LazySequence, lambda index: images[int(index)])
    for fold, (train, test) in enumerate(splits):
        report = part(progress, fold / n_folds, (fold + 1) / n_folds)
        model = TextureClassifier()
        model.fit(subset(train), numbers[train], part(report, 0, 0.85), patients=groups[train])
        proba[test] = model.predict_proba(subset(test), part(report, 0.85, 1))
        folds[test] = fold
    return CrossValidation(classes, numbers, proba, folds, split)


@dataclass(frozen=True)
class CrossValidation:
    """Each image's probabilities from a classifier that saw neither it nor its patient.

    Attributes
    ----------
    classes
        The class names, sorted.
    truth
        Shape (images,): each image's true class, as an index into `classes`.
    probabilities
        Shape (images, classes), float64. Each row sums to 1.
    folds
        Shape (images,): the fold in which each image was held out, from 0.
    split
        What was kept in one fold.
    """

    classes: list[Any]
    truth: Array
    probabilities: Array
    folds: Array
    split: Split

    @property
    def by_patient(self) -> bool:
        """Whether patients, or other groups of images, were kept together."""
        return self.split.unit != "image"

    @property
    def predicted(self) -> list[Any]:
        """The likeliest class name of each image."""
        return [self.classes[number] for number in self.probabilities.argmax(axis=1)]

    @property
    def confusion(self) -> Array:
        """Counts of shape (classes, classes), with a row for each true class and a column for each predicted one."""
        counts = np.zeros((len(self.classes),) * 2, int)
        np.add.at(counts, (self.truth, self.probabilities.argmax(axis=1)), 1)
        return counts

    @property
    def accuracy(self) -> float:
        """The share of images classified correctly, from 0 to 1."""
        return float(self.confusion.trace() / len(self.truth))

    @property
    def summary(self) -> str:
        """Lines of text: the accuracy, the protocol, and the correct images of each class."""
        protocol = f"{self.folds.max() + 1}-fold cross-validation by {self.split.unit}"
        lines = [
            f"Accuracy {100 * self.accuracy:.1f} % on {len(self.truth)} images, in {protocol}.",
            self.split.summary,
        ]
        for number, (name, row) in enumerate(zip(self.classes, self.confusion, strict=True)):
            lines.append(f"{name}: {row[number]} of {row.sum()} correct")
        return "\n".join(lines)
