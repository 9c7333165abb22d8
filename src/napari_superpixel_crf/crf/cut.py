"""The exact minimum of the energy, by the max-flow algorithm of Boykov and Kolmogorov (2004)."""

import maxflow
import numpy as np

from ..image import Array


def minimum_cut(margin: Array, edges: Array, edge_costs: Array) -> Array:
    """Eq. 1: which regions are object. `margin` is each region's cost of background minus its cost of object."""
    first, second = edges.T
    count = len(margin)
    # A region whose margin outweighs all its edges is decided, and only leans on its neighbours.
    hold = np.bincount(first, edge_costs, count) + np.bincount(second, edge_costs, count)
    is_object, is_open = margin > 0, np.abs(margin) <= hold
    if not (is_open.any() and edge_costs.any()):
        return is_object
    touching = is_open[first] | is_open[second]
    first, second, edge_costs = first[touching], second[touching], edge_costs[touching]
    side = np.where(is_open, 0, np.sign(margin))
    margin = margin + np.bincount(first, edge_costs * side[second], count)
    margin += np.bincount(second, edge_costs * side[first], count)
    inner, node = is_open[first] & is_open[second], np.cumsum(is_open) - 1

    graph = maxflow.GraphFloat(int(is_open.sum()), int(inner.sum()))
    nodes = graph.add_grid_nodes(int(is_open.sum()))
    if inner.any():
        graph.add_edges(node[first[inner]], node[second[inner]], edge_costs[inner], edge_costs[inner])
    # The sink side is the object: a node there pays its source capacity. Ties go to the background.
    graph.add_grid_tedges(nodes, np.maximum(-margin[is_open], 0), np.maximum(margin[is_open], 0))
    graph.maxflow()
    is_object[is_open] = graph.get_grid_segments(nodes)
    return is_object
