"""From the potentials to objects: one exact cut for each object class, then borders and counting."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from ..image import Array
from ..objects.split import fill_holes, number_objects
from ..tune import T
from .border import border_scores
from .cut import minimum_cut
from .model import ClassModel, Model, Reading
from .result import Result
from .settings import Settings
from .strokes import BACKGROUND, Strokes

_CERTAIN = 1e6  # the constant C of Eq. 4


def infer(model: Model, reading: Reading, strokes: Strokes, settings: Settings) -> Result:
    level = reading.view.level
    graph = level.graph
    painted = strokes.on_regions(graph)
    edge_costs = settings.smooth_weight * reading.smooth_costs(settings.edge_weighting == "border")
    objects = np.zeros(graph.labels.shape, np.int32)
    owners, margins = [BACKGROUND], []
    for part in model.objects:
        margin = _margin(reading, part, settings)
        margins.append(margin.copy())
        margin[~reading.active] = -_CERTAIN
        margin[painted.regions] = np.where(painted.classes == part.value, _CERTAIN, -_CERTAIN)
        is_object = minimum_cut(margin, graph.edges, edge_costs)
        mask = border_scores(reading.view, is_object, margin) > 0 if settings.refine_borders else graph.paint(is_object)
        mask = fill_holes(mask, part.counting.largest_hole) & (objects == 0)
        own = strokes.classes == part.value
        mask.ravel()[strokes.where] = own
        counting = part.counting if settings.split else replace(part.counting, waist=0)
        found = number_objects(mask, level.voxel, counting, strokes.where[own])
        objects = np.where(found > 0, found + len(owners) - 1, objects).astype(np.int32)
        owners += [part.value] * int(found.max())

    def classes() -> Array:
        others = np.flatnonzero(~np.isin(model.classes, [part.value for part in model.objects]))
        rest = model.classes[others[reading.chances[:, others].argmax(axis=1)]]
        result = np.where(objects > 0, np.array(owners, np.uint8)[objects], graph.paint(rest))
        result.ravel()[strokes.where] = strokes.classes
        return result.reshape(level.shape)

    def probability() -> Array:
        return graph.paint(expit(2 * np.max(margins, axis=0)).astype(np.float32)).reshape(level.shape)

    return Result(objects.reshape(level.shape), settings, classes, probability)


def _margin(reading: Reading, part: ClassModel, settings: Settings) -> Array:
    """Each region's cost of background minus its cost of object, over the unary potentials."""
    margin = np.zeros(len(reading.active))
    for weight, costs in (
        (settings.local_weight, reading.local_costs),
        (settings.contrast_weight * T("wC", 1), reading.contrast_costs),
        (settings.interest_weight * T("wR", 1), reading.interest_costs),
    ):
        if weight:
            background, inside = costs(part).T
            margin += weight * (background - inside)
    return margin
