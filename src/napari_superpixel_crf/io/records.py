"""The note inside each output that says what made it, and fingerprints of what a result depends on."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import tifffile

from .._files import PathLike, reading
from ..errors import InputError
from ._formats.tiff import TIFF_SUFFIXES
from ._medical.structures import structure_header
from ._medical.studies import is_medical, suv_file
from ._medical.volumes import is_volume_name, volume_note
from .scenes import file_of, files_of

PRODUCT = "napari-superpixel-crf"
"""The name by which outputs know this program."""
LABELS = "labels"
"""The ``content`` of a record for masks and numbered objects."""
# How the tables of a batch begin, and the outlines of a tissue map.
_HEADERS = (
    *(b"image,id,class,", b"image,frame,id,class,", b"image,objects", b"image,frame,objects", b"file,outcome,"),
    b"image,class,name,area_mm2,",
    b"image,class,name,volume_mm3,",
    f'{{"software": "{PRODUCT}'.encode(),
)

Record = Mapping[str, Any]
"""JSON values by name, such as the preset and the settings."""


def read_record(path: PathLike) -> dict[str, Any]:
    """Read the note that says what made an output.

    Parameters
    ----------
    path
        A TIFF file or an OME-Zarr folder.

    Returns
    -------
    dict
        ``software``, ``version``, ``content`` and whatever else was recorded, such as ``settings``. It is empty if
        another program wrote the file or saved it again, and for other formats.

    Raises
    ------
    InputError
        If the file cannot be read.
    """
    path = file_of(Path(path))
    if (attributes := path / ".zattrs").is_file():
        with reading(attributes, "OME-Zarr"):
            found = json.loads(attributes.read_bytes()).get("multiscales", [{}])[0].get("metadata")
        return found if isinstance(found, dict) and found.get("software") == PRODUCT else {}
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return {}
    with reading(path, "image"), tifffile.TiffFile(path) as tiff:
        if not tiff.pages.first.software.startswith(PRODUCT):
            return {}
        if tiff.ome_metadata:
            return dict(json.loads(ElementTree.fromstring(tiff.ome_metadata).findtext(".//{*}Description", "{}")))
        return dict(json.loads((tiff.imagej_metadata or {}).get("Info", "{}")))


def is_own_output(path: Path) -> bool:
    """Tell whether a file says that this program wrote it. Saving it in another program takes that away.

    Parameters
    ----------
    path
        Any file or folder.

    Returns
    -------
    bool
        False also if it cannot be read.
    """
    with suppress(InputError, OSError):
        if path.suffix.lower() in (".csv", ".geojson") and path.is_file():
            with path.open("rb") as file:
                return file.read(max(map(len, _HEADERS))).startswith(_HEADERS)
        if path.suffix.lower() == ".dcm":
            return bool((structure_header(path) or {}).get("Manufacturer") == PRODUCT)
        return volume_note(path).startswith(PRODUCT) if is_volume_name(path) else bool(read_record(path))
    return False


def record_text(content: str, record: Record | None) -> str:
    """Make the note for an output.

    Parameters
    ----------
    content
        What the pixels are, such as ``"labels"``.
    record
        Further JSON values.

    Returns
    -------
    str
        One line of ASCII JSON, with the program's name and version.
    """
    return json.dumps({"software": PRODUCT, "version": version(PRODUCT), "content": content, **(record or {})})


def software() -> str:
    """Name this program.

    Returns
    -------
    str
        Its name and version, as outputs state them.
    """
    return f"{PRODUCT} {version(PRODUCT)}"


def digest(*parts: Any, release: str | None = None) -> str:
    """Fingerprint plain values, together with a release.

    Parameters
    ----------
    *parts
        JSON values. Any other counts by its text.
    release
        A version of this program. The default is the running one.

    Returns
    -------
    str
        A SHA-256 in hexadecimal.
    """
    maker = f"{PRODUCT} {release}" if release else software()
    return hashlib.sha256(json.dumps([maker, *parts], default=str).encode()).hexdigest()


def model_stamp(model: Any) -> str:
    """Fingerprint the file that a model saves.

    Parameters
    ----------
    model
        Anything with a method ``save(path)``.

    Returns
    -------
    str
        A SHA-256 in hexadecimal.
    """
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return hashlib.sha256(path.read_bytes()).hexdigest()


def input_stamp(path: Path | None) -> Any:
    """Note the state of an image's files, without reading their pixels.

    The time of last status change shows even a copy that kept size and date.

    Parameters
    ----------
    path
        A file, scene or folder, or None.

    Returns
    -------
    Any
        Plain values that change with the files, or None for None.
    """
    if path is None:
        return None
    stats = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file in files_of(path) for name, s in _stats(file)]
    with suppress(InputError):  # the job that reads it says what is wrong
        if is_medical(path) and (supplied := suv_file(path)).is_file():
            return [path.absolute(), stats, content_stamp(supplied)]
    return [path.absolute(), stats]


def output_stamp(path: Path) -> str | None:
    """Fingerprint an output's size and date, which survive a rename.

    Parameters
    ----------
    path
        A file or folder.

    Returns
    -------
    str or None
        None if it does not exist.
    """
    stats = [(name, status.st_size, status.st_mtime_ns) for name, status in _stats(path)]
    return digest(stats) if os.path.lexists(path) else None


def content_stamp(path: Path) -> str:
    """Fingerprint an output's bytes, which survive a copy.

    Parameters
    ----------
    path
        A file or folder. What cannot be read is left out.

    Returns
    -------
    str
        A SHA-256 in hexadecimal.
    """
    stamp = hashlib.sha256()
    for name, _ in _stats(path):
        with suppress(OSError), (path / name).open("rb") as file:
            stamp.update(hashlib.file_digest(file, "sha256").digest())
    return stamp.hexdigest()


def _stats(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    inside = sorted(Path(parent, name) for parent, _, names in os.walk(path) for name in names if name != ".DS_Store")
    for file in inside or [path]:
        with suppress(OSError):  # the job that reads it says what is wrong
            yield file.relative_to(path), file.stat()
