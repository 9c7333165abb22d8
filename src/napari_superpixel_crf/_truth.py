"""Telling which values of a ground truth are the objects, from the strokes and from the labels themselves."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from .errors import InputError
from .image import Array
from .labels import MAX_CLASS, OBJECT, Annotation

ObjectValues = Sequence[int] | Literal["auto", "numbered"]
_MOST_GUESSED = 8  # more values than this, beside 0, are ids unless the user says otherwise
# A smaller share of a class's strokes is a slip of the brush.
_MEANT_AS_OBJECT = 0.2
_MEANT_AS_BACKGROUND = 0.05
_MANY_PIECES = 3


@dataclass(frozen=True, eq=False)
class Truth:
    """A ground truth as it was read."""

    objects: Array = field(repr=False)
    """The true objects, numbered from 1."""
    values: tuple[int, ...]
    """All that the labels hold, or none if they are too many to be classes."""
    object_values: tuple[int, ...] | None
    """None if each value is an object of its own."""

    @property
    def summary(self) -> str:
        """How it was read, in one sentence."""
        if self.object_values is None:
            return "Truth read as numbered objects."
        if not self.object_values:
            return "Truth read as holding no object."
        others = [value for value in self.values if value not in self.object_values]
        background = f", background = {_listed(others)}" if others else ""
        return f"Truth read as object = {_listed(self.object_values)}{background}."


def read_truth(
    truth: ArrayLike,
    shape: tuple[int, ...],
    strokes: ArrayLike | None = None,
    object_classes: Sequence[int] = (OBJECT,),
    object_values: ObjectValues = "auto",
) -> Truth:
    """Read a mask, a mask of several classes, or numbered objects, for an image of this `shape`.

    The `object_values` together make up the objects, or each its own for a model with several `object_classes`.
    """
    labels = np.asarray(truth)
    if labels.shape != shape:
        raise InputError(f"The ground truth has shape {labels.shape} and the image {shape}; choose this image's truth.")
    if labels.dtype.kind not in "bui" or labels.min() < 0:
        raise InputError("The ground truth holds values that are no labels; give integers from 0 up.")
    values = tuple(map(int, np.unique(labels)))
    offered = values if len(values) <= MAX_CLASS + 1 else ()
    if not isinstance(object_values, str):
        chosen: Sequence[int] | None = sorted(set(object_values))
    elif object_values == "auto":
        painted = np.zeros(shape, np.uint8) if strokes is None else np.asarray(strokes)
        if painted.shape != shape:
            raise InputError(f"The strokes have shape {painted.shape} and the image {shape}; give its own strokes.")
        chosen = _guess(labels, values, painted, object_classes) if offered else None
    elif object_values == "numbered":
        chosen = None
    else:
        raise InputError(f'The object values cannot be {object_values!r}; give numbers, "auto" or "numbered".')
    if chosen is None:
        return Truth(labels, offered, None)
    return Truth(Annotation.from_labels(labels, "mask", chosen, object_classes).objects(), offered, tuple(chosen))


def _guess(labels: Array, values: Sequence[int], strokes: Array, object_classes: Sequence[int]) -> list[int] | None:
    """The values that are objects, or None for numbered objects."""
    own = [value for value in values if value]
    has_zero = values[0] == 0
    if has_zero and len(own) <= 1:
        return own
    if has_zero and len(own) > _MOST_GUESSED:
        return None
    objects, background = _under_strokes(labels, own, strokes, object_classes)
    if has_zero and not background and not _look_like_classes(labels, own):
        return None
    left = [value for value in own if value not in background]
    numbered_alike = [value for value in left if value in object_classes]
    if not has_zero and set(objects) <= set(object_classes) and own[-1] <= MAX_CLASS:
        return numbered_alike
    return objects or numbered_alike or left[-1:]


def _under_strokes(
    labels: Array, values: Sequence[int], strokes: Array, object_classes: Sequence[int]
) -> tuple[list[int], list[int]]:
    """The values that are painted as an object, and those that are painted as something else."""
    under = labels[strokes > 0]
    painted = strokes[strokes > 0]
    classes, sizes = np.unique(painted, return_counts=True)
    objects = list[int]()
    background = list[int]()
    for value in values if classes.size else ():
        counts = np.array([np.count_nonzero(painted[under == value] == kind) for kind in classes])
        most = counts.argmax()
        is_object = classes[most] in object_classes
        if counts[most] >= sizes[most] * (_MEANT_AS_OBJECT if is_object else _MEANT_AS_BACKGROUND):
            (objects if is_object else background).append(value)
    return objects, background


def _look_like_classes(labels: Array, values: Sequence[int]) -> bool:
    """An id is one piece, and does not lie within another as a nucleus does in its cytoplasm."""
    for value in values:
        inside = labels == value
        if ndimage.label(inside, np.ones((3,) * labels.ndim))[1] >= _MANY_PIECES:
            return True
        around = labels[ndimage.binary_dilation(inside) & ~inside]
        if 2 * np.unique(around[around > 0], return_counts=True)[1].max(initial=0) > around.size:
            return True
    return False


def _listed(values: Sequence[int]) -> str:
    return " + ".join(map(str, values))
