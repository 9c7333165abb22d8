"""The three kinds of label array that users have, as the strokes and object ids that a model trains on."""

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
    def from_labels(cls, labels: Array, kind: LabelKind) -> "Annotation":
        """Take whole numbers as ``"strokes"``, as a ``"mask"`` that is 0 on the background, or as ``"instances"``."""
        top = labels.max()
        if kind == "strokes":
            if top > MAX_CLASS:
                raise InputError(
                    f"The labels go up to {top}, but strokes hold classes from 1 to {MAX_CLASS}; "
                    "set the label kind to mask or instances."
                )
            return cls(labels.astype(np.uint8))
        is_object = labels > 0
        if kind == "mask" and (labels[is_object] != top).any():
            raise InputError(
                "The labels hold several values besides 0, so they are not a mask; "
                "set the label kind to instances or strokes."
            )
        strokes = np.where(is_object, np.uint8(OBJECT), np.uint8(BACKGROUND))
        return cls(strokes, labels if kind == "instances" else None)
