"""A scan, or the CT and PET of one study, as an image."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..files import opening
from ..geometry import Geometry
from ..image import Array, Image
from .medical_dicom import Series, find_series, is_dicom, modality, read_series
from .medical_studies import named_as, scan_files
from .medical_volumes import Volume, is_volume_name, read_volume, resample
from .ome_zarr import is_zarr
from .rasters import SUFFIXES

_MOST_NAMED = 6
_REGISTERED = "registered.txt"


def is_medical(path: Path) -> bool:
    """Whether `read_medical` is the reader for it."""
    is_folder = os.path.isdir(path) and not is_zarr(path)  # noqa: PTH112 (never raises)
    return is_folder or is_volume_name(path) or (path.suffix.lower() not in SUFFIXES and is_dicom(path))


def read_medical(path: Path) -> Image:
    """Read a NIfTI or NRRD file, a folder that holds one series or one study, or the series of a DICOM file."""
    volumes = _read_volumes(path)
    first = volumes[0]
    geometry, voxels = first.geometry, first.voxels
    if len(volumes) == 2:
        geometry, voxels = replace(geometry, fused=volumes[1].geometry), _fuse(path, *volumes)
    data = standard_array(voxels if voxels.ndim == 4 else voxels[..., np.newaxis], geometry)
    units, names = [volume.unit for volume in volumes], [volume.name for volume in volumes]
    return Image(
        data,
        -1,
        geometry.standard_spacing[1 - data.ndim :],
        units if any(units) else None,
        channel_names=names if all(names) else None,
        spacing_unit="mm",
        geometry=geometry,
    )


def standard_array(stored: Array, geometry: Geometry) -> Array:
    """In the standard order, and 2D if it is one axial slice."""
    volume = np.ascontiguousarray(geometry.to_standard(stored))
    return volume[0] if len(volume) == 1 else volume


def _read_volumes(path: Path) -> list[Volume]:
    """One volume, or a CT and a PET in that order."""
    if is_volume_name(path):
        return [_read_named(path)]
    with opening(path):
        ct, pet = scan_files(path) if path.is_dir() else ([], [])
        if len(ct) == len(pet) == 1:
            return [_read_named(ct[0]), _read_named(pet[0])]
        found = sorted(find_series(path), key=modality)
    if not found and ct + pet:
        raise InputError(f"{path} has {len(ct)} CT and {len(pet)} PET file(s); keep one of each, or give one file.")
    if not found:
        raise InputError(
            f"{path} holds no DICOM series and no pair such as ct.nii.gz and pet.nii.gz; give an image file or a study."
        )
    if len(found) > 1 and [modality(series) for series in found] != ["CT", "PET"]:
        named = [f"{modality(own)} number {own[0].get('SeriesNumber') or '?'} with {len(own)} slices" for own in found]
        listed = ", ".join(named[:_MOST_NAMED] + ["..."] * (len(named) > _MOST_NAMED))
        raise InputError(f"{path} holds several series ({listed}); give a folder with one, or with one CT and one PET.")
    if len({series[0].get("PatientID") for series in found}) > 1:
        raise InputError(f"The CT and PET in {path} have different patient IDs; give those of one study.")
    if len(found) == 2 and not _share_coordinates(*found) and not (path / _REGISTERED).is_file():
        raise InputError(
            f"The CT and PET in {path} have different frames of reference, so their positions do not match; "
            f"give those of one scan, or if they have been registered, put a file named {_REGISTERED} in that folder."
        )
    return [read_series(series) for series in found]


def _share_coordinates(ct: Series, pet: Series) -> bool:
    """Where a frame of reference was removed, one study is the best sign that is left."""
    has_frames = all(series[0].get("FrameOfReferenceUID") for series in (ct, pet))
    keyword = "FrameOfReferenceUID" if has_frames else "StudyInstanceUID"
    return bool(ct[0].get(keyword) == pet[0].get(keyword))


def _read_named(path: Path) -> Volume:
    """These formats have no units, so the name is all there is to go by."""
    volume, kind = read_volume(path), named_as(path)
    if not kind or volume.voxels.ndim > 3:
        return volume
    if kind == "CT":  # without negative values it was shifted or windowed
        return volume._replace(name="CT", unit="HU" if volume.voxels.min() < -1 else "")
    return volume._replace(name="PET", unit="SUV" if kind == "SUV" else "")


def _fuse(path: Path, ct: Volume, pet: Volume) -> Array:
    """Both on the CT's grid."""
    if ct.voxels.ndim > 3 or pet.voxels.ndim > 3:
        raise InputError(f"The CT or PET in {path} has several values in each voxel; save each with one.")
    reach = pet._replace(voxels=np.ones(pet.voxels.shape, np.uint8))
    if not resample(reach, ct.geometry, nearest=True).any():
        raise InputError(f"The PET and CT in {path} do not overlap; give those of one study, or register them first.")
    return np.stack([ct.voxels, resample(pet, ct.geometry)], axis=-1, dtype=np.float32)
