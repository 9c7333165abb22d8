"""PNG, JPEG and BMP files."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, ImageFile, ImageMode, JpegImagePlugin, PngImagePlugin

from ...image import Array
from .._memory import check_size
from .raster import Format, Raster, Scene, StoredArray, upright

# By their first two bytes. PIL.Image.open would apply a size limit of its own.
_PICTURES: dict[bytes, type[ImageFile.ImageFile]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
_DEEP_PNG_SAMPLES = {"LA;16B": 2, "RGB;16B": 3, "RGBA;16B": 4}  # Pillow would cut these down to 8 bits


@contextmanager
def picture_scenes(path: Path) -> Iterator[list[Scene]]:
    """An animated PNG has one for each of its pictures."""
    with _picture(path) as picture:
        count = getattr(picture, "n_frames", 1)
    yield [Scene("", partial(_open_picture, path, index)) for index in range(count)]


def _picture(path: Path) -> ImageFile.ImageFile:
    with path.open("rb") as file:
        return _PICTURES[file.read(2)](path)


def _open_picture(path: Path, index: int) -> Raster:
    with _picture(path) as picture:
        shape = picture.height, picture.width
        deep = _DEEP_PNG_SAMPLES.get(str(picture.tile[0].args))
        mode = ImageMode.getmode("RGB" if picture.mode == "CMYK" else picture.mode)
        samples = deep or len(mode.bands)
        dtype = np.dtype(np.uint16 if deep else mode.typestr)
        check_size(path, shape, samples * dtype.itemsize)  # these formats can only be decoded whole
        # A PNG's own method would decode every pixel first.
        orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
        palette = np.array(picture.getpalette(), np.uint8).reshape(-1, 3) if picture.mode == "P" else None

    @cache
    def decode() -> Array:
        if deep:
            content = path.read_bytes()
            pixels = imagecodecs.apng_decode(content, index) if index else imagecodecs.png_decode(content)
            return np.asarray(pixels[..., :deep])
        with _picture(path) as picture:
            picture.seek(index)
            pixels = np.atleast_3d(np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture))
        return pixels.view(np.uint8) > 0 if dtype.kind == "b" else pixels  # Pillow stores True as 255

    level = StoredArray(path, "YXS", (*shape, samples), dtype, lambda box: decode()[box])
    return upright(Raster([level], palette, has_alpha=samples in (2, 4)), orientation)


FORMATS = [
    Format("PNG", (".png",), picture_scenes),
    Format("JPEG", (".jpg", ".jpeg"), picture_scenes),
    Format("BMP", (".bmp",), picture_scenes),
]
