"""A result with the user's corrections, in which every array agrees with the corrected objects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..image import Array
from ..labels import BACKGROUND, OBJECT
from ..objects._runs import pixels_of
from ..objects.edits import Edits
from ..objects.locks import Locks
from ..objects.measure import object_classes
from .result import Explanation, Result
from .settings import Settings


def edited(result: Result, edits: Edits | Locks, spacing: Sequence[float] | None = None) -> Result:
    """Apply the user's corrections to a result.

    A deleted object becomes background with probability 0. A merged one takes the class of the id that it keeps.

    Parameters
    ----------
    result
        What `Localizer.predict` returned. It is not changed.
    edits
        Deletes, merges and splits by position, or the locks of a `Proofreader`.
    spacing
        The image's pixel size along each axis, which guides splits.

    Returns
    -------
    result : Result
        Its `objects`, `mask`, `classes` and `probability` agree with the corrections.

    Raises
    ------
    InputError
        If a correction lies outside the image.
    """
    if not edits:
        return result
    if isinstance(edits, Locks):
        return with_locks(result, edits)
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


def with_locks(
    result: Result, locks: Locks, painted: Array | None = None, earlier: Array | None = None, value: int = OBJECT
) -> Result:
    """Lay locks over a result, as `Locks.apply` does over its objects.

    Parameters
    ----------
    result
        What `Localizer.predict` returned. It is not changed.
    locks
        What proofreading has settled.
    painted
        True in object strokes.
    earlier
        The runs of the objects that were on show before, whose ids are kept.
    value
        The class of imported objects.

    Returns
    -------
    result : Result
        Its probability is 1 in locked objects, and 0 in what was deleted and in the background of a finished frame.
    """
    objects = locks.apply(result.objects, painted, earlier)

    def classes() -> Array:
        background = np.where(result.mask, np.uint8(BACKGROUND), result.classes)
        own = result.classes if locks.imported is None else np.uint8(value)
        return locks.paint_classes(np.ascontiguousarray(np.where(objects > 0, own, background)))

    def probability() -> Array:
        proba = np.zeros(objects.shape, np.float32) if locks.done else np.array(result.probability, order="C")
        if locks.imported is None:  # otherwise the model's own objects are what may have been missed
            proba[result.mask & (objects == 0)] = 0
        rejected = pixels_of(locks.rejected)
        proba.put(rejected[objects.take(rejected) == 0], 0)
        proba.put(pixels_of(locks.objects), 1)
        return proba

    return replace(result, objects=objects, _classes=classes, _probability=probability)


def no_result(shape: tuple[int, ...], settings: Settings) -> Result:
    """Stand in for a result while there is no model, so that objects can be drawn or imported all the same.

    Parameters
    ----------
    shape
        The image's spatial shape.
    settings
        Those that a model would have.

    Returns
    -------
    result : Result
        It has no objects, and one superpixel.
    """
    nothing = np.zeros(shape, np.int32)
    explanation = Explanation(nothing, lambda _: {}, lambda _: np.zeros(1, int))
    return Result(
        nothing,
        settings,
        explanation,
        lambda: np.full(shape, BACKGROUND, np.uint8),
        lambda: np.zeros(shape, np.float32),
    )
