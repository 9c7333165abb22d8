"""From evidence on a grid to a class for each superpixel, or none."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from ...image import Array
from ...regions._cut import best_classes, minimum_cut
from ...regions._filters import CoarseGrid
from .view import Regions

BLANK = 0.004
"""A contrast, in windows, above which nothing is taken for glass."""

_BLANK_SHARE = 0.2  # of a class's usual contrast
_SMOOTHING = 3.0
_FORBIDDEN = 20.0
_BINDING = 1000.0
_STRANGE_GAIN = 6.0


@dataclass(frozen=True)
class Decision:
    """For each superpixel: the index of its class, that class's probability, and the two reasons to have none."""

    classes: Array
    confidence: Array
    is_blank: Array
    is_strange: Array


def least_contrast(contrast: Array) -> float:
    """Below this, a place is too blank to be of a class whose examples have this `contrast`."""
    return min(BLANK, _BLANK_SHARE * float(np.median(contrast)))


def decide(
    regions: Regions, odds: list[CoarseGrid], strangeness: CoarseGrid, floors: Array, painted: tuple[Array, Array]
) -> Decision:
    """`floors` is each class's `least_contrast`. `painted` has superpixels, and the class index that each must take."""
    graph = regions.graph
    log_proba = log_softmax(np.array([regions.means(cells) for cells in odds]), axis=0)
    is_too_blank = regions.contrast < floors[:, np.newaxis]
    costs = np.float32(_FORBIDDEN) * is_too_blank - log_proba
    costs[painted[1], painted[0]] -= _BINDING
    edge_costs = _SMOOTHING * regions.edge_costs
    classes = best_classes(costs, graph.edges, edge_costs)
    own = classes, np.arange(graph.n)
    is_blank = is_too_blank[own]
    is_blank[painted[0]] = False
    margin = _STRANGE_GAIN * np.minimum(regions.means(strangeness) - 1, 1)
    margin[is_blank] = 0
    margin[painted[0]] = -_BINDING
    return Decision(classes, np.exp(log_proba[own]), is_blank, minimum_cut(margin, graph.edges, edge_costs) & ~is_blank)
