"""From evidence on a grid to a class for each superpixel, or none."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from ...image import Array
from ...regions._cut import best_classes, minimum_cut
from ...regions._filters import CoarseGrid
from .familiar import Familiar
from .view import Regions, View

_SMOOTHING = 6.0
_FORBIDDEN = 20.0
_BINDING = 1000.0
_STRANGE_GAIN = 20.0
_GLASS_RIM = 4  # superpixels


@dataclass(frozen=True)
class Decision:
    """For each superpixel: the index of its class, that class's probability, and the two reasons to have none."""

    classes: Array
    confidence: Array
    is_blank: Array
    is_strange: Array


def decide(view: View, odds: list[CoarseGrid], familiar: Familiar, painted: tuple[Array, Array]) -> Decision:
    """`painted` has superpixels, and the class index that each must take."""
    regions = view.regions()
    graph = regions.graph
    log_proba = log_softmax(np.array([regions.means(cells) for cells in odds]), axis=0)
    is_too_blank = regions.contrast < familiar.least_contrast[:, np.newaxis]
    costs = np.float32(_FORBIDDEN) * is_too_blank - log_proba
    costs[painted[1], painted[0]] -= _BINDING
    edge_costs = _SMOOTHING * regions.edge_costs
    classes = best_classes(costs, graph.edges, edge_costs)
    own = classes, np.arange(graph.n)
    is_blank = _glass(regions, is_too_blank[own])
    is_blank[painted[0]] = False
    margin = _STRANGE_GAIN * np.minimum(familiar.strangeness(view) - 1, 1)
    margin[is_blank] = 0
    margin[painted[0]] = -_BINDING
    return Decision(classes, np.exp(log_proba[own]), is_blank, minimum_cut(margin, graph.edges, edge_costs) & ~is_blank)


def _glass(regions: Regions, is_blank: Array) -> Array:
    """Wide blank areas, and their rims of the same colour, where the tissue beside them still makes contrast."""
    glass = is_blank & ~regions.graph.touching(is_blank, ~is_blank)
    first, second = regions.graph.ends[:, regions.is_seamless]
    for _ in range(_GLASS_RIM * glass.any()):
        reached = glass[first] | glass[second]
        glass[first[reached]] = glass[second[reached]] = True
    return glass
