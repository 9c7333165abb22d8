"""Candidate masks for a patch, from the user's model and the image alone."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...image import Array
from ...regions._cut import minimum_cut
from ...regions._graph import RegionGraph
from .._potentials.smooth import smooth_costs
from .patch import Patch, likeness
from .shapes import bent

KINDS = "object", "level", "lobe", "cut", "ring", "colour", "earlier", "bent", "sam", "sam in box"
CERTAIN = 1e6
_RAYS = 48
_RADII = np.geomspace(0.12, 2.2, 64)  # widths
_TURNS = np.arange(-3, 4)  # radii, from one ray to the next
_STIFFNESS = 0.25


class Proposal(NamedTuple):
    """A mask of a patch's cells. SAM gives its own a `rating`, and their border has some `firmness`."""

    mask: Array
    kind: str
    rating: float = 0
    firmness: float = 0


def own_proposals(patch: Patch) -> list[Proposal]:
    """No one kind suits every object, so the vote is offered several."""
    fields = [patch.likeness]
    if patch.is_trained:
        fields += [patch.odds, (patch.odds + patch.likeness) / 2]
    return [*_pieces(patch, fields), *_cuts(patch, fields), *_rings(patch, fields), *_colours(patch), *_bends(patch)]


def _bends(patch: Patch) -> list[Proposal]:
    """The earlier outline, and the same with its border moved past the clicks."""
    if patch.earlier is None:
        return []
    found = [Proposal(patch.earlier > 0, "earlier")]
    for reach in (0.15, 0.4, 1.2) if len(patch.inside) + len(patch.outside) > 1 else ():
        depth = bent(patch.earlier, patch.inside, patch.outside, reach * patch.width, 0.8)
        found.append(Proposal(depth > 0, "bent", reach))
    return found


def _colours(patch: Patch) -> list[Proposal]:
    """What has the colour of the first click. These do not depend on the model or on an earlier outline."""
    smooth = ndimage.gaussian_filter(patch.smooth, (0, 1, 1))
    unlike = np.linalg.norm(smooth - np.median(smooth[:, patch.core], axis=1).reshape(-1, 1, 1), axis=0)
    usual = np.quantile(unlike[patch.expected > -patch.width / 2], 0.75)
    masks = [unlike < share * usual for share in (0.35, 0.65)]
    if len(patch.outside):
        refused = patch.distance_to(patch.outside) <= max(0.08 * patch.width, 1.5)
        masks.append(likeness(smooth, patch.core, refused) > 0)
        masks.append(masks[-1] & (patch.expected > 0))
    return [Proposal(patch.clicked_parts(mask), "colour") for mask in masks]


def _pieces(patch: Patch, fields: list[Array]) -> list[Proposal]:
    """The model's objects under the clicks and the fields' level sets, each whole and parted at its waists."""
    ids = patch.objects[tuple(patch.inside.T)]
    found = [Proposal(np.isin(patch.objects, ids[ids > 0]), "object")]
    for field in fields:
        smooth = ndimage.gaussian_filter(field, 1)
        found += [Proposal(patch.clicked_parts(smooth > level), "level") for level in (-1, 1)]
    found = [proposal for proposal in found if proposal.mask.any()]
    return found + [Proposal(_lobe(patch, proposal.mask), "lobe") for proposal in found]


def _lobe(patch: Patch, mask: Array) -> Array:
    """The cells that are nearer to the clicked cores of a mask than to its other cores and to the outside points."""
    (box,) = ndimage.find_objects(mask.view(np.uint8))
    depth = np.zeros(patch.shape, np.float32)
    depth[box] = ndimage.distance_transform_edt(np.pad(mask[box], 1))[1:-1, 1:-1]
    level = 0.7 * min(depth[tuple(patch.inside.T)].max(), patch.width / 2)
    cores = (depth > level) & (patch.distance < patch.distance_to(patch.outside))
    cores[tuple(patch.inside.T)] = True
    own = patch.clicked_parts(cores)
    seeds = (depth > level) | own
    seeds[tuple(patch.outside.T)] = True
    away, nearest = ndimage.distance_transform_edt(~seeds[box], return_indices=True)
    lobe = np.zeros_like(mask)
    lobe[box] = mask[box] & own[box][tuple(nearest)] & (away <= 1.5 * level + 1)
    return lobe


def _cuts(patch: Patch, fields: list[Array]) -> list[Proposal]:
    """Minimum cuts of the superpixel graph, in which the clicks' pull fades over several distances."""
    regions = np.unique(patch.regions, return_inverse=True)[1].reshape(patch.shape)
    graph = RegionGraph(regions[np.newaxis])
    costs = 6 * smooth_costs(graph, graph.means(np.stack([*patch.smooth, patch.odds])[:, np.newaxis]), by_border=True)
    repulsion = 4 * np.exp(-patch.distance_to(patch.outside) / (0.4 * patch.width))
    depth, against, *means = graph.means(np.stack([patch.expected, repulsion, *fields])[:, np.newaxis]).T
    found = []
    for field in means:
        for reach in (0.0, 0.5, 1.5):
            margin = field / 2 + 2 * (depth / patch.width + reach) / (reach + 0.4) - against
            margin[regions[tuple(patch.outside.T)]] = -CERTAIN
            margin[regions[tuple(patch.inside.T)]] = CERTAIN
            found.append(Proposal(patch.clicked_parts(minimum_cut(margin, graph.edges, costs)[regions]), "cut"))
    return found


