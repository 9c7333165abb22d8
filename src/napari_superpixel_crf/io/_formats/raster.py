"""What an image file holds, as its header tells it. Pixels are decoded only when they are indexed."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._files import decoding
from ...errors import InputError
from ...geometry import MICROMETRE, MICROMETRES, standard_unit
from ...image import Array, Box
from .._memory import check_size

COLOURS = ("red", "green", "blue")
# What programs put in place of a name: a position, Bio-Formats' "c:1/3 - title", or the file that a plane came from.
_MADE_UP = re.compile(r"|channel[ _:]*\d+(:\d+)*|c:\d+(/\d+.*)?|.*\.(tiff?|png|jpe?g|czi|nd2|lif|lsm)\b.*", re.I)
_OVERVIEWS = ("thumbnail", "preview", "label", "macro", "overview", "map")

SceneIndex = Mapping[str, int]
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


@dataclass(frozen=True)
class Calibration:
    """The pixel size along those of the axes Z, Y and X for which the file states one."""

    steps: dict[str, float] = field(default_factory=dict)
    unit: str | None = None

    def spacing(self, ndim: int) -> tuple[float, ...]:
        """An axis with no stated size takes that of X."""
        return tuple(self.steps.get(axis, self.steps.get("X", 1.0)) for axis in "ZYX"[-ndim:])

    def exchanged(self, first: str, second: str) -> "Calibration":
        """With these two axes in each other's place."""
        steps = dict(zip("ZYX", self.spacing(3), strict=True))
        return Calibration(steps | {first: steps[second], second: steps[first]}, self.unit)


class StoredArray:
    """One resolution of a file's pixels, without the axes of length 1 other than Y and X.

    `decode` is given a slice for every one of the file's own `axes`.
    """

    def __init__(
        self, path: Path, axes: str, shape: tuple[int, ...], dtype: Any, decode: Callable[[Box], Array]
    ) -> None:
        self.path = path
        self._decode = decode
        self._is_kept = [n != 1 or axis in "YX" for axis, n in zip(axes, shape, strict=True)]
        self.axes = "".join(axis for axis, kept in zip(axes, self._is_kept, strict=True) if kept)
        self.shape = tuple(n for n, kept in zip(shape, self._is_kept, strict=True) if kept)
        self.dtype = np.dtype(dtype).newbyteorder("=")

    def __getitem__(self, box: Box) -> Array:
        slices = iter(box)
        with decoding(self.path, "image"):
            pixels = self._decode(tuple(next(slices) if kept else slice(None) for kept in self._is_kept))
            return pixels.reshape(shape_of(box, self.shape)).astype(self.dtype, copy=False)

    def keep(self) -> None:
        """Decode all of it once, rather than opening the file again for each of many parts."""
        self._decode = self[(slice(None),) * len(self.shape)].__getitem__
        self._is_kept = [True] * len(self.shape)

    def read(self) -> Array:
        """All of it, if that is within the limits."""
        spatial = tuple(n for axis, n in zip(self.axes, self.shape, strict=True) if axis not in "TCS")
        others = [n for axis, n in zip(self.axes, self.shape, strict=True) if axis in "TCS"]
        check_size(self.path, spatial, self.dtype.itemsize * int(np.prod(others)))
        return self[(slice(None),) * len(self.shape)]


@dataclass(frozen=True)
class Raster:
    """One image of a file.

    Attributes
    ----------
    levels
        Its resolutions, finest first. Their axes have tifffile's letters: C for channels, S for colour samples, Q or I
        if unknown.
    palette
        The (n, 3) colours that the pixels index, if they do.
    has_alpha
        Whether the last colour sample may be opacity.
    orientation
        The EXIF orientation by which the levels were turned.
    """

    levels: list[StoredArray]
    palette: Array | None = None
    has_alpha: bool = False
    calibration: Calibration = field(default_factory=Calibration)
    channel_names: list[str] = field(default_factory=list)
    orientation: int = 1


class Scene(NamedTuple):
    """One of the images in a file. `files` are those that it lies in, if there may be others than that."""

    name: str
    open: Callable[[], Raster]
    files: tuple[Path, ...] = ()


def in_one_unit(steps: Mapping[str, float], units: Mapping[str, str]) -> Calibration:
    """Express every usable step in the unit of X. A sign only tells which way the stage moved."""
    sizes = {axis: abs(step) for axis, step in steps.items() if 0 < abs(step) < math.inf}
    if "X" not in sizes:
        return Calibration()
    unit = standard_unit(units["X"])
    for axis in sizes:
        own = standard_unit(units[axis])
        if own in MICROMETRES and unit in MICROMETRES:
            sizes[axis] *= MICROMETRES[own] / MICROMETRES[unit]
    return Calibration(sizes, unit)


def in_micrometres(steps: Mapping[str, float], unit: str = MICROMETRE) -> Calibration:
    """From steps that are all in one known `unit`."""
    scaled = {axis: float(step) * MICROMETRES[unit] for axis, step in steps.items()}
    return in_one_unit(scaled, dict.fromkeys(steps, MICROMETRE))


