"""Reading images."""

import numpy as np

from ..errors import InputError
from ..files import PathLike
from ..image import Array, Image
from .rasters import Raster, read_raster

_COLOURS = ("red", "green", "blue")


def read_image(path: PathLike, axes: str | None = None) -> Image:
    """Read a TIFF (plain, ImageJ or OME), PNG, JPEG or BMP file, with its pixel size and channel names.

    An alpha channel that is the same everywhere is dropped.

    Parameters
    ----------
    axes
        One of the letters Z, Y, X and C for each axis that is longer than 1, such as ``"ZYX"`` or ``"CYX"``. It is
        needed where the file does not say what an axis is, and overrides what the file says.

    Raises
    ------
    InputError
        If the file cannot be read, or its axes are not those of one 2D or 3D image.
    """
    raster = read_raster(path)
    axes = _checked_axes(path, raster, axes)
    pixels = _without_constant_alpha(raster) if "S" in axes else raster.pixels
    if raster.palette is not None and axes == "YX":
        pixels, axes = _in_colour(pixels, raster.palette), "YXS"
    ndim = 3 if "Z" in axes else 2
    pixels = pixels.transpose([axes.index(axis) for axis in "ZYXCS" if axis in axes])
    pixels = pixels.reshape(*pixels.shape[:ndim], -1)
    is_rgb = "S" in axes and pixels.shape[-1] == len(_COLOURS)
    names = _COLOURS if is_rgb else raster.channel_names
    try:
        return Image(
            pixels,
            channel_axis=-1,
            spacing=raster.calibration.spacing(ndim),
            spacing_unit=raster.calibration.unit,
            channel_names=names if len(names) == pixels.shape[-1] and all(names) else None,
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _checked_axes(path: PathLike, raster: Raster, given: str | None) -> str:
    shape = raster.pixels.shape
    axes = raster.axes if given is None else given.upper()
    if len(set(axes)) == len(axes) == len(shape) and set("YX") <= set(axes) <= set("ZYXCS"):
        return axes
    if given is not None:
        raise InputError(
            f"The axes {given!r} do not suit {path}, of shape {shape}; give one of Z, Y, X and C for each axis."
        )
    if "T" in axes:
        raise InputError(f"{path} is a time series (axes {axes}); save each time point as a file of its own.")
    raise InputError(
        f"{path} has shape {shape} and does not say which axes are depth or channels; "
        "name them, as in --axes ZYX or --axes CYX (axes= in Python)."
    )


def _without_constant_alpha(raster: Raster) -> Array:
    if not raster.has_alpha or "S" not in raster.axes:
        return raster.pixels
    colour, alpha = np.split(raster.pixels, [-1], axis=raster.axes.index("S"))
    return colour if alpha.min() == alpha.max() else raster.pixels


def _in_colour(indices: Array, palette: Array) -> Array:
    is_grey = (palette == palette[:, :1]).all()
    return np.take(palette[:, :1] if is_grey else palette, indices, axis=0, mode="clip")
