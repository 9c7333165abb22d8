"""A calibrated kernel SVM whose cost does not grow with its training set.

It is a reduced SVM: the squared hinge loss is minimized over a linear term and Gaussian kernels on a fixed number of
centres. Prediction is then one small matrix product, and the model is a few plain arrays.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..image import Array
from .expansion import expand
from .tables import Table

_NEWTON_STEPS = 12
_NEAR_MARGIN = 1.2
_WHITENING = 0.4  # 0 only standardizes the features, and 0.5 decorrelates them in full
_KERNEL_WIDTH = 1.5  # in root-mean-square distances from the mean


@dataclass(frozen=True)
class CalibratedSVM:
    """One-against-the-rest classifiers that share their kernels. `weights` has a calibrated column for each."""

    mean: Array
    transform: Array
    centres: Array
    weights: Array

    def __post_init__(self) -> None:
        (n_features,), (n_centres, _), (n_weights, _) = self.mean.shape, self.centres.shape, self.weights.shape
        shapes = self.transform.shape, self.centres.shape[1], n_weights
        if shapes != ((n_features, n_features), n_features, n_centres + n_features + 1):
            raise ValueError("The arrays of the SVM do not fit each other.")
        if any(array.dtype.kind != "f" for array in vars(self).values()):
            raise ValueError("The arrays of the SVM are not real numbers.")

    @classmethod
    def fit(
        cls, features: Array, targets: Array, importance: Array, penalty: float = 1000.0, n_centres: int = 64
    ) -> "CalibratedSVM":
        """Learn (n, k) boolean `targets` from (n, f) `features`. `importance` is each row's share of the loss."""
        return cls.fit_with_folds(features, targets, importance, np.zeros(len(targets)), 0, penalty, n_centres)[0]

    @classmethod
    def fit_with_folds(
        cls,
        features: Array,
        targets: Array,
        importance: Array,
        folds: Array,
        n_folds: int,
        penalty: float = 1000.0,
        n_centres: int = 64,
    ) -> tuple["CalibratedSVM", "CalibratedSVM"]:
        """Also an SVM whose outputs are those of the first without fold 0, then those without fold 1, and so on."""
        importance = importance / importance.sum()
        mean = importance @ features
        transform = _whitener(features - mean, importance)
        picks = np.unique(np.searchsorted(np.cumsum(importance), (np.arange(n_centres) + 0.5) / n_centres))
        centres = ((features[picks] - mean) @ transform).astype(np.float32)
        design = expand(features, mean, transform, centres, np.eye(sum(centres.shape) + 1)).astype(np.float64, "C")
        ridge = _ridge(design[picks, : len(picks)], len(mean)) / penalty
        columns: list[Array] = []
        for target in targets.T:
            if columns and (target != targets[:, 0]).all():  # two classes are one problem
                columns.append(-columns[0])
                continue
            weights = squared_hinge(design, target, importance, ridge)
            decision = design @ weights
            slope, shift = platt(decision, target, importance)
            others = _without_folds(design, decision, target, importance, ridge, folds, n_folds)
            columns.append(slope * np.column_stack([weights, *others]))
            columns[-1][-1] += shift
        stacked = np.stack(columns, axis=2).astype(np.float32)
        shared = mean.astype(np.float32), transform.astype(np.float32), centres
        return cls(*shared, stacked[:, 0].copy()), cls(*shared, stacked[:, 1:].reshape(len(stacked), -1))

    def log_odds(self, features: Table) -> Array:
        """(n, k) calibrated log odds."""
        return expand(features, self.mean, self.transform, self.centres, self.weights)

    def probability(self, features: Table) -> Array:
        return sigmoid(self.log_odds(features))


def sigmoid(odds: Array) -> Array:
    """From log odds to probability. Unlike SciPy's `expit` it runs on vector code."""
    return 1 / (1 + np.exp(np.minimum(-odds, 80)))


