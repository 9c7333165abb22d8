"""A calibrated kernel SVM whose cost does not grow with its training set, and the feature tables that it reads.

It is a reduced SVM: the squared hinge loss is minimized over a linear term and Gaussian kernels on a fixed number of
centres. Prediction is then one small matrix product, and the model is a few plain arrays.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import Field

from .._parallel import kernel, kernel_array, over_spans
from ..errors import InputError
from ..image import Array

Rows = slice | Array
Table: TypeAlias = "Array | LazyTable"

_BLOCK = 512  # rows that stay in the fastest cache
_FARTHEST = np.float32(20)
# Of exp(-t / 16). Its 16th power is right to 1e-6.
_SERIES = kernel_array([(-1 / 16) ** power / math.factorial(power) for power in range(1, 6)])
_ROWS_PER_TASK = 1 << 14

_NEWTON_STEPS = 12
_NEAR_MARGIN = 1.2
_WHITENING = 0.4  # 0 only standardizes the features, and 0.5 decorrelates them in full
_KERNEL_WIDTH = 1.5  # in root-mean-square distances from the mean


@dataclass(frozen=True)
class CalibratedSVM:
    """One-against-the-rest classifiers that share their kernels. `weights` has a calibrated column for each."""

    mean: Annotated[Array, Field(alias="mean")]
    transform: Annotated[Array, Field(alias="transform")]
    centres: Annotated[Array, Field(alias="centres")]
    weights: Annotated[Array, Field(alias="weights")]

    def __post_init__(self) -> None:
        (n_features,) = self.mean.shape
        n_centres, _ = self.centres.shape
        n_weights, _ = self.weights.shape
        shapes = self.transform.shape, self.centres.shape[1], n_weights
        if shapes != ((n_features, n_features), n_features, n_centres + n_features + 1):
            raise ValueError("The arrays of the SVM do not fit each other.")
        if any(array.dtype.kind != "f" for array in vars(self).values()):
            raise ValueError("The arrays of the SVM are not real numbers.")

    @classmethod
    def fit(
        cls, features: Array, targets: Array, sample_weight: Array, penalty: float = 1000.0, n_centres: int = 64
    ) -> CalibratedSVM:
        """Learn (n, k) boolean `targets` from (n, f) `features`. `sample_weight` is each row's share of the loss."""
        return cls.fit_with_folds(features, targets, sample_weight, np.zeros(len(targets)), 0, penalty, n_centres)[0]

    @classmethod
    def fit_with_folds(
        cls,
        features: Array,
        targets: Array,
        sample_weight: Array,
        folds: Array,
        n_folds: int,
        penalty: float = 1000.0,
        n_centres: int = 64,
    ) -> tuple[CalibratedSVM, CalibratedSVM]:
        """Also an SVM whose outputs are those of the first without fold 0, then those without fold 1, and so on."""
        sample_weight = sample_weight / sample_weight.sum()
        mean = sample_weight @ features
        transform = _whitener(features - mean, sample_weight)
        picks = np.unique(np.searchsorted(np.cumsum(sample_weight), (np.arange(n_centres) + 0.5) / n_centres))
        centres = ((features[picks] - mean) @ transform).astype(np.float32)
        design = expand(features, mean, transform, centres, np.eye(sum(centres.shape) + 1)).astype(np.float64, "C")
        ridge = _ridge(design[picks, : len(picks)], len(mean)) / penalty
        columns: list[Array] = []
        for target in targets.T:
            if columns and (target != targets[:, 0]).all():  # two classes are one problem
                columns.append(-columns[0])
                continue
            weights = squared_hinge(design, target, sample_weight, ridge)
            decision = design @ weights
            slope, shift = _platt(decision, target, sample_weight)
            others = _without_folds(design, decision, target, sample_weight, ridge, folds, n_folds)
            columns.append(slope * np.column_stack([weights, *others]))
            columns[-1][-1] += shift
        stacked = np.stack(columns, axis=2).astype(np.float32)
        shared = mean.astype(np.float32), transform.astype(np.float32), centres
        return cls(*shared, stacked[:, 0].copy()), cls(*shared, stacked[:, 1:].reshape(len(stacked), -1))

    def log_odds(self, features: Table) -> Array:
        """(n, k) calibrated log odds."""
        return expand(features, self.mean, self.transform, self.centres, self.weights)

    def predict_proba(self, features: Table) -> Array:
        return sigmoid(self.log_odds(features))


@dataclass(frozen=True)
class LazyTable:
    """Computes only the rows that are asked for. Whole, it would be the largest array of a prediction."""

    length: int
    parts: Callable[[Rows], Sequence[Array]]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: Rows) -> Array:
        return columns(self.parts(rows))


def columns(parts: Sequence[Array]) -> Array:
    """Join (n,) and (n, k) arrays into a float32 table whose columns are contiguous."""
    rows = [np.atleast_2d(part.T) for part in parts]
    return np.concatenate(rows, out=np.empty((sum(map(len, rows)), len(parts[0])), np.float32), casting="unsafe").T


def sigmoid(odds: Array) -> Array:
    """From log odds to probability. Unlike SciPy's `expit` it runs on vector code."""
    return 1 / (1 + np.exp(np.minimum(-odds, 80)))


