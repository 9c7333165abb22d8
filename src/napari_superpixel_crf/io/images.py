"""Reading images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..files import PathLike
from ..image import Array, Image
from .medical import is_medical, read_medical
from .rasters import Raster, read_raster

_COLOURS = ("red", "green", "blue")


def read_image(
    path: PathLike, axes: str | None = None, frame: int | None = None, units: Sequence[str] | None = None
) -> Image:
    """Read a TIFF (plain, ImageJ or OME), PNG, JPEG or BMP file, with its pixel size and channel names.

    Also read a NIfTI or NRRD file, a DICOM series, or a study folder with one CT and one PET, which gives these two
    channels on the CT's grid. In these, z runs to the head, y to the back and x to the patient's left.

    An alpha channel that is the same everywhere is dropped.

    Parameters
    ----------
    axes
        One of the letters T, Z, Y, X and C for each axis that is longer than 1, such as ``"ZYX"`` or ``"CYX"``. It is
        needed where the file does not say what an axis is, and overrides what the file says. Medical files always say.
    frame
        The time point to take from a time series, counted from 0. `read_frames` gives them all.
    units
        The unit of each channel, such as ``("HU", "SUV")``, for files that do not say. No value is changed.

    Raises
    ------
    InputError
        If the file cannot be read, or its axes are not those of one 2D or 3D image.
    """
    frames = read_frames(path, axes, units)
    if frame is None and len(frames) > 1:
        raise InputError(f"{path} is a time series of {len(frames)} frames; pass frame=, or call read_frames.")
    if (frame or 0) not in range(len(frames)):
        raise InputError(f"{path} has no frame {frame}; choose one from 0 to {len(frames) - 1}.")
    return frames[frame or 0]


def read_frames(path: PathLike, axes: str | None = None, units: Sequence[str] | None = None) -> list[Image]:
    """Like `read_image`, with one image for each time point. A file with no time axis gives a list of one."""
    frames = [read_medical(Path(path))] if is_medical(Path(path)) else _read_raster_frames(path, axes)
    try:
        return [frame.with_units(units) for frame in frames]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_raster_frames(path: PathLike, axes: str | None) -> list[Image]:
    raster = read_raster(path)
    axes = _checked_axes(path, raster, axes)
    pixels = _without_constant_alpha(raster) if "S" in axes else raster.pixels
    if raster.palette is not None and axes in ("YX", "TYX"):
        pixels, axes = _in_colour(pixels, raster.palette), axes + "S"
    ndim = 3 if "Z" in axes else 2
    pixels = pixels.transpose([axes.index(axis) for axis in "TZYXCS" if axis in axes])
    pixels = pixels if "T" in axes else pixels[np.newaxis]
    pixels = pixels.reshape(*pixels.shape[: 1 + ndim], -1)
    is_rgb = "S" in axes and pixels.shape[-1] == len(_COLOURS)
    names = _COLOURS if is_rgb else raster.channel_names
    try:
        return [
            Image(
                frame,
                channel_axis=-1,
                spacing=raster.calibration.spacing(ndim),
                spacing_unit=raster.calibration.unit,
                channel_names=names if len(names) == pixels.shape[-1] and all(names) else None,
            )
            for frame in pixels
        ]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _checked_axes(path: PathLike, raster: Raster, given: str | None) -> str:
    shape = raster.pixels.shape
    axes = raster.axes if given is None else given.upper()
    if len(set(axes)) == len(axes) == len(shape) and set("YX") <= set(axes) <= set("TZYXCS"):
        return axes
    if given is not None:
        raise InputError(
            f"The axes {given!r} do not suit {path}, of shape {shape}; give one of T, Z, Y, X and C for each axis."
        )
    raise InputError(
        f"{path} has shape {shape} and does not say which axes are time, depth or channels; "
        "name them, as in --axes ZYX, --axes CYX or --axes TYX (axes= in Python)."
    )


def _without_constant_alpha(raster: Raster) -> Array:
    if not raster.has_alpha or "S" not in raster.axes:
        return raster.pixels
    colour, alpha = np.split(raster.pixels, [-1], axis=raster.axes.index("S"))
    return colour if alpha.min() == alpha.max() else raster.pixels


def _in_colour(indices: Array, palette: Array) -> Array:
    is_grey = (palette == palette[:, :1]).all()
    return np.take(palette[:, :1] if is_grey else palette, indices, axis=0, mode="clip")
