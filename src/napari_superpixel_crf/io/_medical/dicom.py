"""Finding the DICOM series in a folder, and stacking the slices of one."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..._files import reading
from ...errors import InputError
from ...geometry import Geometry
from ...image import Array
from .._memory import check_size
from . import medical_module
from .suv import SUV_TAGS
from .volumes import Volume

# Nothing else is parsed, so the patient's name and birth date are never at hand.
_TAGS = (
    *("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber", "Modality", "ImageType", "RescaleType"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness", "Rows", "Columns"),
    *("FrameOfReferenceUID", "NumberOfFrames", *SUV_TAGS),
)
_SERIES_UID_TAG = 0x0020000E
_NOT_SCANS = ("RTDOSE", "SEG")
_GAP_TOLERANCE = 0.1  # of the usual distance between slices
_logger = logging.getLogger(__name__)

Series = list[Any]
"""The headers of a series' slices."""


def find_series(source: Path) -> list[Series]:
    """Every series in and below a folder, or the one to which a file belongs, from the files beside it."""
    if not source.is_dir():
        return _series_of(source)
    found: dict[str, Series] = {}
    for header in filter(None, map(read_header, sorted(dicom_files(source)))):
        found.setdefault(header.get("SeriesInstanceUID", ""), []).append(header)
    return list(found.values())


def read_series(series: Series) -> Volume:
    """Rescaled as its headers say, which gives HU for a CT."""
    name = modality(series)
    subject = f"The {name} series in {Path(series[0].filename).parent}"
    with reading(series[0].filename, "DICOM series"):
        series, geometry = stack(series, subject)
    check_size(subject, geometry.size, np.float32().itemsize)
    voxels = np.empty(geometry.size[::-1], np.float32)
    for plane, header in zip(voxels, series, strict=True):
        _read_slice(header, plane)
    unit = "HU" if name == "CT" and series[0].get("RescaleType") in (None, "", "HU") else ""
    return Volume(voxels, geometry, name, unit, series)


def modality(series: Series) -> str:
    """DICOM's code, but "PET" for PT."""
    code = str(series[0].get("Modality", ""))
    return "PET" if code == "PT" else code


def read_header(path: Path) -> Any:
    """None for what is no slice of a scan, such as a contour, a report or a scout view."""
    pydicom = medical_module("pydicom")
    with reading(path, "DICOM file"):
        header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=list(_TAGS))
        if header.get("Modality") in _NOT_SCANS or "LOCALIZER" in (header.get("ImageType") or ()):
            return None
        if header.get("Modality") in ("CT", "PT", "MR") and int(header.get("NumberOfFrames") or 1) > 1:
            raise InputError(f"{path} holds many frames in one file; export one file for each slice, or NIfTI.")
        placed = all(header.get(tag) for tag in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"))
        return header if placed else None


def dicom_files(folder: Path) -> Iterator[Path]:
    """Those in and below the folder, but for hidden ones."""
    for path in folder.rglob("*"):
        if not any(part.startswith(".") for part in path.relative_to(folder).parts) and is_dicom(path):
            yield path


def is_dicom(path: Path) -> bool:
    """By the file's signature, since DICOM files often have no extension."""
    try:
        if path.name.startswith(".") or not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    except OSError:
        return False


def _series_of(file: Path) -> list[Series]:
    """A fault in a file beside it matters only if that is of the same series."""
    if not is_dicom(file) or (own := read_header(file)) is None:
        return []
    wanted = own.get("SeriesInstanceUID", "")
    series = []
    for path in sorted(filter(is_dicom, file.parent.iterdir())):
        try:
            header = read_header(path)
        except InputError:
            if (uid := _series_uid(path)) == wanted:
                raise
            if uid is None:
                _logger.warning("%s is damaged, and is left out; it may be a slice of %s's series.", path, file.name)
            continue
        if header and header.get("SeriesInstanceUID", "") == wanted:
            series.append(header)
    return [series]


def _series_uid(path: Path) -> str | None:
    """Reads no further than it must, since the rest may be damaged."""
    reader = medical_module("pydicom.filereader")
    with suppress(InputError), reading(path, "DICOM file"), path.open("rb") as file:
        uid = reader.read_partial(file, lambda tag, *_: tag > _SERIES_UID_TAG).get("SeriesInstanceUID")
        return str(uid) if uid else None
    return None


def _read_slice(header: Any, plane: Array) -> None:
    """ITK decodes the usual compressions too, and applies the slice's own slope and intercept."""
    sitk = medical_module("SimpleITK")
    with reading(header.filename, "DICOM slice") as file:
        try:
            plane[:] = sitk.GetArrayFromImage(sitk.ReadImage(str(file), imageIO="GDCMImageIO"))[0]
        except RuntimeError as error:
            syntax = header.file_meta.TransferSyntaxUID
            if syntax in medical_module("pydicom.uid").UncompressedTransferSyntaxes:
                raise
            raise InputError(
                f"{file} is damaged, or its compression ({syntax.name}) cannot be decoded; "
                "export the series again without compression, or as NIfTI."
            ) from error


def stack(series: Series, subject: str) -> tuple[Series, Geometry]:
    """The slices in order of position, whatever their names and numbers, and the grid that they form."""
    first = series[0]
    layouts = np.array([[h.Rows, h.Columns, *h.PixelSpacing, *h.ImageOrientationPatient] for h in series], float)
    if not np.allclose(layouts, layouts[0], rtol=0, atol=1e-3):
        raise InputError(f"{subject} has slices of several sizes or orientations; export it as one even stack.")
    along_row, along_column = layouts[0, 4:].reshape(2, 3)
    normal = np.cross(along_row, along_column)
    series = sorted(series, key=lambda header: float(np.array(header.ImagePositionPatient, float) @ normal))
    positions = np.array([header.ImagePositionPatient for header in series], float)
    thickness = abs(float(first.get("SliceThickness") or 0)) or 1.0
    step = _step(positions @ normal, subject) if len(series) > 1 else thickness
    drift = (positions - positions[0]) @ np.array([along_row, along_column]).T
    if np.abs(drift).max() > np.abs(layouts[0, 2:4]).min() / 2:
        raise InputError(f"{subject} has slices that are shifted, as by a tilted gantry; resample it to NIfTI.")
    return series, Geometry(
        (int(first.Columns), int(first.Rows), len(series)),
        (*np.abs(layouts[0, [3, 2]]).tolist(), step),
        tuple(positions[0].tolist()),
        tuple(np.column_stack([along_row, along_column, normal]).ravel().tolist()),
        files=tuple(Path(header.filename).absolute() for header in series),
    )


def _step(depths: Array, subject: str) -> float:
    gaps = np.diff(depths)
    if gaps.min() < 1e-3:
        raise InputError(f"{subject} has two slices at {depths[gaps.argmin()]:g} mm; remove copies and further frames.")
    usual = np.quantile(gaps, 0.5, method="lower")
    odd = np.abs(gaps - usual).argmax()
    if abs(gaps[odd] - usual) > _GAP_TOLERANCE * usual:
        raise InputError(
            f"{subject} has a missing slice or uneven spacing between {depths[odd]:g} and {depths[odd + 1]:g} mm, "
            f"where other slices are {usual:g} mm apart; copy or export the whole series again."
        )
    return float(gaps.mean())
