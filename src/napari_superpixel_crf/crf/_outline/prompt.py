"""What the user has said about one object."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...errors import InputError
from ...image import Array


@dataclass(frozen=True)
class Prompt:
    """Rows of pixel indices. `box` holds the lowest and the highest corner, and every inside point."""

    inside: Array
    outside: Array
    box: Array | None = None

    @classmethod
    def checked(cls, inside: ArrayLike, outside: ArrayLike, box: ArrayLike | None, shape: tuple[int, ...]) -> Prompt:
        """With (z, y, x) rows, whatever the image's `shape`."""
        given = {"inside": _pixels(inside, "inside", shape), "outside": _pixels(outside, "outside", shape)}
        for name, points in given.items():
            if len(beyond := points[((points < 0) | (points >= shape)).any(axis=1)]):
                raise InputError(
                    f"The {name} point {tuple(beyond[0].tolist())} lies beyond the image of shape {shape}; "
                    f"give pixels as {_axes(shape)}."
                )
        within, without = given.values()
        if both := set(map(tuple, within.tolist())) & set(map(tuple, without.tolist())):
            raise InputError(f"The point {min(both)} is both inside and outside; list it once.")
        if box is None and not len(within):
            raise InputError("An outline needs a point inside the object, or a box around it; give one.")
        corners = None if box is None else _with_depth(_corners(box, within, shape))
        return cls(_with_depth(within), _with_depth(without), corners)

    @property
    def seeds(self) -> Array:
        """The inside points, or else the middle of the box."""
        return self.inside if len(self.inside) or self.box is None else self.box.sum(axis=0, keepdims=True) // 2

    def in_slice(self, z: int) -> Prompt:
        """The part that lies in one slice, with (y, x) rows."""
        inside, outside = (points[points[:, 0] == z, 1:] for points in (self.inside, self.outside))
        return Prompt(inside, outside, None if self.box is None else self.box[:, 1:])


def _pixels(points: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
    advice = f"give a list of points, each as {_axes(shape)}."
    try:
        values = np.array(points, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` holds something other than points; {advice}") from error
    if values.shape[:1] == (0,):
        return np.zeros((0, len(shape)), int)
    if values.shape[1:] != (len(shape),) or not np.isfinite(values).all():
        raise InputError(f"`{name}` does not list points of {len(shape)} finite numbers; {advice}")
    return np.rint(values.clip(-(2**31), 2**31)).astype(int)


def _corners(box: ArrayLike, inside: Array, shape: tuple[int, ...]) -> Array:
    corners = np.sort(_pixels(box, "box", shape), axis=0)
    if len(corners) != 2:
        raise InputError(f"A box needs two opposite corners; give each as {_axes(shape)}.")
    if (corners[1] < 0).any() or (corners[0] >= shape).any():
        raise InputError(f"The box lies beyond the image of shape {shape}; give its corners as {_axes(shape)}.")
    held = np.vstack([corners.clip(0, np.subtract(shape, 1)), inside])
    return np.array([held.min(axis=0), held.max(axis=0)])


def _with_depth(points: Array) -> Array:
    return np.pad(points, ((0, 0), (3 - points.shape[1], 0)))


def _axes(shape: tuple[int, ...]) -> str:
    return "(y, x)" if len(shape) == 2 else "(z, y, x)"
