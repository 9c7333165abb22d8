"""Which images stay together when some are held out, and how to say so beside a score."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_BY_IMAGE = "if several images come from one patient or slide, every score is optimistic."


@dataclass(frozen=True)
class Split:
    """How images were divided between training and testing.

    Attributes
    ----------
    unit
        What stayed on one side, such as ``"patient"``, ``"slide"`` or ``"folder"``. ``"image"`` if nothing did.
    source
        Where that was read, such as ``"the column 'case_id'"``. It may be empty.
    caveat
        Sentences on what could not be kept together. It may be empty.
    """

    unit: str = "image"
    source: str = ""
    caveat: str = ""

    @property
    def label(self) -> str:
        """A few words to put beside a score, such as ``"by patient"``."""
        if self.unit == "image":
            return "by image (optimistic if images share a patient or slide)"
        return f"by {self.unit}" + (" (in part)" if self.caveat else "")

    @property
    def summary(self) -> str:
        """Sentences that say how the images were split, with a warning if related ones may have been parted."""
        if self.unit == "image":
            return f"Warning: split by image; {_BY_IMAGE} {self.caveat or 'Name the patients to keep each together.'}"
        source = f", from {self.source}" if self.source else ""
        warning = f" Warning: {self.caveat}" if self.caveat else ""
        return f"Split by {self.unit}{source}: each stays on one side of every split.{warning}"


class Groups(list[str]):
    """A name for each image's group, to pass as ``patients``, with the `Split` that scores will then report.

    Parameters
    ----------
    names
        One for each image. Images with the same name stay together.
    split
        What the names stand for.
    """

    def __init__(self, names: Iterable[str], split: Split) -> None:
        super().__init__(names)
        self.split = split


def split_of(patients: ArrayLike | None) -> Split:
    """Say how a ``patients`` argument splits the images.

    Parameters
    ----------
    patients
        `Groups`, the patient of each image, or None.

    Returns
    -------
    split : Split
        By image for None, and by patient for plain names.
    """
    if isinstance(patients, Groups):
        return patients.split
    return Split() if patients is None else Split("patient")


def can_hold_out(classes: ArrayLike, groups: ArrayLike) -> bool:
    """Tell whether every class is still there when any one group is left out.

    Parameters
    ----------
    classes, groups
        Shape (images,): each image's class and group.

    Returns
    -------
    bool
        True if each class lies in at least two groups.
    """
    classes, groups = np.asarray(classes), np.asarray(groups)
    return all(len(np.unique(groups[classes == name])) > 1 for name in np.unique(classes))
