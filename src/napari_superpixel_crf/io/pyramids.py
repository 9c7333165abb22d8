"""Writing labels larger than memory, as tiled pyramidal OME-TIFF or OME-Zarr."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tifffile

from .._files import PathLike, atomic_folder, atomic_path, scratch_folder
from ..errors import InputError
from ..image import Array, Image
from .masks import compact
from .records import LABELS, Record, record_text, software

if TYPE_CHECKING:
    import zarr


TIFF_ENDINGS = (".ome.tif", ".ome.tiff")
"""The endings that choose OME-TIFF."""
ZARR_ENDING = ".ome.zarr"
"""The ending that chooses OME-Zarr."""
FORMATS = {"tiff": TIFF_ENDINGS[0], "zarr": ZARR_ENDING}
"""The ending of the files for each `fmt` of a slide's results."""
TILE = 512
"""The side of a stored tile or chunk, in pixels."""
_BLOCK = 4 * TILE
_ZLIB: dict[str, Any] = {"id": "zlib", "level": 1}
# Each unit of length in OME-TIFF's spelling and in OME-Zarr's. Neither takes a unit from outside its list.
_UNITS = {
    "Å": ("Å", "angstrom"),
    "pm": ("pm", "picometer"),
    "nm": ("nm", "nanometer"),
    "µm": ("µm", "micrometer"),
    "um": ("µm", "micrometer"),
    "mm": ("mm", "millimeter"),
    "cm": ("cm", "centimeter"),
    "m": ("m", "meter"),
    "km": ("km", "kilometer"),
    "inch": ("in", "inch"),
}


def write_pyramid(
    path: PathLike,
    labels: Any,
    spacing: Sequence[float] | None = None,
    spacing_unit: str | None = None,
    description: Record | None = None,
    *,
    content: str = LABELS,
) -> None:
    """Save labels of any size atomically, as a tiled pyramid in the smallest type that holds them.

    Each coarser level keeps every second row and column, so it holds only real ids.

    Parameters
    ----------
    path
        A name that ends in .ome.tif, .ome.tiff or .ome.zarr, which chooses the format.
    labels
        Whole numbers from 0, of shape (y, x) or (z, y, x), in any array that can be sliced. It is read in blocks.
    spacing
        The pixel size along each axis, in `spacing_unit`. By default 1.
    spacing_unit
        A unit of length, such as ``"µm"``.
    description
        JSON values to record with the version. `read_record` returns them.
    content
        What the numbers are, if not labels. napari then opens them as an image.

    Raises
    ------
    InputError
        If the name or the labels are not of that kind, or the file cannot be written.
    """
    if not is_pyramid_name(path):
        raise InputError(f"{path} is not the name of a pyramid; end it in {TIFF_ENDINGS[0]} or {ZARR_ENDING}.")
    if len(labels.shape) not in (2, 3) or 0 in labels.shape:
        raise InputError(f"The labels have shape {labels.shape}; give labels with 2 or 3 axes.")
    steps = Image(np.zeros((2,) * len(labels.shape)), spacing=spacing).spacing
    tops = (int(compact(np.asarray(labels[box]), "The labels").max()) for box in _blocks(labels.shape))
    largest = 255 if getattr(labels, "dtype", None) == np.uint8 else max(tops)
    write = _write_zarr if Path(path).name.lower().endswith(ZARR_ENDING) else _write_tiff
    write(Path(path), labels, largest, steps, spacing_unit, record_text(content, description))


def pyramid_ending(fmt: str) -> str:
    """Give the ending that chooses a format.

    Parameters
    ----------
    fmt
        ``"tiff"`` for OME-TIFF, or ``"zarr"`` for OME-Zarr.

    Returns
    -------
    str
        Such as ``".ome.tif"``.

    Raises
    ------
    InputError
        If `fmt` is neither.
    """
    if fmt not in FORMATS:
        raise InputError(f"An image in tiles cannot be written as {fmt}; choose {' or '.join(FORMATS)}.")
    return FORMATS[fmt]


def is_pyramid_name(path: PathLike) -> bool:
    """Tell whether `write_pyramid` takes a name.

    Parameters
    ----------
    path
        Any path.

    Returns
    -------
    bool
        True if it ends as an OME-TIFF or OME-Zarr does.
    """
    return Path(path).name.lower().endswith((*TIFF_ENDINGS, ZARR_ENDING))


