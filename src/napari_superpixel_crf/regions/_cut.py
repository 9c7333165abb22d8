"""The exact minimum of the energy, by the max-flow algorithm of Boykov and Kolmogorov (2004)."""

import maxflow
import numpy as np

from .._parallel import kernel, kernel_array
from ..image import Array


def minimum_cut(margin: Array, edges: Array, edge_costs: Array) -> Array:
    """Eq. 1: which regions are object. `margin` is each region's cost of background minus its cost of object."""
    ends = kernel_array(edges.T, np.int32)
    costs = kernel_array(edge_costs)
    is_object = margin > 0
    margin = margin.astype(float)
    nodes = np.empty(len(margin), np.int32)
    inner = np.empty(len(costs), np.int32)
    inner = inner[: _settle(margin, ends.view(np.uint32), costs, np.zeros(len(margin)), nodes, inner)]
    is_open = np.flatnonzero(nodes >= 0)
    if not is_open.size:
        return is_object

    graph = maxflow.GraphFloat(len(is_open), len(inner))
    numbers = graph.add_grid_nodes(len(is_open))
    if inner.size:
        graph.add_edges(*nodes[ends[:, inner]], costs[inner], costs[inner])
    # The sink side is the object: a node there pays its source capacity. Ties go to the background.
    graph.add_grid_tedges(numbers, np.maximum(-margin[is_open], 0), np.maximum(margin[is_open], 0))
    graph.maxflow()
    is_object[is_open] = graph.get_grid_segments(numbers)
    return is_object


def best_classes(costs: Array, edges: Array, edge_costs: Array) -> Array:
    """The class of each region for (classes, n) `costs`, where an edge between two classes pays its own cost.

    Two classes get the exact minimum. More get a round of expansion moves (Boykov, Veksler and Zabih 2001).
    """
    if len(costs) == 2:
        return minimum_cut(costs[0] - costs[1], edges, edge_costs).view(np.uint8)
    classes = costs.argmin(axis=0)
    regions = np.arange(len(classes))
    for number, own in enumerate(costs):
        first, second = classes[edges.T]
        # An edge's costs if neither end moves, only the first or only the second, as margins and one symmetric cost.
        neither, by_first, by_second = edge_costs * [first != second, second != number, first != number]
        margin = costs[classes, regions] - own
        margin += np.bincount(edges[:, 0], (neither + by_second - by_first) / 2, len(classes))
        margin += np.bincount(edges[:, 1], (neither + by_first - by_second) / 2, len(classes))
        classes[minimum_cut(margin, edges, (by_first + by_second - neither) / 2)] = number
    return classes


@kernel
def _settle(margin: Array, ends: Array, costs: Array, hold: Array, nodes: Array, inner: Array) -> int:
    """A region whose margin outweighs all its edges is decided, and only leans on its neighbours.

    Numbers the other regions in `nodes`, and lists and counts the edges between them.
    """
    for edge in range(len(costs)):
        hold[ends[0, edge]] += costs[edge]
        hold[ends[1, edge]] += costs[edge]
    count = 0
    for region in range(len(margin)):
        is_open = (-hold[region] < margin[region]) & (margin[region] <= hold[region])
        nodes[region] = count if is_open else -1
        count += is_open
    count = 0
    for edge in range(len(costs)):
        p, q = ends[0, edge], ends[1, edge]
        if nodes[p] >= 0 and nodes[q] >= 0:
            inner[count] = edge
            count += 1
        elif nodes[p] >= 0 or nodes[q] >= 0:
            p, q = (p, q) if nodes[p] >= 0 else (q, p)
            margin[p] += costs[edge] if margin[q] > 0 else -costs[edge]
    return count
