"""Refusing a TIFF that is not whole. tifffile fills the gaps with zeros, or gives the pages that it found."""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..errors import InputError
from .stored import cut_short

_PLANNED = {"T": "Frames", "Z": "Slices", "C": "Channels"}  # in Micro-Manager's summary


def check_pages(path: Path, tiff: tifffile.TiffFile) -> None:
    """Refuse a file whose pages end early, or that has lost the description which gives them their axes."""
    kinds = {series.kind for series in tiff.series}
    if tiff.is_imagej and not kinds & {"imagej", "mmstack", "ome", "shaped"}:
        raise cut_short(path)
    if not kinds <= {"generic", "uniform", "shaped", "svs", "qpi"}:  # the others state how many planes they have
        return
    if ".ome." in path.name.lower() and not tiff.pages.first.description and _has_lost_tags(tiff):
        raise cut_short(path)
    if _number_at(tiff, tiff.pages.next_page_offset, tiff.tiff.offsetformat):  # 0 ends the chain of pages
        raise cut_short(path)


def check_series(path: Path, tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, pages: Sequence[Any]) -> None:
    """Refuse a series if any of these `pages` of it is missing, or cannot be decoded."""
    keyframe = series.keyframe
    if keyframe.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(keyframe.compression, "name", keyframe.compression)
        raise InputError(f"{path} has a compression ({name}) that cannot be decoded; save it with Deflate or LZW.")
    lacks_palette = keyframe.photometric == tifffile.PHOTOMETRIC.PALETTE and keyframe.colormap is None
    if (lacks_palette and _has_lost_tags(tiff)) or not all(page is not None and page.offset for page in pages):
        raise cut_short(path)
    if series.kind == "mmstack":
        summary = (tiff.micromanager_metadata or {})["Summary"]
        sizes = dict(zip(series.axes, series.shape, strict=True))
        if any(sizes.get(axis, 1) < int(summary.get(key, 1)) for axis, key in _PLANNED.items()):
            raise cut_short(path)
    if series.dataoffset is not None:
        is_whole = series.dataoffset + series.nbytes <= keyframe.parent.filehandle.size
    else:
        is_whole = len(series) * keyframe.size >= series.size and all(map(_lies_in_its_file, pages))
    if not is_whole:
        raise cut_short(path)


def _has_lost_tags(tiff: tifffile.TiffFile) -> bool:
    """tifffile leaves out a tag whose value lies past the end of the file."""
    first = tiff.pages.first
    return _number_at(tiff, first.offset, tiff.tiff.tagnoformat) > len(first.tags)


def _lies_in_its_file(page: Any) -> bool:
    ends = np.add(page.dataoffsets, page.databytecounts)
    return bool(ends.size and ends.max() <= page.parent.filehandle.size)


def _number_at(tiff: tifffile.TiffFile, offset: int | None, layout: str) -> int:
    """A number that the file ends before counts as the file's size."""
    size = struct.calcsize(layout)
    if offset is None or offset + size > tiff.filehandle.size:
        return tiff.filehandle.size
    tiff.filehandle.seek(offset)
    return int(struct.unpack(layout, tiff.filehandle.read(size))[0])
