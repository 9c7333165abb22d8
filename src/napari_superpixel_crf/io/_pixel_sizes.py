"""Pixel sizes that the user states for files: as text, and on an image."""

import math
import re

from ..errors import InputError
from ..geometry import PixelSize, millimetres, standard_unit
from ..image import Image


def parse_pixel_size(text: str) -> PixelSize:
    """From ``0.5um`` for square pixels in 2D, or a length for each axis, as in ``2,0.5,0.5um``."""
    found = re.fullmatch(r"([\d\s.,eE+-]*\d\.?)\s*([^\W\d]+)", text.strip())
    numbers, unit = found.groups() if found else ("", "")
    try:
        steps = tuple(map(float, numbers.split(",")))
    except ValueError:
        steps = ()
    if len(steps) not in (1, 2, 3) or not all(0 < step < math.inf for step in steps) or not millimetres(unit):
        raise InputError(f"{text!r} is not a pixel size; write it like 0.5um, or like 2,0.5,0.5um for z, y and x.")
    return PixelSize(steps * 2 if len(steps) == 1 else steps, standard_unit(unit))


def size_text(size: PixelSize) -> str:
    """Such as ``0.5 × 0.5 µm``."""
    return f"{' × '.join(f'{step:.4g}' for step in size.steps)} {size.unit}" if size.unit else "unknown"


def size_of(image: Image) -> PixelSize:
    return PixelSize(image.spacing, image.spacing_unit)


def sized(image: Image, size: PixelSize | None, usual: PixelSize | None = None) -> Image:
    """At this `size`, or else its own, or else the `usual` one if that has its axes.

    A `size` for other axes is refused, and not passed over: the depth of a volume cannot be guessed.
    """
    if usual and not image.spacing_unit and len(usual.steps) == image.ndim:
        image = image.with_pixel_size(usual)
    if size and len(size.steps) != image.ndim:
        example = "0.5um" if image.ndim == 2 else "2,0.5,0.5um for z, y and x"
        raise InputError(
            f"The image is {image.ndim}D, but the pixel size is {size_text(size)}; give one like {example}."
        )
    return image.with_pixel_size(size)
