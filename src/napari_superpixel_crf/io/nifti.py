"""NIfTI-1 and NIfTI-2 files, through nibabel."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ..errors import InputError
from ..geometry import Geometry
from ..image import Array
from ..lengths import millimetres
from .extras import medical_module
from .limits import check_size

_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # and back
_LONGEST_SIDE = 32_767  # of NIfTI-1


def read_nifti(path: Path) -> tuple[Array, Geometry]:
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
    if voxels.dtype.kind == "f":  # NaN marks what lies outside the scan or the mask
        voxels = np.where(np.isfinite(voxels), voxels, 0)
    return voxels if voxels.shape[-1] > 1 else voxels[..., 0], _grid(volume.header, tuple(size))


def write_nifti(path: Path, stored: Array, geometry: Geometry, note: str) -> None:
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


def nifti_note(path: Path) -> str:
    return str(medical_module("nibabel").load(path).header["descrip"].item().decode(errors="replace"))


def _grid(header: Any, size: tuple[int, ...]) -> Geometry:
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
