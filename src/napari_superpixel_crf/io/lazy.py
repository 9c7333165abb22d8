"""Images of any size, whose pixels are read one box at a time."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from .._files import PathLike
from ..errors import InputError
from ..image import Array, Box, Image
from . import _memory as limits
from ._formats.raster import COLOURS, Raster, Stored, real_names, shape_of
from ._medical.studies import is_medical, read_medical
from .scenes import open_raster


class ChannelsLast:
    """An array-like over `stored`, whose `axes` are letters of TZYXCS, or 1 for an axis of that length.

    It takes whole numbers and slices as indices.

    Parameters
    ----------
    fixed
        What is taken of the axes T and S: one frame, and the colour samples without alpha.
    palette
        The row of values that each stored number stands for.
    """

    def __init__(self, stored: Any, axes: str, fixed: dict[str, slice], palette: Array | None = None) -> None:
        self._stored, self._axes, self._fixed, self._palette = stored, axes, fixed, palette
        self._spatial = [axis for axis in "ZYX" if axis in axes]
        sizes = {axis: len(range(n)[fixed.get(axis, slice(None))]) for axis, n in zip(axes, stored.shape, strict=True)}
        n_channels = math.prod(sizes.get(axis, 1) for axis in "CS") if palette is None else palette.shape[1]
        self.shape = (*(sizes[axis] for axis in self._spatial), n_channels)
        self.dtype = np.dtype(stored.dtype if palette is None else palette.dtype)
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def __getitem__(self, key: Any) -> Array:
        key = key if isinstance(key, tuple) else (key,)
        *spatial, channels = key + (slice(None),) * (self.ndim - len(key))
        box = tuple(at if isinstance(at, slice) else slice(at, at + 1 or None) for at in spatial)
        return self._read(box)[(*(slice(None) if isinstance(at, slice) else 0 for at in spatial), channels)]

    def _read(self, box: Box) -> Array:
        spans = self._fixed | dict(zip(self._spatial, box, strict=True))
        pixels = np.asarray(self._stored[tuple(spans.get(axis, slice(None)) for axis in self._axes)])
        pixels = pixels.transpose(np.argsort(["ZYXTCS1".index(axis) for axis in self._axes]))
        shape = pixels.shape[: len(box)]
        if self._palette is not None:
            return np.take(self._palette, pixels.reshape(shape), axis=0, mode="clip")
        return pixels.reshape(*shape, self.shape[-1])


_PATCH = 256  # pixels a side
_PATCH_PLACES = (0.2, 0.4, 0.6, 0.8)


class UnnamedAxesError(InputError):
    """The file does not say what one of its axes is."""


class LazyImage:
    """One 2D or 3D image that stays where it is stored. One from a file is pickled as its path.

    Attributes
    ----------
    levels
        Array-likes with channels last, finest first.
    header
        An `Image` with the same shape, type and metadata, whose pixels are all 0 and take no memory.
    n_frames
        The length of the time series that this is one frame of.
    opened_as
        The arguments of `open_lazily` that give it again, or None if it has no file.
    """

    def __init__(self, levels: Sequence[Any], name: str = "The image", n_frames: int = 1, **metadata: Any) -> None:
        self.levels, self.name, self.n_frames = list(levels), name, n_frames
        self.header = Image(np.broadcast_to(np.zeros((), levels[0].dtype), levels[0].shape), -1, **metadata)
        self.shape, self.ndim, self.n_channels = self.header.shape, self.header.ndim, self.header.n_channels
        self.spacing, self.spacing_unit, self.voxel = self.header.spacing, self.header.spacing_unit, self.header.voxel
        self.dtype = self.header.data.dtype
        self.opened_as: tuple[Path, str | None, int] | None = None

    def with_units(self, units: Sequence[str] | None) -> "LazyImage":
        """As `Image.with_units`."""
        other = object.__new__(LazyImage)  # `copy` would open the file again
        vars(other).update(vars(self))
        try:
            other.header = self.header.with_units(units)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        return other

    def read(self, box: Box | None = None) -> Image:
        """The pixels at full resolution within one slice for each spatial axis, or all of them."""
        whole = (slice(None),) * self.ndim
        shape = shape_of(box or whole, self.shape)
        limits.check_size(self.name, shape, self.n_channels * self.dtype.itemsize)
        image = copy(self.header)
        image.data = self.levels[0][box or whole]
        image.geometry = image.geometry if shape == self.shape else None
        return image

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.opened_as is None:
            return super().__reduce_ex__(protocol)
        return _reopen, (self.opened_as, self.header.channel_units)


def _reopen(opened_as: tuple[Path, str | None, int], units: Sequence[str] | None) -> LazyImage:
    return open_lazily(*opened_as).with_units(units)


def fits_in_memory(image: LazyImage, count: int = 1) -> bool:
    """Whether to read `count` such images whole, each with all other frames of its series, rather than in parts."""
    n_pixels = math.prod(image.shape)
    n_bytes = count * image.n_frames * image.header.data.nbytes
    return limits.is_within(n_pixels, n_bytes) and (image.ndim == 3 or n_pixels <= limits.MAX_WHOLE_PLANE)


def open_lazily(path: PathLike, axes: str | None = None, frame: int = 0) -> LazyImage:
    """Open one frame of anything that `read_image` takes.

    Only the header is read, except for a medical scan, a palette picture, and a sample of an alpha channel.
    """
    frames = open_frames(path, axes)
    if frame not in range(len(frames)):
        raise InputError(f"{path} has no frame {frame}; choose one from 0 to {len(frames) - 1}.")
    return frames[frame]


def open_frames(path: PathLike, axes: str | None = None, *, load: bool = False) -> list[LazyImage]:
    """Like `open_lazily`, for each time point. `load` decodes them all now, which is quicker than one by one."""
    frames = [_open_scan(Path(path))] if is_medical(Path(path)) else _open_raster_frames(path, axes, load)
    for index, frame in enumerate(frames):
        frame.opened_as = Path(path).absolute(), axes, index
    return frames


def _open_scan(path: Path) -> LazyImage:
    scan = read_medical(path)
    names = ("spacing", "spacing_unit", "channel_units", "channel_names", "geometry")
    return LazyImage([scan.data], str(path), **{name: getattr(scan, name) for name in names})


def _open_raster_frames(path: PathLike, given: str | None, load: bool) -> list[LazyImage]:
    raster = open_raster(path)
    finest = raster.levels[0]
    axes = _checked_axes(path, finest.axes, finest.shape, given)
    levels = [level for level in raster.levels if level.axes == finest.axes]
    n_frames = finest.shape[axes.index("T")] if "T" in axes else 1
    if not 0 < n_frames <= limits.MAX_FRAMES:
        raise InputError(f"{path} has {n_frames:,} frames; give 1 to {limits.MAX_FRAMES:,}, or correct its axes.")
    palette = raster.palette if not set(axes) & set("CS") else None
    if palette is not None and (palette == palette[:, :1]).all():
        palette = palette[:, :1]
    samples = slice(-1 if "S" in axes and _ends_in_opacity(raster) else None)
    frames = []
    for time in range(n_frames):
        views = [ChannelsLast(level, axes, {"T": slice(time, time + 1), "S": samples}, palette) for level in levels]
        *shape, n_channels = views[0].shape
        is_rgb = ("S" in axes or palette is not None) and n_channels == len(COLOURS)
        metadata = {
            "spacing": raster.calibration.spacing(len(shape)),
            "spacing_unit": raster.calibration.unit,
            "channel_names": real_names(raster.channel_names, n_channels) or (COLOURS if is_rgb else None),
        }
        try:
            frames.append(LazyImage(views, str(path), n_frames, **metadata))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if load:
        limits.check_size(path, frames[0].shape, n_frames * frames[0].n_channels * frames[0].dtype.itemsize)
        finest.keep()
    return frames


def _checked_axes(path: PathLike, stated: str, shape: tuple[int, ...], given: str | None) -> str:
    axes = stated if given is None else given.upper()
    if len(set(axes)) == len(axes) == len(shape) and set("YX") <= set(axes) <= set("TZYXCS"):
        return axes
    if given is not None:
        raise InputError(
            f"The axes {given!r} do not suit {path}, of shape {shape}; give one of T, Z, Y, X and C for each axis."
        )
    examples = {3: "--axes ZYX, --axes CYX or --axes TYX", 4: "--axes TZYX, --axes TCYX or --axes ZCYX"}
    raise UnnamedAxesError(
        f"{path} has shape {shape} and does not say which axes are time, depth or channels; "
        f"name them, as in {examples.get(len(shape), '--axes TZCYX')} (axes= in Python)."
    )


def _ends_in_opacity(raster: Raster) -> bool:
    """Programs also mark a fourth stain as alpha. True opacity is full wherever it is not 0, but for soft edges."""
    level = raster.levels[-1]
    if not raster.has_alpha or "S" not in level.axes:
        return False
    is_large = math.prod(level.shape) > limits.MAX_WHOLE_PLANE
    parts = [level[box] for box in _patches(level)] if is_large else [level.read()]
    alpha = np.concatenate([part.take(-1, axis=level.axes.index("S")).ravel() for part in parts])
    is_full = alpha == alpha.max()
    is_top = alpha.max() in (1, 255, 4095, 65535)
    return bool(is_full.all() or (is_top and 2 * is_full.sum() > np.count_nonzero(alpha)))


def _patches(level: Stored) -> Iterator[Box]:
    """Small boxes on a grid over the middle plane."""
    sizes = dict(zip(level.axes, level.shape, strict=True))
    middle = {axis: slice(size // 2, size // 2 + 1) for axis, size in sizes.items()} | {"S": slice(None)}
    for shares in product(_PATCH_PLACES, repeat=2):
        starts = {axis: int(share * sizes[axis]) for axis, share in zip("YX", shares, strict=True)}
        spans = middle | {axis: slice(start, start + _PATCH) for axis, start in starts.items()}
        yield tuple(spans[axis] for axis in level.axes)
