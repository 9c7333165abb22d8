"""What DICOM SEG and RTSTRUCT share when they are written: the source series, and the patient and study it names."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from importlib.metadata import version
from typing import Any, NamedTuple

from ..._files import PathLike, atomic_path, reading
from ...errors import InputError
from ...geometry import Geometry
from ...labels import PaintClass
from ..records import PRODUCT
from . import medical_module
from .dicom import stack
from .structures import unvalidated

NO_LESION = "No lesion"
"""The name of the one empty structure of a result with no objects. Neither format may be without any."""

_LONGEST_NAME = 64  # bytes in a DICOM long string
_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_PLACE = ("Rows", "Columns", "PixelSpacing", "ImagePositionPatient", "ImageOrientationPatient")
_ALWAYS_PRESENT = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_IF_PRESENT = (
    *("IssuerOfPatientID", "StudyDescription"),
    *("PatientIdentityRemoved", "DeidentificationMethod", "DeidentificationMethodCodeSequence"),
)


class Lesion(NamedTuple):
    id: int
    name: str
    colour: tuple[int, ...]


class Source(NamedTuple):
    """`slices` hold only UIDs and positions, in the grid's stored order. `header` is the first one whole."""

    slices: list[Any]
    header: Any


def lesions_of(classes: Mapping[int, PaintClass]) -> list[Lesion]:
    """Each id, named after its class and its id."""
    lesions = []
    for number, kind in sorted(classes.items()):
        text = "".join(letter if letter.isprintable() and letter != "\\" else " " for letter in kind.name)
        short = text.encode()[: _LONGEST_NAME - len(f" {number}")].decode(errors="ignore").strip()
        lesions.append(Lesion(number, f"{short} {number}", tuple(bytes.fromhex(kind.colour[1:]))))
    return lesions or [Lesion(1, NO_LESION, (128, 128, 128))]


@contextmanager
def source_of(grid: Geometry) -> Iterator[Source]:
    """Read the headers of a grid's files again, since an image keeps no identifier."""
    with unvalidated():
        headers = [_whole_header(file) for file in grid.files]
        subject = f"The series in {grid.files[0].parent}"
        if missing := [name for name in _UIDS if not all(header.get(name) for header in headers)]:
            raise InputError(f"{subject} has no {missing[0]} to refer to; export it again with UIDs, or save NIfTI.")
        with reading(grid.files[0], "DICOM series"):
            headers, found = stack(headers, subject)
            headers[0].decode()
        if len({header.SeriesInstanceUID for header in headers}) > 1 or not found.matches(grid):
            raise InputError(f"{subject} has changed since it was opened; open it again.")
        yield Source([_placed(header, headers[0], grid) for header in headers], headers[0])


def new_series(number: int) -> dict[str, Any]:
    """The arguments of a highdicom instance that is alone in a new series."""
    uid = medical_module("highdicom").UID
    return {
        "series_instance_uid": uid(),
        "series_number": number,
        "series_description": "Lesions (research, not for diagnosis)",
        "sop_instance_uid": uid(),
        "instance_number": 1,
        "manufacturer": PRODUCT,
        "manufacturer_model_name": PRODUCT,
        "software_versions": version(PRODUCT),
        "device_serial_number": "0",
        "specific_character_set": "ISO_IR 192",
    }


def save(path: PathLike, instance: Any, source: Source) -> None:
    """Name the patient and the study just as the source does, valid or not, and write the file atomically."""
    for keyword in (*_ALWAYS_PRESENT, *_IF_PRESENT):
        if keyword in source.header:
            instance[keyword] = deepcopy(source.header[keyword])
    with atomic_path(path) as temporary:
        instance.save_as(temporary, enforce_file_format=True)


def item(**attributes: Any) -> Any:
    """A data set with these keywords."""
    dataset = medical_module("pydicom").Dataset()
    dataset.update(attributes)
    return dataset


def _whole_header(file: PathLike) -> Any:
    with reading(file, "DICOM file") as path:
        return medical_module("pydicom").dcmread(path, stop_before_pixels=True)


def _placed(header: Any, first: Any, grid: Geometry) -> Any:
    """highdicom refuses the missing and made-up values of anonymised files, so it is shown none of them."""
    # Both formats need a frame of reference. Where it was removed, the series of one study get the same.
    stand_in = medical_module("pydicom.uid").generate_uid(entropy_srcs=[first.StudyInstanceUID])
    return item(
        **{keyword: header.get(keyword) for keyword in (*_UIDS, *_PLACE, "Modality")},
        **dict.fromkeys(_ALWAYS_PRESENT),
        FrameOfReferenceUID=first.get("FrameOfReferenceUID") or stand_in,
        SliceThickness=decimal(grid.spacing[2]),
        SpacingBetweenSlices=decimal(grid.spacing[2]),
    )


def decimal(number: float) -> str:
    """Short enough for DICOM's decimal strings."""
    return f"{number:.9g}"
