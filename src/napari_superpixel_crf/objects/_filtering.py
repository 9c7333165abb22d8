"""Which objects pass an assay's filters, from their tables alone, so that images and slides share the rule."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from ..errors import InputError
from ..geometry import millimetres, standard_unit
from ..image import Array, Image
from ._relations import relation_names
from .assay import Assay, Filter
from .measure import Columns, column_units

_POWERS = {"²": 2, "2": 2, "³": 3, "3": 3}
_SLACK = 1e-9  # so that a value at an end of the range stays inside after a change of unit


def own_filters(assay: Assay, image: Image) -> list[Filter]:
    """Those on the columns that do not depend on other objects."""
    related = relation_names(assay, image)
    return [rule for rule in assay.filters if rule.column not in related]


def passing(
    own: Columns, relate: Callable[[Columns], Columns], classes: Array, image: Image, assay: Assay, locked: Array
) -> Columns:
    """The rows of `own` that pass. `relate` gives the relations among some rows, and `classes` is indexed by id.

    The objects' own columns are filtered first, so that a speck does not count as a child.
    """
    own = passing_alone(own, classes, image, assay, locked)
    if rest := [rule for rule in assay.filters if rule not in own_filters(assay, image)]:
        own = _rows(own, _passes(own | relate(own), rest, classes, image, locked))
    return own


def passing_alone(own: Columns, classes: Array, image: Image, assay: Assay, locked: Array) -> Columns:
    """The rows that pass the `own_filters`."""
    return _rows(own, _passes(own, own_filters(assay, image), classes, image, locked))


def _rows(table: Columns, rows: Array) -> Columns:
    return {name: values[rows] for name, values in table.items()}


def id_lookup(ids: Array, count: int) -> Array:
    """Indexed by id: the id itself if it is one of these, and otherwise 0."""
    lookup = np.zeros(count, np.int32)
    lookup[ids] = ids
    return lookup


def filter_range(rule: Filter, image: Image) -> tuple[float, float]:
    """In the unit that the column has for this image. An open end is infinite."""
    unit = column_units(image).get(rule.column, "")
    (stated, stated_power), (own, own_power) = _parsed(rule.unit), _parsed(unit)
    lengths = millimetres(stated), millimetres(own)
    if (stated, stated_power) == (own, own_power):
        factor = 1.0
    elif lengths[0] and lengths[1] and stated_power == own_power:
        factor = (lengths[0] / lengths[1]) ** own_power
    else:
        cure = "state the image's pixel size" if own == "px" and lengths[0] else "set the filter in that unit"
        raise InputError(
            f"The filter on {rule.column} is in {rule.unit or 'no unit'}, but this image has it in "
            f"{unit or 'no unit'}; {cure}, or remove the filter."
        )
    return -np.inf if rule.low is None else rule.low * factor, np.inf if rule.high is None else rule.high * factor


def _passes(table: Columns, rules: Sequence[Filter], classes: Array, image: Image, locked: Array) -> Array:
    fails = np.zeros(len(table["id"]), bool)
    for rule in rules:
        low, high = filter_range(rule, image)
        values = table[rule.column]
        outside = (values < low - _SLACK * abs(low)) | (values > high + _SLACK * abs(high))
        fails |= outside if rule.object_class is None else outside & (classes[table["id"]] == rule.object_class)
    return ~fails | np.isin(table["id"], locked)


def _parsed(unit: str) -> tuple[str, int]:
    """``um^2`` and ``µm²`` are one unit."""
    name = re.sub(r"\^?[²³23]$", "", unit)
    return standard_unit(name) or ("px" if name else ""), _POWERS.get(unit[-1:], 1)
