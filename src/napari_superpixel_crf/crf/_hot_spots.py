"""Small objects in a calibrated image, which their level alone gives away.

Supervoxels, smoothing and the size of a speck all suit the painted lesions, and may be far too coarse for another.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from ..image import Array
from ..objects._morphology import link_pixels
from ._painting import PaintedImage
from ._prepared import Superpixels

_CLEAR = 0.95  # of the painted background
_PEAK, _RIM = 0.5, 0.2  # of the way from there to the painted objects; the scanner's blur lowers a small one
_STANDING_OUT = 3.0  # times that background: beside a faint lesion, any warm speck would do
_OF_ITS_PEAK = 0.4  # the usual threshold in PET
_LEAST_PIXELS = 8


@dataclass(frozen=True)
class HotSpots:
    """A spot rises to `peak` in this `channel`, and ends at `rim` or higher. Both are in the channel's unit.

    With a share `of_peak`, it ends no lower than that share of its own peak, and completes an object that it touches.
    """

    channel: Annotated[int, Field(alias="channel")]
    peak: Annotated[float, Field(alias="peak")]
    rim: Annotated[float, Field(alias="rim")]
    of_peak: Annotated[float, Field(alias="of_peak")] = 0.0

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
        return cls(channel, float(max(peak, _STANDING_OUT * top[channel])), float(rim), _OF_ITS_PEAK)

    def add(
        self,
        objects: Array,
        superpixels: Superpixels,
        active: Array,
        likely: Array,
        barred: Array | None,
        smallest: float,
    ) -> None:
        """Add in place the spots in `active` regions. A new one has a `likely` peak, and touches nothing `barred`."""
        plane = superpixels.sharp_planes[self.channel]
        low, span = superpixels.low[self.channel], superpixels.span[self.channel]
        where = np.flatnonzero(plane >= (self.rim - low) / span)
        where = where[active[superpixels.graph.labels.take(where)]]
        if not where.size:
            return
        spots = link_pixels(where, np.zeros(len(where), np.uint8), plane.shape)
        values = low + span * plane.take(where)
        tops, owners = np.zeros((2, spots.max() + 1))
        np.maximum.at(tops, spots, values)
        np.maximum.at(owners, spots, objects.take(where))
        is_high = (values >= self.of_peak * tops[spots]) & (tops[spots] >= self.peak)
        is_barred = np.zeros(len(where), bool) if barred is None else barred.take(where)
        is_new = (owners == 0) & (np.bincount(spots, is_high) >= max(smallest, _LEAST_PIXELS))
        is_new[spots[is_barred]] = False
        is_new &= np.bincount(spots, (values >= self.peak) & likely[superpixels.graph.labels.take(where)]) > 0
        owners[is_new] = objects.max() + 1 + np.arange(is_new.sum())
        added = is_high & ~is_barred & (objects.take(where) == 0) & (is_new[spots] | (self.of_peak > 0))
        objects.put(where[added], owners[spots[added]])
