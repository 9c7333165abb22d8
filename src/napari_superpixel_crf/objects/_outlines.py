"""Outlines of numbered objects, as simple polygons or as pixels."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._parallel import kernel
from ..errors import InputError
from ..image import Array, as_volume

# From a pixel's centre to the middle of its top, right, bottom and left side, as (y, x).
_SIDES = np.array([(-0.5, 0.0), (0.0, 0.5), (0.5, 0.0), (0.0, -0.5)])


def trace_outlines(objects: Array) -> Outlines:
    """Outline every object of a 2D or 3D label array, slice by slice.

    Rings run through the middles of the pixel sides on an object's border, so they enclose exactly its pixel centres.
    Pixels that meet only at a corner are separate pieces. No ring touches itself, has three corners in a row on one
    line, or is without area: all three upset triangulation.
    """
    objects = np.asarray(objects)
    if objects.ndim not in (2, 3) or objects.dtype.kind not in "bui":
        raise InputError(f"Cannot outline {objects.ndim}D {objects.dtype} values; give 2D or 3D integer labels.")
    depth, height, width = as_volume(objects).shape
    padded = np.zeros((depth, height + 2, width + 2), np.int32)
    padded[:, 1:-1, 1:-1] = objects
    flat = padded.ravel()
    row = width + 2
    most_sides = 2 * (np.count_nonzero(flat[1:] != flat[:-1]) + np.count_nonzero(flat[row:] != flat[:-row]))
    corners = np.empty(most_sides, np.int64)
    rings = np.empty((most_sides // 4, 3), np.int64)
    n_corners, n_rings = _follow_borders(flat, np.array([1, row, -1, -row]), np.zeros(flat.size, bool), corners, rings)

    pixels, sides = np.divmod(corners[:n_corners], 4)
    vertices = np.column_stack(np.unravel_index(pixels, padded.shape)).astype(float)
    vertices[:, 1:] += _SIDES[sides] - 1
    spans = rings[:n_rings, :2].copy()
    turns = rings[:n_rings, 2]
    return Outlines(vertices[:, -objects.ndim :], spans, flat[pixels[spans[:, 0]]], turns < 0)


def border_pixels(objects: Array) -> Array:
    """True at each pixel of an object that lies beside the background or another object, within its slice."""
    border = np.zeros(objects.shape, bool)
    for axis in (-2, -1):
        along = np.moveaxis(objects, axis, 0)
        marked = np.moveaxis(border, axis, 0)
        differs = along[1:] != along[:-1]
        marked[1:] |= differs
        marked[:-1] |= differs
    return border & (objects > 0)


def trace_sections(objects: Array) -> list[Section]:
    """Each object's outline in each slice, in order of id and slice, as other programs take it.

    Corners are (x, y), measured from the outer corner of the first pixel, whose centre is (0.5, 0.5).
    """
    from skimage.measure import label

    sections: dict[tuple[int, int], list[list[Array]]] = defaultdict(list)
    for z, plane in enumerate(as_volume(objects)):
        pieces = label(plane, connectivity=1)
        owners = np.zeros(pieces.max() + 1, np.int64)
        owners[pieces] = plane
        outlines = trace_outlines(pieces)
        rings: dict[int, list[Array]] = defaultdict(list)
        # Rings come in the order of their top rows, so a piece's outer ring comes before its holes.
        for piece, ring in zip(outlines.ids.tolist(), outlines.polygons(), strict=True):
            rings[piece].append(ring[:, ::-1] + 0.5)
        for piece, own in rings.items():
            sections[int(owners[piece]), z].append(own)
    return [Section(*key, sections[key]) for key in sorted(sections)]


@dataclass(frozen=True)
class Outlines:
    """Closed rings in pixel coordinates. An object has one for each of its pieces and holes, in each slice."""

    vertices: Array
    """The corners of all rings, as (y, x) or (z, y, x). A ring does not repeat its first corner."""
    spans: Array
    """For each ring, its start and stop in `vertices`."""
    ids: Array
    """For each ring, the number of its object."""
    holes: Array
    """For each ring, whether it bounds a hole."""

    def __len__(self) -> int:
        return len(self.ids)

    def polygons(self) -> list[Array]:
        """The corners of each ring."""
        return [self.vertices[start:stop] for start, stop in self.spans.tolist()]

    def nearest(self, point: Array, count: int) -> Outlines:
        """The `count` rings that start closest to `point`, in their own order. In a volume its slice comes first."""
        offsets = self.vertices[self.spans[:, 0]] - point
        slices_away = np.abs(offsets[:, :-2]).sum(axis=1)
        chosen = np.sort(np.lexsort((np.hypot(*offsets[:, -2:].T), slices_away))[:count])
        return Outlines(self.vertices, self.spans[chosen], self.ids[chosen], self.holes[chosen])


class Section(NamedTuple):
    """One object in one slice."""

    id: int
    z: int
    pieces: list[list[Array]]
    """For each piece, its outer ring and then its holes."""


@kernel
def _follow_borders(labels: Array, steps: Array, top_seen: Array, corners: Array, rings: Array) -> tuple[int, int]:
    """Walk each border with the object on the right. A corner is 4 × pixel + side; a ring is start, stop, turns."""
    n_corners = n_rings = 0
    for first in range(steps[1], labels.size):
        label = labels[first]
        if label == 0 or labels[first + steps[3]] == label or top_seen[first]:
            continue
        start = n_corners
        pixel = first
        side = 0
        turns = 0
        first_heading = heading = -1
        while side != 0 or not top_seen[pixel]:
            if side == 0:
                top_seen[pixel] = True
            corner = 4 * pixel + side
            ahead = pixel + steps[side]
            across = ahead + steps[(side + 3) & 3]
            if labels[ahead] != label:
                turn = 1
            elif labels[across] == label:
                turn = -1
                pixel = across
            else:
                turn = 0
                pixel = ahead
            previous = heading
            heading = (2 * side + turn) & 7
            if heading != previous:
                corners[n_corners] = corner
                n_corners += 1
            if previous < 0:
                first_heading = heading
            side = (side + turn) & 3
            turns += turn
        rings[n_rings, 0] = start + (heading == first_heading)  # the walk may have begun in mid-line
        rings[n_rings, 1] = n_corners
        rings[n_rings, 2] = turns
        n_rings += 1
    return n_corners, n_rings
