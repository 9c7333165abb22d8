"""How unsure a result is, and where one more stroke would settle most."""

import numpy as np

from .crf.result import Result
from .image import Array

_LEAST_AREA = 0.01  # of the image; without it, the faint uncertainty over an empty field would be divided by itself
_LEAST_UNCERTAINTY = 0.1
_APART = 4  # superpixel widths between two suggestions


def pixel_uncertainty(result: Result) -> Array:
    """The model's own probability that each pixel is on the wrong side of the mask.

    Parameters
    ----------
    result
        A prediction.

    Returns
    -------
    ndarray
        From 0 to 1, of the image's spatial shape. Painted pixels have 0.
    """
    return np.where(result.mask, 1 - result.probability, result.probability)


def image_uncertainty(result: Result) -> float:
    """One figure for an image, which serves to rank images.

    Parameters
    ----------
    result
        A prediction.

    Returns
    -------
    float
        From 0 (sure) to 1: the pixels expected to be wrong, as a share of those in the mask or expected in it.
    """
    wrong = pixel_uncertainty(result)
    mask = result.mask
    union = np.count_nonzero(mask) + wrong.sum(where=~mask, dtype=float)
    return float(wrong.sum(dtype=float) / max(union, _LEAST_AREA * mask.size))


def where_to_paint(result: Result, count: int = 5) -> Array:
    """Find the least certain superpixels that lie apart.

    Parameters
    ----------
    result
        A prediction.
    count
        The most places to give.

    Returns
    -------
    ndarray
        Pixel indices of shape (n, 2) or (n, 3), the least certain first.
    """
    regions = result.explanation.regions
    wrong = pixel_uncertainty(result)
    flat = regions.ravel()
    areas = np.bincount(flat)
    # The median area in the divisor keeps slivers along a border from coming first.
    scores = np.bincount(flat, wrong.ravel()) / np.maximum(areas, np.median(areas))
    places: list[Array] = []
    while len(places) < count and scores.max() >= _LEAST_UNCERTAINTY:
        pixels = np.column_stack(np.unravel_index(np.flatnonzero(flat == scores.argmax()), regions.shape))
        own = wrong[tuple(pixels.T)]
        pixels = pixels[own >= min(own.mean(), own.max())]  # rounding can put a mean above the largest
        place = pixels[np.square(pixels - pixels.mean(axis=0)).sum(axis=1).argmin()]
        places.append(place)
        reach = round(_APART * float(np.median(areas)) ** (1 / regions.ndim))
        scores[regions[tuple(slice(max(at - reach, 0), at + reach + 1) for at in place)]] = 0
    return np.array(places, int).reshape(-1, regions.ndim)
