"""Stored pixels seen another way: one stage position at a time, upright, or in other colours. Nothing is read yet."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from ..image import Array, Box
from .stored import Raster, Stored

Place = Mapping[str, int]
"""An index along each axis that counts separate images, such as stage positions."""

# For each EXIF or TIFF orientation: the stored axes that run backwards, and whether rows are then columns.
ORIENTATIONS = {
    2: ("X", False),
    3: ("YX", False),
    4: ("Y", False),
    5: ("", True),
    6: ("Y", True),
    7: ("YX", True),
    8: ("X", True),
}


def places(sizes: Mapping[str, int], letters: str) -> Iterator[Place]:
    """Every combination of indices along those of the axes `letters` that are longer than 1."""
    axes = [axis for axis, size in sizes.items() if axis in letters and size > 1]
    for indices in product(*(range(sizes[axis]) for axis in axes)):
        yield dict(zip(axes, indices, strict=True))


def place_name(title: str, place: Place) -> str:
    return " ".join([title, *(f"{axis}{index + 1}" for axis, index in place.items())]).strip()


def at_place(level: Stored, place: Place) -> Stored:
    """The part at one place, without the place's axes."""

    def decode(box: Box) -> Array:
        spans = zip(level.axes, box, strict=True)
        return level[tuple(slice(place[axis], place[axis] + 1) if axis in place else span for axis, span in spans)]

    shape = tuple(1 if axis in place else n for axis, n in zip(level.axes, level.shape, strict=True))
    return Stored(level.path, level.axes, shape, level.dtype, decode) if place else level


def upright(raster: Raster, orientation: int) -> Raster:
    """As a viewer shows a picture with this EXIF or TIFF orientation."""
    if orientation not in ORIENTATIONS:
        return raster
    flips, is_turned = ORIENTATIONS[orientation]
    levels = [_flipped(level, flips) for level in raster.levels]
    if not is_turned:
        return replace(raster, levels=levels, orientation=orientation)
    calibration = raster.calibration.exchanged("Y", "X")
    return replace(raster, levels=list(map(_transposed, levels)), calibration=calibration, orientation=orientation)


def as_plane(raster: Raster) -> Raster:
    """A vertical section, which has depth and width only, as a 2D image whose rows are its depths."""
    finest = raster.levels[0]
    sizes = dict(zip(finest.axes, finest.shape, strict=True))
    if "Z" not in sizes or sizes.get("Y", 1) > 1:
        return raster
    axes = finest.axes.replace("Y", "Q").replace("Z", "Y")
    level = Stored(finest.path, axes, finest.shape, finest.dtype, finest.__getitem__)
    return replace(raster, levels=[level], calibration=raster.calibration.exchanged("Z", "Y"))


def recoloured(level: Stored, convert: Callable[[Array], Array]) -> Stored:
    """Through a function of pixels that have their colour samples last."""
    if "S" not in level.axes:
        return Stored(level.path, level.axes, level.shape, level.dtype, lambda box: convert(level[box][..., None]))
    axis = level.axes.index("S")
    blank = convert(np.zeros((1, level.shape[axis]), level.dtype))

    def decode(box: Box) -> Array:
        samples = np.moveaxis(level[(*box[:axis], slice(None), *box[axis + 1 :])], axis, -1)
        return np.moveaxis(convert(samples)[..., box[axis]], -1, axis)

    shape = (*level.shape[:axis], blank.shape[-1], *level.shape[axis + 1 :])
    return Stored(level.path, level.axes, shape, blank.dtype, decode)


def _flipped(level: Stored, letters: str) -> Stored:
    axes = tuple(map(level.axes.index, letters))

    def decode(box: Box) -> Array:
        spans = (_mirrored(span, level.shape[axis]) if axis in axes else span for axis, span in enumerate(box))
        return np.flip(level[tuple(spans)], axes)

    return Stored(level.path, level.axes, level.shape, level.dtype, decode)


def _mirrored(span: slice, length: int) -> slice:
    indices = range(length)[span]
    return slice(length - 1 - indices[-1], length - indices[0], indices.step) if indices else slice(0)


def _transposed(level: Stored) -> Stored:
    order = list(range(len(level.axes)))
    rows, columns = map(level.axes.index, "YX")
    order[rows], order[columns] = columns, rows

    def decode(box: Box) -> Array:
        return level[tuple(box[axis] for axis in order)].transpose(order)

    return Stored(level.path, level.axes, tuple(level.shape[axis] for axis in order), level.dtype, decode)
