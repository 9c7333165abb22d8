"""NIfTI and NRRD files, and resampling from one grid to another."""

import gzip
import math
import os
import re
import shutil
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..files import PathLike, atomic_path, reading
from ..geometry import Geometry
from ..image import Array
from .calibration import in_millimetres
from .limits import check_size

VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd")


class Volume(NamedTuple):
    """Voxels in their stored order. The unit is empty if it is unknown."""

    voxels: Array
    geometry: Geometry
    name: str = ""
    unit: str = ""


def medical_module(name: str) -> Any:
    """SimpleITK or pydicom, which are optional."""
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            f'NIfTI, NRRD and DICOM files need {name}; install it with: pip install "napari-superpixel-crf[medical]"'
        ) from error


def is_volume_name(path: PathLike) -> bool:
    return Path(path).name.lower().endswith(VOLUME_SUFFIXES)


def read_volume(path: PathLike) -> Volume:
    """Read a 2D or 3D NIfTI or NRRD file. A 2D file gives one slice, and vector voxels a fourth axis."""
    sitk = medical_module("SimpleITK")
    with reading(path, "NIfTI or NRRD file") as file:
        is_nrrd = file.suffix.lower() == ".nrrd"
        reader = sitk.ImageFileReader()
        reader.SetImageIO("NrrdImageIO" if is_nrrd else "NiftiImageIO")
        reader.SetFileName(str(file))
        reader.ReadImageInformation()
        value_bytes = sitk.Image(1, 1, reader.GetPixelID()).GetSizeOfPixelComponent()
        check_size(file, reader.GetSize(), reader.GetNumberOfComponents() * value_bytes)
        volume = reader.Execute()
        if not is_nrrd:
            _check_length(file, volume)
        if volume.GetDimension() > 3:
            raise InputError(f"{file} has {volume.GetDimension()} axes; save one time point as a file of its own.")
        if volume.GetDimension() == 2:
            volume = sitk.JoinSeries(volume)
        scale = _nrrd_millimetres(file) if is_nrrd else 1.0
        spacing, origin = (tuple(scale * n for n in values) for values in (volume.GetSpacing(), volume.GetOrigin()))
        geometry = Geometry(volume.GetSize(), spacing, origin, volume.GetDirection())
        return Volume(sitk.GetArrayFromImage(volume), geometry)


def write_volume(path: PathLike, standard: Array, geometry: Geometry) -> None:
    """Save an array in the standard order atomically, on the stored grid. The header holds the grid and no more."""
    sitk = medical_module("SimpleITK")
    suffix = next(suffix for suffix in VOLUME_SUFFIXES if Path(path).name.lower().endswith(suffix))
    # ITK chooses the format by the whole extension, which the atomic path does not keep.
    with atomic_path(path) as temporary, TemporaryDirectory() as folder:
        named = Path(folder, "volume" + suffix)
        sitk.WriteImage(_to_itk(geometry.to_stored(standard), geometry), str(named), useCompression=True)
        shutil.copyfile(named, temporary)


def resample(volume: Volume, onto: Geometry, *, nearest: bool = False) -> Array:
    """The voxels on another grid, in its stored order, with 0 where the volume does not reach."""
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
    )
    return np.asarray(sitk.GetArrayFromImage(moved))


def _to_itk(stored: Array, geometry: Geometry) -> Any:
    volume = medical_module("SimpleITK").GetImageFromArray(np.ascontiguousarray(stored), isVector=False)
    volume.SetSpacing(geometry.spacing)
    volume.SetOrigin(geometry.origin)
    volume.SetDirection(geometry.direction)
    return volume


def _check_length(path: Path, volume: Any) -> None:
    """ITK reads a NIfTI file that was cut short without complaint."""
    start, bits, ndim = (int(float(volume.GetMetaData(key))) for key in ("vox_offset", "bitpix", "dim[0]"))
    count = math.prod(int(volume.GetMetaData(f"dim[{axis}]")) for axis in range(1, ndim + 1))
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        if file.seek(0, os.SEEK_END) < start + count * bits // 8:
            raise EOFError


def _nrrd_millimetres(path: Path) -> float:
    """The length of the file's unit, which ITK ignores."""
    with path.open("rb") as file:
        header = re.split(rb"\r?\n\r?\n", file.read(2**16))[0].decode(errors="replace")
    stated = re.search(r'^(?:space )?units:.*"([^"]+)"', header, re.MULTILINE)
    return in_millimetres(stated[1] if stated else None)
