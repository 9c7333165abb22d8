"""Values that travel along the edges of a graph, as far as the edges let them."""

import numpy as np

from ..image import Array
from ..threads import kernel, ready

_OWN_WEIGHT = 0.05  # beside edges that add up to 1 at most


def diffused(values: Array, ends: Array, weights: Array, rounds: int) -> Array:
    """Replace each node's value by the weighted mean of its neighbours' and its own, `rounds` times."""
    current = np.array(values, np.float32)
    _diffuse(ends.view(np.uint32), ready(weights), rounds, current, *np.zeros((2, len(current)), np.float32))
    return current


def flooded(seeds: Array, ends: Array, passes: Array, sweeps: int) -> Array:
    """Each node's greatest product of a seed and of the shares that the edges on the way from it let pass."""
    reached = np.array(seeds, np.float32)
    _flood(ends.view(np.uint32), ready(passes), sweeps, reached)
    return reached


@kernel
def _diffuse(ends: Array, weights: Array, rounds: int, values: Array, sums: Array, totals: Array) -> None:
    for edge in range(len(weights)):
        totals[ends[0, edge]] += weights[edge]
        totals[ends[1, edge]] += weights[edge]
    for _ in range(rounds):
        for edge in range(len(weights)):
            p, q = ends[0, edge], ends[1, edge]
            sums[p] += weights[edge] * values[q]
            sums[q] += weights[edge] * values[p]
        for node in range(len(values)):
            own = np.float32(_OWN_WEIGHT) + np.float32(0.2) * totals[node]
            values[node] = (sums[node] + own * values[node]) / (totals[node] + own)
            sums[node] = 0


@kernel
def _flood(ends: Array, passes: Array, sweeps: int, reached: Array) -> None:
    for sweep in range(sweeps):
        for index in range(len(passes)):
            edge = np.uint64(len(passes) - 1 - index if sweep % 2 else index)
            p, q = ends[0, edge], ends[1, edge]
            if reached[p] + reached[q] > np.float32(0.02):
                a, b = reached[p] * passes[edge], reached[q] * passes[edge]
                reached[p], reached[q] = b if b > reached[p] else reached[p], a if a > reached[q] else reached[q]
