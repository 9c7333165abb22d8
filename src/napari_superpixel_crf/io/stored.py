"""What an image file holds, as its header tells it. Pixels are decoded only when they are indexed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..files import decoding
from ..image import Array, Box
from .calibration import Calibration
from .limits import check_size

_OVERVIEWS = ("thumbnail", "preview", "label", "macro", "overview", "map")


class Stored:
    """One resolution of a file's pixels, without the axes of length 1 other than Y and X.

    `decode` is given a slice for every one of the file's own `axes`.
    """

    def __init__(
        self, path: Path, axes: str, shape: tuple[int, ...], dtype: Any, decode: Callable[[Box], Array]
    ) -> None:
        self.path, self._decode = path, decode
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

    levels: list[Stored]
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


def is_overview_name(name: str) -> bool:
    """Whether scanners give this name to a picture of the slide, as against one of the specimen."""
    return name.strip().lower().removesuffix(" image") in _OVERVIEWS


def cut_short(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged or was cut short, and lacks some of what it should hold; "
        "copy it again with all its files, or export the planes that it has."
    )


def lacking(path: Path, missing: Sequence[Path]) -> InputError:
    more = f" and {len(missing) - 1} more" * (len(missing) > 1)
    return InputError(f"{path} is part of an image that lacks its file {missing[0].name}{more}; put them together.")


def shape_of(box: Box, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that `box` cuts from an array of this `shape`."""
    return tuple(len(range(n)[span]) for span, n in zip(box, shape, strict=True))
