"""The sample of a slide from which all its tiles take what belongs to the whole image."""

import math
from itertools import product

import numpy as np

from ..image import Array, Box, Image
from ..io.lazy import LazyImage

SURVEY_PIXELS = 2**22
_PATCH = {2: (256, 256), 3: (64, 64, 64)}
_MOST_CANDIDATES = 1024
_CONTENT = 0.2  # of the way from the flattest patches to the busiest
_MOST_GLASS = 0.5


def survey_sample(lazy: LazyImage, pixels: int = SURVEY_PIXELS, most_read: int = _MOST_CANDIDATES) -> Image:
    """The image itself if it is small. Otherwise a mosaic of about so many `pixels`, which favours content."""
    if math.prod(lazy.shape) <= 2 * pixels:
        return lazy.read()
    sides = [min(side, length) for side, length in zip(_PATCH[len(lazy.shape)], lazy.shape, strict=True)]
    candidates = _candidates(lazy.shape, sides, most_read)
    across = max(1, math.isqrt(min(pixels // math.prod(sides), len(candidates))))
    chosen = _choose(np.array([_busyness(lazy.read(box)) for box in candidates]), across**2)
    patches = [lazy.read(candidates[index]) for index in chosen]
    rows = [
        np.concatenate([patch.data for patch in patches[start : start + across]], axis=-2)
        for start in range(0, len(patches), across)
    ]
    mosaic = patches[0]
    mosaic.data = np.concatenate(rows, axis=-3)
    return mosaic


def _candidates(shape: tuple[int, ...], sides: list[int], most: int) -> list[Box]:
    """Patches on an even grid."""
    counts = [length // side for length, side in zip(shape, sides, strict=True)]
    while math.prod(counts) > most:
        counts[int(np.argmax(counts))] -= 1
    starts = (
        [(length - side) * (2 * k + 1) // (2 * count) // side * side for k in range(count)]
        if count < length // side
        else range(0, count * side, side)
        for length, side, count in zip(shape, sides, counts, strict=True)
    )
    return [
        tuple(slice(start, start + side) for start, side in zip(corner, sides, strict=True))
        for corner in product(*starts)
    ]


def _busyness(patch: Image) -> float:
    values = patch.data[..., ::2, ::2, :].reshape(-1, patch.n_channels).T.astype(np.float64, order="C")
    return sum(float(finite.std()) for channel in values if (finite := channel[np.isfinite(channel)]).size)


def _choose(busyness: Array, count: int) -> Array:
    """Indices of `count` patches, evenly spread over the ranks of busyness, with glass held to a minority.

    They come in that order, so that like lies beside like and the mosaic has few false edges.
    """
    order = np.argsort(busyness, kind="stable")
    ranked = busyness[order]
    flat, busy = ranked[0], ranked[-min(3, len(ranked))]  # a speck or a label's edge is not the measure of content
    content = ranked > flat + _CONTENT * (busy - flat)
    n_content = min(int(content.sum()), math.ceil(count * max(content.mean(), 1 - _MOST_GLASS)))
    picks = [
        group[(2 * np.arange(wanted) + 1) * len(group) // (2 * wanted)]
        for group, wanted in ((order[~content], count - n_content), (order[content], n_content))
        if wanted
    ]
    return np.concatenate(picks)
