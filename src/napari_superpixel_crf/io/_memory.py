"""How much memory reading and predicting take, and how much they may have. The checks need only a header."""

import math
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from ..errors import InputError
from ..pretrained._weights import WORKING_BYTES

MAX_PIXELS = 2**28
MAX_BYTES = 2**32
MAX_FRAMES = 100_000
MAX_WHOLE_PLANE = 2**25  # a larger 2D image can be read, but is better predicted in tiles

_BYTES_PER_PIXEL = 200
_BYTES_PER_CHANNEL = 40
"""With `_BYTES_PER_PIXEL`, the estimate from which every choice of tiles and of parallel work follows."""

_SHARE = 0.5  # the rest is for the libraries, the pixels as they are read, and other programs
_ALWAYS_THERE = 2**29
_GROUP_LIMITS = [
    *(Path("/sys/fs/cgroup", f"memory.{name}") for name in ("low", "high", "max")),
    *(Path("/sys/fs/cgroup/memory", f"memory.{name}_in_bytes") for name in ("soft_limit", "limit")),
]


def is_within(n_pixels: int, n_bytes: int) -> bool:
    """Whether so much may be read at once."""
    return n_pixels <= MAX_PIXELS and n_bytes <= MAX_BYTES


def check_size(subject: object, shape: tuple[int, ...], pixel_bytes: int) -> None:
    """Refuse pixels of this spatial `shape`, each of which takes `pixel_bytes` over all its channels and frames."""
    n_pixels = math.prod(shape)
    if not is_within(n_pixels, n_pixels * pixel_bytes):
        raise InputError(
            f"{subject} has {n_pixels:,} pixels in {n_pixels * pixel_bytes / 2**30:,.1f} GB, but at most "
            f"{MAX_PIXELS:,} pixels and {MAX_BYTES // 2**30} GB are read at once; crop it, or predict it in tiles "
            "from a tiled TIFF or OME-Zarr."
        )


def working_bytes(n_pixels: int, n_channels: int) -> int:
    """What a model takes at its peak on so many pixels."""
    return n_pixels * (_BYTES_PER_PIXEL + _BYTES_PER_CHANNEL * n_channels)


def reserved_for(is_pretrained: bool) -> int:
    """What a model takes besides, whatever the image."""
    return WORKING_BYTES if is_pretrained else 0


def granted(n_bytes: int, reserved: int = 0) -> int:
    """As much of this as the machine has. That goes by its limits and not by what is free, so runs can be repeated."""
    if n_bytes <= _ALWAYS_THERE:
        return n_bytes
    share = int(_SHARE * _limit())
    return min(n_bytes, max(share - reserved, min(share, _ALWAYS_THERE)))


@cache
def _limit() -> int:
    """The machine's memory, or the limit of a container or a job queue. Dask's own answer takes long to import."""
    limits = [psutil.virtual_memory().total]
    for path in _GROUP_LIMITS:
        with suppress(OSError, ValueError):  # another system, or "max"
            limits.append(int(path.read_text()))
    if hasattr(psutil, "RLIMIT_AS"):  # only Linux and FreeBSD have it
        limits += [psutil.Process().rlimit(psutil.RLIMIT_AS)[0], psutil.Process().rlimit(psutil.RLIMIT_RSS)[1]]
    return int(min(limit for limit in limits if limit > 0))
