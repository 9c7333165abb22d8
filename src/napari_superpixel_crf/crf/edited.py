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
    """Apply the user's edits to a result.

    A deleted object becomes background with probability 0. A merged one takes the class of the id that it keeps.

    Parameters
    ----------
    result
        What `Localizer.predict` returned. It is not changed.
    edits
        The deletes, merges and splits.
    spacing
        The image's pixel size along each axis, which guides splits.

    Returns
    -------
    result : Result
        Its `objects`, `mask`, `classes` and `probability` agree with the edits.

    Raises
    ------
    InputError
        If an edit lies outside the image.
    """
    if not edits:
        return result
    objects = edits.apply(result.objects, spacing)

    def classes() -> Array:
        before = object_classes(result.objects, result.classes)
        after = object_classes(objects, result.classes)
        after[: len(before)] = before[: len(after)]
        after[0] = BACKGROUND
        return np.where(result.mask, after[objects], result.classes)

    def probability() -> Array:
        return result.probability * (result.mask == (objects > 0))

    return replace(result, objects=objects, _classes=classes, _probability=probability)
