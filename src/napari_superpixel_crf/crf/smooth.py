"""The smooth potential."""

import numpy as np

from ..image import Array
from ..regions.graph import RegionGraph


def smooth_costs(graph: RegionGraph, appearance: Array, by_border: bool) -> Array:
    """Eq. 3: for each edge, the cost of giving its two regions different labels.

    With `by_border`, an edge counts for its share of the two regions' borders. A region's edges then add up to about
    as much as one unary cost, where at full weight each they would outvote it and erase small objects.
    """
    if not len(graph.edges):
        return np.zeros(0, np.float32)
    first, second = graph.ends
    distances = np.zeros(len(first), np.float32)
    for column in appearance.T:
        column = column / max(column.std(), 1e-6)
        distances += (column[first] - column[second]) ** 2
    costs = np.exp(-np.minimum(distances / (2 * max(distances.mean(), 1e-12)), 60))
    if by_border:
        costs *= 2 * graph.borders / (graph.perimeters[first] + graph.perimeters[second])
    return costs
