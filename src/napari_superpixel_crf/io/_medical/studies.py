"""A scan, or the CT and PET of one study, as an image, and telling which files and folders are such."""

import hashlib
import logging
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..._files import PathLike, opening
from ...errors import InputError
from ...geometry import Geometry
from ...image import Array, Image, as_volume
from ...pet import Pet, SuvDerivation
from .._formats.ome_zarr import is_zarr
from ..scenes import SUFFIXES
from .dicom import Series, dicom_files, find_series, is_dicom, modality, read_header, read_series
from .structures import is_structure_file
from .suv import derive_suv
from .suv_inputs import SUV_FILE, SuvInputs, read_suv_inputs
from .volumes import Volume, is_volume_name, read_volume, resample

_MOST_NAMED = 6
_REGISTERED = "registered.txt"
# SUV is the name's last word, and follows nothing, PET, or a number such as a case's.
_SUV_NAME = re.compile(r"(|.*\b(pet|pt) |(?!(.* )?x ?\d).*\d )suv( ?bw)?( pet| pt)?")
_DENIAL = re.compile(
    r"\b(no|not|non|un|without|wo|pre|before|raw|log|ln|norm\w*|scaled|bq\w*|kbq\w*|counts|lbm|bsa)\d*\b"
)
_logger = logging.getLogger(__name__)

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


def read_medical(path: Path, suv: SuvInputs | None = None) -> Image:
    """Read a NIfTI or NRRD file, a folder that holds one series or one study, or the series of a DICOM file."""
    volumes = _read_volumes(path)
    if volumes[-1].name != "PET":
        if suv and suv.given:
            raise InputError(f"{path} holds no PET; give a PET series, or a file named like pet.nii.gz.")
        return _as_image(path, volumes)
    inputs = read_suv_inputs(suv_file(path)).changed(**(suv.given if suv else {}))
    volumes[-1], derivation = _in_suv(volumes[-1], inputs)
    image = _as_image(path, volumes, derivation).with_suv_checked()
    if image.suv and image.suv.problem:
        _logger.warning("The PET of %s is not converted to SUV, because %s.", path, image.suv.problem)
    return image


def suv_file(path: PathLike) -> Path:
    """Name the file that keeps what was supplied for a PET's SUV.

    Parameters
    ----------
    path
        A study's folder, or its PET as a series or a file. All give the same answer once the file exists.

    Returns
    -------
    Path
        ``suv.json`` in the study's folder, or ``<name>.suv.json`` beside a PET that shares its folder with others.

    Raises
    ------
    InputError
        If the study has several such files.
    """
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link belongs to the folder that it lies in)
    if is_volume_name(path):
        with opening(path.parent):
            is_in_study = _has_pair(path.parent) and path in scan_files(path.parent)[1]
        return path.with_name(SUV_FILE if is_in_study else f"{path.name}.{SUV_FILE}")
    folder = path if path.is_dir() else path.parent
    with opening(folder):
        if path == folder and _has_pair(folder):
            return folder / SUV_FILE
        if path != folder and len(_pet_series(folder.iterdir())) > 1:
            return folder / f"{hashlib.sha256(repr(_pet_series([path])).encode()).hexdigest()[:12]}.{SUV_FILE}"
        found = sorted((folder.rglob if path == folder else folder.glob)(SUV_FILE))
        for parent in folder.parents:
            if os.path.isfile(parent / SUV_FILE) and not _has_pair(parent):  # noqa: PTH113 (never raises)
                found += [parent / SUV_FILE] * (len(_pet_series(dicom_files(parent))) == 1)
    if len(found) > 1:
        raise InputError(f"Both {found[0]} and {found[1]} belong to one study; keep one of them.")
    return found[0] if found else folder / SUV_FILE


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
    return _has_pair(folder) or any(not is_structure_file(path) for path in dicom_files(folder))


def is_read_from_dicom(path: Path) -> bool:
    """Whether `read_medical` would look for DICOM series in it."""
    return is_medical(path) and not is_volume_name(path) and not (path.is_dir() and _has_pair(path))


def holds_pet(path: Path) -> bool:
    """Whether a file or study has a PET, by names and headers alone."""
    if is_volume_name(path):
        return _modality_by_name(path) in ("PET", "SUV")
    return (path.is_dir() and _has_pair(path)) or "PET" in map(modality, find_series(path))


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


