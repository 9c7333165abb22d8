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
from ._medical.volumes import is_volume_name, volume_note
from .scenes import TIFF_SUFFIXES, file_of, files_of

PRODUCT = "napari-superpixel-crf"
LABELS = "labels"
# How the tables of a batch begin.
_HEADERS = (b"image,id,class,", b"image,frame,id,class,", b"image,objects", b"image,frame,objects", b"file,outcome,")

Record = Mapping[str, Any]
"""JSON values by name, such as the preset and the settings."""


def software() -> str:
    return f"{PRODUCT} {version(PRODUCT)}"


def record_text(content: str, record: Record | None) -> str:
    """One line of ASCII JSON. `content` says what the pixels are, such as ``"labels"``."""
    return json.dumps({"software": PRODUCT, "version": version(PRODUCT), "content": content, **(record or {})})


def is_own_output(path: Path) -> bool:
    """Whether the file says that this program wrote it. Saving it in another program takes that away."""
    with suppress(InputError, OSError):
        if path.suffix.lower() == ".csv" and path.is_file():
            with path.open("rb") as file:
                return file.read(max(map(len, _HEADERS))).startswith(_HEADERS)
        return volume_note(path).startswith(PRODUCT) if is_volume_name(path) else bool(read_record(path))
    return False


def read_record(path: PathLike) -> dict[str, Any]:
    """The record in a TIFF or OME-Zarr. It is empty if another program wrote the file, or saved it again."""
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


def digest(*parts: Any) -> str:
    """A fingerprint of plain values and of this release."""
    return hashlib.sha256(json.dumps([software(), *parts], default=str).encode()).hexdigest()


def model_stamp(model: Any) -> str:
    """A fingerprint of the file that the model saves."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return hashlib.sha256(path.read_bytes()).hexdigest()


def input_stamp(path: Path | None) -> Any:
    """Changes with the image's files. The time of last status change shows even a copy that kept size and date."""
    if path is None:
        return None
    stats = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file in files_of(path) for name, s in _stats(file)]
    return [path.absolute(), stats]


def output_stamp(path: Path) -> str | None:
    """Survives a rename."""
    stats = [(name, status.st_size, status.st_mtime_ns) for name, status in _stats(path)]
    return digest(stats) if os.path.lexists(path) else None


def content_stamp(path: Path) -> str:
    """A fingerprint of the bytes of a file or folder, which survives a copy. What cannot be read is left out."""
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
