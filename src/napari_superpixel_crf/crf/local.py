"""The local potential."""

import numpy as np

from ..image import Array
from ..learning.svm import CalibratedSVM
from ..learning.tables import columns
from .features import View
from .training import Examples


def fit_local(views: list[View], examples: Examples, classes: Array) -> CalibratedSVM:
    """An SVM with one output for each of `classes`."""
    rows = examples.rows([view.features for view in views])
    return CalibratedSVM.fit(rows, examples.classes[:, np.newaxis] == classes, examples.importance, examples.penalty)


def local_costs(probability: Array) -> Array:
    """Eq. 2: the (n, 2) cost of background and of object."""
    return columns([probability, 1 - probability])
