"""A calibrated kernel SVM whose cost does not grow with its training set.

It is a reduced SVM: the squared hinge loss is minimized over a linear term and Gaussian kernels on a fixed number of
centres. Prediction is then one small matrix product, and the model is a few plain arrays.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..image import Array
from ..threads import over_spans
from ..tune import T

_ROWS_PER_TASK = 2048
_NEWTON_STEPS = 12


@dataclass(frozen=True)
class CalibratedSVM:
    """One-against-the-rest classifiers that share their kernels. `weights` has a column for each, with Platt's scaling."""

    mean: Array
    scale: Array
    centres: Array
    weights: Array

    @classmethod
    def fit(
        cls, features: Array, targets: Array, importance: Array, penalty: float = 100.0, n_centres: int = 96, width: float = 1.0
    ) -> "CalibratedSVM":
        """Learn (n, k) boolean `targets` from (n, f) `features`. `importance` is each row's share of the loss."""
        importance = importance / importance.sum()
        mean = importance @ features
        spread = np.sqrt(importance @ (features - mean) ** 2)
        return cls._fit_scaled(features, targets, importance, mean, spread, penalty, n_centres, width)

    @classmethod
    def _fit_scaled(cls, features, targets, importance, mean, spread, penalty, n_centres, width):
        spread = np.maximum(spread, max(T("sfloor", 0.1) * spread.max(), 1e-12))
        scale = 1 / (spread * np.sqrt(features.shape[1]) * width)
        rows = ((features - mean) * scale).astype(np.float32)
        picks = np.searchsorted(np.cumsum(importance), (np.arange(n_centres) + 0.5) / n_centres)
        centres = rows[np.unique(picks)]
        design = _design(rows, centres).astype(np.float64)
        ridge = _ridge(centres) / penalty
        columns = []
        for target in targets.T:
            weights = squared_hinge(design, target, importance, ridge)
            slope, shift = platt(design @ weights, target, importance)
            weights *= slope
            weights[-1] += shift
            columns.append(weights)
        return cls(mean.astype(np.float32), scale.astype(np.float32), centres, np.array(columns, np.float32).T.copy())

    def log_odds(self, features: Array) -> Array:
        """(n, k) calibrated log odds."""
        odds = np.empty((len(features), self.weights.shape[1]), np.float32)

        def rows(start: int, stop: int) -> None:
            odds[start:stop] = _design((features[start:stop] - self.mean) * self.scale, self.centres) @ self.weights

        over_spans(rows, len(features), _ROWS_PER_TASK)
        return odds

    def probability(self, features: Array) -> Array:
        return expit(self.log_odds(features))


def _design(rows: Array, centres: Array) -> Array:
    """For each row: its kernels, itself, and a one."""
    kernels = rows @ (2 * centres.T)
    kernels -= np.einsum("ij,ij->i", rows, rows)[:, np.newaxis]
    kernels -= np.einsum("ij,ij->i", centres, centres)
    np.exp(np.maximum(kernels, -60, out=kernels), out=kernels)  # subnormal numbers are slow
    return np.hstack([kernels, rows, np.ones((len(rows), 1), np.float32)])


def _ridge(centres: Array) -> Array:
    """The squared norm of the decision function, as a matrix. The bias is all but free."""
    count, n_features = centres.shape
    ridge = np.diag(np.concatenate([np.full(count, 1e-3), np.full(n_features, T("lin", 1.0)), [1e-3]]))
    ridge[:count, :count] += _design(centres, centres)[:, :count]
    return ridge


def squared_hinge(design: Array, target: Array, importance: Array, ridge: Array) -> Array:
    """Minimize w'Rw + sum(importance * max(0, 1 - y * (design @ w))^2) by Newton's method."""
    signs = np.where(target, 1.0, -1.0)
    weighted = design * np.sqrt(importance)[:, np.newaxis]
    goal = signs * np.sqrt(importance)

    def loss(weights: Array) -> float:
        return float(weights @ ridge @ weights + importance @ np.maximum(1 - signs * (design @ weights), 0) ** 2)

    weights = np.zeros(design.shape[1])
    current = loss(weights)
    for _ in range(_NEWTON_STEPS):
        active = signs * (design @ weights) < 1
        rows = weighted[active]
        step = np.linalg.solve(rows.T @ rows + ridge, rows.T @ goal[active]) - weights
        while (reached := loss(weights + step)) > current * (1 + 1e-9) + 1e-15:
            step /= 2
        weights, gain, current = weights + step, current - reached, reached
        if gain <= 1e-3 * current:
            break
    return weights


def platt(decision: Array, target: Array, importance: Array) -> tuple[float, float]:
    """Slope and shift of the sigmoid. Soft targets keep it finite where the strokes are separable."""
    doubt = max(1 / (len(target) / 2 + 2), T("doubt", 0.01))
    soft = np.where(target, 1 - doubt, doubt)
    design = np.column_stack([decision, np.ones_like(decision)])
    slope, shift = logistic(design, soft, importance, np.array([1.0, 0.0]), np.full(2, 1e-4))
    return float(slope), float(shift)


def logistic(design: Array, target: Array, importance: Array, prior: Array, stiffness: Array) -> Array:
    """Logistic regression whose weights are pulled towards `prior`, by Newton's method."""

    def loss(weights: Array) -> float:
        odds = design @ weights
        return float(importance @ (np.logaddexp(0, odds) - target * odds) + stiffness @ (weights - prior) ** 2 / 2)

    weights = prior.astype(np.float64)
    current = loss(weights)
    for _ in range(_NEWTON_STEPS):
        chance = expit(design @ weights)
        gradient = design.T @ (importance * (chance - target)) + stiffness * (weights - prior)
        hessian = (design.T * (importance * chance * (1 - chance))) @ design + np.diag(stiffness)
        step = -np.linalg.solve(hessian, gradient)
        while (reached := loss(weights + step)) > current * (1 + 1e-9) + 1e-15:
            step /= 2
        weights, gain, current = weights + step, current - reached, reached
        if gain <= 1e-4 * current:
            break
    return weights
