"""What proofreading has settled in one frame, exact to the pixel, and how that bears on any later result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..image import Array
from ..labels import BACKGROUND, OBJECT, Annotation
from ._runs import NO_RUNS, lasting_ids, paint_runs, pixels_of, runs_in

MAX_ID = 2**24
"""The highest id that a locked or imported object may have."""
_LEAST_REST = 0.25  # of an object that a locked one has taken pixels from


@dataclass(frozen=True, eq=False)
class Locks:
    """The objects that the user has accepted, edited or deleted. `proofreading.Proofreader` makes them.

    Pixels are kept as runs: integers of shape (n, 3), with a flat start, a length and an id in each row.

    Attributes
    ----------
    shape
        The frame's spatial shape, which is empty while there is nothing.
    objects
        The runs of the locked objects.
    classes
        The class number of each locked object, by its id.
    margins
        The runs of the background that lay around each of them when it was locked.
    rejected
        The runs that were deleted or erased. An unlocked object that lies mostly in them is left out.
    imported
        The runs of another program's objects, which stand in for the model's, or None.
    done
        Whether the whole frame is locked: it has no other objects.
    """

    shape: tuple[int, ...] = ()
    objects: Array = field(default_factory=lambda: NO_RUNS, repr=False)
    classes: Mapping[int, int] = field(default_factory=dict)
    margins: Array = field(default_factory=lambda: NO_RUNS, repr=False)
    rejected: Array = field(default_factory=lambda: NO_RUNS, repr=False)
    imported: Array | None = field(default=None, repr=False)
    done: bool = False

    def __bool__(self) -> bool:
        return self.teaches or self.imported is not None

    @property
    def teaches(self) -> bool:
        """Whether there is anything to train on. Imported objects count only once they are locked."""
        return self.done or bool(self.classes) or len(self.rejected) > 0

    @property
    def ids(self) -> Array:
        """The ids of the locked objects."""
        return np.fromiter(self.classes, np.int64, len(self.classes))

    def labels(self, shape: tuple[int, ...]) -> Array:
        """Draw the locked objects.

        Parameters
        ----------
        shape
            The frame's spatial shape.

        Returns
        -------
        ndarray
            Their ids, with 0 elsewhere.
        """
        return paint_runs(np.zeros(self._checked(shape), np.int32), self.objects)

    def apply(self, objects: Array, painted: Array | None = None, earlier: Array | None = None) -> Array:
        """Lay the locks over a model's objects.

        Parameters
        ----------
        objects
            The model's ids. They are not changed.
        painted
            True in object strokes. An object that holds one is never left out.
        earlier
            The runs of the objects that were on show before, whose ids are kept.

        Returns
        -------
        ndarray
            The locked objects with their own pixels and ids, and what is left of the others.

        Raises
        ------
        InputError
            If the locks were made on another shape.
        """
        if self.done:
            return self.labels(objects.shape)
        if self.imported is None:
            free = np.array(objects, np.int32, order="C").reshape(self._checked(objects.shape))
        else:
            free = paint_runs(np.zeros(self._checked(objects.shape), np.int32), self.imported)
            earlier = None
        make_room(free, pixels_of(self.objects), pixels_of(self.margins), painted)
        kept = np.ones(free.max() + 1, bool)
        if len(self.rejected):
            inside = np.bincount(free.ravel()[pixels_of(self.rejected)], minlength=len(kept))
            kept = 2 * inside <= _sizes(free, len(kept))
            if painted is not None:
                kept[free[painted]] = True
        new_ids = lasting_ids(free if kept.all() else free * kept[free], earlier, self.ids)
        return paint_runs(np.pad(new_ids, (0, len(kept) - len(new_ids)))[free], self.objects)

    def paint_classes(self, classes: Array) -> Array:
        """Give the pixels of the locked objects their class numbers.

        Parameters
        ----------
        classes
            A C-ordered array of the frame's shape, which is changed in place.

        Returns
        -------
        ndarray
            The same array.
        """
        by_id = np.zeros(self.ids.max(initial=0) + 1, classes.dtype)
        by_id[self.ids] = list(self.classes.values())
        return paint_runs(classes, self.objects, by_id[self.objects[:, 2]])

    def annotation(self, strokes: Array, object_classes: Sequence[int] = (OBJECT,)) -> Annotation:
        """Join the locks with the frame's strokes, to train on.

        Parameters
        ----------
        strokes
            The frame's strokes. They are not changed.
        object_classes
            The classes of strokes that are objects.

        Returns
        -------
        Annotation
            A full mask if the frame is done. Otherwise the strokes, with each locked object whole, and background in
            its margin and in what was deleted. Its ``instances`` are the locked objects, or None if nothing teaches.
        """
        if not self.teaches:
            return Annotation(strokes)
        joined = np.array(strokes, np.uint8, order="C").reshape(self._checked(strokes.shape))
        is_object = np.isin(joined, object_classes)
        if self.done:
            joined[is_object | (joined == 0)] = BACKGROUND
        else:
            # A deleted object that has been painted again is background no more.
            revived = np.unique(
                np.repeat(self.rejected[:, 2], self.rejected[:, 1])[is_object.take(pixels_of(self.rejected))]
            )
            background = pixels_of(np.vstack([self.margins, self.rejected[~np.isin(self.rejected[:, 2], revived)]]))
            joined.put(background[joined.take(background) == 0], BACKGROUND)
        return Annotation(self.paint_classes(joined), self.labels(strokes.shape))

    def _checked(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if self and shape != self.shape:
            raise InputError(f"The locked objects have shape {self.shape} and the image {shape}; use their own image.")
        return shape


def make_room(objects: Array, taken: Array, margins: Array, painted: Array | None = None) -> None:
    """Take pixels out of objects, in place, and with them any rest that is only a rim or a crumb.

    Parameters
    ----------
    objects
        C-ordered ids.
    taken
        The flat indices to clear.
    margins
        Further flat indices, which are cleared only in objects that have lost others.
    painted
        True in object strokes. A rest that holds one stays.
    """
    flat = objects.ravel()
    hit = np.unique(flat[taken])
    hit = hit[hit > 0]
    if not hit.size:
        return
    runs = runs_in(objects)
    sizes = np.bincount(runs[:, 2], runs[:, 1])
    least = np.minimum(_LEAST_REST * sizes, np.median(sizes[sizes > 0]) / 2)
    flat[taken] = 0
    flat[margins[np.isin(flat[margins], hit)]] = 0
    rest = pixels_of(runs[np.isin(runs[:, 2], hit)])
    rest = rest[flat[rest] > 0]
    ids = flat[rest]
    flat[rest] = 0
    is_painted = np.zeros(len(rest), bool) if painted is None else painted.take(rest)
    left = np.bincount(ids, minlength=len(sizes))
    for number in np.union1d(hit[left[hit] >= least[hit]], ids[is_painted]):
        own = ids == number
        flat[rest[own][_worth_keeping(rest[own], objects.shape, least[number], is_painted[own])]] = number


def boxed(where: Array, shape: tuple[int, ...], margin: int = 0) -> tuple[tuple[slice, ...], tuple[Array, ...], Array]:
    """Cut some pixels out of their frame.

    Parameters
    ----------
    where
        Flat indices, of which there is at least one.
    shape
        The frame's shape.
    margin
        Pixels to add on each side within a slice, as far as the frame goes.

    Returns
    -------
    box : tuple of slice
        Where the cut-out lies.
    inner : tuple of ndarray
        Each pixel's index in it.
    mask : ndarray
        True at those pixels.
    """
    places = np.unravel_index(where, shape)
    margins = (0, margin, margin)[-len(shape) :]
    box = tuple(
        slice(max(int(at.min()) - more, 0), min(int(at.max()) + more + 1, length))
        for at, more, length in zip(places, margins, shape, strict=True)
    )
    inner = tuple(at - side.start for at, side in zip(places, box, strict=True))
    mask = np.zeros([side.stop - side.start for side in box], bool)
    mask[inner] = True
    return box, inner, mask


def _worth_keeping(where: Array, shape: tuple[int, ...], least: float, is_painted: Array) -> Array:
    """For each pixel, whether its connected piece is large and thick enough to be an object."""
    _, inner, mask = boxed(where, shape)
    pieces = ndimage.label(mask)[0][inner]
    is_deep = ndimage.binary_erosion(mask, np.ones((1, 3, 3)[-mask.ndim :]))[inner]
    is_sound = (np.bincount(pieces) >= least) & (np.bincount(pieces, is_deep) > 0)
    return (is_sound | (np.bincount(pieces, is_painted) > 0))[pieces]


def _sizes(objects: Array, count: int) -> Array:
    runs = runs_in(objects)
    return np.bincount(runs[:, 2], runs[:, 1], count)
