"""From the vote in a patch's cells to pixels: the model and the object's own colours place the border."""

import numpy as np
from scipy import ndimage

from ...image import Array
from .patch import Patch, Reading, clicked_parts, likeness
from .prompt import Prompt
from .vote import constants

_LEAST_SHARE = 0.03  # of the vote; a pixel with less is never in
_MARGIN = 3  # cells
_MOST_PIXELS = 40_000  # that are judged one by one; a larger object is judged at every few


def sharpened(reading: Reading, z: int, prompt: Prompt, patch: Patch, shares: Array, with_sam: bool) -> Array:
    """The mask of one slice."""
    shares = _obeying(patch, shares)
    rows, columns, cues = border_cues(reading, z, patch, shares)
    scores = np.tensordot(constants()["border"][int(with_sam)], cues, 1)
    scores = np.where(cues[1] < _LEAST_SHARE - 0.5, np.minimum(scores, -1), scores)
    mask = np.zeros(reading.odds.shape[1:], bool)
    low = np.array([rows[0], columns[0]])
    found = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    places = (np.interp(np.arange(at[0], at[-1] + 1), at, np.arange(len(at))) for at in (rows, columns))
    found[:] = _resampled(scores, *places) > 0
    if prompt.box is not None:
        (top, left), (bottom, right) = prompt.box
        mask[:top] = mask[bottom + 1 :] = mask[:, :left] = mask[:, right + 1 :] = False
    mask[tuple(prompt.inside.T)] = True
    if len(prompt.inside):
        found[:] = clicked_parts(found, prompt.inside - low)
    # A hole stays only where the user has clicked into it.
    holes = patch.outside[shares[tuple(patch.outside.T)] < 0.5]
    if len(holes) and mask[tuple(prompt.outside.T)].any():
        gaps = ndimage.label(~(_resampled(shares, *_cells(patch, *_spans(low, found.shape))) > 0.5))[0]
        within = prompt.outside[mask[tuple(prompt.outside.T)]] - low
        found &= ~np.isin(gaps, np.setdiff1d(gaps[tuple(within.T)], [0]))
    return mask


def border_cues(reading: Reading, z: int, patch: Patch, shares: Array) -> tuple[Array, Array, Array]:
    """Rows and columns of pixels around the object, and the (cue, row, column) values whose weighted sum decides."""
    cells = np.vstack([np.argwhere(shares > _LEAST_SHARE), patch.inside])
    low = patch.origin + np.maximum(cells.min(axis=0) - _MARGIN, 0) * patch.step
    high = np.minimum(patch.origin + (cells.max(axis=0) + _MARGIN + 1) * patch.step, [s.stop for s in patch.window])
    stride = np.ceil(np.sqrt(np.prod(high - low) / _MOST_PIXELS))
    rows, columns = (
        np.unique([*range(start, stop, int(stride)), stop - 1]) for start, stop in zip(low, high, strict=True)
    )
    places = _cells(patch, rows, columns)
    near, far = (_resampled(ndimage.gaussian_filter(shares, sigma), *places) for sigma in (0.7, 2))
    pixels = np.ix_(rows, columns)
    planes = ndimage.gaussian_filter(reading.image.planes[:, z][:, *pixels], (0, 0.8, 0.8))
    own = ndimage.gaussian_filter(likeness(planes, near > 0.6, (near < 0.4) & (far > 0.02)), 1)
    odds = reading.odds[z][pixels].astype(np.float32)
    doubt = 4 * far * (1 - far)
    cues = [np.ones_like(near), near - 0.5, far - 0.5, doubt, doubt * np.tanh(own / 2), doubt * np.tanh(odds / 2)]
    return rows, columns, np.array(cues, np.float32)


def _obeying(patch: Patch, shares: Array) -> Array:
    """A click that the vote is against turns its surroundings, the farther the deeper it lies in the mistake."""
    shares = shares.copy()
    for points, others, wanted in ((patch.inside, patch.outside, 1), (patch.outside, patch.inside, 0)):
        for point in points:
            miss = abs(wanted - shares[tuple(point)])
            if miss > 0.3:
                distance = patch.distance_to(point[np.newaxis])
                to_others = patch.distance_to(others)
                depth = distance[np.abs(wanted - shares) < 0.3].min(initial=patch.width / 2)
                pull = np.exp(-np.square(distance / (depth + 0.1 * patch.width + 1))) * (distance <= to_others)
                shares += pull * (wanted - shares)
    return shares


def _spans(low: Array, shape: tuple[int, ...]) -> list[Array]:
    return [np.arange(start, start + length) for start, length in zip(low, shape, strict=True)]


def _cells(patch: Patch, *pixels: Array) -> list[Array]:
    """Rows and columns of the image, as places in the patch."""
    return [(at - start + 0.5) / patch.step - 0.5 for at, start in zip(pixels, patch.origin, strict=True)]


def _resampled(values: Array, *places: Array) -> Array:
    """Linear interpolation at rows and columns."""
    for at in places:
        at = at.clip(0, len(values) - 1)
        below = at.astype(int)
        share = (at - below).astype(np.float32)[:, np.newaxis]
        values = (values[below] * (1 - share) + values[np.minimum(below + 1, len(values) - 1)] * share).T
    return values
