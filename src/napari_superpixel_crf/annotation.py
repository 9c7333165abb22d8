"""The three kinds of label array that users have, as the strokes and object ids that a model trains on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .errors import InputError
from .image import Array

LabelKind = Literal["strokes", "mask", "instances"]
BACKGROUND, OBJECT = 1, 2
MAX_CLASS = 32


@dataclass(frozen=True)
class Annotation:
    """What is known about one image.

    Attributes
    ----------
    strokes
        0 unpainted, 1 background, 2 object, 3 and up further classes.
    instances
        The id of the object at each pixel and 0 elsewhere, where the labels tell objects apart.
    """

    strokes: Array
    instances: Array | None = None

    @classmethod
    def from_labels(cls, labels: Array, kind: LabelKind, object_values: Sequence[int] | None = None) -> "Annotation":
        """Take whole numbers as ``"strokes"``, as a ``"mask"`` that is 0 on the background, or as ``"instances"``.

        With `object_values` they are a mask of several classes, in which all other values are background.
        """
        if object_values is not None:
            return cls(np.where(np.isin(labels, object_values), np.uint8(OBJECT), np.uint8(BACKGROUND)))
        top = labels.max()
        if kind == "strokes":
            if top > MAX_CLASS:
                raise InputError(
                    f"The labels go up to {top}, but strokes hold classes from 1 to {MAX_CLASS}; "
                    "set the label kind to mask or instances, or name the object's value with --object-value."
                )
            return cls(labels.astype(np.uint8))
        is_object = labels > 0
        if kind == "mask" and (labels[is_object] != top).any():
            raise InputError(
                f"The labels hold several values besides 0; if they are classes, name the object's, as in "
                f"--object-value {top}, and if each object has its own, set the label kind to instances."
            )
        strokes = np.where(is_object, np.uint8(OBJECT), np.uint8(BACKGROUND))
        return cls(strokes, labels if kind == "instances" else None)
