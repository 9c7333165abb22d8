"""Decoding a file into pixels with named axes, before they are taken as an image or as labels."""

from dataclasses import dataclass, field
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import tifffile

from ..errors import InputError
from ..files import PathLike, reading
from ..image import Array
from .calibration import Calibration, read_metadata

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".svs")
SUFFIXES = (*TIFF_SUFFIXES, ".png", ".jpg", ".jpeg", ".bmp")


@dataclass(frozen=True)
class Raster:
    """What a file holds.

    Attributes
    ----------
    axes
        One of tifffile's letters for each axis: C for channels, S for colour samples, Q or I if unknown.
    palette
        The (n, 3) colours that the pixels index, if they do.
    has_alpha
        Whether the last colour sample may be opacity.
    """

    pixels: Array
    axes: str
    palette: Array | None = None
    has_alpha: bool = False
    calibration: Calibration = field(default_factory=Calibration)
    channel_names: list[str] = field(default_factory=list)


def read_raster(path: PathLike) -> Raster:
    """Decode the first image in a file, at full resolution."""
    with reading(path, "image") as file:
        if file.suffix.lower() not in SUFFIXES:
            raise InputError(f"{file} is not a TIFF, PNG, JPEG or BMP file; convert it to one of these.")
        return _read_tiff(file) if file.suffix.lower() in TIFF_SUFFIXES else _read_picture(file)


def _read_tiff(path: Path) -> Raster:
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        page = series.keyframe
        calibration, names = read_metadata(tiff)
        # In ImageJ and OME files a colour map is only for display: the pixels are intensities.
        indexed = page.photometric == tifffile.PHOTOMETRIC.PALETTE and not (tiff.is_imagej or tiff.is_ome)
        palette = page.colormap.T if indexed and page.colormap is not None else None
        kept = [(axis, n) for axis, n in zip(series.axes, series.shape, strict=True) if n > 1 or axis in "YX"]
        pixels = series.asarray().reshape([n for _, n in kept])
        return Raster(pixels, "".join(axis for axis, _ in kept), palette, bool(page.extrasamples), calibration, names)


def _read_picture(path: Path) -> Raster:
    with PIL.Image.open(path, formats=("PNG", "JPEG", "BMP")) as picture:
        if picture.mode == "P":
            return Raster(np.array(picture), "YX", np.array(picture.getpalette(), np.uint8).reshape(-1, 3))
        if picture.format == "PNG":  # Pillow would cut 16-bit colour down to 8 bits
            pixels = imagecodecs.png_decode(path.read_bytes())
        else:
            pixels = np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture)
    return Raster(pixels, "YXS"[: pixels.ndim], has_alpha=pixels.shape[2:] in ((2,), (4,)))