def squared_hinge(design: Array, target: Array, sample_weight: Array, ridge: Array) -> Array:
    """Minimize w'Rw + sum(importance * max(0, 1 - y * (design @ w))^2) by Newton's method."""
    signs = np.where(target, 1.0, -1.0)
    weighted = design * np.sqrt(sample_weight)[:, np.newaxis]
    goal = signs * np.sqrt(sample_weight)

    def loss(weights: Array) -> float:
        return float(weights @ ridge @ weights + sample_weight @ np.maximum(1 - signs * (design @ weights), 0) ** 2)

    def newton_step(weights: Array) -> Array:
        active = signs * (design @ weights) < 1
        rows = weighted[active]
        return np.linalg.solve(rows.T @ rows + ridge, rows.T @ goal[active]) - weights

    return _descend(loss, newton_step, np.zeros(design.shape[1]), 1e-3)


def logistic(design: Array, target: Array, sample_weight: Array, prior: Array, stiffness: Array) -> Array:
    """Logistic regression whose weights are pulled towards `prior`, by Newton's method."""

    def loss(weights: Array) -> float:
        odds = design @ weights
        return float(sample_weight @ (np.logaddexp(0, odds) - target * odds) + stiffness @ (weights - prior) ** 2 / 2)

    def newton_step(weights: Array) -> Array:
        proba = sigmoid(design @ weights)
        gradient = design.T @ (sample_weight * (proba - target)) + stiffness * (weights - prior)
        hessian = (design.T * (sample_weight * proba * (1 - proba))) @ design + np.diag(stiffness)
        return -np.linalg.solve(hessian, gradient)

    return _descend(loss, newton_step, prior.astype(np.float64), 1e-4)


def expand(features: Table, mean: Array, transform: Array, centres: Array, weights: Array) -> Array:
    """`[exp(-|p - centre|²) for each centre, p, 1] @ weights` for each p of `(features - mean) @ transform`."""
    in_fours = np.zeros((len(centres), len(mean) + -len(mean) % 4), np.float32)
    in_fours[:, : len(mean)] = centres
    mean, transform, weights = (kernel_array(part) for part in (mean, transform, weights))
    sums = np.empty((weights.shape[1], len(features)), np.float32)

    def rows(start: int, stop: int) -> None:
        table = kernel_array(features[start:stop].T)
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
    zero = np.float32(0)
    one = np.float32(1)
    length = table.shape[1]
    for first in range(0, length, _BLOCK):
        count = _BLOCK if first + _BLOCK < length else length - first
        for axis in range(len(table)):
            for feature in range(len(table)):
                factor = transform[feature, axis]
                middle = mean[feature]
                for i in range(count):
                    added = factor * (table[feature, np.uint64(first + i)] - middle)
                    points[axis, i] = points[axis, i] + added if feature else added
        for row in range(len(weights)):
            for four in range(len(points) // 4 if row < len(centres) else 0):
                j = np.uint64(4 * four)
                k = np.uint64(4 * four + 1)
                m = np.uint64(4 * four + 2)
                n = np.uint64(4 * four + 3)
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


def _whitener(centred: Array, sample_weight: Array) -> Array:
    """Correlated features, such as colour channels, would otherwise drown the small differences between them."""
    spread = np.sqrt(sample_weight @ centred**2)
    spread = np.maximum(spread, max(0.1 * spread.max(), 1e-6))  # a feature that barely varies stays small
    standard = centred / spread
    variances, directions = np.linalg.eigh((standard.T * sample_weight) @ standard)
    gains = (np.maximum(variances, 0) + 0.05) ** -_WHITENING
    gains /= np.sqrt(max(variances @ gains**2, 1e-6)) * _KERNEL_WIDTH
    return (directions * gains) @ directions.T / spread[:, np.newaxis]


def _ridge(kernels: Array, n_features: int) -> Array:
    """The squared norm of the decision function, from the kernels between the centres. The bias is all but free."""
    count = len(kernels)
    ridge = np.diag(np.concatenate([np.full(count, 1e-3), np.ones(n_features), [1e-3]]))
    ridge[:count, :count] += (kernels + kernels.T) / 2
    return ridge


def _without_folds(
    design: Array, decision: Array, target: Array, sample_weight: Array, ridge: Array, folds: Array, n_folds: int
) -> list[Array]:
    """One Newton step from the full solution for each fold left out. Rows just beyond the margin may come back in."""
    signs = np.where(target, 1.0, -1.0)
    near = signs * decision < _NEAR_MARGIN
    root = np.sqrt(sample_weight[near])
    rows = design[near] * root[:, np.newaxis]
    goal = signs[near] * np.maximum(signs * decision, 1)[near] * root
    kept = [folds[near] != fold for fold in range(n_folds)]
    return [np.linalg.solve((part := rows[own]).T @ part + ridge, part.T @ goal[own]) for own in kept]


def _platt(decision: Array, target: Array, sample_weight: Array) -> tuple[float, float]:
    """Slope and shift of the sigmoid. Soft targets keep it finite where the strokes are separable."""
    smoothing = max(1 / (len(target) / 2 + 2), 0.01)
    soft = np.where(target, 1 - smoothing, smoothing)
    design = np.column_stack([decision, np.ones_like(decision)])
    slope, shift = logistic(design, soft, sample_weight, np.array([1.0, 0.0]), np.full(2, 1e-4))
    return float(slope), float(shift)


def _descend(
    loss: Callable[[Array], float], newton_step: Callable[[Array], Array], weights: Array, tolerance: float
) -> Array:
    """Take Newton's steps, halved where they overshoot, until one gains less than `tolerance` of the loss."""
    current = loss(weights)
    for _ in range(_NEWTON_STEPS):
        step = newton_step(weights)
        while (reached := loss(weights + step)) > current * (1 + 1e-9) + 1e-15:
            step /= 2
        weights = weights + step
        gain = current - reached
        current = reached
        if gain <= tolerance * current:
            break
    return weights
