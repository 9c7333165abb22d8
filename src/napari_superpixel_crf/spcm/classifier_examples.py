"""The class names and patients of a classifier's images, as numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..image import Array


def numbered(values: ArrayLike, count: int, what: str) -> tuple[list[Any], Array]:
    values = np.asarray(values)
    if values.shape != (count,):
        raise InputError(f"There are {values.size} {what} for {count} images; give a list with one for each.")
    distinct, numbers = np.unique(values if values.dtype.kind in "buif" else values.astype(str), return_inverse=True)
    return distinct.tolist(), numbers


def patient_groups(patients: ArrayLike | None, count: int) -> Array:
    return np.arange(count) if patients is None else numbered(patients, count, "patients")[1]


def check_classes(classes: list[Any], numbers: Array, groups: Array, needed: int, unit: str) -> int:
    """Return the number of groups in the class that has fewest."""
    if len(classes) < 2:
        raise InputError(f"The images are of {len(classes)} class(es); give images of at least two.")
    fewest, number = min((len(np.unique(groups[numbers == number])), number) for number in range(len(classes)))
    if fewest < needed:
        raise InputError(
            f"Class {classes[number]!r} has only {fewest} {unit}(s); give at least {needed} of each class."
        )
    return fewest
