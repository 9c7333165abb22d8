"""The columns that depend on an object's surroundings: its parent, its children and its ring."""

import math

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..geometry import millimetres
from ..image import Array, Image
from .assay import Assay, Link, Ring
from .measure import Columns, mean_signals, signal_names, size_column

_LEAST_CONTACT = 0.25  # of a child's border; an object that only brushes a cell is not its nucleus


def count_column(value: int) -> str:
    """By the class's number, since a model does not know its name."""
    return f"count_class_{value}"


def relation_names(assay: Assay, image: Image) -> list[str]:
    """The columns of `relations`."""
    signals = signal_names(image)
    linked = ["parent", *(count_column(link.child) for link in assay.links), f"parent_ratio_{size_column(image)}"]
    linked += [f"parent_ratio_mean_{name}" for name in signals]
    ringed = [f"ring_{size_column(image)}", *(f"ring_{what}_{name}" for name in signals for what in ("mean", "ratio"))]
    return linked * bool(assay.links) + ringed * bool(assay.ring)


def surroundings(ids: Array, objects: Array, classes: Array, image: Image, assay: Assay) -> Columns:
    """All that takes pixels to find, for these `ids`. `classes` is indexed by id."""
    columns: Columns = {}
    if assay.links:
        columns["parent"] = np.full(len(ids), np.nan)
    for link in assay.links:
        is_child = classes[ids] == link.child
        columns["parent"][is_child] = parents(objects, classes, link)[ids[is_child]]
    if assay.ring:
        means = mean_signals(rings(objects, image, assay.ring), image)
        sizes = np.nan_to_num(looked_up(means, "pixels", ids)) * math.prod(image.spacing)
        columns[f"ring_{size_column(image)}"] = sizes
        columns |= {f"ring_mean_{name}": looked_up(means, f"mean_{name}", ids) for name in signal_names(image)}
    return columns


def relations(own: Columns, around: Columns, classes: Array, image: Image, assay: Assay) -> Columns:
    """Add counts and ratios to the `surroundings`, from the objects' `own` measurements."""
    columns = dict(around)
    for link in assay.links:
        holders = np.nan_to_num(around["parent"][classes[own["id"]] == link.child]).astype(np.int64)
        counts = np.bincount(holders, minlength=len(classes))[own["id"]]
        columns[count_column(link.child)] = np.where(classes[own["id"]] == link.parent, counts, np.nan)
    if assay.links:
        for name in (size_column(image), *(f"mean_{name}" for name in signal_names(image))):
            columns[f"parent_ratio_{name}"] = _ratio(own[name], looked_up(own, name, around["parent"]))
    if assay.ring:
        for name in signal_names(image):
            columns[f"ring_ratio_{name}"] = _ratio(own[f"mean_{name}"], around[f"ring_mean_{name}"])
    return {name: columns[name] for name in relation_names(assay, image)}


def looked_up(table: Columns, name: str, ids: Array) -> Array:
    """A column's value for each of the `ids`, or NaN where the table has no such row."""
    rows = np.searchsorted(table["id"], ids)
    return np.where(np.append(table["id"], -1)[rows] == ids, np.append(table[name], np.nan)[rows], np.nan)


def ring_steps(ring: Ring, image: Image) -> tuple[float, ...]:
    """The pixel size in the ring's unit."""
    if (length := millimetres(ring.unit)) is None:
        return image.voxel[-image.ndim :]
    if image.spacing_mm is None:
        raise InputError(
            f"The ring is in {ring.unit}, but the image has no pixel size; state it, or give the ring in pixels."
        )
    return tuple(step / length for step in image.spacing_mm)


def rings(objects: Array, image: Image, ring: Ring) -> Array:
    """Each background pixel within reach gets the id of the nearest object."""
    if not objects.any():
        return objects
    steps = np.array(ring_steps(ring, image))
    unit = steps.min()  # so that square pixels tie alike in any unit
    distance, nearest = ndimage.distance_transform_edt(objects == 0, steps / unit, return_indices=True)
    inside = (distance > 0) & (distance <= ring.width / unit * (1 + 1e-6))
    found = np.zeros_like(objects)
    found[inside] = objects[tuple(axis[inside] for axis in nearest)]
    return found


def parents(objects: Array, classes: Array, link: Link) -> Array:
    """By id: the parent that shares most of each child's border, or else the one in whose hole it lies, or 0."""
    found = np.zeros(len(classes), np.int64)
    children = objects * (classes == link.child)[objects]
    holders = objects * (classes == link.parent)[objects]
    child, holder, shared = _contacts(children, holders)
    border = np.bincount(child, shared, len(classes))
    held = np.bincount(child, shared * (holder > 0), len(classes))
    order = np.lexsort((-holder, shared))  # the last wins
    order = order[(holder[order] > 0) & (held >= _LEAST_CONTACT * border)[child[order]]]
    found[child[order]] = holder[order]

    is_loose = (found == 0) & (border > 0)
    if is_loose.any() and holders.any():
        gaps, count = ndimage.label(holders == 0)
        gap, wall, _ = _contacts(gaps, holders)
        owners = np.zeros(count + 1, np.int64)
        owners[gap] = wall * (np.bincount(gap)[gap] == 1)  # a gap between several is nobody's hole
        for axis in range(gaps.ndim):
            owners[gaps.take([0, -1], axis)] = 0
        loose = is_loose[children]
        found[children[loose]] = owners[gaps[loose]]
    return found


def _contacts(regions: Array, others: Array) -> tuple[Array, Array, Array]:
    """For each region and each of the `others` that it borders on, 0 included: their numbers, and the sides shared."""
    base = int(others.max()) + 1
    pairs = []
    for axis in range(regions.ndim):
        before, after = ((slice(None),) * axis + (span,) for span in (slice(-1), slice(1, None)))
        differ = regions[before] != regions[after]
        for here, there in ((before, after), (after, before)):
            pairs.append(regions[here][differ].astype(np.int64) * base + others[there][differ].astype(np.int64))
    keys, shared = np.unique(np.concatenate(pairs), return_counts=True)
    real = keys >= base
    return keys[real] // base, keys[real] % base, shared[real]


def _ratio(above: Array, below: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return above / np.where(below == 0, np.nan, below)
