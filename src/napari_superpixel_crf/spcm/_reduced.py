"""A 2D image or slide at a coarser scale, read a bounded part at a time."""

import itertools
import math
from copy import copy
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..image import Array, Box, Image
from ..regions._resample import resampled

_MOST_READ = 2048  # stored pixels a side
_LEVEL_SLACK = 1.05  # a pyramid's sides are rounded, so its levels are not quite powers of two


@runtime_checkable
class Slide(Protocol):
    """What is needed of a `LazyImage`."""

    header: Image
    levels: list[Any]


class Reduced:
    """Each pixel stands for about `factor` of the source's a side. They come from the coarsest level that suffices."""

    def __init__(self, source: Image | Slide, factor: float) -> None:
        self.header, levels = (source, [source.data]) if isinstance(source, Image) else (source.header, source.levels)
        self.shape = tuple(max(round(length / factor), 1) for length in self.header.shape)
        self.zoom = np.divide(self.header.shape, self.shape)
        """The source's pixels for each of these, along each axis."""
        fine_enough = [level for level in levels if level.shape[1] * _LEVEL_SLACK >= self.shape[1]]
        self._level = min(fine_enough, key=lambda level: level.shape[1], default=levels[0])
        self._ratios = np.divide(self._level.shape[:2], self.shape)

    def read(self, box: Box) -> Image:
        """The part of the box that lies in the image."""
        spans = [range(max(span.start, 0), min(span.stop, n)) for span, n in zip(box, self.shape, strict=True)]
        step = max(int(_MOST_READ / self._ratios.max()), 1)
        rows, columns = ([span[at : at + step] for at in range(0, len(span), step)] for span in spans)
        image = copy(self.header)
        image.data = np.vstack([np.hstack([self._block(down, across) for across in columns]) for down in rows])
        image.spacing = tuple(self.zoom * self.header.spacing)
        image.geometry = None
        return image

    def patches(self, side: int, per_axis: int) -> list[Box]:
        """Squares that do not overlap, spread evenly over the image."""
        counts = [int(np.clip(length // side, 1, per_axis)) for length in self.shape]
        centres = [(np.arange(n) + 0.5) * length / n for n, length in zip(counts, self.shape, strict=True)]
        return [self.around(centre, side) for centre in itertools.product(*centres)]

    def around(self, centre: tuple[float, ...], side: int) -> Box:
        """A square at this place, moved into the image if need be."""
        starts = np.maximum(np.minimum(np.subtract(centre, side / 2), np.subtract(self.shape, side)), 0)
        return tuple(slice(int(start), int(start) + side) for start in starts)

    def scaled(self, box: Box) -> Box:
        """A box of the source's pixels, in these."""
        pairs = zip(box, self.zoom, self.shape, strict=True)
        return tuple(_span(span.start / zoom, span.stop / zoom, length) for span, zoom, length in pairs)

    def _block(self, *spans: range) -> Array:
        pairs = zip(spans, self._ratios, self._level.shape, strict=False)
        box = tuple(_span(span.start * ratio, span.stop * ratio, length) for span, ratio, length in pairs)
        return resampled(Image(self._level[box], -1), tuple(map(len, spans))).data


def _span(start: float, stop: float, length: int) -> slice:
    first = min(math.floor(start + 0.5), length - 1)
    return slice(first, max(math.floor(stop + 0.5), first + 1))
