"""How much memory a prediction takes, and how much it may have."""

from functools import cache

import psutil

BYTES_PER_PIXEL = 200
BYTES_PER_CHANNEL = 40
"""With `BYTES_PER_PIXEL`, the estimate from which every choice of tiles and of parallel work follows."""

_SHARE = 0.5  # the rest is for the libraries, the pixels as they are read, and other programs
_ALWAYS_THERE = 2**29


def working_bytes(n_pixels: int, n_channels: int) -> int:
    """What a model takes at its peak on so many pixels."""
    return n_pixels * (BYTES_PER_PIXEL + BYTES_PER_CHANNEL * n_channels)


def granted(n_bytes: int) -> int:
    """As much of this as the machine has. That goes by its limits and not by what is free, so runs can be repeated."""
    return n_bytes if n_bytes <= _ALWAYS_THERE else min(n_bytes, int(_SHARE * _limit()))


@cache
def _limit() -> int:
    from distributed.system import memory_limit  # slow to import; it knows the limits of containers and job queues

    if not hasattr(psutil, "RLIMIT_AS"):  # only Linux and FreeBSD have it
        return memory_limit()
    address_space = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
    return memory_limit() if address_space == psutil.RLIM_INFINITY else min(memory_limit(), int(address_space))
