"""Reading and writing label arrays (strokes, masks and numbered objects), and writing probabilities."""

from collections.abc import Sequence

import numpy as np
import tifffile

from ..annotation import Annotation, LabelKind
from ..errors import InputError
from ..files import PathLike, atomic_path
from ..geometry import Geometry
from ..image import Array, Image
from .calibration import imagej_unit, in_millimetres
from .medical import standard_array
from .medical_volumes import is_volume_name, read_volume, resample, write_volume
from .rasters import read_raster

_MAX_LABEL = 2**32 - 1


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
    labels = _compact(np.asarray(labels), "The labels")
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


def read_labels(path: PathLike, geometry: Geometry | None = None) -> Array:
    """Read a 2D or 3D array of whole numbers. A palette file gives its indices, and grey saved as RGB its level.

    NIfTI and NRRD come in the order of `read_image`. Given the image's `geometry`, they must lie on its CT's or PET's
    grid.
    """
    if is_volume_name(path):
        return _read_placed(path, geometry)
    raster = read_raster(path)
    labels = raster.pixels
    if raster.axes.endswith("S"):
        colour = labels[..., :-1] if raster.has_alpha else labels
        if (colour != colour[..., :1]).any():
            raise InputError(f"{path} is a colour picture; save labels as one channel of whole numbers.")
        labels = colour[..., 0]
    if labels.ndim not in (2, 3):
        raise InputError(f"{path} has shape {labels.shape}; save labels as one channel with 2 or 3 axes.")
    return _compact(labels, f"The labels in {path}")


def read_annotation(
    path: PathLike, kind: LabelKind, shape: tuple[int, ...], geometry: Geometry | None = None
) -> Annotation:
    """Read the strokes, mask or instance ids that belong to an image of this spatial `shape`."""
    labels = read_labels(path, geometry)
    if labels.shape != shape:
        raise InputError(f"{path} has shape {labels.shape} but its image has {shape}; give labels of the same shape.")
    try:
        return Annotation.from_labels(labels, kind)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_placed(path: PathLike, geometry: Geometry | None) -> Array:
    volume = read_volume(path)
    if volume.voxels.ndim > 3:
        raise InputError(f"{path} has several values in each voxel; save labels as one channel of whole numbers.")
    volume = volume._replace(voxels=_compact(volume.voxels, f"The labels in {path}"))
    geometry = geometry or volume.geometry
    if not any(grid and volume.geometry.matches(grid) for grid in (geometry, geometry.fused)):
        raise InputError(
            f"{path} differs from its image in size, spacing, origin or direction; save it on the image's grid."
        )
    return standard_array(resample(volume, geometry, nearest=True), geometry)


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


def _compact(labels: Array, subject: str) -> Array:
    """The same values in the smallest unsigned type."""
    is_whole = labels.dtype.kind in "bui" or (labels.dtype.kind == "f" and (labels == np.floor(labels)).all())
    if not is_whole or labels.min(initial=0) < 0 or float(labels.max(initial=0)) > _MAX_LABEL:
        raise InputError(f"{subject} are not all whole numbers from 0 to {_MAX_LABEL}; round or renumber them.")
    return labels.astype(np.min_scalar_type(int(labels.max(initial=0))), copy=False)
