"""Telling which files of a study folder are its CT and its PET, and which folders are studies."""

import os
import re
from pathlib import Path

from .medical_dicom import dicom_files, is_dicom, read_header
from .medical_volumes import is_volume_name
from .ome_zarr import is_zarr

_LABEL_WORDS = {"mask", "label", "labels", "seg", "segmentation", "strokes", "objects", "instances", "probability"}


def named_as(path: Path) -> str:
    """What a file's name says that it holds: "CT", "PET", "SUV", or "" for anything else."""
    words = set(re.findall("[a-z]+", path.name.lower()))
    is_ct, is_pet = "ct" in words, bool(words & {"pet", "pt", "suv"})
    if words & _LABEL_WORDS or is_ct == is_pet:
        return ""
    return "CT" if is_ct else "SUV" if "suv" in words else "PET"


def scan_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """The NIfTI and NRRD files named as CT, and those named as PET. One in SUV goes before one that is not."""
    files = sorted(path for path in folder.iterdir() if is_volume_name(path) and not path.name.startswith("."))
    ct, pet, suv = ([path for path in files if named_as(path) == kind] for kind in ("CT", "PET", "SUV"))
    return ct, suv or pet


def holds_scans(folder: Path) -> bool:
    """Whether there is a pair of CT and PET files in the folder, or DICOM in or below it."""
    return _has_pair(folder) or any(dicom_files(folder))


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


def _has_pair(folder: Path) -> bool:
    return all(len(files) == 1 for files in scan_files(folder))
