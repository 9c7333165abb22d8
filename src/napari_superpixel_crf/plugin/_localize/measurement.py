"""All that the "Objects" tab shows of one outcome, computed in the background."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...crf.assayed import assay_of, related
from ...image import Array, Image
from ...io.counts import count_kinds
from ...io.exports import object_table, with_units
from ...lesions.table import study_totals
from ...objects._filtering import passing_alone
from ...objects._kinds import named_ids
from ...objects._relations import looked_up
from ...objects._suv import derivation_columns, has_suv
from ...objects.measure import Columns, measurements, object_classes
from .analysis import Outcome

_RIM_SHARE = 0.1  # of a typical object's width. A named object's rim is twice that.


@dataclass(frozen=True, eq=False)
class Measurement:
    """A table with the objects that its ids stand for."""

    outcome: Outcome
    objects: Array
    table: Columns
    unfiltered: Columns
    """The values that filters see, also of the objects that they have removed."""
    classes: Array
    """The class number in each row of `unfiltered`."""
    kinds: dict[str, tuple[int, float]]
    """The count and share of each kind."""
    kind_picture: Array | None
    """On each object's rim: 1 for the first kind, 2 for its named objects, 3 for the second kind, and so on."""
    totals: str
    """Sentences on a study's tumour volume and glycolysis, and on what is amiss with its PET."""

    @classmethod
    def of(cls, outcome: Outcome) -> "Measurement":
        result = outcome.shown
        assay = assay_of(result)
        table = object_table(outcome.image, result, outcome.options.classes)
        classes = object_classes(outcome.corrected.objects, outcome.corrected.classes)
        unfiltered = _unfiltered(outcome, classes) if assay.filters or assay.links else table
        recorded = derivation_columns(outcome.image, 0)
        return cls(
            outcome,
            result.objects,
            with_units(table, outcome.image),
            {name: values for name, values in unfiltered.items() if values.dtype.kind != "U" and name not in recorded},
            classes[unfiltered["id"]],
            count_kinds(table, assay, outcome.options.classes),
            _kind_picture(outcome, table) if assay.examples else None,
            " ".join([*_totals(table, outcome.image), *outcome.image.notices]),
        )


def _totals(table: Columns, image: Image) -> Iterator[str]:
    if has_suv(image) and image.ndim == 3 and image.spacing_mm:
        totals = study_totals(table)
        yield f"Total tumour volume {totals['tmtv_ml']:,.2f} mL, total glycolysis {totals['total_tlg_g']:,.1f} g."
        if count := totals["lesions_not_covered"]:
            yield f"Of {count} lesion(s), only the part that the PET covers counts."


def _unfiltered(outcome: Outcome, classes: Array) -> Columns:
    """Links and rings are those among the objects that pass the other filters, as when they are filtered by."""
    image = outcome.image
    objects = outcome.corrected.objects
    assay = assay_of(outcome.shown)
    own = measurements(objects, image)
    kept = passing_alone(own, classes, image, assay, outcome.marks.locks.ids)
    relations = related(kept, objects, classes, image, assay)
    return own | {name: looked_up(kept | relations, name, own["id"]) for name in relations}


def _kind_picture(outcome: Outcome, table: Columns) -> Array:
    objects = outcome.shown.objects
    assay = assay_of(outcome.shown)
    by_id = np.zeros(table["id"].max(initial=0) + 1, np.uint8)
    is_named = np.isin(table["id"], named_ids(assay.examples, objects, outcome.image))
    for place, kind in enumerate(assay.kinds):
        rows = table["kind"] == kind
        by_id[table["id"][rows]] = 2 * place + 1 + is_named[rows]
    width = max(round(_RIM_SHARE * np.median(table["pixels"]) ** (1 / objects.ndim)), 1) if len(is_named) else 1
    picture = by_id[objects]
    return picture * np.where(picture % 2, _near_border(objects, width), _near_border(objects, 2 * width))


def _near_border(objects: Array, width: int) -> Array:
    """Within each slice."""
    size = (1,) * (objects.ndim - 2) + (2 * width + 1,) * 2
    return ndimage.minimum_filter(objects, size) != ndimage.maximum_filter(objects, size)
