"""Reading label arrays: strokes, masks and numbered objects."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..annotation import Annotation, LabelKind
from ..errors import InputError
from ..files import PathLike
from ..geometry import Geometry
from ..image import Array
from .medical import standard_array
from .medical_volumes import is_volume_name, read_volume, resample
from .rasters import open_raster

_MAX_LABEL = 2**32 - 1


def read_labels(path: PathLike, geometry: Geometry | None = None) -> Array:
    """Read a 2D or 3D array of whole numbers. Grey gives its level, also as a palette or as RGB.

    A palette of colours gives its indices, with 0 for a black background.
    NIfTI and NRRD come in the order of `read_image`. Given the image's `geometry`, they must lie on its CT's or PET's
    grid.
    """
    if is_volume_name(path):
        return _read_placed(path, geometry)
    if Path(path).suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"{path} is a JPEG, which alters values; save labels as PNG or TIFF.")
    raster = open_raster(path)
    labels, axes = raster.levels[0].read(), raster.levels[0].axes
    if set(axes) <= set("TZYXS"):  # in the order that an image with these axes is given
        labels = labels.transpose([axes.index(axis) for axis in "TZYXS" if axis in axes])
        axes = "".join(axis for axis in "TZYXS" if axis in axes)
    if raster.palette is not None and "S" not in axes:
        labels = _from_palette(labels, raster.palette)
    if "S" in axes:
        labels = np.moveaxis(labels, axes.index("S"), -1)
        colour = labels[..., :-1] if raster.has_alpha else labels
        if (colour != colour[..., :1]).any():
            raise InputError(f"{path} is a colour picture; save labels as one channel of whole numbers.")
        labels = colour[..., 0]
    if labels.ndim not in (2, 3):
        raise InputError(f"{path} has shape {labels.shape}; save labels as one channel with 2 or 3 axes.")
    return compact(labels, f"The labels in {path}")


def read_annotation(
    path: PathLike,
    kind: LabelKind,
    shape: tuple[int, ...],
    geometry: Geometry | None = None,
    object_values: Sequence[int] | None = None,
) -> Annotation:
    """Read the strokes, mask or instance ids that belong to an image of this spatial `shape`."""
    labels = read_labels(path, geometry)
    if labels.shape != shape:
        raise InputError(f"{path} has shape {labels.shape} but its image has {shape}; give labels of the same shape.")
    try:
        return Annotation.from_labels(labels, kind, object_values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def compact(labels: Array, subject: str) -> Array:
    """The same values in the smallest unsigned type."""
    is_whole = labels.dtype.kind in "bui" or (labels.dtype.kind == "f" and (labels == np.floor(labels)).all())
    if not is_whole or labels.min(initial=0) < 0 or float(labels.max(initial=0)) > _MAX_LABEL:
        raise InputError(f"{subject} are not all whole numbers from 0 to {_MAX_LABEL}; round or renumber them.")
    return labels.astype(np.min_scalar_type(int(labels.max(initial=0))), copy=False)


def _from_palette(indices: Array, palette: Array) -> Array:
    """Programs that make a palette put its entries in any order, so an index alone may say nothing."""
    indices = indices.view(np.uint8) if indices.dtype == bool else indices
    counts = np.bincount(indices.ravel())
    used = np.flatnonzero(counts)
    colours = np.take(palette >> 8 if palette.max() > 255 else palette, used, axis=0, mode="clip")
    values = np.arange(len(counts), dtype=indices.dtype)
    blacks = used[~colours.any(axis=1)]
    if (colours == colours[:, :1]).all() and len(np.unique(colours[:, 0])) == len(used):
        values[used] = colours[:, 0]
    elif len(blacks) == 1 and counts[0] and (len(used) == 2 or counts.argmax() == blacks[0]):
        values[[0, blacks[0]]] = blacks[0], 0
    return values[indices]


def _read_placed(path: PathLike, geometry: Geometry | None) -> Array:
    volume = read_volume(path)
    if volume.voxels.ndim > 3:
        raise InputError(f"{path} has several values in each voxel; save labels as one channel of whole numbers.")
    volume = volume._replace(voxels=compact(volume.voxels, f"The labels in {path}"))
    geometry = geometry or volume.geometry
    if not any(grid and volume.geometry.matches(grid) for grid in (geometry, geometry.fused)):
        raise InputError(
            f"{path} differs from its image in size, spacing, origin or direction; save it on the image's grid."
        )
    return standard_array(resample(volume, geometry, nearest=True), geometry)
