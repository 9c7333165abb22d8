"""The local potential: a mixture of experts, each trusted as far as it gets held-out strokes right."""

from collections.abc import Sequence

import numpy as np

from ..._learning.svm import columns, sigmoid
from ...image import Array
from .._experts.expert import Trial
from .._painting import NEVER_HELD_OUT
from .._training import Training

SURE = 4.0  # log odds; no expert may shout the others down
_PER_STROKE, _MOST_EVIDENCE, _MASK_EVIDENCE = 1.2, 30.0, 60.0  # how much the held-out error counts


def local_costs(probability: Array) -> Array:
    """Eq. 2: the (n, 2) cost of background and of object."""
    return columns([probability, 1 - probability])


def mixture(odds: list[Array], trust: Array) -> Array:
    """The experts' log odds, weighted by their trust."""
    return sum(np.float32(weight) * part.clip(-SURE, SURE) for part, weight in zip(odds, trust, strict=True))  # type: ignore[return-value]


def fit_trust(trials: Sequence[Trial], training: Training) -> Array:
    """The experts' weights, which add up to 1, from how they did on strokes that they did not see.

    Trust falls exponentially with the mean squared error, and the faster the more strokes there are.
    """
    samples, painting = training.samples, training.painting
    truth = samples.classes[:, np.newaxis] == painting.classes
    weights = samples.weights * (samples.folds != NEVER_HELD_OUT)
    errors = np.array([weights @ np.square(sigmoid(trial.held_out) - truth).max(axis=1) for trial in trials])
    evidence = _MASK_EVIDENCE if painting.is_dense else min(_PER_STROKE * painting.n_strokes, _MOST_EVIDENCE)
    trust = np.exp([trial.prior for trial in trials] - evidence * (errors - errors.min()))
    return trust / trust.sum()
