"""An assay on a slide, whose objects are read a few at a time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._progress import Progress
from ..image import Array
from ..io.exports import with_names
from ..io.lazy import LazyImage
from ..labels import PaintClass
from ..objects._filtering import id_lookup, passing
from ..objects._relations import relations, ring_steps, surroundings
from ..objects.assay import Assay
from ..objects.measure import Columns
from ..objects.within import Within
from ._stitch import ObjectBoxes, nearby_rows
from ._tiles import grown

_WIDEST_HOLDER = {2: 512, 3: 64}  # pixels; a wider parent holds only the children that touch it


def assayed_table(
    own: Columns,
    objects: Any,
    found: ObjectBoxes,
    lazy: LazyImage,
    assay: Assay,
    classes: Sequence[PaintClass],
    within: Within | None,
    progress: Progress,
) -> Columns:
    """The columns of `io.exports.object_table` for the objects that pass, from the `own` measurements of all."""
    values = np.append(0, found.classes)

    def relate(rows: Columns) -> Columns:
        if not (assay.links or assay.ring):
            return {}
        around = _surroundings(rows["id"], objects, found, values, lazy, assay, progress)
        return relations(rows, around, values, lazy.header, assay)

    kept = passing(own, relate, values, lazy.header, assay, np.zeros(0, int))
    if within:
        is_inside = within.holds(kept, lazy.header)
        kept = {name: column[is_inside] for name, column in kept.items()}
    return with_names(kept | relate(kept), values, lazy.header, assay, classes)


def _surroundings(
    ids: Array, objects: Any, found: ObjectBoxes, values: Array, lazy: LazyImage, assay: Assay, progress: Progress
) -> Columns:
    """Among the objects `ids`. One that is too large to read at once has no parent and no ring."""
    present = id_lookup(ids, len(values))
    corner = lazy.read((slice(0, 1),) * lazy.ndim)
    names = surroundings(ids[:0], np.zeros(corner.shape, np.int32), values, corner, assay)
    columns = {name: np.full(len(ids), np.nan) for name in names}
    margins = _margins(found, lazy, assay)
    groups = [kept for rows in nearby_rows(found) if len(kept := rows[present[rows + 1] > 0])]
    for done, rows in enumerate(groups):
        progress(done / len(groups), "Measuring links and rings")
        if not found.is_huge(rows):
            box = grown(found.box(rows), margins, lazy.shape)
            for name, part in surroundings(rows + 1, present[objects[box]], values, lazy.read(box), assay).items():
                columns[name][np.searchsorted(ids, rows + 1)] = part
    return columns


def _margins(found: ObjectBoxes, lazy: LazyImage, assay: Assay) -> list[int]:
    """Wide enough to see a whole parent, and each neighbour whose ring meets this one's."""
    is_parent = np.isin(found.classes, [link.parent for link in assay.links])
    widths = (found.stops - found.starts)[is_parent].max(axis=0, initial=0).clip(max=_WIDEST_HOLDER[lazy.ndim])
    if ring := assay.ring:
        widths = np.maximum(widths, [math.ceil(2 * ring.width / step) for step in ring_steps(ring, lazy.header)])
    return [int(width) + 1 for width in widths]
