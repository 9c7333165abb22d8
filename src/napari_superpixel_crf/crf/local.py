"""The local potential."""

import numpy as np

from ..image import Array
from ..learning.svm import CalibratedSVM
from ..tune import T
from .features import View
from .training import Examples


def fit_local(views: list[View], examples: Examples, classes: Array) -> CalibratedSVM:
    """An SVM with one output for each of `classes`."""
    rows = examples.rows([view.features for view in views])
    targets, importance = examples.classes[:, np.newaxis] == classes, examples.importance
    if T("aug", 0):
        rng = np.random.default_rng(0); k = max(1, min(4, 2000 // len(rows)))
        rows = np.tile(rows, (k, 1)); targets = np.tile(targets, (k, 1)); importance = np.tile(importance, k)
        rows = rows * np.exp(rng.normal(0, T("aug", 0), (len(rows), 1))).astype(np.float32)
    return CalibratedSVM.fit(rows, targets, importance, T("LC", 100), T("m", 64), T("Lw", 1.5))


def local_costs(probability: Array) -> Array:
    """Eq. 2: the (n, 2) cost of background and of object."""
    return np.column_stack([probability, 1 - probability])
