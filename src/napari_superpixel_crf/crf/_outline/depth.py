"""From an outline in the clicked slices to an object in the volume, by a cut of the supervoxel graph."""

import numpy as np
from scipy import ndimage

from ...image import Array
from ...regions._cut import minimum_cut
from ...regions._graph import RegionGraph
from .._potentials.smooth import smooth_costs
from .patch import SURE, OutlineInputs, likeness
from .prompt import Prompt
from .proposals import CERTAIN

_REACH = 2.5  # radii of the outline, in depth
_MOST_VOXELS = 300_000  # that are judged one by one


def deepened(inputs: OutlineInputs, prompt: Prompt, flat: Array) -> Array:
    """`flat` is the (z, y, x) mask with only the clicked slices outlined. They stay as they are."""
    if not flat.any():
        return flat
    (held,) = ndimage.find_objects(flat.view(np.uint8))
    areas = flat[held].sum(axis=(1, 2))
    radius = np.sqrt(areas.max() / np.pi)
    voxel = np.array(inputs.superpixels.voxel)
    margins = np.ceil(np.array([_REACH, 0.6, 0.6]) * radius / voxel).astype(int) + 1
    low = np.maximum([side.start for side in held] - margins, 0)
    high = np.minimum([side.stop for side in held] + margins, flat.shape)
    if prompt.box is not None and prompt.box[0, 0] < prompt.box[1, 0]:
        low, high = prompt.box[0], prompt.box[1] + 1
    step = int(np.ceil(np.sqrt(np.prod(high - low) / _MOST_VOXELS)))
    box = tuple(map(slice, low, high, (1, step, step)))
    known = flat[box]
    is_outlined = np.asarray(known.any(axis=(1, 2)))
    if not is_outlined.any():
        return flat
    beside = ~known & is_outlined[:, np.newaxis, np.newaxis]
    outside = prompt.outside[((prompt.outside >= low) & (prompt.outside < high)).all(axis=1)]
    barred = tuple(((outside - low) // (1, step, step)).T)

    planes = inputs.superpixels.planes[(slice(None), *box)]
    field = likeness(planes, known, beside)
    objects = inputs.objects[box]
    ids, counts = np.unique(objects[known], return_counts=True)
    if number := ids[counts.argmax()]:  # the model knows where this object meets its neighbours
        field = (field + inputs.odds[box]) / 2 - SURE * ((objects != number) & (objects > 0))
    field = field - _straying(known, is_outlined, voxel * (1, step, step) / radius)

    labels = inputs.superpixels.graph.labels[box]
    is_used = np.bincount(labels.ravel() - labels.min()) > 0
    regions = (np.cumsum(is_used, dtype=np.int32) - 1)[labels - labels.min()]
    graph = RegionGraph(regions, inputs.superpixels.voxel)
    margin = graph.means(field[np.newaxis])[:, 0].astype(float)
    margin += SURE * np.sign(
        np.bincount(regions[known], minlength=graph.n) - np.bincount(regions[beside], None, graph.n)
    )
    margin[regions[barred]] = -CERTAIN
    is_object = minimum_cut(margin, graph.edges, 2 * smooth_costs(graph, graph.means(planes), by_border=True))
    # Supervoxels are blunt, so each voxel near the cut has a say.
    blurred = ndimage.gaussian_filter(is_object[regions].astype(np.float32), (0.5, 1.5, 1.5))
    grown = blurred + 0.4 * np.tanh(field / 2) > 0.5
    grown[is_outlined] = known[is_outlined]
    for z in np.unique(barred[0]):
        if not is_outlined[z]:
            grown[z] &= ~np.isin(regions[z], regions[barred])
    pieces = ndimage.label(grown)[0]
    grown = np.isin(pieces, np.unique(pieces[known]))

    mask = flat.copy()
    whole = mask[tuple(map(slice, low, high))]
    whole[~is_outlined] = grown[~is_outlined].repeat(step, 1).repeat(step, 2)[:, : whole.shape[1], : whole.shape[2]]
    return mask


def _straying(known: Array, is_outlined: Array, steps: Array) -> Array:
    """The cost of lying beside the nearest outline, or far from its slice. `steps` are a voxel's sides in radii."""
    slices = np.flatnonzero(is_outlined)
    aside = np.array([ndimage.distance_transform_edt(~known[z], steps[1:]) for z in slices], np.float32)
    gaps = np.abs(np.arange(len(known))[:, np.newaxis] - slices)
    depth = (gaps.min(axis=1) * steps[0]).astype(np.float32).reshape(-1, 1, 1)
    return 8 * aside[gaps.argmin(axis=1)] + np.square(depth)
