"""Small objects in a calibrated image, which their level alone gives away.

Supervoxels, smoothing and the size of a speck all suit the painted lesions, and may be far too coarse for another.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from ..image import Array
from ._painting import PaintedImage
from ._prepared import Superpixels

_CLEAR = 0.95  # of the painted background
_PEAK, _RIM = 0.5, 0.2  # of the way from there to the painted objects; the scanner's blur lowers a small one
_STANDING_OUT = 3.0  # times that background: beside a faint lesion, any warm speck would do
_OF_ITS_PEAK = 0.4  # the usual threshold in PET
_LEAST_PIXELS = 8


@dataclass(frozen=True)
class HotSpots:
    """A spot rises to `peak` in this `channel`, and ends at `rim` or higher. Both are in the channel's unit."""

    channel: Annotated[int, Field(alias="channel")]
    peak: Annotated[float, Field(alias="peak")]
    rim: Annotated[float, Field(alias="rim")]

    @classmethod
    def fit(cls, parts: list[PaintedImage], value: int) -> "HotSpots | None":
        """For the calibrated channel in which the objects rise furthest above the rest, if they do in any."""
        values = np.hstack(
            [part.image.planes.reshape(len(part.image.planes), -1)[:, part.samples.where].astype(float)
             * part.image.span[:, np.newaxis] + part.image.low[:, np.newaxis] for part in parts]
        )  # fmt: skip
        inside = np.concatenate([part.samples.classes for part in parts]) == value
        usual = np.median(values[:, inside], axis=1)
        middle, top = np.quantile(values[:, ~inside], [0.5, _CLEAR], axis=1)
        rise = (usual - top) / (top - middle + 1e-9) * [bool(unit) for unit in parts[0].image.image.units]
        channel = int(rise.argmax())
        if rise[channel] < 1:
            return None
        peak, rim = (top[channel] + share * (usual - top)[channel] for share in (_PEAK, _RIM))
        return cls(channel, float(max(peak, _STANDING_OUT * top[channel])), float(rim))

    def add(
        self, objects: Array, superpixels: Superpixels, likely: Array, barred: Array | None, smallest: float
    ) -> None:
        """Number in place the spots that touch no object and nothing `barred`, and peak in a `likely` region."""
        from scipy import ndimage

        plane = superpixels.sharp_planes[self.channel]
        low = superpixels.low[self.channel]
        span = superpixels.span[self.channel]
        peaks = np.flatnonzero(plane >= (self.peak - low) / span)
        peaks = peaks[likely[superpixels.graph.labels.take(peaks)] & (objects.take(peaks) == 0)]
        if not peaks.size:
            return
        spots, count = ndimage.label(plane >= (self.rim - low) / span)
        where = np.flatnonzero(spots)
        own = spots.take(where)
        values = low + span * plane.take(where)
        tops = np.zeros(count + 1)
        np.maximum.at(tops, own, values)
        is_free = np.bincount(own, objects.take(where) > 0, count + 1) == 0
        is_high = values >= _OF_ITS_PEAK * tops[own]
        where, own = where[is_high], own[is_high]
        is_new = (np.bincount(spots.take(peaks), minlength=count + 1) > 0) & (
            np.bincount(own, minlength=count + 1) >= max(smallest, _LEAST_PIXELS)
        )
        is_new &= is_free
        if barred is not None:
            is_new[own[barred.take(where)]] = False
        numbers = objects.max() + np.cumsum(is_new)
        objects.put(where[is_new[own]], numbers[own[is_new[own]]])
