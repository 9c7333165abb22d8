"""A least-squares kernel SVM for a few long descriptors, calibrated on its exact leave-one-out decisions.

`learning.svm` suits the opposite case, many short rows: it whitens in feature space and calibrates on the rows it
was fitted to, all of which a descriptor of thousands of numbers separates.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from ..image import Array

MAX_CENTRES = 1024
_RIDGES = (0.1, 0.03, 0.01)
_GAMMA = 0.3  # for descriptors whose total variance is 1


@dataclass(frozen=True)
class DescriptorSVM:
    """Gaussian kernels on `centres`. `weights` turns them into a calibrated log probability for each class."""

    mean: Array
    scale: Array
    centres: Array
    weights: Array

    @classmethod
    def fit(cls, rows: Array, parts: Array, classes: Array, groups: Array) -> "DescriptorSVM":
        """Learn class numbers. Each part, numbered by column, counts the same; a group is left out as a whole."""
        mean = rows.mean(axis=0)
        variances = np.bincount(parts, rows.var(axis=0))
        scale = (np.maximum(variances, 1e-4) * len(variances))[parts].astype(np.float32) ** -0.5
        rows = (rows - mean) * scale
        centres = rows[_spread_over_classes(classes)]
        strengths, directions = np.linalg.eigh(_kernels(centres, centres))
        basis = directions / np.sqrt(np.maximum(strengths, 1e-5))
        targets = np.eye(classes.max() + 1)[classes]
        design = _kernels(rows, centres) @ basis
        fits = []
        for ridge in _RIDGES:
            weights, unseen = ridge_with_left_out(design, targets - targets.mean(), groups, ridge)
            loss, sharpness = _calibration(unseen, targets)
            fits.append((loss, weights * sharpness))
        return cls(mean, scale, centres, basis @ min(fits, key=lambda fit: fit[0])[1])

    def probability(self, rows: Array) -> Array:
        return softmax(_kernels((rows - self.mean) * self.scale, self.centres) @ self.weights, axis=1)


def ridge_with_left_out(design: Array, targets: Array, groups: Array, ridge: float) -> tuple[Array, Array]:
    """Ridge weights, and what each row would be given by a fit without its group."""
    solver = np.linalg.solve(design.T @ design + ridge * np.eye(design.shape[1]), design.T)
    weights = solver @ targets
    errors = targets - design @ weights
    for group in np.unique(groups):
        own = np.flatnonzero(groups == group)
        errors[own] = np.linalg.solve(np.eye(len(own)) - design[own] @ solver[:, own], errors[own])
    return weights, targets - errors


def _spread_over_classes(classes: Array) -> Array:
    """At most `MAX_CENTRES` rows, taken from the classes in turn, so that a rare class keeps all of its own."""
    turns = np.empty(len(classes), int)
    for number, count in enumerate(np.bincount(classes)):
        turns[classes == number] = np.random.default_rng(0).permutation(count)
    return np.sort(np.argsort(turns, kind="stable")[:MAX_CENTRES])


def _kernels(rows: Array, centres: Array) -> Array:
    rows, centres = rows.astype(np.float64), centres.astype(np.float64)
    squares = np.einsum("ij,ij->i", rows, rows)[:, np.newaxis] + np.einsum("ij,ij->i", centres, centres)
    return np.exp(-_GAMMA * (squares - 2 * rows @ centres.T))


def _calibration(decisions: Array, targets: Array) -> tuple[float, float]:
    """The least log loss, and the factor on the decisions that reaches it."""
    from scipy.optimize import minimize_scalar  # slow to load, and the docks open without it

    # One imagined error for each class keeps a few easy images from giving certainty.
    soft = (len(targets) * targets + 1) / (len(targets) + targets.shape[1])
    best = minimize_scalar(
        lambda factor: -(soft * log_softmax(factor * decisions, axis=1)).sum(), bounds=(0.1, 30), method="bounded"
    )
    return float(best.fun), float(best.x)
