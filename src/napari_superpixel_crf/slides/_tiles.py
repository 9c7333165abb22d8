"""The grid of a slide's tiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

from ..image import Box
from ..io._memory import granted, working_bytes

_PIXELS_AT_ONCE = 9_000_000
"""In all the tiles that one machine works on, for up to three channels, unless one tile's margin needs more."""
_MARGINS_ACROSS = 20


@dataclass(frozen=True)
class Tile:
    """A tile answers for its `core`, is compared with its neighbours up to its `rim`, and sees all of its `box`."""

    place: tuple[int, ...]
    core: Box
    rim: Box
    box: Box


def pixels_at_once(n_channels: int, reserved: int = 0) -> int:
    """`_PIXELS_AT_ONCE`, or fewer with more channels or little memory."""
    return granted(working_bytes(_PIXELS_AT_ONCE, min(n_channels, 3)), reserved) // working_bytes(1, n_channels)


def tile_size(margins: Sequence[int], room: int) -> int:
    """The pixels of a tile with its margin: half of `room`, or up to all of it if the margins would waste much."""
    return min(max(room // 2, math.prod(_MARGINS_ACROSS * margin for margin in margins)), room)


def pixels_in(box: Box) -> int:
    return math.prod(span.stop - span.start for span in box)


def cut_tiles(shape: Sequence[int], steps: Sequence[int], margins: Sequence[int], pixels: int) -> list[Tile]:
    """Few and equal tiles, whose cores cover `shape` once and start at multiples of `steps`."""
    counts = [1] * len(shape)

    def width(axis: int) -> float:
        return min(shape[axis], shape[axis] / counts[axis] + min(counts[axis] - 1, 2) * margins[axis])

    while math.prod(map(width, range(len(shape)))) > pixels:
        axis = max(range(len(shape)), key=lambda axis: shape[axis] / (counts[axis] + 1) / margins[axis])
        if shape[axis] / (counts[axis] + 1) < margins[axis]:  # nearly all the work would go into margins
            break
        counts[axis] += 1
    spans = [
        [slice(*ends) for ends in pairwise([*(length * k // count // step * step for k in range(count)), length])]
        for length, count, step in zip(shape, counts, steps, strict=True)
    ]
    return [
        Tile(place, core, grown(core, [2 * step for step in steps], shape), grown(core, margins, shape))
        for place, core in zip(product(*map(range, counts)), product(*spans), strict=True)
    ]


def grown(box: Box, margins: Sequence[int], shape: Sequence[int]) -> Box:
    """`box` with these margins, as far as they lie within `shape`."""
    return tuple(
        slice(max(span.start - margin, 0), min(span.stop + margin, length))
        for span, margin, length in zip(box, margins, shape, strict=True)
    )


def inside(box: Box, outer: Box) -> Box:
    """`box` as an index into the pixels of `outer`."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))


def intersection(first: Box, second: Box) -> Box:
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))


def blocks(box: Box, sides: Sequence[int]) -> list[Box]:
    """`box` in pieces of at most these sides, in reading order."""
    spans = (
        [slice(start, min(start + side, span.stop)) for start in range(span.start, span.stop, side)]
        for span, side in zip(box, sides, strict=True)
    )
    return list(product(*spans))
