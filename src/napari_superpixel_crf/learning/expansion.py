"""The decision function of a kernel machine, in one pass over the rows."""

import math

import numpy as np

from ..errors import InputError
from ..image import Array
from ..threads import kernel, over_spans, ready
from .tables import Table

_BLOCK = 512  # rows that stay in the fastest cache
_FARTHEST = np.float32(20)
_SERIES = ready([(-1 / 16) ** power / math.factorial(power) for power in range(1, 6)])  # right to 1e-6 in the end
_ROWS_PER_TASK = 1 << 14


def expand(features: Table, mean: Array, transform: Array, centres: Array, weights: Array) -> Array:
    """`[exp(-|p - centre|²) for each centre, p, 1] @ weights` for each p of `(features - mean) @ transform`."""
    in_fours = np.zeros((len(centres), len(mean) + -len(mean) % 4), np.float32)
    in_fours[:, : len(mean)] = centres
    mean, transform, weights = (ready(part) for part in (mean, transform, weights))
    sums = np.empty((weights.shape[1], len(features)), np.float32)

    def rows(start: int, stop: int) -> None:
        table = ready(features[start:stop].T)
        if len(table) != len(mean):
            raise InputError("The model was trained on other features than its settings give; train it again.")
        scratch = np.zeros((in_fours.shape[1] + 1, _BLOCK), np.float32)
        _expand(table, mean, transform, in_fours, weights, sums, start, scratch[1:], scratch[0])

    over_spans(rows, len(features), _ROWS_PER_TASK)
    return sums.T


@kernel
def _expand(
    table: Array,
    mean: Array,
    transform: Array,
    centres: Array,
    weights: Array,
    sums: Array,
    start: int,
    points: Array,
    term: Array,
) -> None:
    zero, one, length = np.float32(0), np.float32(1), table.shape[1]
    for first in range(0, length, _BLOCK):
        count = _BLOCK if first + _BLOCK < length else length - first
        for axis in range(len(table)):
            for feature in range(len(table)):
                factor, middle = transform[feature, axis], mean[feature]
                for i in range(count):
                    added = factor * (table[feature, np.uint64(first + i)] - middle)
                    points[axis, i] = points[axis, i] + added if feature else added
        for row in range(len(weights)):
            for four in range(len(points) // 4 if row < len(centres) else 0):
                j, k, m, n = (
                    np.uint64(4 * four),
                    np.uint64(4 * four + 1),
                    np.uint64(4 * four + 2),
                    np.uint64(4 * four + 3),
                )
                a, b, c, d = centres[row, j], centres[row, k], centres[row, m], centres[row, n]
                for i in range(count):
                    p, q, r, s = points[j, i] - a, points[k, i] - b, points[m, i] - c, points[n, i] - d
                    term[i] = (term[i] if four else zero) + p * p + q * q + r * r + s * s
            if row < len(centres):
                for i in range(count):  # exp(-t) as the 16th power of a series, which becomes vector code
                    t = term[i] if term[i] < _FARTHEST else _FARTHEST
                    value = one + t * (
                        _SERIES[0] + t * (_SERIES[1] + t * (_SERIES[2] + t * (_SERIES[3] + t * _SERIES[4])))
                    )
                    value *= value
                    value *= value
                    value *= value
                    term[i] = value * value
            else:
                for i in range(count):
                    term[i] = points[np.uint64(row - len(centres)), i] if row < len(weights) - 1 else one
            for output in range(len(sums)):
                weight = weights[row, output]
                for i in range(count if weight or not row else 0):
                    at = np.uint64(start + first + i)
                    sums[output, at] = (sums[output, at] if row else zero) + weight * term[i]
