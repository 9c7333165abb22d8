"""A result under an assay: without the objects that its filters remove, and ready for its kinds, links and ring."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..image import Array, Image
from ..labels import BACKGROUND
from ..objects._filtering import filter_range, id_lookup, own_filters, passing
from ..objects._kinds import check_examples, examples_of, named_ids
from ..objects._relations import relation_names, relations, ring_steps, surroundings
from ..objects.assay import Assay
from ..objects.measure import Columns, measure, measurements, object_classes, signal_names, size_column
from ..objects.within import Within
from .result import Result


@dataclass(frozen=True)
class _Assayed(Result):
    """Tables and exports follow the assay that a result carries, also after edits."""

    assay: Assay = field(default_factory=Assay)


def assayed(result: Result, image: Image, assay: Assay, locked: ArrayLike = ()) -> Result:
    """Apply an assay to a result.

    Parameters
    ----------
    result
        With any corrections made. It is not changed.
    image
        The image that was predicted.
    assay
        The filters, kinds, links and ring.
    locked
        The ids of objects that no filter may remove.

    Returns
    -------
    Result
        A filtered object is background with probability 0, and the others keep their ids. Its table and exports
        have the columns of the kinds, links and ring.

    Raises
    ------
    InputError
        If a filter, the ring or the kinds need a column or a unit that the image lacks.
    """
    if not assay and not assay_of(result):
        return result
    check_assay(assay, image)
    objects = _filtered(result, image, assay, np.asarray(locked)) if assay.filters else result.objects
    return _with_only(result, objects, assay)


def limited(result: Result, image: Image, within: Within) -> Result:
    """Keep the objects whose centre lies in a tissue class.

    Parameters
    ----------
    result
        Any result. It is not changed.
    image
        The image that was predicted.
    within
        The class, in a map of any resolution.

    Returns
    -------
    Result
        As from `assayed`: the other objects are background, and those that stay keep their ids.

    Raises
    ------
    InputError
        If the map does not cover the same field as the image.
    """
    centres = measure(result.objects, image, ("y", "x"))
    kept = id_lookup(centres["id"][within.holds(centres, image)], int(result.objects.max()) + 1)
    return _with_only(result, kept[result.objects], assay_of(result))


def _with_only(result: Result, objects: Array, assay: Assay) -> Result:
    def classes() -> Array:
        return np.where(objects == result.objects, result.classes, np.uint8(BACKGROUND))

    def probability() -> Array:
        return result.probability * (objects == result.objects)

    return _Assayed(objects, result.settings, result.explanation, classes, probability, result.notices, assay)


def assay_of(result: Result) -> Assay:
    """Find the assay that a result is under.

    Parameters
    ----------
    result
        Any result.

    Returns
    -------
    Assay
        An empty one, unless the result is from `assayed` or from a model that has one.
    """
    return result.assay if isinstance(result, _Assayed) else Assay()


def name_objects(assay: Assay, kind: str | None, ids: Iterable[int], image: Image, result: Result) -> Assay:
    """Name some objects as examples of a kind, from which all others of their class get theirs.

    Parameters
    ----------
    assay
        With the examples so far, of this image and of any other.
    kind
        Such as ``"positive"``. None takes back these objects' names.
    ids
        Objects of the `result`. A name that one had before is replaced.
    image
        The image that was predicted.
    result
        Its result.

    Returns
    -------
    Assay
        A copy with the new examples.

    Raises
    ------
    InputError
        If the name is empty, an id is unknown, or the image lacks the channels of the earlier examples.
    """
    chosen = [int(number) for number in ids]
    replaced = set(chosen) - {0}
    places = named_ids(assay.examples, result.objects, image)
    assay = assay.changed(examples=[own for own, at in zip(assay.examples, places, strict=True) if at not in replaced])
    if kind is None:
        return assay
    check_examples(assay, image)
    classes = object_classes(result.objects, result.classes)
    table = measure(result.objects, image)
    table |= related(table, result.objects, classes, image, assay)
    new = examples_of(kind, chosen, result.objects, table, classes, image, assay)
    return assay.changed(examples=[*assay.examples, *new])


def related(own: Columns, objects: Array, classes: Array, image: Image, assay: Assay) -> Columns:
    """Measure the links and rings among some objects, as if there were no others.

    Parameters
    ----------
    own
        Their rows of `objects.measure.measure`.
    objects
        The ids in the image's spatial shape.
    classes
        From `objects.measure.object_classes`.
    image
        The measured image.
    assay
        Has the links and the ring.

    Returns
    -------
    Columns
        Further columns for those rows.
    """
    if not (assay.links or assay.ring):
        return {}
    present = id_lookup(own["id"], len(classes))[objects]
    return relations(own, surroundings(own["id"], present, classes, image, assay), classes, image, assay)


def check_assay(assay: Assay, image: Image) -> None:
    """Refuse an assay that does not suit an image.

    Parameters
    ----------
    assay
        The assay.
    image
        Only its pixel size and channels count.

    Raises
    ------
    InputError
        If a filter, the ring or the kinds need a column or a unit that the image lacks.
    """
    check_examples(assay, image)
    if assay.ring:
        ring_steps(assay.ring, image)
    if not assay.filters:
        return
    corner = image.cropped((slice(0, 1),) * image.ndim)
    empty = measurements(np.zeros(corner.shape, np.int32), corner, None)
    names = [name for name, values in empty.items() if values.dtype.kind != "U"] + relation_names(assay, image)
    for rule in assay.filters:
        if rule.column not in names:
            raise InputError(f"This image has no measurement {rule.column!r} to filter by; remove that filter.")
        filter_range(rule, image)


def _filtered(result: Result, image: Image, assay: Assay, locked: Array) -> Array:
    first = own_filters(assay, image)
    wanted = {rule.column for rule in first}
    if len(first) < len(assay.filters):  # for the ratios
        wanted |= {size_column(image), *(f"mean_{name}" for name in signal_names(image))}
    classes = object_classes(result.objects, result.classes)
    own = measurements(result.objects, image, wanted)
    kept = passing(
        own, lambda rows: related(rows, result.objects, classes, image, assay), classes, image, assay, locked
    )
    return id_lookup(kept["id"], len(classes))[result.objects]
