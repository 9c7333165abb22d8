"""The contrast potential: how a region compares with the objects and the background of its own image."""

from dataclasses import dataclass

import numpy as np

from ..._learning.svm import CalibratedSVM, columns, logistic
from ..._parallel import together
from ...image import Array
from ...regions._graph import diffused
from .._painting import Samples
from .._prepared import Level
from .local import SURE

_REACHES = (0.85, 2.5, 8.5)  # superpixel sizes
_ROUNDS = (2, 6)
_OWN_SHARES = (0.9, 0.6, 0.2, 0.9, 0.7)  # how much of each is the same structure as its region
N_SURROUNDINGS = len(_REACHES) + len(_ROUNDS)
_ALIKE = 0.3  # the prior share of the nearest regions that look alike
_STIFFNESS = {False: 0.025, True: 0.001}  # for strokes, and for full masks
_DOUBT = 0.02  # strokes are sometimes wrong


@dataclass(frozen=True)
class Contrast:
    """`svms` classify each expert's contrast features, where it has any. `weights` blend all evidence into γ.

    The evidence is each expert's local log odds, then each SVM's, then the `surroundings`, then a constant.
    """

    svms: tuple[CalibratedSVM | None, ...]
    weights: Array

    def __post_init__(self) -> None:
        count = len(self.svms) + sum(svm is not None for svm in self.svms) + N_SURROUNDINGS + 1
        if self.weights.shape != (count,) or any(svm and svm.weights.shape[1] != 1 for svm in self.svms):
            raise ValueError("The parts of the contrast potential do not fit each other.")

    @classmethod
    def by_trust(cls, svms: tuple[CalibratedSVM | None, ...], trust: Array) -> "Contrast":
        """Before any learning: an expert speaks through its SVM, or else through regions nearby that look alike."""
        compares = np.array([svm is not None for svm in svms])
        around = np.zeros(N_SURROUNDINGS)
        around[len(_REACHES)] = _ALIKE * trust[~compares].sum()
        return cls(svms, np.concatenate([trust * ~compares * (1 - _ALIKE), trust[compares], around, [0]]))

    def taught_by(self, evidence: Array, is_object: Array, samples: Samples, is_dense: bool) -> "Contrast":
        """Logistic regression on the samples' held-out evidence, drawn towards the present weights."""
        design = np.column_stack([evidence.clip(-SURE, SURE), np.ones(len(evidence))])
        stiffness = np.append(np.full(evidence.shape[1], SURE**2), 1) * _STIFFNESS[is_dense]
        targets = np.where(is_object, 1 - _DOUBT, _DOUBT)
        return Contrast(self.svms, logistic(design, targets, samples.weights, self.weights, stiffness))

    @property
    def looks_around(self) -> bool:
        return bool(self.weights[-1 - N_SURROUNDINGS : -1].any())

    def log_odds(self, evidence: list[Array]) -> Array:
        """Of γ. The surroundings may be left out if they have no weight."""
        weights = self.weights.astype(np.float32)
        return sum(
            (weight * part.clip(-SURE, SURE) for weight, part in zip(weights, evidence, strict=False)), weights[-1]
        )


def contrast_costs(gamma: Array) -> Array:
    """Eqs. 5 and 6, added up, as the (n, 2) cost of background and of object. Eq. 4 clamps the auxiliary nodes."""
    likely, rest = gamma > 0.5, 1 - gamma
    return columns([gamma + gamma * likely, rest + rest * ~likely])


def held_out_surroundings(around: Array, seen: Array, held_out: Array) -> Array:
    """The samples' surroundings, less a share of what their own log odds gained from having been learned."""
    return around - np.outer(SURE * (np.tanh(seen / 2) - np.tanh(held_out / 2)), _OWN_SHARES)


def surroundings(level: Level, odds: Array, affinities: Array) -> list[Array]:
    """How much the local potential finds around each region: within three reaches, and among like regions."""
    votes = np.float32(SURE) * np.tanh(odds / 2)

    def alike() -> list[Array]:
        found = [votes]
        for rounds in np.diff(_ROUNDS, prepend=0).tolist():
            found.append(diffused(found[-1], level.graph.ends, affinities, rounds))
        return found[1:]

    def nearby() -> list[Array]:
        return [level.around(reach).mean(votes[:, np.newaxis])[:, 0] for reach in _REACHES]

    near, like = together(nearby, alike)
    return [*near, *like]
