"""The local potential: a mixture of experts, each trusted as far as it gets held-out strokes right."""

import numpy as np

from ...image import Array
from ...learning.svm import sigmoid
from ...learning.tables import columns
from ..painting import NEVER_HELD_OUT, Samples

SURE = 4.0  # log odds; no expert may shout the others down
_EVIDENCE = {False: 12.0, True: 100.0}  # what all held-out samples count for, in independent observations
_ROUNDS = 20
_PRI = np.array([3,.3])


def local_costs(probability: Array) -> Array:
    """Eq. 2: the (n, 2) cost of background and of object."""
    return columns([probability, 1 - probability])


def mixture(odds: list[Array], trust: Array) -> Array:
    """The experts' log odds, weighted by their trust."""
    return sum(np.float32(weight) * part.clip(-SURE, SURE) for part, weight in zip(odds, trust, strict=True))  # type: ignore[return-value]


def fit_trust(held_out: list[Array], samples: Samples, classes: Array, is_dense: bool) -> Array:
    """The experts' weights, which add up to 1, from their (samples, classes) log odds on strokes they did not see.

    They are a mixture's weights by expectation-maximization, from a prior that trusts all alike.
    """
    trust = np.full(len(held_out), 1 / len(held_out))
    if len(held_out) == 1:
        return trust
    signs = np.where(samples.classes[:, np.newaxis] == classes, 1, -1)
    likelihoods = np.array([sigmoid(odds.clip(-SURE, SURE) * signs).mean(axis=1) for odds in held_out])
    weights = _EVIDENCE[is_dense] * samples.weights * (samples.folds != NEVER_HELD_OUT)
    for _ in range(_ROUNDS):
        trust = trust * (likelihoods @ (weights / (trust @ likelihoods))) + _PRI
        trust /= trust.sum()
    return trust
