"""Writing label arrays (strokes, masks and numbered objects), probabilities and signed maps."""

import colorsys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tifffile

from ..files import PathLike, atomic_path
from ..geometry import Geometry
from ..image import Array, Image
from ..lengths import millimetres
from .labels import compact
from .medical_volumes import is_volume_name, write_volume
from .records import LABELS, Record, record_text, software
from .tiff_metadata import imagej_unit

_COLOUR_MAP = 320  # the TIFF tag
_GOLDEN_TURN = (5**0.5 - 1) / 2  # consecutive ids get distant hues


class _Look(NamedTuple):
    """What the pixels are, and how ImageJ shows them. `colours` is a (3, 256) table for 8-bit pixels."""

    content: str
    black: float
    white: float
    colours: Array | None = None


def write_labels(
    path: PathLike,
    labels: Array,
    spacing: Sequence[float] | None = None,
    spacing_unit: str | None = None,
    geometry: Geometry | None = None,
    record: Record | None = None,
) -> None:
    """Save 2D or 3D labels atomically, as a compressed ImageJ TIFF in the smallest type that holds them.

    `spacing` is the pixel size along each axis, in `spacing_unit`. A boolean mask is saved as 0 and 1. The TIFF holds
    `record` with the version. A name that ends in .nii, .nii.gz or .nrrd gives that format, on the grid of `geometry`
    if there is one.
    """
    labels = compact(np.asarray(labels), "The labels")
    # A range up to the largest id would show the smallest ids black, and ImageJ's tables have only 256 colours.
    look = _Look(LABELS, 0, 255, _id_colours()) if 1 < int(labels.max()) <= 255 else _Look(LABELS, 0, 1)
    _write(path, labels, look, spacing, spacing_unit, geometry, record)


def write_probability(
    path: PathLike,
    probability: Array,
    spacing: Sequence[float] | None = None,
    spacing_unit: str | None = None,
    geometry: Geometry | None = None,
    record: Record | None = None,
) -> None:
    """Save 2D or 3D values from 0 to 1 atomically, as 32-bit floats in the formats of `write_labels`."""
    look = _Look("probability", 0, 1)
    _write(path, np.asarray(probability, np.float32), look, spacing, spacing_unit, geometry, record)


def write_signed_map(
    path: PathLike,
    values: Array,
    spacing: Sequence[float] | None = None,
    spacing_unit: str | None = None,
    geometry: Geometry | None = None,
    record: Record | None = None,
) -> None:
    """Like `write_probability`, for values of either sign. The display range has zero at mid-grey."""
    values = np.asarray(values, np.float32)
    reach = float(np.abs(values).max(where=np.isfinite(values), initial=0)) or 1.0
    _write(path, values, _Look("signed map", -reach, reach), spacing, spacing_unit, geometry, record)


def _write(
    path: PathLike,
    pixels: Array,
    look: _Look,
    spacing: Sequence[float] | None,
    unit: str | None,
    geometry: Geometry | None,
    record: Record | None,
) -> None:
    spacing = Image(pixels, spacing=spacing).spacing
    if is_volume_name(path):
        steps = [step * (millimetres(unit) or 1) for step in spacing]
        grid = geometry or Geometry((*pixels.shape[::-1], 1)[:3], (*steps[::-1], 1.0)[:3])
        write_volume(path, pixels, grid, software())
    else:
        place = {"placement": {"translate": list(geometry.standard_origin[-pixels.ndim :])}} if geometry else {}
        _write_tiff(path, pixels, look, spacing, unit, {**place, **(record or {})})


def _write_tiff(
    path: PathLike, pixels: Array, look: _Look, spacing: Sequence[float], unit: str | None, record: Record
) -> None:
    *depth, height, width = spacing
    # Written as a description, because tifffile's own ImageJ mode refuses the 32-bit integers that ImageJ can read.
    description = tifffile.imagej_description(
        pixels.shape,
        axes="ZYX"[-pixels.ndim :],
        min=look.black,
        max=look.white,
        spacing=depth[0] if depth else 1.0,
    )
    description += f"unit={imagej_unit(unit)}\n"  # some tifffile versions would escape it again, and some not at all
    info: Any = tifffile.imagej_metadata_tag({"Info": record_text(look.content, record)}, "<")
    table = [] if look.colours is None else [(_COLOUR_MAP, "H", look.colours.size, look.colours.ravel(), False)]
    with atomic_path(path) as temporary:
        tifffile.imwrite(
            temporary,
            pixels,
            byteorder="<",
            photometric="minisblack",  # as a palette image, other readers would give colours in place of ids
            compression="zlib",
            resolution=(1 / width, 1 / height),
            resolutionunit="NONE",
            description=description,
            software=software(),
            metadata=None,
            extratags=[*info, *table],
        )


def _id_colours() -> Array:
    bright = [colorsys.hsv_to_rgb(number * _GOLDEN_TURN % 1, 0.7, 1) for number in range(255)]
    return (np.array([(0, 0, 0), *bright]).T * 65535).astype(np.uint16)
