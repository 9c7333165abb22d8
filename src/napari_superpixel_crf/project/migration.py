"""Bringing the entries of a version 1 project up to date.

Its strokes were painted on the first scene of a file, on pictures as they are stored whatever their orientation, and
on a layer of one slice as on a volume.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..image import Array, Image
from ..io.rasters import open_raster
from ..io.rearranged import ORIENTATIONS
from ..io.scenes import first_scene
from ..objects.edits import Edit, Edits
from .content import Entry, Marks


def migrated(entry: Entry) -> Entry:
    """As it is if its file cannot be opened."""
    if entry.pixels and all(image.ndim == 3 and image.shape[0] == 1 for image in entry.pixels):
        flat = {frame: _moved(marks, marks.strokes[0], lambda at: at[-2:]) for frame, marks in entry.marks.items()}
        return replace(entry, pixels=tuple(map(_only_slice, entry.pixels)), marks=flat)
    if entry.path is None or entry.pixels:
        return entry
    entry = replace(entry, path=(path := first_scene(entry.path)))
    with suppress(InputError):
        if entry.marks and (turn := ORIENTATIONS.get(open_raster(path).orientation)):
            return replace(entry, marks={frame: _turned(marks, *turn) for frame, marks in entry.marks.items()})
    return entry


def _turned(marks: Marks, flips: str, is_transposed: bool) -> Marks:
    height, width = marks.strokes.shape[-2:]

    def moved(point: tuple[int, ...]) -> tuple[int, ...]:
        row = height - 1 - point[-2] if "Y" in flips else point[-2]
        column = width - 1 - point[-1] if "X" in flips else point[-1]
        return (*point[:-2], column, row) if is_transposed else (*point[:-2], row, column)

    strokes = np.flip(marks.strokes, tuple("YX".index(axis) - 2 for axis in flips))
    return _moved(marks, strokes.swapaxes(-2, -1) if is_transposed else strokes, moved)


def _moved(marks: Marks, strokes: Array, move: Callable[[tuple[int, ...]], tuple[int, ...]]) -> Marks:
    edits = Edits(tuple(Edit(kind, tuple(map(move, points))) for kind, points in marks.edits.steps))
    return Marks(np.ascontiguousarray(strokes), edits)


def _only_slice(image: Image) -> Image:
    kept = {name: getattr(image, name) for name in ("channel_units", "channel_names", "spacing_unit", "geometry")}
    return Image(image.data[0], -1, image.spacing[1:], **kept)
