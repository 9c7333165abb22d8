"""The note inside each output that says what made it."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import tifffile

from ..files import PathLike, reading
from .rasters import TIFF_SUFFIXES

PRODUCT = "napari-superpixel-crf"
LABELS = "labels"

Record = Mapping[str, Any]
"""JSON values by name, such as the preset and the settings."""


def software() -> str:
    return f"{PRODUCT} {version(PRODUCT)}"


def record_text(content: str, record: Record | None) -> str:
    """One line of ASCII JSON. `content` says what the pixels are, such as ``"labels"``."""
    return json.dumps({"software": PRODUCT, "version": version(PRODUCT), "content": content, **(record or {})})


def read_record(path: PathLike) -> dict[str, Any]:
    """The record in a TIFF or OME-Zarr. It is empty if another program wrote the file, or saved it again."""
    path = Path(path)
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
