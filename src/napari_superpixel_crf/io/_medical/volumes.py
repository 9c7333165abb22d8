"""NIfTI and NRRD files, and resampling from one grid to another."""

import math
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ..._files import PathLike, atomic_path, reading
from ...errors import InputError
from ...geometry import Geometry, millimetres
from ...image import Array
from .._memory import check_size
from . import medical_module

_VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd")
_NOTE = "software"  # a key of a NRRD header

_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # and back
_LONGEST_SIDE = 32_767  # of NIfTI-1


class Volume(NamedTuple):
    """Voxels in their stored order. The unit is empty if it is unknown. DICOM has a header for each slice."""

    voxels: Array
    geometry: Geometry
    name: str = ""
    unit: str = ""
    headers: Sequence[Any] = ()


def is_volume_name(path: PathLike) -> bool:
    return Path(path).name.lower().endswith(_VOLUME_SUFFIXES)


def read_volume(path: PathLike, outside: float = 0) -> Volume:
    """Read a 2D or 3D NIfTI or NRRD file. A 2D file gives one slice, and vector voxels a fourth axis.

    NIfTI's NaN, which marks what lies outside the scan or the mask, becomes `outside`.
    """
    with reading(path, "NIfTI or NRRD file") as file:
        return _read_nrrd(file) if _is_nrrd(file) else Volume(*_read_nifti(file, outside))


def write_volume(path: PathLike, standard: Array, geometry: Geometry, note: str = "") -> None:
    """Save an array in the standard order atomically, on the stored grid. The header holds the grid and `note`."""
    suffix = next(suffix for suffix in _VOLUME_SUFFIXES if Path(path).name.lower().endswith(suffix))
    stored = geometry.to_stored(standard)
    # The writers choose the format by the whole extension, which the atomic path does not keep.
    with atomic_path(path) as temporary, TemporaryDirectory() as folder:
        named = Path(folder, "volume" + suffix)
        if _is_nrrd(named):
            volume = _to_itk(stored, geometry)
            volume.SetMetaData(_NOTE, note)
            medical_module("SimpleITK").WriteImage(volume, str(named), useCompression=True)
        else:
            _write_nifti(named, stored, geometry, note)
        shutil.copyfile(named, temporary)


def volume_note(path: Path) -> str:
    """The `note` of `write_volume`."""
    with reading(path, "NIfTI or NRRD file"):
        if not _is_nrrd(path):
            return _nifti_note(path)
        reader = _nrrd_reader(path)
        return str(reader.GetMetaData(_NOTE)) if reader.HasMetaDataKey(_NOTE) else ""


def resample(volume: Volume, onto: Geometry, *, nearest: bool = False, outside: float = 0) -> Array:
    """The voxels on another grid, in its stored order, with `outside` where the volume does not reach."""
    if volume.geometry.matches(onto):
        return onto.to_stored(volume.geometry.to_standard(volume.voxels))
    sitk = medical_module("SimpleITK")
    moved = sitk.Resample(
        _to_itk(volume.voxels if nearest else volume.voxels.astype(np.float32, copy=False), volume.geometry),
        onto.size,
        sitk.Transform(),
        sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
        onto.origin,
        onto.spacing,
        onto.direction,
        outside,
    )
    return np.asarray(sitk.GetArrayFromImage(moved))


def _to_itk(stored: Array, geometry: Geometry) -> Any:
    volume = medical_module("SimpleITK").GetImageFromArray(np.ascontiguousarray(stored), isVector=False)
    volume.SetSpacing(geometry.spacing)
    volume.SetOrigin(geometry.origin)
    volume.SetDirection(geometry.direction)
    return volume


def _is_nrrd(path: Path) -> bool:
    return path.suffix.lower() == ".nrrd"