def real_names(stated: Sequence[str], n_channels: int) -> tuple[str, ...] | None:
    """The names by which a model may know these channels, or None if none says more than its position."""
    names = [name.strip() for name in stated]
    counts = ([str(number) for number in range(first, first + n_channels)] for first in (0, 1))
    if len(names) != n_channels or names in counts or all(map(_MADE_UP.fullmatch, names)):
        return None
    return tuple(f"channel_{number}" if _MADE_UP.fullmatch(name) else name for number, name in enumerate(names, 1))


def is_overview_name(name: str) -> bool:
    """Whether scanners give this name to a picture of the slide, as against one of the specimen."""
    return name.strip().lower().removesuffix(" image") in _OVERVIEWS


def truncation_error(path: Path) -> InputError:
    """The error for a file that ends early or lacks planes."""
    return InputError(
        f"{path} is damaged or was cut short, and lacks some of what it should hold; "
        "copy it again with all its files, or export the planes that it has."
    )


def missing_files_error(path: Path, missing: Sequence[Path]) -> InputError:
    """The error for one file of a set whose others are not beside it."""
    more = f" and {len(missing) - 1} more" * (len(missing) > 1)
    return InputError(f"{path} is part of an image that lacks its file {missing[0].name}{more}; put them together.")


def shape_of(box: Box, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that `box` cuts from an array of this `shape`."""
    return tuple(len(range(n)[span]) for span, n in zip(box, shape, strict=True))


def scene_indices(sizes: Mapping[str, int], letters: str) -> Iterator[SceneIndex]:
    """Every combination of indices along those of the axes `letters` that are longer than 1."""
    axes = [axis for axis, size in sizes.items() if axis in letters and size > 1]
    for indices in product(*(range(sizes[axis]) for axis in axes)):
        yield dict(zip(axes, indices, strict=True))


def scene_name(title: str, position: SceneIndex) -> str:
    """The title, followed by the position counted from 1, such as ``Series M2``."""
    return " ".join([title, *(f"{axis}{index + 1}" for axis, index in position.items())]).strip()


def scene_at(level: StoredArray, position: SceneIndex) -> StoredArray:
    """The part at one `position`, without its axes."""

    def decode(box: Box) -> Array:
        spans = zip(level.axes, box, strict=True)
        return level[
            tuple(slice(position[axis], position[axis] + 1) if axis in position else span for axis, span in spans)
        ]

    shape = tuple(1 if axis in position else n for axis, n in zip(level.axes, level.shape, strict=True))
    return StoredArray(level.path, level.axes, shape, level.dtype, decode) if position else level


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
    level = StoredArray(finest.path, axes, finest.shape, finest.dtype, finest.__getitem__)
    return replace(raster, levels=[level], calibration=raster.calibration.exchanged("Z", "Y"))


def recoloured(level: StoredArray, convert: Callable[[Array], Array]) -> StoredArray:
    """Through a function of pixels that have their colour samples last."""
    if "S" not in level.axes:
        return StoredArray(level.path, level.axes, level.shape, level.dtype, lambda box: convert(level[box][..., None]))
    axis = level.axes.index("S")
    blank = convert(np.zeros((1, level.shape[axis]), level.dtype))

    def decode(box: Box) -> Array:
        samples = np.moveaxis(level[(*box[:axis], slice(None), *box[axis + 1 :])], axis, -1)
        return np.moveaxis(convert(samples)[..., box[axis]], -1, axis)

    shape = (*level.shape[:axis], blank.shape[-1], *level.shape[axis + 1 :])
    return StoredArray(level.path, level.axes, shape, blank.dtype, decode)


def _flipped(level: StoredArray, letters: str) -> StoredArray:
    axes = tuple(map(level.axes.index, letters))

    def decode(box: Box) -> Array:
        spans = (_mirrored(span, level.shape[axis]) if axis in axes else span for axis, span in enumerate(box))
        return np.flip(level[tuple(spans)], axes)

    return StoredArray(level.path, level.axes, level.shape, level.dtype, decode)


def _mirrored(span: slice, length: int) -> slice:
    indices = range(length)[span]
    return slice(length - 1 - indices[-1], length - indices[0], indices.step) if indices else slice(0)


def _transposed(level: StoredArray) -> StoredArray:
    order = list(range(len(level.axes)))
    rows, columns = map(level.axes.index, "YX")
    order[rows], order[columns] = columns, rows

    def decode(box: Box) -> Array:
        return level[tuple(box[axis] for axis in order)].transpose(order)

    return StoredArray(level.path, level.axes, tuple(level.shape[axis] for axis in order), level.dtype, decode)


def optional_module(name: str, extra: str, formats: str) -> Any:
    """Import a library that only these `formats` need, or name the `extra` that brings it."""
    try:
        return import_module(name)
    except ImportError as error:
        command = f'pip install "napari-superpixel-crf[{extra}]"'
        raise InputError(f"{formats} files need {name.partition('.')[0]}; install it with: {command}") from error


class Format(NamedTuple):
    """A kind of file: its name in messages, its endings, and a context manager that yields a file's scenes."""

    name: str
    suffixes: tuple[str, ...]
    scenes: Callable[[Path], AbstractContextManager[list[Scene]]]
