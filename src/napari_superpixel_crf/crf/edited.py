"""A result with the user's edits, in which every array agrees with the edited objects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..image import Array
from ..labels import BACKGROUND
from ..objects.edits import Edits
from ..objects.measure import object_classes
from .result import Result


def edited(result: Result, edits: Edits, spacing: Sequence[float] | None = None) -> Result:
    """The result after these edits. `spacing` is the image's, and guides splits.

    A deleted object becomes background with probability 0. A merged one takes the class of the id that it keeps.
    """
    if not edits:
        return result
    objects = edits.apply(result.objects, spacing)

    def classes() -> Array:
        before, after = object_classes(result.objects, result.classes), object_classes(objects, result.classes)
        after[: len(before)] = before[: len(after)]
        after[0] = BACKGROUND
        return np.where(result.mask, after[objects], result.classes)

    def probability() -> Array:
        return result.probability * (result.mask == (objects > 0))

    return replace(result, objects=objects, _classes=classes, _probability=probability)
