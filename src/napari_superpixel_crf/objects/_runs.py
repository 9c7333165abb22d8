"""Numbered pixels as runs, whose size follows the objects and not the image, and ids that last between results."""

import numpy as np

from .._parallel import over_spans
from ..image import Array

NO_RUNS: Array = np.zeros((0, 3), np.int64)
"""Each row of runs holds a flat start, a length and an id."""


def runs_of(where: Array, ids: Array | int) -> Array:
    """From distinct flat indices in rising order, and the id of each."""
    if not len(where):
        return NO_RUNS
    ids = np.broadcast_to(ids, len(where))
    starts = np.append(0, np.flatnonzero((np.diff(where) != 1) | (np.diff(ids) != 0)) + 1)
    return np.column_stack([where[starts], np.diff(starts, append=len(where)), ids[starts]]).astype(np.int64)


def runs_in(objects: Array) -> Array:
    """Those of every object in a label array."""
    flat = objects.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    runs = np.column_stack([starts, np.diff(starts, append=flat.size), flat[starts]]).astype(np.int64)
    return runs[runs[:, 2] > 0]


def pixels_of(runs: Array) -> Array:
    """The flat index of each pixel."""
    starts, lengths, _ = runs.T
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def paint_runs(target: Array, runs: Array, values: Array | None = None) -> Array:
    """Write each run's id, or its entry of `values`, into a C-ordered array, and return that."""
    target.ravel()[pixels_of(runs)] = np.repeat(runs[:, 2] if values is None else values, runs[:, 1])
    return target


def lasting_ids(objects: Array, earlier: Array | None, reserved: Array) -> Array:
    """A new id for each id of `objects`, and never a `reserved` one.

    An object takes the id of the `earlier` runs' object if each is what the other overlaps most. The rest get the
    lowest ids that no earlier object had. With no earlier runs, objects keep their own ids wherever they can.
    """
    present = np.unique(runs_in(objects)[:, 2])
    new_ids = np.zeros(present.max(initial=0) + 1, np.int32)
    if earlier is None:
        new_ids[present] = present * ~np.isin(present, reserved)
        used = present
    else:
        used = earlier[:, 2]
        old, new = _best_overlaps(objects, earlier[~np.isin(used, reserved)])
        new_ids[new] = old
    unmatched = present[new_ids[present] == 0]
    taken = np.union1d(used, reserved)
    new_ids[unmatched] = np.setdiff1d(np.arange(1, len(taken) + len(unmatched) + 1), taken)[: len(unmatched)]
    return new_ids


def _best_overlaps(objects: Array, earlier: Array) -> tuple[Array, Array]:
    """Pairs of an earlier and a new id. The middle of each run speaks for all of it."""
    starts, lengths, old = earlier.T
    new = objects.ravel()[starts + lengths // 2]
    base = int(new.max(initial=0)) + 1
    pairs, which = np.unique((old * base + new)[new > 0], return_inverse=True)
    pairs = pairs[np.argsort(-np.bincount(which, lengths[new > 0]), kind="stable")]
    old, new = np.divmod(pairs, base)
    best = np.intersect1d(np.unique(old, return_index=True)[1], np.unique(new, return_index=True)[1])
    return old[best], new[best]


def object_pixels(objects: Array) -> Array:
    """The flat indices of the positive ids, without a mask of a whole volume."""
    flat = objects.ravel()
    found = over_spans(lambda start, stop: np.flatnonzero(flat[start:stop] > 0) + start, flat.size, 1 << 21)
    return np.concatenate([np.zeros(0, np.intp), *found])