def ome_axes(spacing: Sequence[float], unit: str | None) -> dict[str, Any]:
    """Describe the spatial axes as tifffile's OME writer takes them.

    Parameters
    ----------
    spacing, unit
        The pixel size along ([z,] y, x), and its unit of length.

    Returns
    -------
    dict
        The ``axes``, and their physical sizes if there are any.
    """
    axes = "ZYX"[-len(spacing) :]
    metadata: dict[str, Any] = {"axes": axes}
    if unit in _UNITS or any(step != 1 for step in spacing):
        for axis, step in zip(axes, spacing, strict=True):
            own = _UNITS[unit][0] if unit in _UNITS else "pixel"
            metadata |= {f"PhysicalSize{axis}": step, f"PhysicalSize{axis}Unit": own}
    return metadata


def _write_tiff(path: Path, labels: Any, largest: int, spacing: Sequence[float], unit: str | None, note: str) -> None:
    dtype = np.min_scalar_type(largest)
    metadata = ome_axes(spacing, unit) | {"Description": note, "Creator": software()}
    with atomic_path(path) as temporary, scratch_folder(path.parent) as scratch:
        levels = _with_coarser(labels, _group(scratch), dtype)
        with tifffile.TiffWriter(temporary, bigtiff=True, ome=True) as tiff:
            for index, level in enumerate(levels):
                first = {"subifds": len(levels) - 1, "metadata": metadata, "software": software()}
                role: dict[str, Any] = {"subfiletype": 1, "metadata": None} if index else first
                tiff.write(
                    _tiles(level, dtype),
                    shape=level.shape,
                    dtype=dtype,
                    tile=(TILE, TILE),
                    photometric="minisblack",
                    compression="zlib",
                    compressionargs={"level": 1},
                    buffersize=_BLOCK**2,  # tifffile would otherwise gather half a gigabyte of tiles
                    **role,
                )


def _write_zarr(path: Path, labels: Any, largest: int, spacing: Sequence[float], unit: str | None, note: str) -> None:
    dtype = np.min_scalar_type(largest)
    in_unit = {"unit": _UNITS[unit][1]} if unit in _UNITS else {}
    with atomic_folder(path) as temporary:
        group = _group(temporary)
        levels = _with_coarser(_copy(labels, 1, group, "0", dtype), group, dtype)
        scales = [[*spacing[:-2], *(step * 2**index for step in spacing[-2:])] for index in range(len(levels))]
        pyramid = {
            "version": "0.4",
            "name": path.name[: -len(ZARR_ENDING)],
            "axes": [{"name": axis, "type": "space", **in_unit} for axis in "zyx"[-len(spacing) :]],
            "datasets": [
                {"path": str(index), "coordinateTransformations": [{"type": "scale", "scale": scale}]}
                for index, scale in enumerate(scales)
            ],
            "type": "nearest",
            "metadata": json.loads(note),
        }
        as_labels = {"image-label": {"version": "0.4"}} if json.loads(note)["content"] == LABELS else {}
        group.attrs.update({"multiscales": [pyramid], **as_labels})


def _group(folder: Path) -> "zarr.Group":
    """OME-Zarr 0.4, which the most viewers read, is built on Zarr 2."""
    import zarr  # slow to load, and the dock opens without it

    return zarr.open_group(folder, mode="w", zarr_format=2)


def _with_coarser(finest: Any, group: "zarr.Group", dtype: np.dtype[Any]) -> list[Any]:
    """`finest`, and new arrays in `group` that halve it until a plane fits in one tile."""
    levels = [finest]
    while max(levels[-1].shape[-2:]) > TILE:
        levels.append(_copy(levels[-1], 2, group, str(len(levels)), dtype))
    return levels


def _copy(source: Any, step: int, group: "zarr.Group", name: str, dtype: np.dtype[Any]) -> Any:
    *depth, height, width = source.shape
    target = group.create_array(
        name,
        shape=(*depth, math.ceil(height / step), math.ceil(width / step)),
        chunks=(1, TILE, TILE)[-len(source.shape) :],
        dtype=dtype,
        fill_value=0,
        compressors=_ZLIB,
        chunk_key_encoding={"name": "v2", "separator": "/"},
    )
    for box in _blocks(source.shape):
        within = (*box[:-2], *(slice(span.start // step, span.stop // step) for span in box[-2:]))
        target[within] = np.asarray(source[box])[::step, ::step].astype(dtype)
    return target


def _blocks(shape: Sequence[int], rows: int = _BLOCK) -> Iterator[tuple[Any, ...]]:
    """Boxes within single planes, in reading order."""
    columns = _BLOCK**2 // rows
    for *plane, y, x in product(*map(range, shape[:-2]), range(0, shape[-2], rows), range(0, shape[-1], columns)):
        yield (*plane, slice(y, y + rows), slice(x, x + columns))


def _tiles(level: Any, dtype: np.dtype[Any]) -> Iterator[Array]:
    for box in _blocks(level.shape, TILE):
        band = np.asarray(level[box]).astype(dtype)
        for x in range(0, band.shape[1], TILE):
            yield band[:, x : x + TILE]
