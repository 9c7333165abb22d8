"""How much is taken into memory at once. The checks need only a file's header."""

import math

from ..errors import InputError

MAX_PIXELS = 2**28
MAX_BYTES = 2**32
MAX_FRAMES = 100_000
MAX_WHOLE_PLANE = 2**25  # a larger 2D image can be read, but is better predicted in tiles


def is_within(n_pixels: int, n_bytes: int) -> bool:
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
