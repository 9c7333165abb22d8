"""From the vote in a patch's cells to pixels: the model and the object's own colours place the border."""

import numpy as np
from scipy import ndimage

from ...image import Array
from .patch import Patch, Reading, likeness
from .prompt import Prompt
from .shapes import Piece, bent, clicked_parts, resampled, signed_depth
from .vote import constants

_LEAST_SHARE = 0.03  # of the vote; a pixel with less is never in
_MARGIN = 4  # cells
_BEND = 0.2  # widths
_OVERSHOOT = 0.6
_MOST_PIXELS = 25_000  # that are judged one by one; a larger object is judged at every few


def sharpened(reading: Reading, z: int, prompt: Prompt, patch: Patch, shares: Array, with_sam: bool) -> Piece:
    """The outline in one slice. It is never empty."""
    rows, columns, cues = border_cues(reading, z, patch, shares)
    scores = np.tensordot(constants()["border"][int(with_sam)], cues, 1)
    scores = np.where(cues[1] < _LEAST_SHARE - 0.5, np.minimum(scores, -1), scores)
    low, high = np.array([[rows[0], columns[0]], [rows[-1], columns[-1]]])
    seeds = prompt.seeds - low
    outside = prompt.outside[((prompt.outside >= low) & (prompt.outside <= high)).all(axis=1)] - low
    places = [np.interp(np.arange(at[0], at[-1] + 1), at, np.arange(len(at))) for at in (rows, columns)]
    mask = clicked_parts(resampled(scores, *places) > 0, seeds)
    if not mask[tuple(seeds.T)].all() or mask[tuple(outside.T)].any():
        inner, outer = (
            np.rint([at[part] for at, part in zip(places, points.T, strict=True)]).astype(int).T
            for points in (seeds, outside)
        )
        depth = signed_depth(mask[np.ix_(rows - low[0], columns - low[1])])
        reach = _BEND * patch.width * patch.step * len(rows) / len(mask)
        mask = resampled(bent(depth, inner, outer, reach, _OVERSHOOT), *places) > 0
        mask[tuple(seeds.T)] = True
        mask &= clicked_parts(mask, seeds)  # a hole that the user has clicked stays
    if prompt.box is not None:
        (top, left), (bottom, right) = np.maximum(prompt.box - low, 0)
        mask[:top] = mask[bottom + 1 :] = mask[:, :left] = mask[:, right + 1 :] = False
    return Piece(low, mask)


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
    near, far = (resampled(ndimage.gaussian_filter(shares, sigma), *places) for sigma in (0.7, 2))
    pixels = np.ix_(rows, columns)
    planes = ndimage.gaussian_filter(reading.image.planes[:, z][:, *pixels], (0, 0.8, 0.8))
    own = ndimage.gaussian_filter(likeness(planes, near > 0.6, (near < 0.4) & (far > 0.02)), 1)
    odds = reading.odds[z][pixels].astype(np.float32)
    doubt = 4 * far * (1 - far)
    cues = [np.ones_like(near), near - 0.5, far - 0.5, doubt, doubt * np.tanh(own / 2), doubt * np.tanh(odds / 2)]
    return rows, columns, np.array(cues, np.float32)


def _cells(patch: Patch, *pixels: Array) -> list[Array]:
    """Rows and columns of the image, as places in the patch."""
    return [(at - start + 0.5) / patch.step - 0.5 for at, start in zip(pixels, patch.origin, strict=True)]
