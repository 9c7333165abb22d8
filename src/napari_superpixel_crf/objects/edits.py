"""Corrections to numbered objects. They are kept by position, because retraining renumbers the objects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..errors import InputError
from ..image import Array

Point = tuple[int, ...]
_FEWEST_POINTS = {"delete": 1, "merge": 2, "split": 2}

_WAIST = 0.9  # of the narrowest part's depth


@dataclass(frozen=True)
class Edits:
    """Deletes, merges and splits, in order. Every method that changes them returns new `Edits`.

    Points are pixel indices, as (y, x) or (z, y, x). An edit acts on whichever objects lie under its points when it
    is applied. It passes over a point with no object, and acts again if one returns.

    Attributes
    ----------
    steps
        The edits, from the first to the last.
    """

    steps: tuple[Edit, ...] = ()

    def __len__(self) -> int:
        return len(self.steps)

    def delete(self, points: ArrayLike) -> Edits:
        """Remove the objects under some points. `anchors` gives points for ids.

        Parameters
        ----------
        points
            (n, 2) or (n, 3) pixel indices.

        Returns
        -------
        edits : Edits
            These edits, and then the delete.

        Raises
        ------
        InputError
            If the points are no pixel indices, or there is none.
        """
        return Edits((*self.steps, _checked("delete", points)))

    def merge(self, points: ArrayLike) -> Edits:
        """Give the objects under some points one id, the lowest of theirs. They need not touch.

        Parameters
        ----------
        points
            (n, 2) or (n, 3) pixel indices.

        Returns
        -------
        edits : Edits
            These edits, and then the merge.

        Raises
        ------
        InputError
            If the points are no pixel indices, or fewer than two differ.
        """
        return Edits((*self.steps, _checked("merge", points)))

    def split(self, points: ArrayLike) -> Edits:
        """Divide an object into one part for each point in it. The first part keeps the id.

        Parameters
        ----------
        points
            (n, 2) or (n, 3) pixel indices.

        Returns
        -------
        edits : Edits
            These edits, and then the split.

        Raises
        ------
        InputError
            If the points are no pixel indices, or fewer than two differ.
        """
        return Edits((*self.steps, _checked("split", points)))

    def undo(self) -> Edits:
        """Take back the last edit, if there is one.

        Returns
        -------
        edits : Edits
            The earlier edits.
        """
        return Edits(self.steps[:-1])

    def apply(self, objects: Array, spacing: Sequence[float] | None = None) -> Array:
        """Edit numbered objects.

        Parameters
        ----------
        objects
            2D or 3D object ids, with 0 outside the objects. The array is never changed.
        spacing
            The pixel size along each axis, which guides splits.

        Returns
        -------
        objects : ndarray
            The edited ids as int32, or the input itself if there are no edits. Other objects keep their ids, so there
            may be gaps: the highest id is not the count.

        Raises
        ------
        InputError
            If an edit lies outside the array.
        """
        if not self.steps:
            return objects
        pieces = _Pieces(objects, spacing or (1.0,) * objects.ndim)
        for kind, points in self.steps:
            places = np.array(points)
            if places.shape[1] != objects.ndim or (places >= objects.shape).any():
                raise InputError(
                    f"An edit lies outside the image of shape {objects.shape}; use the image it was made on."
                )
            getattr(pieces, kind)(places)
        return pieces.owners[pieces.labels]

    def to_content(self) -> dict[str, Any]:
        """Give the edits as JSON values, for a saved file.

        Returns
        -------
        content : dict
            ``"steps"`` lists each edit's ``"kind"`` and ``"points"``.
        """
        return {"steps": [{"kind": kind, "points": [list(point) for point in points]} for kind, points in self.steps]}

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> Edits:
        """Restore saved edits.

        Parameters
        ----------
        content
            What `to_content` returned.

        Returns
        -------
        edits : Edits
            The same edits.

        Raises
        ------
        InputError
            If the content is damaged.
        """
        try:
            return cls(tuple(_checked(step["kind"], step["points"]) for step in content["steps"]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError("The saved object edits are damaged; restore the file or save it again.") from error


class Edit(NamedTuple):
    """One correction.

    Attributes
    ----------
    kind
        ``"delete"``, ``"merge"`` or ``"split"``.
    points
        The pixel indices that it acts on, as (y, x) or (z, y, x).
    """

    kind: str
    points: tuple[Point, ...]


def anchors(objects: Array, ids: Iterable[int]) -> list[Point]:
    """Find the innermost pixel of some objects, which is the likeliest to stay in them after retraining.

    Parameters
    ----------
    objects
        2D or 3D object ids, with 0 outside the objects.
    ids
        The objects to find.

    Returns
    -------
    points : list of tuple of int
        A (y, x) or (z, y, x) pixel index for each id.

    Raises
    ------
    InputError
        If an id is not in `objects`.
    """
    boxes = ndimage.find_objects(objects)
    points = []
    for number in ids:
        if not 0 < number <= len(boxes) or (box := boxes[number - 1]) is None:
            raise InputError(f"There is no object {number}; choose an id from the table.")
        inside = objects[box] == number
        # Without a margin along a flat axis, which would put every pixel at the border.
        margins = [int(length > 1 or inside.size == 1) for length in inside.shape]
        depth = ndimage.distance_transform_edt(np.pad(inside, [(margin, margin) for margin in margins]))
        deepest = np.argwhere(depth == depth.max())
        middle = deepest[len(deepest) // 2] - margins + [side.start for side in box]
        points.append(tuple(middle.tolist()))
    return points


def _divide(inside: Array, seeds: Array, spacing: Sequence[float]) -> Array:
    """Number the pixels of a mask by seed, from 1: parted at the waists between the seeds, or else midway."""
    from skimage.segmentation import watershed

    markers = np.zeros(inside.shape, np.int32)
    markers[tuple(seeds.T)] = numbers = np.arange(1, len(seeds) + 1)
    nearest = ndimage.distance_transform_edt(markers == 0, spacing, return_distances=False, return_indices=True)
    midway = markers[tuple(nearest)] * inside

    # Measured within slices if the object is one slice thick, where a margin would make all depths equal.
    margins = [(1, 1) if length > 1 else (0, 0) for length in inside.shape]
    inner = tuple(slice(before, -after or None) for before, after in margins)
    depth = ndimage.distance_transform_edt(np.pad(inside, margins), spacing)[inner]
    for seed in seeds:
        _climb(markers, depth, seed)
    flooded = watershed(-depth, markers, mask=inside)
    seam = inside & (ndimage.grey_dilation(flooded, size=3) > flooded)
    if depth[seam].max(initial=0) >= _WAIST * np.min(ndimage.maximum(depth, flooded, numbers)):
        return midway
    return np.where(flooded > 0, flooded, midway)


def _checked(kind: str, points: ArrayLike) -> Edit:
    places = np.asarray(points)
    if places.size and (places.shape[1:] not in ((2,), (3,)) or places.dtype.kind not in "iu" or places.min() < 0):
        raise InputError(f"Cannot {kind} at these points; give a list of pixel indices, as (y, x) or (z, y, x).")
    distinct = tuple(dict.fromkeys(map(tuple, places.tolist())))
    if len(distinct) < _FEWEST_POINTS[kind]:
        raise InputError(f"There is too little to {kind}; choose at least {_FEWEST_POINTS[kind]}.")
    return Edit(kind, distinct)


class _Pieces:
    """Pixels labelled by piece, and each piece's object. Only a split has to touch pixels."""

    def __init__(self, objects: Array, spacing: Sequence[float]) -> None:
        self.labels = objects.astype(np.int32)
        self._spacing = spacing
        self.owners = np.arange(int(objects.max()) + 1, dtype=np.int32)
        self._boxes: list[Any] = []

    def delete(self, points: Array) -> None:
        self.owners[np.isin(self.owners, self._under(points))] = 0

    def merge(self, points: Array) -> None:
        ids = self._under(points)
        if ids.any():
            self.owners[np.isin(self.owners, ids[ids > 0])] = ids[ids > 0].min()

    def split(self, points: Array) -> None:
        seeds = defaultdict(list)
        for number, point in zip(self._under(points).tolist(), points, strict=True):
            seeds[number].append(point)
        for number, own in seeds.items():
            if number and len(own) > 1:
                self._split_object(number, np.array(own))

    def _under(self, points: Array) -> Array:
        return self.owners[self.labels[tuple(points.T)]]

    def _split_object(self, number: int, seeds: Array) -> None:
        self._boxes = self._boxes or [None, *ndimage.find_objects(self.labels)]
        boxes = [self._boxes[piece] for piece in np.flatnonzero(self.owners == number)]
        box = tuple(
            slice(min(side.start for side in sides), max(side.stop for side in sides))
            for sides in zip(*boxes, strict=True)
        )
        window = self.labels[box]
        parts = _divide(self.owners[window] == number, seeds - [side.start for side in box], self._spacing)
        for part in range(2, len(seeds) + 1):
            window[parts == part] = len(self.owners)
            self.owners = np.append(self.owners, np.int32(len(self.owners)))
            self._boxes.append(box)


def _climb(markers: Array, depth: Array, point: Array) -> None:
    """Carry a seed's mark uphill to its peak, or else a neighbour's flood could get there first."""
    number = markers[tuple(point)]
    while True:
        corner = np.maximum(point - 1, 0)
        around = depth[tuple(map(slice, corner, point + 2))]
        ahead = corner + np.unravel_index(around.argmax(), around.shape)
        if around.max() <= depth[tuple(point)] or markers[tuple(ahead)]:
            return
        point = ahead
        markers[tuple(point)] = number
