"""A field so crowded that its objects would pass for the background, which shows only in the gaps between them."""

import numpy as np

from ....image import Array
from ...prepared import Level
from .background import Background
from .direction import Direction, quantile, thin

_GAPS = 0.003  # of the pixels
_GAP_LEVELS = (-0.3, 0.55)  # from the training images' background at 0 to their objects at 1
_BULK_LEVELS = (0.55, 1.3)
_LEAST_DIP = 0.3
_PIXELS = 40_000


def ground_under_crowd(level: Level, direction: Direction, usual: Array) -> Array | None:
    """The colour of the true background, in the planes' units, if objects have swallowed the estimated one.

    `usual` holds the pixel values of the background and of the objects in training. Only an image at about that
    exposure can be told from an empty one with gaps of its own: its bulk has the objects' level, and sharp dips
    reach down to the background's.
    """
    if not usual.size or direction.in_tissue:  # dimly lit tissue has such gaps too
        return None
    ground, objects = (usual - level.low) / level.span
    projection = direction.axis * direction.units(level)
    step = (objects - ground) @ projection
    if step <= 0:
        return None
    projection = projection / step
    estimated = Background.of(level, direction).colours
    if not _BULK_LEVELS[0] < quantile((thin(estimated) - ground) @ projection, 0.5) < _BULK_LEVELS[1]:
        return None
    places = np.arange(0, level.graph.labels.size, (level.graph.labels.size // _PIXELS) | 1)
    pixels = level.planes.reshape(len(level.planes), -1)[:, places].T
    gaps = quantile((pixels - ground) @ projection, _GAPS)
    beside = (pixels - estimated[level.graph.labels.take(places)]) @ projection
    # Where the image has objects of its own, they rise further above the bulk than anything dips below it.
    is_sheet = -quantile(beside, _GAPS) > max(_LEAST_DIP, quantile(beside, 1 - _GAPS))
    return ground.astype(np.float32) if is_sheet and _GAP_LEVELS[0] < gaps < _GAP_LEVELS[1] else None
