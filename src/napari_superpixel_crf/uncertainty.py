"""How unsure a result is, and where one more stroke would settle most."""

import numpy as np

from .crf.result import Result
from .image import Array

_LEAST_AREA = 0.01  # of the image; without it, the faint doubt over an empty field would be divided by itself
_LEAST_DOUBT = 0.1
_APART = 4  # superpixel widths between two suggestions


def doubt(result: Result) -> Array:
    """The model's own chance that each pixel is on the wrong side of the mask. Painted pixels have none."""
    return np.where(result.mask, 1 - result.probability, result.probability)


def image_uncertainty(result: Result) -> float:
    """From 0 (sure) to 1: the pixels expected to be wrong, as a share of those in the mask or expected to belong there.

    That is about one minus the pixel accuracy that the model expects of itself. It serves to rank images.
    """
    wrong, mask = doubt(result), result.mask
    union = np.count_nonzero(mask) + wrong.sum(where=~mask, dtype=float)
    return float(wrong.sum(dtype=float) / max(union, _LEAST_AREA * mask.size))


def where_to_paint(result: Result, count: int = 5) -> Array:
    """Up to `count` pixel positions, one in each row: the most doubtful superpixels that lie apart, the worst first."""
    regions, wrong = result.explanation.regions, doubt(result)
    flat = regions.ravel()
    areas = np.bincount(flat)
    # The median area in the divisor keeps slivers along a border from coming first.
    scores = np.bincount(flat, wrong.ravel()) / np.maximum(areas, np.median(areas))
    places: list[Array] = []
    while len(places) < count and scores.max() >= _LEAST_DOUBT:
        pixels = np.column_stack(np.unravel_index(np.flatnonzero(flat == scores.argmax()), regions.shape))
        doubts = wrong[tuple(pixels.T)]
        pixels = pixels[doubts >= min(doubts.mean(), doubts.max())]  # rounding can put a mean above the largest
        place = pixels[np.square(pixels - pixels.mean(axis=0)).sum(axis=1).argmin()]
        places.append(place)
        reach = round(_APART * float(np.median(areas)) ** (1 / regions.ndim))
        scores[regions[tuple(slice(max(at - reach, 0), at + reach + 1) for at in place)]] = 0
    return np.array(places, int).reshape(-1, regions.ndim)
