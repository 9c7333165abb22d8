"""Small objects in a calibrated image, which their level alone gives away.

Supervoxels, smoothing and the size of a speck all suit the painted lesions, and may be far too coarse for another.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from .._parallel import thread_map
from ..image import Array
from ..objects._morphology import link_pixels
from ..regions._planes import in_box, pixels_at, slabs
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
            [pixels_at(part.image.planes, part.samples.where).astype(float)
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
        barred: Sequence[Array],
        smallest: float,
    ) -> None:
        """Add in place the spots in `active` regions. A new one has a `likely` peak, and touches nothing `barred`."""
        low, span = superpixels.low[self.channel], superpixels.span[self.channel]
        where, levels = _at_least(superpixels, self.channel, (self.rim - low) / span, active)
        if not where.size:
            return
        spots = link_pixels(where, np.zeros(len(where), np.uint8), objects.shape)
        values = low + span * levels
        tops, owners = np.zeros((2, spots.max() + 1))
        np.maximum.at(tops, spots, values)
        np.maximum.at(owners, spots, objects.take(where))
        is_high = (values >= self.of_peak * tops[spots]) & (tops[spots] >= self.peak)
        is_barred = np.any([part.take(where) > 0 for part in barred], axis=0)
        is_new = (owners == 0) & (np.bincount(spots, is_high) >= max(smallest, _LEAST_PIXELS))
        is_new[spots[is_barred]] = False
        is_new &= np.bincount(spots, (values >= self.peak) & likely[superpixels.graph.labels.take(where)]) > 0
        owners[is_new] = objects.max() + 1 + np.arange(is_new.sum())
        added = is_high & ~is_barred & (objects.take(where) == 0) & (is_new[spots] | (self.of_peak > 0))
        objects.put(where[added], owners[spots[added]])


def _at_least(superpixels: Superpixels, channel: int, level: float, active: Array) -> tuple[Array, Array]:
    """The flat indices and the values of the sharp pixels in `active` regions that reach a level."""
    planes = superpixels.sharp_planes
    _, _, height, width = planes.shape
    row_tops = superpixels.remember(
        ("row tops", channel),
        lambda: np.concatenate(thread_map(lambda slab: planes[channel, slab].max(axis=2), slabs(planes.shape))),
    )

    def find(slab: slice) -> tuple[Array, Array]:
        rows = np.flatnonzero((row_tops[slab] >= level).any(axis=0))
        if not rows.size:
            return rows, np.zeros(0, np.float32)
        box = slab, slice(int(rows[0]), int(rows[-1]) + 1), slice(0, width)
        values = in_box(planes, channel, box)
        z, y, x = np.unravel_index(np.flatnonzero(values >= level), values.shape)
        where = ((z + slab.start) * height + y + rows[0]) * width + x
        is_active = active[superpixels.graph.labels.take(where)]
        return where[is_active], values[z, y, x][is_active]

    where, values = map(np.concatenate, zip(*thread_map(find, slabs(planes.shape)), strict=True))
    return where, values
