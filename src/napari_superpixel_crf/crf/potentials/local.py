"""The local potential: a mixture of experts, each trusted as far as it gets held-out strokes right."""

import numpy as np

from ...image import Array
from ...learning.svm import sigmoid
from ...learning.tables import columns
from ..painting import NEVER_HELD_OUT, Samples

SURE = 4.0  # log odds; no expert may shout the others down
_EVIDENCE = {False: 25.0, True: 60.0}  # how much the held-out error counts, for strokes and for full masks
_FIRST = 8.0  # the prior odds of the first expert, which is the simplest


def local_costs(probability: Array) -> Array:
    """Eq. 2: the (n, 2) cost of background and of object."""
    return columns([probability, 1 - probability])


def mixture(odds: list[Array], trust: Array) -> Array:
    """The experts' log odds, weighted by their trust."""
    return sum(np.float32(weight) * part.clip(-SURE, SURE) for part, weight in zip(odds, trust, strict=True))  # type: ignore[return-value]


def fit_trust(held_out: list[Array], samples: Samples, classes: Array, is_dense: bool) -> Array:
    """The experts' weights, which add up to 1, from their (samples, classes) log odds on strokes they did not see.

    An expert's trust falls exponentially with its mean squared error. Where they do equally well, as on strokes in
    the easy middles, the simplest is likeliest to hold elsewhere.
    """
    truth = samples.classes[:, np.newaxis] == classes
    weights = samples.weights * (samples.folds != NEVER_HELD_OUT)
    errors = np.array([weights @ np.square(sigmoid(odds) - truth).max(axis=1) for odds in held_out])
    trust = np.exp(-_EVIDENCE[is_dense] * (errors - errors.min()))
    trust[0] *= _FIRST
    return trust / trust.sum()
