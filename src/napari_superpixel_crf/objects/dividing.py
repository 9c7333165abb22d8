"""Dividing one object among points that the user has chosen."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..image import Array

_WAIST = 0.9  # of the narrowest part's depth


def divide(inside: Array, seeds: Array, spacing: Sequence[float]) -> Array:
    """Number the pixels of a mask by seed, from 1: parted at the waists between the seeds, or else midway."""
    from skimage.segmentation import watershed

    markers = np.zeros(inside.shape, np.int32)
    markers[tuple(seeds.T)] = numbers = np.arange(1, len(seeds) + 1)
    nearest = ndimage.distance_transform_edt(markers == 0, spacing, return_distances=False, return_indices=True)
    midway = markers[tuple(nearest)] * inside

    # Measured within slices if the object is one slice thick, where a margin would make all depths equal.
    margins = [(1, 1) if length > 1 else (0, 0) for length in inside.shape]
    inner = tuple(slice(before, -after or None) for before, after in margins)
    depth = ndimage.distance_transform_edt(np.pad(inside, margins), spacing)[inner]
    for seed in seeds:
        _climb(markers, depth, seed)
    flooded = watershed(-depth, markers, mask=inside)
    seam = inside & (ndimage.grey_dilation(flooded, size=3) > flooded)
    if depth[seam].max(initial=0) >= _WAIST * np.min(ndimage.maximum(depth, flooded, numbers)):
        return midway
    return np.where(flooded > 0, flooded, midway)


def _climb(markers: Array, depth: Array, point: Array) -> None:
    """Carry a seed's mark uphill to its peak, or else a neighbour's flood could get there first."""
    number = markers[tuple(point)]
    while True:
        corner = np.maximum(point - 1, 0)
        around = depth[tuple(map(slice, corner, point + 2))]
        ahead = corner + np.unravel_index(around.argmax(), around.shape)
        if around.max() <= depth[tuple(point)] or markers[tuple(ahead)]:
            return
        point = ahead
        markers[tuple(point)] = number