def _rings(patch: Patch, fields: list[Array]) -> list[Proposal]:
    """The best closed curves around the clicks, for several kinds of border and several sizes."""
    centre, stretch = _ellipse(patch)
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    radii = _RADII * patch.width
    directions = stretch @ np.array([np.sin(angles), np.cos(angles)])
    places = centre.reshape(2, 1, 1) + directions[..., np.newaxis] * radii
    is_beyond = ((places < 0) | (places > np.reshape(patch.shape, (2, 1, 1)) - 1)).any(axis=0)

    def sampled(values: Array) -> Array:
        return ndimage.map_coordinates(values, places, order=1, mode="nearest")

    def fall(values: Array) -> Array:
        slope = -np.gradient(sampled(values), radii, axis=1)
        return slope / (np.abs(slope).mean() + 1e-6)

    grey = fall(patch.smooth.mean(axis=0))
    falls = [fall(ndimage.gaussian_filter(field, 1)) for field in fields[:2]]
    borders = [grey, -grey, sampled(patch.edges), *falls]
    borders.append((borders[2] + sum(falls)) / (1 + len(falls)))
    gains = 3 * np.tanh(np.array(borders) / 3)
    gains[:, is_beyond] = 0
    gains[:, is_beyond & ~np.roll(is_beyond, 1, axis=1)] = 1.5  # an object may end with the image
    usual = [0.35, 0.65, 1.2] if patch.earlier is None else [0.4, 0.56, 0.8]
    sizes = -np.square(np.log(_RADII / np.array(usual)[:, np.newaxis])) * (1 if patch.earlier is None else 4)
    gains = (gains[:, np.newaxis] + sizes[:, np.newaxis]).reshape(-1, _RAYS, len(radii))
    for points, sign in ((patch.inside, 1), (patch.outside, -1)):
        for y, x in np.linalg.solve(stretch, (points - centre).T).T.tolist():
            ray = round(np.arctan2(y, x) / (2 * np.pi) * _RAYS) % _RAYS
            gains[:, ray, sign * (radii - np.hypot(y, x)) < 0.3] -= 100

    curves = radii[_best_curves(gains)].astype(np.float32)
    curves = ndimage.gaussian_filter1d(np.repeat(curves, 4, axis=1), 3, axis=1, mode="wrap")
    y, x = np.tensordot(np.linalg.inv(stretch), patch.grid - centre.reshape(2, 1, 1), 1).astype(np.float32)
    rays = np.rint(np.arctan2(y, x) / (2 * np.pi) * 4 * _RAYS + 1.5).astype(int) % (4 * _RAYS)
    return [Proposal(mask, "ring") for mask in curves[:, rays] > np.hypot(y, x)]


def _ellipse(patch: Patch) -> tuple[Array, Array]:
    """The middle of the expected shape, and the matrix that stretches a circle to it without changing its area."""
    cells = np.vstack([np.argwhere(patch.expected > 0), patch.inside])
    if patch.earlier is None:
        return patch.inside.mean(axis=0), np.eye(2)
    variances, axes = np.linalg.eigh(np.cov(cells.T, bias=True) + np.eye(2))
    return cells.mean(axis=0), axes * np.sqrt(variances / np.sqrt(variances.prod()))


def _best_curves(gains: Array) -> Array:
    """For (curve, ray, radius) gains, each ray's radius. Going round twice lets the middle lap close by itself."""
    count, rays, radii = gains.shape
    reach = int(_TURNS.max())
    totals = np.full((2 * rays + 1, count, radii + 2 * reach), -np.inf, np.float32)
    totals[0, :, reach:-reach] = 0
    bends = (_STIFFNESS * np.abs(_TURNS) ** 1.5).astype(np.float32)
    before = np.lib.stride_tricks.sliding_window_view(totals, radii, axis=2)
    for ray in range(2 * rays):
        totals[ray + 1, :, reach:-reach] = (before[ray] - bends[:, np.newaxis]).max(axis=1) + gains[:, ray % rays]
    path = np.empty((2 * rays, count), int)
    path[-1] = totals[-1].argmax(axis=1) - reach
    for ray in range(2 * rays - 1, 0, -1):
        path[ray - 1] = path[ray] + _TURNS[(before[ray, np.arange(count), :, path[ray]] - bends).argmax(axis=1)]
    return np.roll(path[rays // 2 : rays // 2 + rays], rays // 2, axis=0).T
