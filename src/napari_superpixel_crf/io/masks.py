"""Writing label arrays (strokes, masks and numbered objects) and probabilities."""

from collections.abc import Sequence

import numpy as np
import tifffile

from ..files import PathLike, atomic_path
from ..geometry import Geometry
from ..image import Array, Image
from .calibration import imagej_unit, in_millimetres
from .labels import compact
from .medical_volumes import is_volume_name, write_volume


def write_labels(
    path: PathLike,
    labels: Array,
    spacing: Sequence[float] | None = None,
    spacing_unit: str | None = None,
    geometry: Geometry | None = None,
) -> None:
    """Save 2D or 3D labels atomically, as a compressed ImageJ TIFF in the smallest type that holds them.

    `spacing` is the pixel size along each axis, in `spacing_unit`. A boolean mask is saved as 0 and 1.
    A name that ends in .nii, .nii.gz or .nrrd gives that format, on the grid of `geometry` if there is one.
    """
    labels = compact(np.asarray(labels), "The labels")
    _write(path, labels, max(int(labels.max()), 1), spacing, spacing_unit, geometry)


def write_probability(
    path: PathLike,
    probability: Array,
    spacing: Sequence[float] | None = None,
    spacing_unit: str | None = None,
    geometry: Geometry | None = None,
) -> None:
    """Save 2D or 3D values from 0 to 1 atomically, as 32-bit floats in the formats of `write_labels`."""
    _write(path, np.asarray(probability, np.float32), 1, spacing, spacing_unit, geometry)


def _write(
    path: PathLike,
    pixels: Array,
    white: int,
    spacing: Sequence[float] | None,
    unit: str | None,
    geometry: Geometry | None,
) -> None:
    if is_volume_name(path):
        steps = [step * in_millimetres(unit) for step in Image(pixels, spacing=spacing).spacing]
        write_volume(path, pixels, geometry or Geometry((*pixels.shape[::-1], 1)[:3], (*steps[::-1], 1.0)[:3]))
    else:
        _write_tiff(path, pixels, white, spacing, unit)


def _write_tiff(
    path: PathLike, pixels: Array, white: int, spacing: Sequence[float] | None, spacing_unit: str | None
) -> None:
    *depth, height, width = Image(pixels, spacing=spacing).spacing
    # Written as a description, because tifffile's own ImageJ mode refuses the 32-bit integers that ImageJ can read.
    description = tifffile.imagej_description(
        pixels.shape,
        axes="ZYX"[-pixels.ndim :],
        unit=imagej_unit(spacing_unit),
        min=0,  # the display range, without which small ids look black
        max=white,
        spacing=depth[0] if depth else 1.0,
    )
    with atomic_path(path) as temporary:
        tifffile.imwrite(
            temporary,
            pixels,
            photometric="minisblack",
            compression="zlib",
            resolution=(1 / width, 1 / height),
            resolutionunit="NONE",
            description=description,
            metadata=None,
        )
