"""Boxes around the objects, so that the work on pixels can skip the empty bulk of a large image."""

import numpy as np

from ..image import Array, Box
from .prepared import Level

_FROM_PIXELS = 6_000_000
_MARGIN = 5  # superpixel sizes: a region's own reach, the band beyond it, and the blur
_MOST_BOXES = 300


def object_boxes(level: Level, is_object: Array, painted: Array) -> list[Box]:
    """Disjoint (z, y, x) boxes that hold the object regions and the `painted` flat indices, with a margin."""
    shape = np.array(level.graph.labels.shape)
    everything: list[Box] = [tuple(slice(0, length) for length in shape)]
    if shape.prod() < _FROM_PIXELS:
        return everything
    from scipy import ndimage

    cell = np.ceil(level.in_pixels(_MARGIN * level.size)).astype(int)
    points = np.vstack([level.graph.centroids[is_object], np.column_stack(np.unravel_index(painted, tuple(shape)))])
    used = np.zeros(-(-shape // cell), bool)
    used[tuple((points // cell).astype(int).T)] = True
    used, covered = ndimage.maximum_filter(used, 3), -1
    boxes: list[Box] = []
    while covered != (covered := int(used.sum())):  # filling a box may join it to another
        boxes = ndimage.find_objects(ndimage.label(used)[0])
        for box in boxes:
            used[box] = True
    if len(boxes) > _MOST_BOXES or used.mean() > 0.8:
        return everything
    return [
        tuple(
            slice(part.start * step, min(part.stop * step, end))
            for part, step, end in zip(box, cell, shape, strict=True)
        )
        for box in boxes
    ]
