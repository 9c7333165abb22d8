"""What DICOM SEG and RTSTRUCT share when they are read: telling such files, and choosing among their structures."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._files import reading
from ...errors import InputError
from ...geometry import Geometry
from ...image import Array
from . import medical_module
from .dicom import is_dicom, read_header

_MANUFACTURER_TAG = 0x00080070


class SeveralStructuresError(InputError):
    """Nothing says which of a file's structures to read."""

    names: tuple[str, ...] = ()


class Structure(NamedTuple):
    """A segment or ROI. `number` is its key in the file, and `id` its value in the labels."""

    number: int
    id: int
    name: str


class Drawing(NamedTuple):
    """For each structure's number, the flat indices of its voxels in the stored order of `grid`."""

    grid: Geometry
    voxels: Mapping[int, Array]


class Contents(NamedTuple):
    """A file's structures, the UIDs of what they were drawn on, and how to draw some of them for a scan."""

    structures: list[Structure]
    frames: Mapping[int, str | None]
    """The frame of reference of each structure's number."""
    series: set[str]
    draw: Callable[[Collection[int], Geometry, Geometry | None], Drawing]
    """Takes their numbers, the scan's grid, and that one of its grids to which the file refers, if any."""


def structure_header(path: Path) -> Any:
    """The first attributes of a SEG or RTSTRUCT, up to its maker. None for any other file."""
    # Older planning systems leave out the signature.
    if is_dicom(path) or path.suffix.lower() == ".dcm":
        with suppress(InputError), reading(path, "DICOM file"), path.open("rb") as file:
            reader = medical_module("pydicom.filereader")
            header = reader.read_partial(file, lambda tag, *_: tag > _MANUFACTURER_TAG, force=True)
            return header if header.get("Modality") in ("SEG", "RTSTRUCT") else None
    return None


def is_structure_file(path: Path) -> bool:
    return structure_header(path) is not None


@contextmanager
def unvalidated() -> Iterator[None]:
    """pydicom's warnings quote the value that they object to, which may identify the patient."""
    with medical_module("pydicom.config").disable_value_validation():
        yield


def source_headers(geometry: Geometry) -> list[tuple[Geometry, Any]]:
    """The scan's grids that came from DICOM, each with the header of one slice."""
    return [(grid, read_header(grid.files[0])) for grid in (geometry, geometry.fused) if grid and grid.files]


def check_same(path: Path, what: str, stated: Iterable[str | None], own: Collection[str | None]) -> None:
    """Refuse a UID that is not the scan's. Where either side has none, nothing can be told."""
    if own and all(own) and any(uid and uid not in own for uid in stated):
        raise InputError(f"{path} belongs to another {what} than its image; give the one drawn on this scan.")


def chosen(path: Path, structures: Sequence[Structure], rois: Sequence[str]) -> list[Structure]:
    """Those that `rois` name, in any case and with * for any text. With no `rois` there must be only one name."""
    names = dict.fromkeys(structure.name for structure in structures)
    if not names:
        raise InputError(f"{path} holds no segment and no closed contour; give the file in which lesions were drawn.")
    listed = ", ".join(map(repr, names))
    if not rois and len(names) > 1:
        error = SeveralStructuresError(
            f"{path} holds several structures ({listed}); name those that are lesions with --roi."
        )
        error.names = tuple(names)
        raise error
    wanted: set[str] = set() if rois else set(names)
    for roi in rois:
        pattern = roi.casefold().replace("[", "[[]").replace("?", "[?]")
        found = {roi} if roi in names else {name for name in names if fnmatchcase(name.casefold(), pattern)}
        if not found:
            raise InputError(f"{path} has no structure called {roi!r}; give --roi one of {listed}.")
        wanted |= found
    return [structure for structure in structures if structure.name in wanted]


def painted(structures: Sequence[Structure], drawing: Drawing) -> Array:
    """Their ids in the grid's stored order. Where they overlap the smaller one shows, so that none is hidden."""
    labels = np.zeros(drawing.grid.size[::-1], np.min_scalar_type(max((own.id for own in structures), default=0)))
    for structure in sorted(structures, key=lambda own: -len(drawing.voxels[own.number])):
        labels.reshape(-1)[drawing.voxels[structure.number]] = structure.id
    return labels


def indices_of(points: Array, grid: Geometry) -> Array:
    """Patient positions as fractional (x, y, z) indices of the stored voxels."""
    return np.asarray(np.linalg.solve(np.reshape(grid.direction, (3, 3)) * grid.spacing, (points - grid.origin).T).T)


def flat_indices(parts: Sequence[Array], grid: Geometry, subject: str) -> Array:
    """Rows of (x, y, z) as indices into the stored voxels, without what lies beyond the scan."""
    inside = (part[((part >= 0) & (part < grid.size)).all(axis=1)] for part in parts)
    flat = np.concatenate([np.empty(0, int), *(np.ravel_multi_index(own.T[::-1], grid.size[::-1]) for own in inside)])
    if not len(flat) and any(map(len, parts)):
        raise InputError(f"{subject} lies outside its image; give the labels of this scan.")
    return flat
