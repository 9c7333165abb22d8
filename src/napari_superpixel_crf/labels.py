"""What the numbers in a label array mean: the classes of strokes, masks and numbered objects."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError
from .image import Array

LabelKind = Literal["strokes", "mask", "instances"]
BACKGROUND = 1
OBJECT = 2
MAX_CLASS = 32
# Vivid, and first the hues that stains lack: pink, purple and brown would be lost on H&E and DAB.
OBJECT_COLOUR = "#19e68c"
_FURTHER_COLOURS = ("#ffe600", "#ff4b1f", "#00e5ff", "#ff2bd6", "#3d4bff", "#ff9d00", "#9dff00")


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
    def from_labels(
        cls,
        labels: Array,
        kind: LabelKind,
        object_values: Sequence[int] | None = None,
        object_classes: Sequence[int] = (OBJECT,),
    ) -> "Annotation":
        """Read a label array. Every label file and ground truth is read here, in the dock and on the command line.

        Parameters
        ----------
        labels
            Whole numbers, of the image's spatial shape.
        kind
            ``"strokes"``; ``"mask"``, which is 0 on the background; or ``"instances"``, with an id for each object.
        object_values
            For a mask of several classes: the values that are objects. All others are background.
        object_classes
            Those of the model that is to be scored. With one, the `object_values` together make up the objects.
            With several, each value makes objects of its own.

        Returns
        -------
        Annotation

        Raises
        ------
        InputError
            If the values do not suit the `kind`.
        """
        if object_values is not None:
            strokes = np.where(np.isin(labels, object_values), np.uint8(OBJECT), np.uint8(BACKGROUND))
            return cls(strokes, cls(labels).objects(object_values) if len(object_classes) > 1 else None)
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

    def objects(self, object_classes: Sequence[int] = (OBJECT,)) -> Array:
        """Number the true objects.

        Parameters
        ----------
        object_classes
            The classes of the strokes that are objects.

        Returns
        -------
        ndarray
            The `instances`, or else the connected pieces of each class. Pixels that share a corner are connected.
        """
        from scipy import ndimage

        if self.instances is not None:
            return self.instances
        numbered = np.zeros(self.strokes.shape, np.int32)
        for value in object_classes:
            inside = self.strokes == value
            numbered[inside] = ndimage.label(inside, np.ones((3,) * numbered.ndim))[0][inside] + numbered.max()
        return numbered


@dataclass(frozen=True)
class PaintClass:
    """One class of strokes.

    Attributes
    ----------
    value
        Its number in the strokes, from 1 to 32.
    name
        What the dock, tables and exports call it.
    colour
        As ``#rrggbb``.
    key
        The key that picks its brush, in napari's notation, or "" for none.
    is_object
        Whether its regions are outlined, counted and measured.
    """

    value: int
    name: str
    colour: str
    key: str = ""
    is_object: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.value <= MAX_CLASS:
            raise InputError(f"A class cannot have the number {self.value}; choose one from 1 to {MAX_CLASS}.")
        if not self.name.strip():
            raise InputError(f"Class {self.value} has no name; give it one.")
        if not re.fullmatch("#[0-9a-fA-F]{6}", self.colour):
            raise InputError(f"{self.colour!r} is not a colour; write it like #ffb000.")
        if self.value == BACKGROUND and self.is_object:
            raise InputError(f"Class {BACKGROUND} is the background; choose another class as the object.")


def checked_strokes(strokes: ArrayLike, shape: tuple[int, ...]) -> Array:
    """The user's array as class numbers, for an image of this shape."""
    labels = np.asarray(strokes)
    if labels.shape != shape:
        raise InputError(f"The strokes have shape {labels.shape} and the image {shape}; paint them on this image.")
    if labels.dtype.kind not in "uif":
        raise InputError(f"The strokes have type {labels.dtype}; use 0 for unpainted, 1 for background, 2 for object.")
    in_range = labels.min() >= 0 and labels.max() <= MAX_CLASS
    if not in_range or (labels.dtype.kind == "f" and (labels != np.floor(labels)).any()):
        raise InputError(
            f"The strokes hold values that are no class; use whole numbers from 0 to {MAX_CLASS}, "
            "and give object numbers as instances."
        )
    return labels.astype(np.uint8, copy=False)


def numbered_class(value: int) -> PaintClass:
    """A class for a number that nobody has named."""
    colour = _FURTHER_COLOURS[(value - OBJECT - 1) % len(_FURTHER_COLOURS)]
    return PaintClass(value, f"Class {value}", colour, f"Shift-{value}" if value < 10 else "")


def classes_by_value(values: Iterable[int], named: Iterable[PaintClass]) -> dict[int, PaintClass]:
    """The `named` classes, and a numbered one for each of the other `values`."""
    return {value: numbered_class(value) for value in values} | {kind.value: kind for kind in named}


def object_values(classes: Iterable[PaintClass]) -> tuple[int, ...]:
    """The `object_classes` of a `Localizer` for these classes."""
    return tuple(kind.value for kind in classes if kind.is_object)


def next_class(classes: Sequence[PaintClass]) -> PaintClass:
    """A further class to go with these."""
    return numbered_class(max(kind.value for kind in classes) + 1)


DEFAULT_CLASSES = (
    PaintClass(BACKGROUND, "Background", "#2f9bff", "Shift-1"),
    PaintClass(OBJECT, "Object", OBJECT_COLOUR, "Shift-2", is_object=True),
    PaintClass(OBJECT + 1, "Other", _FURTHER_COLOURS[0], "Shift-3"),
)
