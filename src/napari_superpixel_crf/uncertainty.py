"""How far a model and its results can be trusted, where to look first, and where one more stroke would settle most."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._parallel import together
from .crf._doubt import OBJECT_WEIGHTS, PLACE_WEIGHTS, Doubts
from .crf._held_out import held_out_of
from .crf.localizer import Localizer
from .crf.result import Result
from .errors import InputError
from .image import Array

_PLAUSIBLE = 0.1  # the risk from which a place without an object is worth a look
_LEAST_AREA = 0.001  # of the image; without it, the faint doubt over an empty field would be divided by itself
_LEAST_UNCERTAINTY = 0.1
_APART = 4  # superpixel widths between two suggestions


class Stop(NamedTuple):
    """One place to look at in a review.

    Attributes
    ----------
    point
        The index of a pixel inside it.
    id
        The object's id, or 0 where an object may have been missed.
    risk
        From 0 to 1: about how often such a place is a mistake.
    """

    point: tuple[int, ...]
    id: int
    risk: float


def review_order(result: Result, reviewed: ArrayLike | None = None) -> list[Stop]:
    """List the objects, and the places where one may have been missed, with the likeliest mistake first.

    Parameters
    ----------
    result
        A prediction, with or without edits.
    reviewed
        A boolean mask of the image's spatial shape. Objects that lie wholly in it are left out, and so are places.

    Returns
    -------
    list of Stop

    Raises
    ------
    InputError
        If `reviewed` has another shape than the result.
    """
    shape = result.objects.shape
    done = None if reviewed is None else np.asarray(reviewed, bool)
    if done is not None and done.shape != shape:
        raise InputError(f"The reviewed mask has shape {done.shape} and the result {shape}; use the same image.")
    doubts = Doubts(result.objects, result.probability)
    objects, places = together(lambda: doubts.objects, lambda: doubts.places(done))
    place_risks = places.risks(PLACE_WEIGHTS)
    risks = np.append(objects.risks(OBJECT_WEIGHTS), place_risks)
    is_open = np.full(len(objects.ids), True) if done is None else ~doubts.lie_in(done)
    rows = np.flatnonzero(np.append(is_open, place_risks >= _PLAUSIBLE))
    rows = rows[np.argsort(-risks[rows], kind="stable")]
    points = np.column_stack(np.unravel_index(np.append(objects.points, places.points)[rows], shape))
    ids = np.append(objects.ids.astype(int), places.ids)[rows]
    return list(map(Stop, map(tuple, points.tolist()), ids.tolist(), risks[rows].tolist()))


def held_out_score(model: Localizer) -> float | None:
    """Score a model on painted pixels that the scoring experts were not trained on.

    Corrections lie in the hardest places, so the scores of two trainings on other strokes cannot be compared.

    Parameters
    ----------
    model
        As `Localizer.fit` left it.

    Returns
    -------
    float or None
        From 0 to 1. With full masks it is the pixel accuracy on them. Otherwise it is the share of painted pixels that
        are right, in which objects count as much as background. None if the model is untrained or was loaded from a
        file, or if the objects or the background have only one stroke.
    """
    held_out = held_out_of(model)
    return held_out.score if held_out else None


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
        From 0 (no doubt) to 1. It grows with the doubt about the pixels and about the objects, and is no error rate.
    """
    wrong = pixel_uncertainty(result)
    mask = result.mask
    area = np.count_nonzero(mask)
    # Squares keep a faint haze over the background from outweighing the few places in real doubt.
    squares = np.square(wrong)
    union = area + squares.sum(where=~mask, dtype=float)
    of_pixels = float(squares.sum(dtype=float) / max(union, _LEAST_AREA * mask.size))
    if not area:
        return of_pixels
    doubts = Doubts(result.objects, result.probability)
    places = doubts.places()
    missed = places.risks(PLACE_WEIGHTS) @ places.areas
    of_objects = (doubts.objects.risks(OBJECT_WEIGHTS) @ doubts.objects.areas + missed) / (area + missed)
    return float(np.cbrt(of_pixels * of_objects * wrong.sum(where=mask, dtype=float) / area))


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
