"""How much each proposal counts. A small network scores what can be measured on it, whatever the image shows."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ...image import Array
from . import networks
from .patch import SURE, Patch, steepness
from .proposals import KINDS, Proposal

_BOX_WEIGHT = 10.0  # for filling the user's box


def vote(patch: Patch, proposals: Sequence[Proposal]) -> Array:
    """For each cell, the weighted share of the proposals that hold it.

    Two further maps show what the own proposals and SAM's say, of those that are close to the outcome.
    """
    masks = np.array([proposal.mask for proposal in proposals])
    if patch.box is not None:
        low, high = patch.box[..., np.newaxis, np.newaxis]
        masks &= ((patch.grid >= low) & (patch.grid <= high)).all(axis=0)
    scores = networks.scores("vote", measured(patch, proposals, masks))
    if patch.box is not None:
        spans = masks.any(axis=2).sum(axis=1) * masks.any(axis=1).sum(axis=1)
        scores += _BOX_WEIGHT * spans / np.prod(patch.box[1] - patch.box[0] + 1)
    weights = np.exp(scores - scores.max())
    flat = masks.reshape(len(masks), -1).astype(np.float32)
    shares = weights / weights.sum() @ flat
    hits = flat @ shares
    closeness = (hits / (flat.sum(axis=1) + shares.sum() - hits + 1)) ** 6 + 1e-9
    by_sam = np.array([proposal.kind in KINDS[-2:] for proposal in proposals])
    views = [closeness * side @ flat / closeness[side].sum() if side.any() else shares for side in (~by_sam, by_sam)]
    return np.array([shares, *views], np.float32).reshape(3, *patch.shape)


def measured(patch: Patch, proposals: Sequence[Proposal], masks: Array) -> Array:
    """A row of numbers for each proposal. None has a unit, or says whether objects are bright or dark."""
    count = len(masks)
    grown = _grown(masks)
    shrunk = ~_grown(~masks)
    whole, inner, outer, around = (
        part.reshape(count, -1).astype(np.float32)
        for part in (masks, masks & ~shrunk, grown & ~masks, _grown(_grown(grown)) & ~grown)
    )
    y, x = (patch.grid - patch.inside[0].reshape(2, 1, 1)) / patch.width
    cues = [
        patch.odds / SURE,
        patch.odds > 0,
        patch.likeness / SURE,
        np.log1p(patch.edges),
        patch.edges > 1,
        steepness(ndimage.gaussian_filter(patch.odds, 1)[np.newaxis]),
    ]
    colours = patch.smooth / (patch.smooth.std(axis=(1, 2)).mean() + 1e-3) / np.sqrt(len(patch.smooth))
    table = np.array([*cues, y, x, y * y, x * x, y * x, np.square(colours).sum(axis=0), *colours], np.float32)
    table = table.reshape(len(table), -1).T
    sizes = np.array([part.sum(axis=1) for part in (whole, inner, outer, around)]) + 1
    means = np.array([part @ table for part in (whole, inner, outer, around)]) / sizes[..., np.newaxis]
    cue, moments, square, colour = np.split(means, [len(cues), len(cues) + 5, len(cues) + 6], axis=2)
    area = sizes[0]

    spreads = np.sqrt(np.maximum(square[..., 0] - np.square(colour).sum(axis=2), 0))
    steps = [np.linalg.norm(colour[one] - colour[other], axis=1) for one, other in ((0, 3), (1, 2), (0, 1), (2, 3))]
    shared = whole @ whole.T
    overlaps = shared / (area + area[:, np.newaxis] - shared)
    np.fill_diagonal(overlaps, 0)
    kinds = np.array([[proposal.kind == kind for proposal in proposals] for kind in KINDS])
    columns = [
        *kinds,
        *((overlaps * kind).max(axis=1) for kind in kinds),
        overlaps.mean(axis=1),
        (overlaps**4).mean(axis=1),
        [proposal.rating for proposal in proposals],
        [proposal.firmness for proposal in proposals],
        *cue[0].T,
        *((cue[1] + cue[2]) / 2).T,
        *cue[3].T,
        *(cue[1] - cue[2]).T[:3],
        *np.log(0.05 + np.array([*steps, spreads[0], spreads[3]])),
        *_shapes(patch, moments[0], area, sizes[1] + sizes[2]),
        *_against_earlier(patch, masks),
        masks[:, patch.open_edge].any(axis=1),
        1 - masks[:, *patch.inside.T].mean(axis=1),
        1 - shrunk[:, *patch.inside.T].mean(axis=1),
        masks[:, *patch.outside.T].any(axis=1),
        grown[:, *patch.outside.T].any(axis=1),
        *np.outer(
            [patch.is_trained, patch.earlier is None, len(patch.inside) > 1, len(patch.outside) > 0, kinds[-2:].any()],
            np.ones(count),
        ),
    ]
    return np.array(columns, np.float32).T


def _shapes(patch: Patch, moments: Array, area: Array, border: Array) -> list[Array]:
    """Size, roundness, and where the clicks lie in the ellipse that has a mask's moments."""
    y, x, yy, xx, yx = moments.astype(float).T
    cell = patch.width**-2 / 4
    yy, xx, yx = yy - y * y + cell, xx - x * x + cell, yx - y * x
    determinant = np.maximum(yy * xx - yx * yx, cell**2)

    def radii(points: Array) -> Array:
        down, across = ((points - patch.inside[0]) / patch.width).T[..., np.newaxis] - np.array([[y], [x]])
        return np.sqrt(np.maximum(down**2 * xx + across**2 * yy - 2 * down * across * yx, 0) / determinant) / 2

    size = np.log(area / patch.width**2)
    inside = radii(patch.inside).clip(0, 2)
    return [
        size,
        np.abs(size),
        np.log(area / patch.usual_width**2),
        np.abs(np.log(area / patch.usual_width**2)),
        np.log(border / np.sqrt(area)),
        size - np.log(4 * np.pi * np.sqrt(determinant)),
        np.log((yy + xx) / np.sqrt(determinant)),
        inside[0],
        inside.max(axis=0),
        radii(patch.outside).min(axis=0, initial=2),
    ]


def _against_earlier(patch: Patch, masks: Array) -> list[Array]:
    """The largest miss of the earlier outline, and how much deeper than that each mask says that it was wrong."""
    if patch.earlier is None:
        return [np.zeros(len(masks))] * 3
    misses = np.concatenate([-patch.earlier[*patch.inside.T], patch.earlier[*patch.outside.T], [0]])
    changes = (masks != (patch.earlier > 0)).reshape(len(masks), -1) * np.abs(patch.earlier).ravel()
    excess = np.log((changes.max(axis=1) + 1) / (2 * misses.max() + 1)) * (misses.max() > 0)
    return [np.full(len(masks), np.log(0.02 + misses.max() / patch.width)), excess, np.abs(excess)]


def _grown(masks: Array) -> Array:
    """Each of (n, y, x) masks, with the four neighbours of its cells."""
    grown = masks.copy()
    grown[:, 1:] |= masks[:, :-1]
    grown[:, :-1] |= masks[:, 1:]
    grown[..., 1:] |= masks[..., :-1]
    grown[..., :-1] |= masks[..., 1:]
    return grown