def _nrrd_reader(path: Path) -> Any:
    reader = medical_module("SimpleITK").ImageFileReader()
    reader.SetImageIO("NrrdImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _read_nrrd(path: Path) -> Volume:
    sitk = medical_module("SimpleITK")
    reader = _nrrd_reader(path)
    voxel_bytes = reader.GetNumberOfComponents() * sitk.Image(1, 1, reader.GetPixelID()).GetSizeOfPixelComponent()
    check_size(path, reader.GetSize(), voxel_bytes)
    if math.prod(reader.GetSize()[3:]) > 1:
        raise InputError(f"{path} has {reader.GetDimension()} axes; save one time point as a file of its own.")
    # ITK raises one type of error for damage and for want of memory, so the room for its two copies is tried first.
    np.empty(2 * math.prod(reader.GetSize()) * voxel_bytes, np.uint8)
    volume = reader.Execute()
    if volume.GetDimension() > 3:
        volume = volume[(slice(None),) * 3 + (0,) * (volume.GetDimension() - 3)]
    if volume.GetDimension() == 2:
        volume = sitk.JoinSeries(volume)
    scales = _nrrd_millimetres(path)
    columns = scales[:, np.newaxis] * np.reshape(volume.GetDirection(), (3, 3)) * volume.GetSpacing()
    geometry = Geometry.from_steps(volume.GetSize(), columns, scales * volume.GetOrigin())
    return Volume(sitk.GetArrayFromImage(volume), geometry)


def _nrrd_millimetres(path: Path) -> Array:
    """The length of the file's unit along x, y and z, which ITK ignores."""
    with path.open("rb") as file:
        header = re.split(rb"\r?\n\r?\n", file.read(2**16))[0].decode(errors="replace")
    line = re.search(r"^(?:space )?units:(.*)", header, re.MULTILINE)
    lengths = list(filter(None, map(millimetres, re.findall(r'"([^"]*)"', line[1] if line else "")))) or [1.0]
    return np.array((lengths + lengths[-1:] * 2)[:3])


def _read_nifti(path: Path, outside: float) -> tuple[Array, Geometry]:
    """The voxels as (z, y, x), with a fourth axis if each has several values, and their grid."""
    volume = medical_module("nibabel").load(path, mmap=False)
    *size, n_frames = (*volume.shape, 1, 1, 1)[:4]
    n_values = math.prod(volume.shape[4:])
    if n_frames > 1:
        raise InputError(f"{path} has 4 axes; save one time point as a file of its own.")
    is_scaled = (volume.dataobj.slope, volume.dataobj.inter) != (1, 0)
    dtype = np.promote_types(volume.get_data_dtype(), np.float32) if is_scaled else volume.get_data_dtype()
    check_size(path, tuple(size), n_values * dtype.itemsize)
    stored = np.asarray(volume.dataobj, dtype.newbyteorder("="))
    values = structured_to_unstructured(stored) if dtype.names else stored  # RGB
    voxels = values.reshape((*size, -1), order="F").transpose(2, 1, 0, 3)
    if voxels.dtype.kind == "f":
        voxels = np.where(np.isfinite(voxels), voxels, outside)
    return voxels if voxels.shape[-1] > 1 else voxels[..., 0], _nifti_geometry(volume.header, tuple(size))


def _write_nifti(path: Path, stored: Array, geometry: Geometry, note: str) -> None:
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(geometry.direction, (3, 3)) * geometry.spacing
    affine[:3, 3] = geometry.origin
    nibabel = medical_module("nibabel")
    kind = nibabel.Nifti2Image if max(stored.shape) > _LONGEST_SIDE else nibabel.Nifti1Image
    volume = kind(stored.T, None, dtype=stored.dtype)
    volume.set_sform(_RAS_TO_LPS @ affine, "scanner")
    volume.set_qform(_RAS_TO_LPS @ affine, "unknown" if geometry.is_sheared else "scanner")  # it cannot hold a shear
    volume.header.set_xyzt_units("mm")
    volume.header["descrip"] = note
    nibabel.save(volume, path)


def _nifti_note(path: Path) -> str:
    return str(medical_module("nibabel").load(path).header["descrip"].item().decode(errors="replace"))


def _nifti_geometry(header: Any, size: tuple[int, ...]) -> Geometry:
    """By the sform if it has a code, or else by the qform. With neither, only the voxel size is known."""
    scale = millimetres(medical_module("nibabel.nifti1").unit_codes.label.get(header["xyzt_units"] % 8)) or 1.0
    if header["sform_code"] or header["qform_code"]:
        affine = _RAS_TO_LPS @ header.get_best_affine()
    else:
        affine = np.diag([*np.abs(header["pixdim"][1:4]), 1.0])
    columns = affine[:3, :3]
    if size[2] == 1 and not columns[:, 2].any():  # a plane need not state a thickness
        normal = np.cross(columns[:, 0], columns[:, 1])
        columns[:, 2] = normal / np.linalg.norm(normal)
    if not (np.isfinite(affine).all() and np.linalg.det(columns)):
        raise ValueError("the voxels have no extent")
    return Geometry.from_steps(size, scale * columns, scale * affine[:3, 3])
