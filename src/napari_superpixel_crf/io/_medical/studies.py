"""A scan, or the CT and PET of one study, as an image, and telling which files and folders are such."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..._files import opening
from ...errors import InputError
from ...geometry import Geometry
from ...image import Array, Image
from .._formats.ome_zarr import is_zarr
from ..scenes import SUFFIXES
from .dicom import Series, dicom_files, find_series, is_dicom, modality, read_header, read_series
from .volumes import Volume, is_volume_name, read_volume, resample

_MOST_NAMED = 6
_REGISTERED = "registered.txt"

_LABEL_WORDS = {
    "mask",
    "masks",
    "label",
    "labels",
    "seg",
    "segmentation",
    "strokes",
    "objects",
    "instances",
    "probability",
}


def read_medical(path: Path) -> Image:
    """Read a NIfTI or NRRD file, a folder that holds one series or one study, or the series of a DICOM file."""
    volumes = _read_volumes(path)
    first = volumes[0]
    geometry = first.geometry
    voxels = first.voxels
    if len(volumes) == 2:
        geometry = replace(geometry, fused=volumes[1].geometry)
        voxels = _fuse(path, *volumes)
    data = standard_array(voxels if voxels.ndim == 4 else voxels[..., np.newaxis], geometry)
    units = [volume.unit for volume in volumes]
    names = [volume.name for volume in volumes]
    return Image(
        data,
        -1,
        geometry.standard_spacing[1 - data.ndim :],
        units if any(units) else None,
        channel_names=names if all(names) else None,
        spacing_unit="mm",
        geometry=geometry,
    )


def is_medical(path: Path) -> bool:
    """Whether `read_medical` is the reader for it."""
    is_folder = os.path.isdir(path) and not is_zarr(path)  # noqa: PTH112 (never raises)
    return is_folder or is_volume_name(path) or (path.suffix.lower() not in SUFFIXES and is_dicom(path))


def is_study(folder: Path) -> bool:
    """Whether the folder is one image, as against a folder of images or of studies."""
    if _has_pair(folder):
        return True
    slices = {}  # one of each folder that has any
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and not is_zarr(Path(name))]
        headers = map(read_header, filter(is_dicom, (Path(parent, name) for name in names)))
        if header := next(filter(None, headers), None):
            slices[Path(parent).relative_to(folder).parts] = header
    if () in slices:
        return True
    is_pair = sorted(str(header.get("Modality")) for header in slices.values()) == ["CT", "PT"]
    owners = {header.get("PatientID" if is_pair else "StudyInstanceUID") for header in slices.values()}
    return len({parts[0] for parts in slices}) > 1 and len(owners) == 1


def holds_scans(folder: Path) -> bool:
    """Whether there is a pair of CT and PET files in the folder, or DICOM in or below it."""
    return _has_pair(folder) or any(dicom_files(folder))


def scan_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """The NIfTI and NRRD files named as CT, and those named as PET. One in SUV goes before one that is not."""
    files = sorted(path for path in folder.iterdir() if is_volume_name(path) and not path.name.startswith("."))
    ct, pet, suv = ([path for path in files if _modality_by_name(path) == kind] for kind in ("CT", "PET", "SUV"))
    return ct, suv or pet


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
    volume = read_volume(path)
    kind = _modality_by_name(path)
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


def _modality_by_name(path: Path) -> str:
    """What a file's name says that it holds: "CT", "PET", "SUV", or "" for anything else."""
    words = set(re.findall("[a-z]+", path.name.lower()))
    is_ct, is_pet = "ct" in words, bool(words & {"pet", "pt", "suv"})
    if words & _LABEL_WORDS or is_ct == is_pet:
        return ""
    return "CT" if is_ct else "SUV" if "suv" in words else "PET"


def _has_pair(folder: Path) -> bool:
    return all(len(files) == 1 for files in scan_files(folder))
