"""One intensity window for all images of a model, so that a part of a slide reads as it does in the whole."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...image import Array, Image
from ...regions._window import robust_range
from .._depth import BitDepth, window_at_depth
from .._encoding import Encoder

Window = tuple[tuple[float, ...], tuple[float, ...]]
"""The low end of each channel, and the high end."""


@dataclass(frozen=True)
class Intensity:
    """The window of the training images, and their bit depth."""

    low: Array
    high: Array
    depth: BitDepth

    @classmethod
    def of(cls, first: Image, depths: list[BitDepth]) -> Intensity:
        """The first image sets the window, so that a further image leaves the features of the others as they are."""
        depth = BitDepth.pooled(depths)
        if first.data.dtype == np.uint8:
            low, high = np.zeros(first.n_channels), np.full(first.n_channels, 255.0)
        else:
            low, high = robust_range(first)
            low = np.minimum(low, 0)
        gain = depths[0].gain_over(depth)
        return cls(low / gain, high / gain, depth)

    @classmethod
    def of_patches(cls, encoder: Encoder) -> Intensity:
        return cls(encoder.projection.low, encoder.projection.high, encoder.projection.depth)

    def window_for(self, image: Image) -> Window:
        """At the bit depth of this image."""
        low, high = window_at_depth(self.low, self.high, self.depth, image)
        return tuple(low.tolist()), tuple(high.tolist())
