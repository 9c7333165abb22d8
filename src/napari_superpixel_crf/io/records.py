"""The note inside each output that says what made it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import tifffile

from ..errors import InputError
from ..files import PathLike, reading
from .medical_volumes import is_volume_name, volume_note
from .rasters import TIFF_SUFFIXES
from .scene_paths import file_of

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
