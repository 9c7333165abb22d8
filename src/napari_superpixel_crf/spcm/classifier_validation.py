"""Scoring the texture classifier on images that it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._progress import Progress, part, silent
from ..errors import InputError
from ..image import Array
from .classifier import TextureClassifier, check_classes, numbered, patient_groups
from .intensity import Images

Item = TypeVar("Item")


class OnDemand(Sequence[Item]):
    """A sequence that reads an item from its source each time it is asked for."""

    def __init__(self, read: Callable[[Any], Item], sources: Sequence[Any] | Array) -> None:
        self._read, self._sources = read, sources

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, index: Any) -> Any:
        source = self._sources[index]
        return OnDemand(self._read, source) if isinstance(index, slice) else self._read(source)


_FOLDS = 5


@dataclass(frozen=True)
class CrossValidation:
    """Each image's probabilities from a classifier that saw neither it nor its patient. `truth` indexes `classes`."""

    classes: list[Any]
    truth: Array
    probabilities: Array
    folds: Array
    by_patient: bool

    @property
    def predicted(self) -> list[Any]:
        return [self.classes[number] for number in self.probabilities.argmax(axis=1)]

    @property
    def confusion(self) -> Array:
        """Counts, with a row for each true class and a column for each predicted one."""
        counts = np.zeros((len(self.classes),) * 2, int)
        np.add.at(counts, (self.truth, self.probabilities.argmax(axis=1)), 1)
        return counts

    @property
    def accuracy(self) -> float:
        """The share of images classified correctly, from 0 to 1."""
        return float(self.confusion.trace() / len(self.truth))

    @property
    def summary(self) -> str:
        split = f"{self.folds.max() + 1}-fold cross-validation by {'patient' if self.by_patient else 'image'}"
        lines = [f"Accuracy {100 * self.accuracy:.1f} % on {len(self.truth)} images, in {split}."]
        for number, (name, row) in enumerate(zip(self.classes, self.confusion, strict=True)):
            lines.append(f"{name}: {row[number]} of {row.sum()} correct")
        return "\n".join(lines)


def cross_validate(
    images: Images, names: ArrayLike, patients: ArrayLike | None = None, progress: Progress = silent
) -> CrossValidation:
    """Score a `TextureClassifier` on up to five folds. Dictionaries and SVM see the training folds only."""
    from sklearn.model_selection import StratifiedGroupKFold

    classes, numbers = numbered(names, len(images), "class names")
    groups = patient_groups(patients, len(images))
    count = min(_FOLDS, check_classes(classes, numbers, groups, 3, "image" if patients is None else "patient"))
    chances, folds = np.empty((len(images), len(classes))), np.empty(len(images), int)
    splits = list(StratifiedGroupKFold(count, shuffle=True, random_state=0).split(numbers, numbers, groups))
    if any(np.bincount(numbers[train], minlength=len(classes)).min() < 2 for train, _ in splits):
        raise InputError("One fold holds nearly all the images of a class; add images of it from other patients.")
    chosen = partial(OnDemand, lambda index: images[int(index)])
    for fold, (train, test) in enumerate(splits):
        report = part(progress, fold / count, (fold + 1) / count)
        model = TextureClassifier()
        model.fit(chosen(train), numbers[train], part(report, 0, 0.85), patients=groups[train])
        chances[test], folds[test] = model.predict_proba(chosen(test), part(report, 0.85, 1)), fold
    return CrossValidation(classes, numbers, chances, folds, patients is not None)
