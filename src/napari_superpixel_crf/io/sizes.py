"""Planning a batch's memory from the headers of its files."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .lazy import LazyImage, fits_in_memory, open_lazily
from .limits import MAX_WHOLE_PLANE
from .medical import is_medical


def is_slide(path: Path, axes: str | None) -> bool:
    """Whether the file is too large to be predicted whole."""
    header = _header(path, axes)
    return header is not None and not fits_in_memory(header)


def most_at_once(files: Iterable[tuple[Path, str | None]]) -> int:
    """How many of these files, each given with its axes, take no more memory than one image of the largest size."""
    largest = 1
    for path, axes in files:
        if header := _header(path, axes):
            largest = max(largest, header.n_frames * math.prod(header.shape))
        elif _is_scan(path):
            return 1
    return max(1, MAX_WHOLE_PLANE // largest)


def _is_scan(path: Path) -> bool:
    with suppress(Exception):  # the job that reads the file reports its fault
        return is_medical(path)
    return False


def _header(path: Path, axes: str | None) -> LazyImage | None:
    """None for a scan, whose size is known only once it is read, and for a faulty file."""
    with suppress(Exception):
        return None if _is_scan(path) else open_lazily(path, axes)
    return None
