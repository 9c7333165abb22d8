"""Opening a file as pixels with named axes, before they are taken as an image or as labels."""

import math
from functools import cache, partial
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import BmpImagePlugin, ImageFile, ImageMode, JpegImagePlugin, PngImagePlugin

from ..errors import InputError
from ..files import PathLike, reading
from ..image import Array, Box
from .calibration import read_metadata
from .limits import check_size
from .ome_zarr import is_zarr, open_zarr
from .stored import Raster, Stored, shape_of

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8", ".svs")
SUFFIXES = (*TIFF_SUFFIXES, ".png", ".jpg", ".jpeg", ".bmp")
# By their first two bytes. PIL.Image.open would apply a size limit of its own.
_PICTURES: dict[bytes, type[ImageFile.ImageFile]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
_DEEP_PNG_SAMPLES = {"LA;16B": 2, "RGB;16B": 3, "RGBA;16B": 4}  # Pillow would cut these down to 8 bits


def open_raster(path: PathLike) -> Raster:
    """Read the header of the first image in a file. No file is left open."""
    if is_zarr(Path(path)):
        return open_zarr(Path(path))
    with reading(path, "image") as file:
        if file.suffix.lower() not in SUFFIXES:
            raise InputError(f"{file} is not a TIFF, PNG, JPEG or BMP file; convert it to one of these.")
        return _open_tiff(file) if file.suffix.lower() in TIFF_SUFFIXES else _open_picture(file)


def _open_tiff(path: Path) -> Raster:
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        page = series.keyframe
        calibration, names = read_metadata(tiff)
        # In ImageJ and OME files a colour map is only for display: the pixels are intensities.
        indexed = page.photometric == tifffile.PHOTOMETRIC.PALETTE and not (tiff.is_imagej or tiff.is_ome)
        palette = page.colormap.T if indexed and page.colormap is not None else None
        levels = [
            Stored(path, level.axes, level.shape, level.dtype, partial(_decode_tiff, path, index))
            for index, level in enumerate(series.levels)
        ]
        return Raster(levels, palette, bool(page.extrasamples), calibration, names)


def _decode_tiff(path: Path, index: int, box: Box) -> Array:
    with tifffile.TiffFile(path) as tiff:
        level = tiff.series[0].levels[index]
        if shape_of(box, level.shape) == level.shape:
            return level.asarray()
        if level.dataoffset is not None:  # uncompressed, and often in one strip that would be read whole
            return np.array(np.memmap(path, tiff.byteorder + level.dtype.char, "r", level.dataoffset, level.shape)[box])
        from .tiff_store import as_array

        page = level.keyframe
        samples = page.shaped[-1]
        check_size(f"One strip of {path}", (math.prod(page.chunks) // samples,), samples * level.dtype.itemsize)
        with tiff.series[0].aszarr(level=index) as store:
            return np.asarray(as_array(store)[box])


def _picture(path: Path) -> ImageFile.ImageFile:
    with path.open("rb") as file:
        return _PICTURES[file.read(2)](path)


def _open_picture(path: Path) -> Raster:
    with _picture(path) as picture:
        shape = picture.height, picture.width
        deep = _DEEP_PNG_SAMPLES.get(str(picture.tile[0].args))
        mode = ImageMode.getmode("RGB" if picture.mode == "CMYK" else picture.mode)
        samples, dtype = deep or len(mode.bands), np.dtype(np.uint16 if deep else mode.typestr)
        check_size(path, shape, samples * dtype.itemsize)  # these formats can only be decoded whole
        palette = np.array(picture.getpalette(), np.uint8).reshape(-1, 3) if picture.mode == "P" else None

    @cache
    def decode() -> Array:
        if deep:
            return np.asarray(imagecodecs.png_decode(path.read_bytes())[..., :deep])
        with _picture(path) as picture:
            pixels = np.atleast_3d(np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture))
        return pixels.view(np.uint8) > 0 if dtype.kind == "b" else pixels  # Pillow stores True as 255

    level = Stored(path, "YXS", (*shape, samples), dtype, lambda box: decode()[box])
    return Raster([level], palette, has_alpha=samples in (2, 4))
