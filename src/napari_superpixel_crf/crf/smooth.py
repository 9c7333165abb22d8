"""The smooth potential."""

import numpy as np

from ..image import Array
from ..regions.graph import RegionGraph
from .whole import WholeImage


def smooth_costs(graph: RegionGraph, appearance: Array, by_border: bool, whole: WholeImage | None = None) -> Array:
    """Eq. 3: for each edge, the cost of giving its two regions different labels.

    With `by_border`, an edge counts for its share of the two regions' borders. A region's edges then add up to about
    as much as one unary cost, where at full weight each they would outvote it and erase small objects.
    """
    if not len(graph.edges):
        return np.zeros(0, np.float32)
    first, second = graph.ends
    whole = whole or WholeImage()
    distances = np.zeros(len(first), np.float32)
    for column in (appearance / whole.value("spread", lambda: np.maximum(appearance.std(axis=0), 1e-6))).T:
        distances += (column[first] - column[second]) ** 2
    beta = whole.value("beta", lambda: max(float(distances.mean()), 1e-12))
    costs = np.exp(-np.minimum(distances / (2 * beta), 60))
    if by_border:
        costs *= 2 * graph.borders / (graph.perimeters[first] + graph.perimeters[second])
    return costs
