"""Planning a batch's memory from the headers of its files."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ._medical.studies import is_medical
from ._memory import MAX_WHOLE_PLANE, granted, working_bytes
from .lazy import LazyImage, fits_in_memory, open_lazily


def needs_tiles(image: LazyImage) -> bool:
    """Whether it is too large to be predicted whole on this machine."""
    return not fits_in_memory(image) or granted(_peak_bytes(image)) < _peak_bytes(image)


def most_at_once(files: Iterable[tuple[Path, str | None]]) -> int:
    """How many of these files, each given with its axes, there is memory for at a time."""
    largest, count = 1, 0
    for path, axes in files:
        count += 1
        if header := read_header(path, axes):
            largest = max(largest, _peak_bytes(header))
        elif _is_scan(path):
            return 1
    return max(1, granted(min(count * largest, working_bytes(MAX_WHOLE_PLANE, 1))) // largest)


def read_header(path: Path, axes: str | None) -> LazyImage | None:
    """None for a scan, whose size is known only once it is read, and for a faulty file."""
    with suppress(Exception):
        return None if _is_scan(path) else open_lazily(path, axes)
    return None


def _peak_bytes(image: LazyImage) -> int:
    """The frames of a series are read together, and predicted one by one."""
    return working_bytes(math.prod(image.shape), image.n_channels) + (image.n_frames - 1) * image.header.data.nbytes


def _is_scan(path: Path) -> bool:
    with suppress(Exception):  # the job that reads the file reports its fault
        return is_medical(path)
    return False
