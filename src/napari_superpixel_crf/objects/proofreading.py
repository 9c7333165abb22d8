"""The gestures of proofreading: accept, delete, cut, merge and draw. Each locks what it touches."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..errors import InputError
from ..image import Array
from ..labels import OBJECT
from ._runs import NO_RUNS, pixels_of, runs_in, runs_of
from .edits import Edits
from .locks import MAX_ID, Locks, boxed, make_room

_MARGIN = 2  # pixels
_LEAST_PART = 3  # pixels; what a cut leaves that is smaller goes with the nearest part


class Proofreader:
    """Corrects the objects of one frame. `locks` then holds the corrections for any later result.

    Parameters
    ----------
    objects
        2D or 3D ids, as `crf.edited.edited` gives them for these `locks`. They are copied.
    locks
        What is settled so far, if anything.
    classes
        Each pixel's class number. Without it, every object has the `default_class`.
    spacing
        The pixel size along each axis, which guides cuts and splits.
    default_class
        The class of new objects.

    Attributes
    ----------
    objects : ndarray
        The ids after the corrections so far.
    locks : Locks
        A new one after each correction, so an earlier one serves as undo.
    """

    def __init__(
        self,
        objects: ArrayLike,
        locks: Locks | None = None,
        classes: Array | None = None,
        spacing: Sequence[float] | None = None,
        default_class: int = OBJECT,
    ) -> None:
        self.objects = np.array(objects, np.int32, order="C")
        self.locks = Locks() if locks is None else locks
        self.default_class = default_class
        self._flat = self.objects.ravel()
        self._classes: dict[int, int] = {}
        if classes is not None:
            starts, _, ids = runs_in(self.objects).T
            self._classes = dict(zip(ids.tolist(), classes.take(starts).tolist(), strict=True))
        self._spacing = spacing or (1.0,) * self.objects.ndim

    def accept(self, ids: Iterable[int]) -> None:
        """Lock objects as they are.

        Parameters
        ----------
        ids
            The objects.
        """
        where = self._pixels(ids)
        self._change(where, self._flat[where])

    def delete(self, ids: Iterable[int]) -> None:
        """Remove objects. They stay away, but a later one that is over twice their size does not.

        Parameters
        ----------
        ids
            The objects.
        """
        self._change(self._pixels(ids), 0)

    def merge(self, ids: Iterable[int]) -> None:
        """Make one object of several, with the lowest of their ids. No pixels are added between them.

        Parameters
        ----------
        ids
            Two or more objects.
        """
        ids = set(ids)
        if len(ids) < 2:
            raise InputError("There is too little to merge; drag across at least 2 objects.")
        self._change(self._pixels(ids), min(ids))

    def cut(self, line: tuple[Array, ...]) -> None:
        """Part each object that a line runs right across. No pixel is lost, and the largest part keeps the id.

        Parameters
        ----------
        line
            The line's pixels as an index for each axis, in one slice. In a volume the cut goes through all slices.
        """
        on_line = np.ravel_multi_index(line, self.objects.shape)
        fresh = self.new_id()
        changes = []
        for number in np.setdiff1d(self._flat[on_line], [0]):
            where = self._pixels([number])
            parts = self._parts(where, on_line)
            if parts.max() > 0:
                changes.append((where, np.where(parts == 0, number, fresh + parts - 1)))
                fresh += int(parts.max())
        if not changes:
            raise InputError("The line parts no object; draw it right across one, from outside to outside.")
        self._change(*map(np.concatenate, zip(*changes, strict=True)))

    def split(self, points: ArrayLike) -> None:
        """Divide an object at its waists, into one part for each point in it.

        Parameters
        ----------
        points
            (n, 2) or (n, 3) pixel indices.
        """
        self.repaint(Edits().split(points).apply(self.objects, self._spacing))

    def draw(self, pixels: tuple[Array, ...], number: int | None = None, over: int | None = None) -> int:
        """Add an object. It replaces an unlocked one that it nearly covers, and a locked one that it lies in.

        Parameters
        ----------
        pixels
            An index for each axis, as `regions.drawing.shape_pixels` gives.
        number
            The id of an object to add them to, in place of a new one.
        over
            The flat index of a pixel whose object, if it has one, is replaced whatever its size.

        Returns
        -------
        int
            The object's id.
        """
        where = np.unique(np.ravel_multi_index(pixels, self.objects.shape))
        if not where.size:
            raise InputError("The outline holds no pixel of the image; draw around an object.")
        under = self._flat[where]
        is_locked = np.isin(under, self.locks.ids)
        ids, shares = np.unique(under[is_locked], return_counts=True)
        redrawn = int(ids[shares.argmax()]) if 2 * shares.max(initial=0) > len(where) else 0
        redrawn = redrawn if over is None else int(self._flat[over]) or redrawn
        where = where[~is_locked | (under == redrawn)]
        if 2 * len(where) <= len(under):
            raise InputError("The outline lies mostly on locked objects; draw around one object.")
        number = number or redrawn or self.new_id()
        old = np.setdiff1d(self._pixels([redrawn]), where) if redrawn else where[:0]
        # The object that it corrects also loses its rim. A neighbour that it only grazes does not.
        free = self._flat[where] * ~np.isin(self._flat[where], [*self.locks.ids, redrawn])
        ids, shares = np.unique(free, return_counts=True)
        around = self._around(where)
        rim = around[np.isin(self._flat[around], ids[2 * shares > len(where)])]
        make_room(self.objects, where[free > 0], rim)
        self._change(np.append(where, old), np.append(np.full(len(where), number), np.zeros(len(old), int)))
        return number

    def repaint(self, objects: Array) -> None:
        """Take over ids that were painted by hand. Every object that gained or lost a pixel is locked.

        Parameters
        ----------
        objects
            The whole frame as it should be.
        """
        where = np.flatnonzero(objects.ravel() != self._flat)
        self._change(where, objects.take(where))

    def unlock(self, ids: Iterable[int] | None = None) -> None:
        """Give objects back to the model. The frame is then no longer done.

        Parameters
        ----------
        ids
            The objects. None takes back every correction, with deletions and imported objects.
        """
        locks = self.locks
        gone = locks.ids if ids is None else np.intersect1d(list(ids), locks.ids)
        if ids is not None and not gone.size:
            raise InputError("No locked object is there; click one that is tinted.")
        self.locks = Locks() if ids is None else replace(self._without(gone), done=False)

    def finish(self) -> None:
        """Lock every object, and the background between them."""
        runs = runs_in(self.objects)
        classes = self._classes_of(np.unique(runs[:, 2]), {})
        self.locks = replace(self.locks, shape=self.objects.shape, objects=runs, classes=classes, done=True)

    def reopen(self) -> None:
        """Let the model add objects to a finished frame again. Those that it has stay locked."""
        self.locks = replace(self.locks, done=False)

    def new_id(self) -> int:
        """Find a free id.

        Returns
        -------
        int
            One more than the highest in use.
        """
        return int(self._flat.max()) + 1

    def _pixels(self, ids: Iterable[int]) -> Array:
        wanted = np.unique(list(ids))
        if not wanted.size:
            raise InputError("No object is there; click inside one.")
        where = np.flatnonzero(self._flat == wanted[0] if len(wanted) == 1 else np.isin(self._flat, wanted))
        if (missing := np.setdiff1d(wanted, np.setdiff1d(self._flat[where], [0]))).size:
            raise InputError(f"There is no object {missing[0]}; choose an id from the table.")
        return where

    def _change(self, where: Array, ids: Array | int) -> None:
        """Write ids, and lock every object that has or had one of these pixels."""
        if np.min(ids, initial=0) < 0 or np.max(ids, initial=0) > MAX_ID:
            raise InputError(f"An object's id must lie between 1 and {MAX_ID:,}; choose another label.")
        before = self._flat[where]
        touched = np.setdiff1d(np.union1d(before, ids), [0])
        if not touched.size:
            return
        self._flat[where] = ids
        own = np.flatnonzero(np.isin(self._flat, touched))
        owners = self._flat[own]
        present = np.unique(owners)
        # A part of a cut object inherits its class.
        parents = dict(zip(self._flat[where].tolist(), before.tolist(), strict=True))
        classes = self._classes_of(present, parents)
        margins = [] if self.locks.done else [self._margin(own[owners == number], number) for number in present]
        kept = self._without(touched)
        self.locks = replace(
            kept,
            shape=self.objects.shape,
            objects=np.vstack([kept.objects, runs_of(own, owners)]),
            classes={**kept.classes, **classes},
            margins=np.vstack([kept.margins, *margins]),
            rejected=self._rejected(own, np.sort(where[(self._flat[where] == 0) & (before > 0)])),
        )

    def _classes_of(self, ids: Array, parents: dict[int, int]) -> dict[int, int]:
        known = {**self._classes, **self.locks.classes}
        return {
            number: known.get(number) or known.get(parents.get(number, 0), self.default_class)
            for number in ids.tolist()
        }

    def _without(self, ids: Array) -> Locks:
        locks = self.locks
        gone = set(ids.tolist())
        return replace(
            locks,
            objects=locks.objects[~np.isin(locks.objects[:, 2], ids)],
            classes={number: value for number, value in locks.classes.items() if number not in gone},
            margins=locks.margins[~np.isin(locks.margins[:, 2], ids)],
        )

    def _rejected(self, locked: Array, cleared: Array) -> Array:
        """With the `cleared` pixels as one more patch, and without those that are now `locked`."""
        earlier = self.locks.rejected
        where = pixels_of(earlier)
        patches = np.repeat(earlier[:, 2], earlier[:, 1])
        stays = ~np.isin(where, np.append(locked, cleared))
        return np.vstack([NO_RUNS, runs_of(where[stays], patches[stays]), runs_of(cleared, patches.max(initial=0) + 1)])

    def _margin(self, where: Array, number: int) -> Array:
        around = self._around(where)
        return runs_of(around[self._flat[around] == 0], number)

    def _around(self, where: Array) -> Array:
        """The flat indices of these pixels and of those near them in their slice."""
        box, _, mask = boxed(where, self.objects.shape, _MARGIN)
        places = np.nonzero(ndimage.maximum_filter(mask, (1, 2 * _MARGIN + 1, 2 * _MARGIN + 1)[-mask.ndim :]))
        return np.ravel_multi_index(tuple(places + np.array([[side.start] for side in box])), self.objects.shape)

    def _parts(self, where: Array, on_line: Array) -> Array:
        """For each of an object's pixels, the side of the line that it is on, from 0 for the largest."""
        _, inner, mask = boxed(where, self.objects.shape)
        line = np.zeros_like(mask)
        line[tuple(at[np.isin(where, on_line)] for at in inner)] = True
        in_slice = line.any(axis=(-2, -1), keepdims=True)
        pieces, count = ndimage.label(mask & in_slice & ~line)
        sizes = np.bincount(pieces.ravel(), minlength=count + 1)
        beside = np.setdiff1d(pieces[ndimage.binary_dilation(line)], [0])
        sides = beside[sizes[beside] >= _LEAST_PART]
        if len(sides) < 2:
            return np.zeros(len(where), int)
        rank = np.zeros(count + 1, int)
        rank[sides[np.argsort(-sizes[sides], kind="stable")]] = np.arange(len(sides))
        is_open = ~np.isin(pieces, sides)
        nearest = ndimage.distance_transform_edt(is_open, self._spacing, return_distances=False, return_indices=True)
        return rank[pieces[tuple(nearest)][inner]]


def imported(labels: ArrayLike, is_numbered: bool = False) -> Locks:
    """Start proofreading from another program's objects, such as Cellpose's or StarDist's.

    Parameters
    ----------
    labels
        2D or 3D ids, with 0 for the background. With only one other value, each connected piece is an object.
    is_numbered
        Whether a single value is known to be one object too.

    Returns
    -------
    Locks
        These objects stand in for the model's. None of them is locked yet.
    """
    ids = np.asarray(labels)
    if ids.ndim not in (2, 3) or ids.dtype.kind not in "bui" or ids.min() < 0 or ids.max() > MAX_ID:
        raise InputError(f"These are no numbered objects; give 2D or 3D whole numbers from 0 to {MAX_ID:,}.")
    runs = runs_in(ids)
    if not is_numbered and len(np.unique(runs[:, 2])) == 1:
        runs = runs_in(ndimage.label(ids, np.ones((3,) * ids.ndim))[0])
    return Locks(ids.shape, imported=runs)
