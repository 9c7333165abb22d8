"""From the vote in a patch's cells to pixels: the model and the object's own colours place the border."""

import numpy as np
from scipy import ndimage

from ...image import Array
from . import networks
from .patch import OutlineInputs, Patch, likeness, steepness
from .prompt import Prompt
from .shapes import Piece, bent, clicked_parts, resampled, signed_depth

_LEAST_SHARE = 0.03  # of the blurred vote; a pixel with less is out, and one that lacks no more is in
_MARGIN = 4  # cells
_SETTLED = 4.0  # log odds
_BEND = 0.2  # widths
_OVERSHOOT = 0.6
_MOST_PIXELS = 25_000  # that are judged one by one; a larger object is judged at every few


def sharpened(inputs: OutlineInputs, z: int, prompt: Prompt, patch: Patch, votes: Array, with_sam: bool) -> Piece:
    """The outline in one slice. It is never empty."""
    rows, columns, scores, cues = border_cues(inputs, z, patch, votes, with_sam)
    scores[scores == 0] = networks.scores("border", cues).clip(-_SETTLED, _SETTLED)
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


def border_cues(inputs: OutlineInputs, z: int, patch: Patch, votes: Array, with_sam: bool) -> tuple[Array, ...]:
    """The rows and columns of pixels around the object, their scores, and measurements on those whose score is 0."""
    shares = votes[0]
    cells = np.vstack([np.argwhere(shares > _LEAST_SHARE), patch.inside])
    low = patch.origin + np.maximum(cells.min(axis=0) - _MARGIN, 0) * patch.step
    high = np.minimum(patch.origin + (cells.max(axis=0) + _MARGIN + 1) * patch.step, [s.stop for s in patch.window])
    stride = np.ceil(np.sqrt(np.prod(high - low) / _MOST_PIXELS))
    rows, columns = (
        np.unique([*range(start, stop, int(stride)), stop - 1]) for start, stop in zip(low, high, strict=True)
    )
    places = _cells(patch, rows, columns)
    fine, near, far = (resampled(ndimage.gaussian_filter(shares, sigma), *places) for sigma in (0.5, 1.2, 2.5))
    scores = np.where(np.abs(far - 0.5) > 0.5 - _LEAST_SHARE, np.sign(far - 0.5) * _SETTLED, 0)
    is_open = scores == 0

    planes = ndimage.gaussian_filter(inputs.image.planes[:, z, rows[:, np.newaxis], columns], (0, 0.7, 0.7))
    sides = (near > 0.5) & (far < 0.95), (near < 0.5) & (far > 0.02)
    own = np.tanh(likeness(planes, *sides) / 2)
    inner, outer = (planes[:, side].sum(axis=1) / max(side.sum(), 1) for side in sides)
    # From -1 at the colour outside the border to 1 at that inside it.
    tone = np.tensordot(inner - outer, planes - (inner + outer).reshape(-1, 1, 1) / 2, 1)
    tone = np.tanh(2 * tone / (np.square(inner - outer).sum() + 1e-4))
    cell = patch.step / stride
    blurred = ndimage.gaussian_filter(tone, 2.5 * cell, truncate=2.5)
    edges = ndimage.gaussian_filter(steepness(planes), cell)
    edges /= edges[is_open].sum() / max(is_open.sum(), 1) + 1e-6
    # Positive where the nearest edge lies farther out.
    snap = -np.add(
        *(
            np.prod(
                [ndimage.correlate1d(part, [-cell, 0, cell], axis, mode="nearest") for part in (edges, far)], axis=0
            )
            for axis in (0, 1)
        )
    )
    odds = np.tanh(inputs.odds[z, rows[:, np.newaxis], columns].astype(np.float32) / 2)
    coarse = [*ndimage.gaussian_filter(votes[1:], (0, 0.7, 0.7)), *_click_cues(patch)]
    maps = [fine, near, far, own, tone, blurred, edges, snap, odds, *(resampled(part, *places) for part in coarse)]
    fit = np.mean(odds[is_open] * np.sign(near[is_open] - 0.5)) if is_open.any() else 0
    facts = [with_sam, patch.earlier is None, len(patch.inside) + len(patch.outside) > 1, fit, np.log(patch.width)]
    cues = [part[is_open] for part in maps] + [np.full(is_open.sum(), fact) for fact in facts]
    return rows, columns, scores, np.array(cues, np.float32).T


def _click_cues(patch: Patch) -> list[Array]:
    """The earlier outline, how the clicks would bend it, and how near they are."""
    earlier = patch.expected if patch.earlier is None else patch.earlier
    bends = [bent(earlier, patch.inside, patch.outside, reach * patch.width, 1) for reach in (0.2, 0.7)]
    depths = [np.tanh(depth / (0.1 * patch.width)) for depth in (earlier, *bends)]
    nearness = [np.exp(-patch.distance_to(own) / (0.25 * patch.width)) for own in (patch.inside[1:], patch.outside)]
    return [depths[0], *(depth - depths[0] for depth in depths[1:]), *nearness]


def _cells(patch: Patch, *pixels: Array) -> list[Array]:
    """Rows and columns of the image, as places in the patch."""
    return [(at - start + 0.5) / patch.step - 0.5 for at, start in zip(pixels, patch.origin, strict=True)]