def _whitener(centred: Array, importance: Array) -> Array:
    """Correlated features, such as colour channels, would otherwise drown the small differences between them."""
    spread = np.sqrt(importance @ centred**2)
    spread = np.maximum(spread, max(0.1 * spread.max(), 1e-6))  # a feature that barely varies stays small
    standard = centred / spread
    variances, directions = np.linalg.eigh((standard.T * importance) @ standard)
    gains = (np.maximum(variances, 0) + 0.05) ** -_WHITENING
    gains /= np.sqrt(max(variances @ gains**2, 1e-6)) * _KERNEL_WIDTH
    return (directions * gains) @ directions.T / spread[:, np.newaxis]


def _ridge(kernels: Array, n_features: int) -> Array:
    """The squared norm of the decision function, from the kernels between the centres. The bias is all but free."""
    count = len(kernels)
    ridge = np.diag(np.concatenate([np.full(count, 1e-3), np.ones(n_features), [1e-3]]))
    ridge[:count, :count] += (kernels + kernels.T) / 2
    return ridge


def squared_hinge(design: Array, target: Array, importance: Array, ridge: Array) -> Array:
    """Minimize w'Rw + sum(importance * max(0, 1 - y * (design @ w))^2) by Newton's method."""
    signs = np.where(target, 1.0, -1.0)
    weighted = design * np.sqrt(importance)[:, np.newaxis]
    goal = signs * np.sqrt(importance)

    def loss(weights: Array) -> float:
        return float(weights @ ridge @ weights + importance @ np.maximum(1 - signs * (design @ weights), 0) ** 2)

    def newton_step(weights: Array) -> Array:
        active = signs * (design @ weights) < 1
        rows = weighted[active]
        return np.linalg.solve(rows.T @ rows + ridge, rows.T @ goal[active]) - weights

    return _descend(loss, newton_step, np.zeros(design.shape[1]), 1e-3)


def _without_folds(
    design: Array, decision: Array, target: Array, importance: Array, ridge: Array, folds: Array, n_folds: int
) -> list[Array]:
    """One Newton step from the full solution for each fold left out. Rows just beyond the margin may come back in."""
    signs = np.where(target, 1.0, -1.0)
    near = signs * decision < _NEAR_MARGIN
    root = np.sqrt(importance[near])
    rows, goal = design[near] * root[:, np.newaxis], signs[near] * np.maximum(signs * decision, 1)[near] * root
    kept = [folds[near] != fold for fold in range(n_folds)]
    return [np.linalg.solve((part := rows[own]).T @ part + ridge, part.T @ goal[own]) for own in kept]


def platt(decision: Array, target: Array, importance: Array) -> tuple[float, float]:
    """Slope and shift of the sigmoid. Soft targets keep it finite where the strokes are separable."""
    doubt = max(1 / (len(target) / 2 + 2), 0.01)
    soft = np.where(target, 1 - doubt, doubt)
    design = np.column_stack([decision, np.ones_like(decision)])
    slope, shift = logistic(design, soft, importance, np.array([1.0, 0.0]), np.full(2, 1e-4))
    return float(slope), float(shift)


def logistic(design: Array, target: Array, importance: Array, prior: Array, stiffness: Array) -> Array:
    """Logistic regression whose weights are pulled towards `prior`, by Newton's method."""

    def loss(weights: Array) -> float:
        odds = design @ weights
        return float(importance @ (np.logaddexp(0, odds) - target * odds) + stiffness @ (weights - prior) ** 2 / 2)

    def newton_step(weights: Array) -> Array:
        chance = sigmoid(design @ weights)
        gradient = design.T @ (importance * (chance - target)) + stiffness * (weights - prior)
        hessian = (design.T * (importance * chance * (1 - chance))) @ design + np.diag(stiffness)
        return -np.linalg.solve(hessian, gradient)

    return _descend(loss, newton_step, prior.astype(np.float64), 1e-4)


def _descend(
    loss: Callable[[Array], float], newton_step: Callable[[Array], Array], weights: Array, tolerance: float
) -> Array:
    """Take Newton's steps, halved where they overshoot, until one gains less than `tolerance` of the loss."""
    current = loss(weights)
    for _ in range(_NEWTON_STEPS):
        step = newton_step(weights)
        while (reached := loss(weights + step)) > current * (1 + 1e-9) + 1e-15:
            step /= 2
        weights, gain, current = weights + step, current - reached, reached
        if gain <= tolerance * current:
            break
    return weights
