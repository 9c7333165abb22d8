"""Patches of an image, and of its collection, for a dictionary to learn from."""

from collections.abc import Iterable
from contextlib import suppress
from copy import copy

import numpy as np

from ..errors import InputError
from ..image import Image
from ._reduced import Reduced

PATCH_SIDE = 96
MOST_PATCHES = 32
_PER_AXIS = 8
_PER_AXIS_OF_OTHERS = 2
_FLAT = 0.15  # of the first patch's deviation


def sample(image: Reduced) -> Image:
    """Patches from all over the image, one below the other."""
    return _stacked(_patches(image, _PER_AXIS))


def sample_like(first: Image, image: Reduced, others: Iterable[Reduced]) -> Image:
    """With this patch first, and none that is far flatter. `others` of the same kind make up for a small image."""
    least = _FLAT * _deviation(first)

    def busy(source: Reduced, per_axis: int) -> list[Image]:
        patches = (patch.with_channel_order(first.channel_names) for patch in _patches(source, per_axis))
        return [patch for patch in patches if _deviation(patch) >= least]

    patches = [first, *busy(image, _PER_AXIS)]
    remaining = iter(others)
    while len(patches) < MOST_PATCHES and (other := next(remaining, None)) is not None:
        if (other.header.n_channels, other.header.data.dtype) == (first.n_channels, first.data.dtype):
            with suppress(InputError):  # a damaged file is reported when it is searched
                patches += sorted(busy(other, _PER_AXIS_OF_OTHERS), key=_deviation)[-1:]
    return _stacked(patches)


def padded(image: Image, side: int) -> Image:
    """Mirrored at the far edges until it is at least this large."""
    larger = copy(image)
    larger.data = np.pad(image.data, [*((0, max(side - length, 0)) for length in image.shape), (0, 0)], "symmetric")
    return larger


def _patches(image: Reduced, per_axis: int) -> list[Image]:
    return [image.read(box) for box in image.patches(PATCH_SIDE, per_axis)]


def _stacked(patches: list[Image]) -> Image:
    stack = copy(patches[0])
    stack.data = np.vstack([padded(patch, PATCH_SIDE).data for patch in patches[:: -(-len(patches) // MOST_PATCHES)]])
    return stack


def _deviation(patch: Image) -> float:
    return float(np.nan_to_num(patch.data.astype(float), posinf=0, neginf=0).std(axis=(0, 1)).max())
