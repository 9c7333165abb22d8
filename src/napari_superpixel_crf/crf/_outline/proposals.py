"""Candidate masks for a patch, from the user's model and the image alone."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...image import Array
from ...regions._graph import RegionGraph
from .._cut import minimum_cut
from .._potentials.smooth import smooth_costs
from .patch import Patch

KINDS = "object", "level", "lobe", "cut", "ring", "sam", "sam in box"
CERTAIN = 1e6
_RAYS = 48
_RADII = np.geomspace(0.1, 2.5, 48)  # widths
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
    return [*_pieces(patch, fields), *_cuts(patch, fields), *_rings(patch, fields)]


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
    distance, against, *means = graph.means(np.stack([patch.distance, repulsion, *fields])[:, np.newaxis]).T
    found = []
    for field in means:
        for reach in (0.5, 1.0, 2.0):
            margin = field / 2 + 2 * (1 - distance / (reach * patch.width)) - against
            margin[regions[tuple(patch.outside.T)]] = -CERTAIN
            margin[regions[tuple(patch.inside.T)]] = CERTAIN
            found.append(Proposal(patch.clicked_parts(minimum_cut(margin, graph.edges, costs)[regions]), "cut"))
    return found


def _rings(patch: Patch, fields: list[Array]) -> list[Proposal]:
    """The best closed curves around the clicks, for several kinds of border and several sizes."""
    centre = (patch.inside[0] + patch.inside.mean(axis=0)) / 2
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    radii = _RADII * patch.width
    places = centre.reshape(2, 1, 1) + np.array([np.sin(angles), np.cos(angles)])[..., np.newaxis] * radii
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
    sizes = -np.square(np.log(_RADII / np.array([[0.35], [0.65], [1.2]])))
    gains = (gains[:, np.newaxis] + sizes[:, np.newaxis]).reshape(-1, _RAYS, len(radii))
    for points, sign in ((patch.inside, 1), (patch.outside, -1)):
        for y, x in (points - centre).tolist():
            ray = round(np.arctan2(y, x) / (2 * np.pi) * _RAYS) % _RAYS
            gains[:, ray, sign * (radii - np.hypot(y, x)) < 1] -= 100

    curves = radii[_best_curves(gains)].astype(np.float32)
    curves = ndimage.gaussian_filter1d(np.repeat(curves, 4, axis=1), 3, axis=1, mode="wrap")
    y, x = patch.grid - centre.reshape(2, 1, 1).astype(np.float32)
    rays = np.rint(np.arctan2(y, x) / (2 * np.pi) * 4 * _RAYS + 1.5).astype(int) % (4 * _RAYS)
    return [Proposal(mask, "ring") for mask in curves[:, rays] > np.hypot(y, x)]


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
