"""One row that sums up an image's objects, as in `counts.csv`."""

import math
from collections.abc import Sequence

import numpy as np

from ..geometry import millimetres
from ..image import Image
from ..labels import DEFAULT_CLASSES, OBJECT, PaintClass, classes_by_value
from ..objects._suv import has_suv, totals
from ..objects.assay import Assay
from ..objects.measure import Columns, size_column
from ..objects.within import Within


def count_objects(
    table: Columns,
    image: Image,
    assay: Assay,
    object_classes: Sequence[int] = (OBJECT,),
    classes: Sequence[PaintClass] = DEFAULT_CLASSES,
    within: Within | None = None,
) -> dict[str, float | str]:
    """Sum up an object table.

    Parameters
    ----------
    table
        From `exports.object_table` or `slides.predict_slide`.
    image
        The image. Its pixels are not read.
    assay
        Has the kinds to count.
    object_classes
        Those of the model. With several, each gets columns of its own.
    classes
        The name of each class number.
    within
        The tissue class that the objects were limited to. It is then the field, for every share and density.

    Returns
    -------
    dict
        The columns of ``counts.csv`` from ``objects`` on.
    """
    known = classes_by_value(object_classes, classes)
    names = [known[value].name for value in object_classes] if len(object_classes) > 1 else []
    groups = {"": np.ones(len(table["id"]), bool)} | {f"_{name}": table["class"] == name for name in names}
    size = size_column(image)
    field = math.prod(image.shape) * math.prod(image.spacing) * (within.share if within else 1)
    length = millimetres(image.spacing_unit) or math.nan
    row: dict[str, float | str] = {f"objects{ending}": int(rows.sum()) for ending, rows in groups.items()}
    row |= {"unit": image.spacing_unit or "pixel", f"field_{size}": field}
    if within:
        row |= {"within": within.name or str(within.value), f"within_mm{image.ndim}": field * length**image.ndim}
    field = field or math.nan
    for ending, rows in groups.items():
        total = float(table[size][rows].sum())
        density = int(rows.sum()) / field
        row |= {f"{size}{ending}": total, f"field_share{ending}": total / field, f"density{ending}": density}
        row[f"per_mm{image.ndim}{ending}"] = density / length**image.ndim
    for kind, (count, share) in count_kinds(table, assay, classes).items():
        row |= {f"count_{kind}": count, f"share_{kind}": share}
    if has_suv(image):
        for ending, rows in groups.items():
            own = totals({name: column[rows] for name, column in table.items()})
            row |= {name + ending: total for name, total in own.items()}
        row["pet_coverage"] = image.pet.coverage if image.pet else 1.0
    return row


def count_kinds(
    table: Columns, assay: Assay, classes: Sequence[PaintClass] = DEFAULT_CLASSES
) -> dict[str, tuple[int, float]]:
    """Count the objects of each kind.

    Parameters
    ----------
    table
        An object table that was made under the `assay`.
    assay
        Has the kinds.
    classes
        The name of each class number.

    Returns
    -------
    dict
        Each kind's count, and its share of the objects of the classes that it was named in, or NaN if there are none.
    """
    known = classes_by_value((example.object_class for example in assay.examples), classes)
    counts = {}
    for kind in assay.kinds:
        names = {known[example.object_class].name for example in assay.examples if example.kind == kind}
        count = int(np.count_nonzero(table["kind"] == kind))
        among = int(np.isin(table["class"], list(names)).sum())
        counts[kind] = count, count / among if among else math.nan
    return counts
