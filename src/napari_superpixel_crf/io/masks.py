"""Reading and writing label arrays (strokes, masks and numbered objects), probabilities and signed maps."""

import colorsys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile

from .._files import PathLike, atomic_path
from ..errors import InputError
from ..geometry import Geometry, millimetres
from ..image import Array, Image
from ..labels import OBJECT, Annotation, LabelKind
from ._formats.tiff_tags import imagej_unit
from ._medical.dicom import is_dicom
from ._medical.labels import read_structures
from ._medical.structures import is_structure_file
from ._medical.studies import standard_array
from ._medical.volumes import is_volume_name, read_volume, resample, write_volume
from .records import LABELS, Record, record_text, software
from .scenes import open_raster

_MAX_LABEL = 2**32 - 1

_COLOUR_MAP = 320  # the TIFF tag
_GOLDEN_TURN = (5**0.5 - 1) / 2  # consecutive ids get distant hues


def read_labels(path: PathLike, geometry: Geometry | None = None, rois: Sequence[str] = ()) -> Array:
    """Read strokes, a mask or numbered objects.

    Grey gives its level, also as a palette or as RGB. A palette of colours gives its indices, with 0 for a black
    background. NIfTI and NRRD come in the order of `read_image`. A DICOM SEG or RTSTRUCT gives each chosen structure's
    number in its voxels.

    Parameters
    ----------
    path
        A file or scene in any format of `read_image`, except JPEG and DICOM slices, or a DICOM SEG or RTSTRUCT.
    geometry
        That of the image. A NIfTI or NRRD file must then lie on its CT's or PET's grid, and is given on the CT's.
        A SEG or RTSTRUCT needs it. ``image.geometry.fused`` gives labels on the PET's grid.
    rois
        The names of the structures to read from a SEG or RTSTRUCT, in any case and with ``*`` for any text.
        They are needed if another program's file has several. Other formats have no names, and ignore them.

    Returns
    -------
    Array
        Shape (y, x) or (z, y, x), in the smallest unsigned type that holds the values.

    Raises
    ------
    InputError
        If the file cannot be read, is not one channel of whole numbers from 0, or lies on another grid.
        Also if a SEG or RTSTRUCT is of another study or frame of reference, or `rois` do not say which structures.
    """
    if is_structure_file(Path(path)) or (Path(path).suffix.lower() == ".dcm" and is_dicom(Path(path))):
        return read_structures(Path(path), geometry, rois)
    if is_volume_name(path):
        return _read_on_grid(path, geometry)
    if Path(path).suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"{path} is a JPEG, which alters values; save labels as PNG or TIFF.")
    raster = open_raster(path)
    labels = raster.levels[0].read()
    axes = raster.levels[0].axes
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
    object_classes: Sequence[int] = (OBJECT,),
    rois: Sequence[str] = (),
) -> Annotation:
    """Read the labels that belong to an image, as strokes to train on.

    Parameters
    ----------
    path
        The label file, as for `read_labels`.
    kind
        ``"strokes"``, ``"mask"`` or ``"instances"``. A SEG or RTSTRUCT is a mask, unless it is read as instances.
    shape
        The image's spatial shape.
    geometry
        The image's grid, if it is a scan.
    object_values
        For a mask of several classes, the values that are the object. All others are background.
    object_classes
        Those of the model that is to be scored, as for `labels.Annotation.from_labels`.
    rois
        The structures of a SEG or RTSTRUCT that are objects, as for `read_labels`.

    Returns
    -------
    Annotation
        Strokes of this `shape`, and for instances the objects' ids.

    Raises
    ------
    InputError
        If the labels cannot be read, have another shape, or are not of this `kind`.
    """
    labels = read_labels(path, geometry, rois)
    if kind != "instances" and object_values is None and is_structure_file(Path(path)):
        labels, kind = labels > 0, "mask"
    if labels.shape != shape:
        raise InputError(f"{path} has shape {labels.shape} but its image has {shape}; give labels of the same shape.")
    try:
        return Annotation.from_labels(labels, kind, object_values, object_classes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_labels(
    path: PathLike,
    labels: Array,
    spacing: Sequence[float] | None = None,
    spacing_unit: str | None = None,
    geometry: Geometry | None = None,
    record: Record | None = None,
) -> None:
    """Save labels atomically, as a compressed ImageJ TIFF in the smallest type that holds them.

    Parameters
    ----------
    path
        The file to write. A name that ends in .nii, .nii.gz or .nrrd gives that format, and any other gives TIFF.
    labels
        Whole numbers from 0, of shape (y, x) or (z, y, x). A boolean mask is saved as 0 and 1.
    spacing
        The pixel size along each axis, in `spacing_unit`. By default 1.
    spacing_unit
        A unit of length, such as ``"µm"``.
    geometry
        The scan's grid, on which a NIfTI or NRRD file is saved.
    record
        JSON values that a TIFF keeps with the version. `read_record` returns them.

    Raises
    ------
    InputError
        If the labels are not such numbers, or the file cannot be written.
    """
    labels = compact(np.asarray(labels), "The labels")
    # A range up to the largest id would show the smallest ids black, and ImageJ's tables have only 256 colours.
    display = _Display(LABELS, 0, 255, _id_colours()) if 1 < int(labels.max()) <= 255 else _Display(LABELS, 0, 1)
    _write(path, labels, display, spacing, spacing_unit, geometry, record)


def write_probability(
    path: PathLike,
    probability: Array,
    spacing: Sequence[float] | None = None,
    spacing_unit: str | None = None,
    geometry: Geometry | None = None,
    record: Record | None = None,
) -> None:
    """Save probabilities atomically, as 32-bit floats.

    Parameters
    ----------
    path
        The file to write. A name that ends in .nii, .nii.gz or .nrrd gives that format, and any other gives TIFF.
    probability
        Values from 0 to 1, of shape (y, x) or (z, y, x).
    spacing
        The pixel size along each axis, in `spacing_unit`. By default 1.
    spacing_unit
        A unit of length, such as ``"µm"``.
    geometry
        The scan's grid, on which a NIfTI or NRRD file is saved.
    record
        JSON values that a TIFF keeps with the version. `read_record` returns them.

    Raises
    ------
    InputError
        If the file cannot be written.
    """
    display = _Display("probability", 0, 1)
    _write(path, np.asarray(probability, np.float32), display, spacing, spacing_unit, geometry, record)


def write_signed_map(
    path: PathLike,
    values: Array,
    spacing: Sequence[float] | None = None,
    spacing_unit: str | None = None,
    geometry: Geometry | None = None,
    record: Record | None = None,
) -> None:
    """Save values of either sign atomically, as 32-bit floats whose display range has zero at mid-grey.

    Parameters
    ----------
    path
        The file to write. A name that ends in .nii, .nii.gz or .nrrd gives that format, and any other gives TIFF.
    values
        Shape (y, x) or (z, y, x).
    spacing
        The pixel size along each axis, in `spacing_unit`. By default 1.
    spacing_unit
        A unit of length, such as ``"µm"``.
    geometry
        The scan's grid, on which a NIfTI or NRRD file is saved.
    record
        JSON values that a TIFF keeps with the version. `read_record` returns them.

    Raises
    ------
    InputError
        If the file cannot be written.
    """
    values = np.asarray(values, np.float32)
    reach = float(np.abs(values).max(where=np.isfinite(values), initial=0)) or 1.0
    _write(path, values, _Display("signed map", -reach, reach), spacing, spacing_unit, geometry, record)


def compact(labels: Array, subject: str) -> Array:
    """Convert labels to the smallest unsigned type that holds them.

    Parameters
    ----------
    labels
        Whole numbers of any shape and type.
    subject
        What an error calls them, such as ``"The labels"``.

    Returns
    -------
    Array
        The same values as uint8, uint16 or uint32.

    Raises
    ------
    InputError
        If a value is negative, too large or not whole.
    """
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


def _read_on_grid(path: PathLike, geometry: Geometry | None) -> Array:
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


class _Display(NamedTuple):
    """What the pixels are, and how ImageJ shows them. `colours` is a (3, 256) table for 8-bit pixels."""

    content: str
    black: float
    white: float
    colours: Array | None = None


def _write(
    path: PathLike,
    pixels: Array,
    display: _Display,
    spacing: Sequence[float] | None,
    unit: str | None,
    geometry: Geometry | None,
    record: Record | None,
) -> None:
    if Path(path).suffix.lower() == ".dcm":
        raise InputError(f"{path} would be a TIFF under a DICOM name; export the kind seg or rtstruct, or rename it.")
    spacing = Image(pixels, spacing=spacing).spacing
    if is_volume_name(path):
        steps = [step * (millimetres(unit) or 1) for step in spacing]
        grid = geometry or Geometry((*pixels.shape[::-1], 1)[:3], (*steps[::-1], 1.0)[:3])
        write_volume(path, pixels, grid, software())
    else:
        place = {"placement": {"translate": list(geometry.standard_origin[-pixels.ndim :])}} if geometry else {}
        _write_tiff(path, pixels, display, spacing, unit, {**place, **(record or {})})


def _write_tiff(
    path: PathLike, pixels: Array, display: _Display, spacing: Sequence[float], unit: str | None, record: Record
) -> None:
    *depth, height, width = spacing
    # Written as a description, because tifffile's own ImageJ mode refuses the 32-bit integers that ImageJ can read.
    description = tifffile.imagej_description(
        pixels.shape,
        axes="ZYX"[-pixels.ndim :],
        min=display.black,
        max=display.white,
        spacing=depth[0] if depth else 1.0,
    )
    description += f"unit={imagej_unit(unit)}\n"  # some tifffile versions would escape it again, and some not at all
    info: Any = tifffile.imagej_metadata_tag({"Info": record_text(display.content, record)}, "<")
    table = (
        [] if display.colours is None else [(_COLOUR_MAP, "H", display.colours.size, display.colours.ravel(), False)]
    )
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