def _pet_series(files: Iterable[Path]) -> set[str]:
    """The UIDs of the PET series among these files, as far as they can be read."""
    uids = set()
    for path in filter(is_dicom, files):
        with suppress(InputError):
            if (header := read_header(path)) and modality([header]) == "PET":
                uids.add(str(header.get("SeriesInstanceUID")))
    return uids


def _share_coordinates(ct: Series, pet: Series) -> bool:
    """Where a frame of reference was removed, one study is the best sign that is left."""
    has_frames = all(series[0].get("FrameOfReferenceUID") for series in (ct, pet))
    keyword = "FrameOfReferenceUID" if has_frames else "StudyInstanceUID"
    return bool(ct[0].get(keyword) == pet[0].get(keyword))


def _read_named(path: Path) -> Volume:
    """These formats have no units, so the name is all there is to go by."""
    kind = _modality_by_name(path)
    volume = read_volume(path, outside=np.nan if kind in ("PET", "SUV") else 0)
    if not kind or volume.voxels.ndim > 3:
        return volume
    if kind == "CT":  # without negative values it was shifted or windowed
        return volume._replace(name="CT", unit="HU" if volume.voxels.min() < -1 else "")
    return volume._replace(name="PET", unit="SUV" if kind == "SUV" else "")


def _in_suv(pet: Volume, inputs: SuvInputs) -> tuple[Volume, SuvDerivation | None]:
    """With no derivation if there is nothing to derive it from."""
    if not (pet.headers or pet.unit or inputs.given):
        return pet, None
    headers = list(pet.headers) or [{"Units": "GML"} if pet.unit else {}]
    factors, derivation = derive_suv(headers, inputs, "DICOM header" if pet.headers else "file name")
    if set(factors) != {1}:
        pet = pet._replace(voxels=np.multiply(pet.voxels, np.reshape(factors, (-1, 1, 1)), dtype=np.float32))
    return pet._replace(unit="" if derivation.problem else "SUV"), derivation


def _as_image(path: Path, volumes: list[Volume], derivation: SuvDerivation | None = None) -> Image:
    first, last = volumes[0], volumes[-1]
    geometry, voxels = first.geometry, first.voxels
    if len(volumes) == 2:
        geometry = replace(geometry, fused=last.geometry)
        data = _fuse(path, *volumes)
    else:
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
        pet=_own_pet(path, last, data[..., -1], geometry) if last.name == "PET" else None,
        suv=derivation,
    )


def _own_pet(path: Path, pet: Volume, fused: Array, grid: Geometry) -> Pet:
    if not (coverage := float(np.count_nonzero(np.isfinite(fused)) / fused.size)):
        raise InputError(
            f"The PET and CT in {path} do not overlap; give those of one study, or register them first."
            if grid.fused
            else f"{path} holds nothing but NaN; export the PET again."
        )
    if pet.geometry.matches(grid):  # a view, which takes no memory
        return Pet(as_volume(fused), replace(grid, fused=None), coverage)
    return Pet(np.ascontiguousarray(pet.geometry.to_standard(pet.voxels)), pet.geometry, coverage)


def _fuse(path: Path, ct: Volume, pet: Volume) -> Array:
    """Both on the CT's grid as a `standard_array`, with NaN where the PET does not reach."""
    if ct.voxels.ndim > 3 or pet.voxels.ndim > 3:
        raise InputError(f"The CT or PET in {path} has several values in each voxel; save each with one.")
    both = [ct.geometry.to_standard(own) for own in (ct.voxels, resample(pet, ct.geometry, outside=np.nan))]
    fused = np.stack(both, axis=-1, out=np.empty((*both[0].shape, 2), np.float32))
    return fused[0] if len(fused) == 1 else fused


def _modality_by_name(path: Path) -> str:
    """What a file's name says that it holds: "CT", "PET", "SUV", or "" for anything else."""
    words = set(re.findall("[a-z]+", path.name.lower()))
    is_ct, is_pet = "ct" in words, bool(words & {"pet", "pt", "suv", "suvbw"})
    if words & _LABEL_WORDS or is_ct == is_pet:
        return ""
    return "CT" if is_ct else "SUV" if _says_suv(path) else "PET"


def _says_suv(path: Path) -> bool:
    name = re.sub(r"\.(nii|nii\.gz|nrrd)$", "", path.name.lower())
    words = " ".join(re.findall(r"[^\W_]+", name))
    return bool(_SUV_NAME.fullmatch(words)) and not _DENIAL.search(words)


def _has_pair(folder: Path) -> bool:
    return all(len(files) == 1 for files in scan_files(folder))
