"""Images of any size, whose pixels are read one box at a time."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from .._files import PathLike
from ..errors import InputError
from ..geometry import PixelSize
from ..image import Array, Box, Image
from . import _memory
from ._formats.raster import COLOURS, Raster, StoredArray, real_names, shape_of
from ._medical.studies import is_medical, read_medical
from ._pixel_sizes import size_of, sized
from ._resolution import level_at
from .scenes import open_raster

_PATCH = 256  # pixels a side
_PATCH_PLACES = (0.2, 0.4, 0.6, 0.8)
_CHECKED_REACH = 128  # pixels


def open_lazily(path: PathLike, axes: str | None = None, frame: int = 0) -> "LazyImage":
    """Open one frame of anything that `read_image` takes.

    Only the header is read, except for a medical scan, a palette picture, and a sample of an alpha channel.

    Parameters
    ----------
    path
        A file, scene or study folder, as for `read_image`.
    axes
        A letter of T, Z, Y, X and C for each axis that is longer than 1, as for `read_image`.
    frame
        The time point, counted from 0.

    Returns
    -------
    LazyImage
        The image, of any size.

    Raises
    ------
    InputError
        If the header cannot be read, its axes are unclear, or there is no such frame.
    """
    frames = open_frames(path, axes)
    if frame not in range(len(frames)):
        raise InputError(f"{path} has no frame {frame}; choose one from 0 to {len(frames) - 1}.")
    return frames[frame]


def open_frames(path: PathLike, axes: str | None = None, *, load: bool = False) -> list["LazyImage"]:
    """Open every time point, as `open_lazily` opens one.

    Parameters
    ----------
    path
        A file, scene or study folder, as for `read_image`.
    axes
        A letter of T, Z, Y, X and C for each axis that is longer than 1, as for `read_image`.
    load
        Decode them all now, which is quicker than one by one.

    Returns
    -------
    list[LazyImage]
        One image for each time point.

    Raises
    ------
    UnnamedAxesError
        If neither the file nor `axes` says what an axis is.
    InputError
        If the file cannot be read, or with `load` is past the size limits.
    """
    frames = [_open_scan(Path(path))] if is_medical(Path(path)) else _open_raster_frames(path, axes, load)
    for index, frame in enumerate(frames):
        frame.opened_as = Path(path).absolute(), axes, index
    return frames


class LazyImage:
    """One 2D or 3D image that stays where it is stored. One from a file is pickled as its path.

    Parameters
    ----------
    levels
        Array-likes of shape ([z,] y, x, channel), finest first.
    name
        What messages call it.
    n_frames
        The length of the time series that this is one frame of.
    **metadata
        Keyword arguments of `Image`, such as `spacing`.

    Attributes
    ----------
    header : Image
        One with the same shape, type and metadata, whose pixels take no further memory. `shape`, `ndim`
        and `n_channels` repeat its values.
    dtype : numpy.dtype
        The type of the pixels.
    opened_as : tuple or None
        The arguments of `open_lazily` that give it again, or None if it has no file.
    """

    def __init__(self, levels: Sequence[Any], name: str = "The image", n_frames: int = 1, **metadata: Any) -> None:
        self.levels = list(levels)
        self.name = name
        self.n_frames = n_frames
        self.header = Image(np.broadcast_to(np.zeros((), levels[0].dtype), levels[0].shape), -1, **metadata)
        self.shape = self.header.shape
        self.ndim = self.header.ndim
        self.n_channels = self.header.n_channels
        self.dtype = self.header.data.dtype
        self.opened_as: tuple[Path, str | None, int] | None = None

    @property
    def spacing(self) -> tuple[float, ...]:
        """The pixel size along each axis."""
        return self.header.spacing

    @property
    def spacing_unit(self) -> str | None:
        """The unit of `spacing`."""
        return self.header.spacing_unit

    @property
    def voxel(self) -> tuple[float, float, float]:
        """As `Image.voxel`."""
        return self.header.voxel

    def with_units(self, units: Sequence[str] | None) -> "LazyImage":
        """State the channels' units. No value is changed.

        Parameters
        ----------
        units
            One for each channel. None keeps those that it has.

        Returns
        -------
        LazyImage
            The same pixels in these units.

        Raises
        ------
        InputError
            If there is not one unit for each channel.
        """
        other = self._with_header(lambda header: header.with_units(units))
        if "SUV" in other.header.units and "SUV" not in self.header.units and not self.header.geometry:
            # Only a scan's header has values to check, so the middle of the image stands in.
            middle = tuple(slice(max(n // 2 - _CHECKED_REACH, 0), n // 2 + _CHECKED_REACH) for n in self.shape)
            checked = self.read(middle).with_units(units)
            other.header.channel_units, other.header.suv = checked.channel_units, checked.suv
        return other

    def with_pixel_size(self, size: PixelSize | None) -> "LazyImage":
        """State the pixel size. No pixel is resampled.

        Parameters
        ----------
        size
            With a step for each spatial axis. None keeps the size that it has.

        Returns
        -------
        LazyImage
            The same pixels at this size.

        Raises
        ------
        InputError
            If there is not one positive step for each axis.
        """
        return self._with_header(lambda header: sized(header, size))

    def at_resolution(self, resolution: float | None) -> "LazyImage":
        """View it at another pixel size in the plane. A pixel has the same value in whatever box it is read.

        Pixels are area means over the coarsest pyramid level that is fine enough. A level within 2 % is taken as it is.

        Parameters
        ----------
        resolution
            The side of a pixel in µm. None keeps the image as it is.

        Returns
        -------
        LazyImage
            It covers the same field, and its `spacing` is the exact size. It can be sent to Dask workers.

        Raises
        ------
        InputError
            If the image has no pixel size, or `resolution` is not a positive number.
        """
        if resolution is None or (level := level_at(self, resolution)).is_full_resolution:
            return self
        spacing = (*self.spacing[:-2], *np.multiply(self.spacing[-2:], level.downsample))
        resampled = {"spacing": spacing, "affine": None, "pet": None}
        return LazyImage([level], self.name, self.n_frames, **_metadata(self.header) | resampled)

    def read(self, box: Box | None = None) -> Image:
        """Read pixels at full resolution.

        Parameters
        ----------
        box
            One slice for each spatial axis. By default all pixels are read.

        Returns
        -------
        Image
            That part, with the metadata. Only the whole keeps a scan's geometry.

        Raises
        ------
        InputError
            If the part is past the size limits, or the file is damaged.
        """
        whole = (slice(None),) * self.ndim
        shape = shape_of(box or whole, self.shape)
        _memory.check_size(self.name, shape, self.n_channels * self.dtype.itemsize)
        image = self.header.cropped(box or whole)
        image.data = self.levels[0][box or whole]
        image.geometry = image.geometry if shape == self.shape else None
        return image

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.opened_as is None:  # without the header, whose pixels a pickle would spell out
            return partial(LazyImage, **_metadata(self.header)), (self.levels, self.name, self.n_frames)
        return _reopen, (self.opened_as, self.header.channel_units, size_of(self.header))

    def _with_header(self, change: Callable[[Image], Image]) -> "LazyImage":
        other = object.__new__(LazyImage)  # `copy` would open the file again
        vars(other).update(vars(self))
        try:
            other.header = change(self.header)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        return other


class UnnamedAxesError(InputError):
    """The file does not say what one of its axes is."""


class ChannelsLast:
    """A view of shape ([z,] y, x, channel) on pixels stored in any order. It takes whole numbers and slices as indices.

    Parameters
    ----------
    stored
        Any array that can be sliced.
    axes
        A letter of TZYXCS for each of its axes, or 1 for an axis of that length.
    fixed
        What is taken of the axes T and S: one frame, and the colour samples without alpha.
    palette
        Shape (n, channel): the row of values that each stored number stands for.
    """

    def __init__(self, stored: Any, axes: str, fixed: dict[str, slice], palette: Array | None = None) -> None:
        self._stored = stored
        self._axes = axes
        self._fixed = fixed
        self._palette = palette
        self._spatial = [axis for axis in "ZYX" if axis in axes]
        sizes = {axis: len(range(n)[fixed.get(axis, slice(None))]) for axis, n in zip(axes, stored.shape, strict=True)}
        n_channels = math.prod(sizes.get(axis, 1) for axis in "CS") if palette is None else palette.shape[1]
        self.shape = (*(sizes[axis] for axis in self._spatial), n_channels)
        self.dtype = np.dtype(stored.dtype if palette is None else palette.dtype)
        self.ndim = len(self.shape)
        self.size = math.prod(self.shape)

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


def try_open(path: Path, axes: str | None) -> LazyImage | None:
    """Open a file's header for planning, and leave any fault to whoever reads it.

    Parameters
    ----------
    path
        A file or scene.
    axes
        A letter of T, Z, Y, X and C for each axis that is longer than 1, as for `read_image`.

    Returns
    -------
    LazyImage or None
        Its first frame. None for a faulty file, and for a scan, whose size is known only once it is read.
    """
    with suppress(Exception):
        return None if _is_scan(path) else open_lazily(path, axes)
    return None


def fits_in_memory(image: LazyImage, count: int = 1) -> bool:
    """Tell whether to read images whole, rather than in parts.

    Parameters
    ----------
    image
        One of them. All frames of its series count.
    count
        The number of such images.

    Returns
    -------
    bool
        True if they are within the size limits.
    """
    n_pixels = math.prod(image.shape)
    n_bytes = count * image.n_frames * image.header.data.nbytes
    return _memory.is_within(n_pixels, n_bytes) and (image.ndim == 3 or n_pixels <= _memory.MAX_WHOLE_PLANE)


def needs_tiles(image: LazyImage, reserved: int = 0) -> bool:
    """Tell whether an image is too large to be predicted whole on this machine.

    Parameters
    ----------
    image
        The image. All frames of its series count.
    reserved
        The bytes that the model takes besides, such as for a pretrained network.

    Returns
    -------
    bool
        True if it cannot be read whole, or a model would need too much memory for it.
    """
    return not fits_in_memory(image) or _memory.granted(_peak_bytes(image), reserved) < _peak_bytes(image)


def most_at_once(files: Iterable[tuple[Path, str | None]], reserved: int = 0) -> int:
    """Count how many files there is memory to predict at a time.

    Parameters
    ----------
    files
        Each file with its axes, or with None if it states them.
    reserved
        The bytes that the model takes besides, such as for a pretrained network.

    Returns
    -------
    int
        At least 1, and 1 if any is a scan.
    """
    largest = 1
    count = 0
    for path, axes in files:
        count += 1
        if image := try_open(path, axes):
            largest = max(largest, _peak_bytes(image))
        elif _is_scan(path):
            return 1
    wanted = min(count * largest, _memory.working_bytes(_memory.MAX_WHOLE_PLANE, 1))
    return max(1, _memory.granted(wanted, reserved) // largest)


def _reopen(opened_as: tuple[Path, str | None, int], units: Sequence[str] | None, size: PixelSize) -> LazyImage:
    return open_lazily(*opened_as).with_units(units).with_pixel_size(size)


def _open_scan(path: Path) -> LazyImage:
    scan = read_medical(path)
    lazy = LazyImage([scan.data], str(path), **_metadata(scan))
    lazy.header = scan  # it is in memory anyway, and stated units are checked against its values
    return lazy


def _metadata(image: Image) -> dict[str, Any]:
    names = ("spacing", "spacing_unit", "channel_units", "channel_names")
    return {name: getattr(image, name) for name in names} | image.scan_details


def _open_raster_frames(path: PathLike, given: str | None, load: bool) -> list[LazyImage]:
    raster = open_raster(path)
    finest = raster.levels[0]
    axes = _checked_axes(path, finest.axes, finest.shape, given)
    levels = [level for level in raster.levels if level.axes == finest.axes]
    n_frames = finest.shape[axes.index("T")] if "T" in axes else 1
    if not 0 < n_frames <= _memory.MAX_FRAMES:
        raise InputError(f"{path} has {n_frames:,} frames; give 1 to {_memory.MAX_FRAMES:,}, or correct its axes.")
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
        _memory.check_size(path, frames[0].shape, n_frames * frames[0].n_channels * frames[0].dtype.itemsize)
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
    is_large = math.prod(level.shape) > _memory.MAX_WHOLE_PLANE
    parts = [level[box] for box in _patches(level)] if is_large else [level.read()]
    alpha = np.concatenate([part.take(-1, axis=level.axes.index("S")).ravel() for part in parts])
    is_full = alpha == alpha.max()
    is_top = alpha.max() in (1, 255, 4095, 65535)
    return bool(is_full.all() or (is_top and 2 * is_full.sum() > np.count_nonzero(alpha)))


def _patches(level: StoredArray) -> Iterator[Box]:
    """Small boxes on a grid over the middle plane."""
    sizes = dict(zip(level.axes, level.shape, strict=True))
    middle = {axis: slice(size // 2, size // 2 + 1) for axis, size in sizes.items()} | {"S": slice(None)}
    for shares in product(_PATCH_PLACES, repeat=2):
        starts = {axis: int(share * sizes[axis]) for axis, share in zip("YX", shares, strict=True)}
        spans = middle | {axis: slice(start, start + _PATCH) for axis, start in starts.items()}
        yield tuple(spans[axis] for axis in level.axes)


def _peak_bytes(image: LazyImage) -> int:
    """The frames of a series are read together, and predicted one by one."""
    other_frames = (image.n_frames - 1) * image.header.data.nbytes
    return _memory.working_bytes(math.prod(image.shape), image.n_channels) + other_frames


def _is_scan(path: Path) -> bool:
    with suppress(Exception):  # the job that reads the file reports its fault
        return is_medical(path)
    return False
