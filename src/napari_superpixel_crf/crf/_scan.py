"""A PET-CT on fixed scales, so that a value means the same in every patient."""

from typing import TYPE_CHECKING

import numpy as np

from ..errors import UnitsError
from ..image import Array
from ..regions._quickshift import quickshift_planes

if TYPE_CHECKING:
    from ._prepared import Level

LEAST_HU = -1024.0
_MOST_HU = 400.0  # denser bone and metal would only stretch the scale
_LINKS = 30.0, 15.0  # what a unit of CT and of arsinh(SUV) counts in quick shift, against one pixel
_SLAB_VOXELS = 1 << 21


def hu_and_suv(level: "Level", box: tuple[slice, ...] = ()) -> tuple[Array, Array]:
    """The CT and the PET in a (z, y, x) box, in their own units."""
    if sorted(level.units) != ["HU", "SUV"]:
        raise UnitsError(
            'The "pet-ct" settings need two channels, CT in HU and PET in SUV; '
            "open both as one study and, if the PET is in SUV, say so with Units in the dock, --units HU,SUV "
            'or channel_units; or else use the preset "auto".'
        )
    ct, pet = (
        level.sharp_planes[channel][box] * np.float32(level.span[channel]) + np.float32(level.low[channel])
        for channel in map(level.units.index, ("HU", "SUV"))
    )
    return ct, pet


def scan_planes(level: "Level", box: tuple[slice, ...] = ()) -> Array:
    """CT from air at 0 to water at 1, and PET in SUV. Neither is negative, so ratios have a meaning."""
    ct, pet = hu_and_suv(level, box)
    planes = np.empty((2, *ct.shape), np.float32)
    np.clip(ct, LEAST_HU, _MOST_HU, out=planes[0])
    planes[0] /= -LEAST_HU
    planes[0] += 1
    np.maximum(pet, 0, out=planes[1])
    return planes


def scan_quickshift(level: "Level") -> Array:
    """Quick shift in each slice, a few slices at a time to bound the memory."""
    labels, count = np.empty(level.sharp_planes.shape[1:], np.int32), 0
    depth = max(1, _SLAB_VOXELS // labels[0].size)
    for start in range(0, len(labels), depth):
        slab = slice(start, start + depth)
        planes = scan_planes(level, (slab,))
        np.arcsinh(planes[1], out=planes[1])  # the noise grows with the uptake
        planes *= np.array(_LINKS, np.float32).reshape(2, 1, 1, 1)
        labels[slab] = quickshift_planes(planes, level.size / 3, level.size) + count
        count = int(labels[slab].max()) + 1
    return labels
