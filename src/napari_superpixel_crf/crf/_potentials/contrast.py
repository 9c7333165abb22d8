"""The contrast potential (Eqs. 4 to 7): how a region compares with the objects and the background of its own image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from ..._learning.svm import CalibratedSVM, Table, columns, logistic, sigmoid
from ..._parallel import together
from ...image import Array
from ...regions._graph import diffused
from .._experts.expert import SUREST, Expert, held_out_odds
from .._experts.mixture import SURE, Evidence, mixture
from .._painting import PixelSamples
from .._prepared import Superpixels
from ..settings import Settings
from .potential import Potential, PotentialTraining, Target
from .smooth import affinities
from .uptake_contrast import PRIOR, fit_uptake_weights, with_uptake

_REACHES = (0.85, 2.5, 8.5)  # superpixel sizes
_ROUNDS = (2, 6)
_OWN_SHARES = (0.9, 0.6, 0.2, 0.9, 0.7)  # how much of each is the same structure as its region
N_SURROUNDINGS = len(_REACHES) + len(_ROUNDS)
_ALIKE = 0.3  # the prior share of the nearest regions that look alike
_STIFFNESS = {False: 0.025, True: 0.001}  # for strokes, and for full masks
_LABEL_NOISE = 0.02  # strokes are sometimes wrong


@dataclass(frozen=True)
class ContrastPotential(Potential):
    """`classifier` gives γ. In a PET, `by_uptake` then weighs that against each structure's own contrast."""

    classifier: Annotated[ContrastClassifier, Field(alias="contrast")]
    by_uptake: Annotated[Array | None, Field(alias="by_uptake")] = None

    @classmethod
    def fit(cls, data: PotentialTraining) -> ContrastPotential:
        """An SVM for each expert that compares regions, and with several experts or a PET the weights of a blend."""
        value = data.target.value
        is_pet = "SUV" in data.evidence[0].superpixels.units
        is_blended = is_pet or len(data.validations) > 1
        (svms, compared), _ = together(
            lambda: _fit_svms(data), lambda: [_surroundings(own, value) for own in data.evidence if is_blended]
        )
        classifier = ContrastClassifier.by_trust(svms, data.evidence[0].trust)
        if not is_blended:
            return cls(classifier)
        samples = data.training.samples
        terms = _held_out_terms(data, svms, compared)
        targets = np.where(samples.classes == value, 1 - _LABEL_NOISE, _LABEL_NOISE)
        classifier = classifier.fitted(terms, targets, samples, data.training.painting.is_dense)
        return cls(
            classifier, fit_uptake_weights(data, classifier.log_odds(list(terms.T)), targets) if is_pet else None
        )

    def costs(self, evidence: Evidence, target: Target, settings: Settings) -> Array:
        return contrast_costs(sigmoid(self._log_odds(evidence, target.value)))

    def refined_odds(self, odds: Array, evidence: Evidence, target: Target, settings: Settings) -> Array:
        """The mean of both, weighted as in the energy, where the contrast costs span twice the local ones."""
        share = 2 * settings.contrast_weight / (2 * settings.contrast_weight + settings.local_weight)
        return odds + share * (self._log_odds(evidence, target.value) - odds)

    def is_sound(self, experts: Sequence[Expert]) -> bool:
        has_svms = [svm is not None for svm in self.classifier.svms] == [expert.compares for expert in experts]
        return has_svms and (self.by_uptake is None or self.by_uptake.shape == PRIOR.shape)

    def _log_odds(self, evidence: Evidence, value: int) -> Array:
        def compute() -> Array:
            terms = _terms(evidence, value, self.classifier.svms, self.classifier.looks_around)
            odds = self.classifier.log_odds(terms)
            return odds if self.by_uptake is None else with_uptake(odds, evidence, self.by_uptake)

        return evidence.remember(("gamma", value), compute)


def contrast_costs(gamma: Array) -> Array:
    """Eqs. 5 and 6, added up, as the (n, 2) cost of background and of object. Eq. 4 clamps the auxiliary nodes."""
    likely = gamma > 0.5
    rest = 1 - gamma
    return columns([gamma + gamma * likely, rest + rest * ~likely])


@dataclass(frozen=True)
class ContrastClassifier:
    """`svms` classify each expert's contrast features, where it has any. `weights` blend all terms into γ.

    The terms are each expert's local log odds, then each SVM's, then the surroundings, then a constant.
    """

    svms: Annotated[tuple[CalibratedSVM | None, ...], Field(alias="svms")]
    weights: Annotated[Array, Field(alias="weights")]

    def __post_init__(self) -> None:
        count = len(self.svms) + sum(svm is not None for svm in self.svms) + N_SURROUNDINGS + 1
        if self.weights.shape != (count,) or any(svm and svm.weights.shape[1] != 1 for svm in self.svms):
            raise ValueError("The parts of the contrast potential do not fit each other.")

    @classmethod
    def by_trust(cls, svms: tuple[CalibratedSVM | None, ...], trust: Array) -> ContrastClassifier:
        """Before any learning: an expert speaks through its SVM, or else through regions nearby that look alike."""
        compares = np.array([svm is not None for svm in svms])
        around = np.zeros(N_SURROUNDINGS)
        around[len(_REACHES)] = _ALIKE * trust[~compares].sum()
        return cls(svms, np.concatenate([trust * ~compares * (1 - _ALIKE), trust[compares], around, [0]]))

    def fitted(self, terms: Array, targets: Array, samples: PixelSamples, is_dense: bool) -> ContrastClassifier:
        """Logistic regression on the samples' held-out terms, drawn towards the present weights."""
        design = np.column_stack([terms.clip(-SURE, SURE), np.ones(len(terms))])
        stiffness = np.append(np.full(terms.shape[1], SURE**2), 1) * _STIFFNESS[is_dense]
        return ContrastClassifier(self.svms, logistic(design, targets, samples.weights, self.weights, stiffness))

    @property
    def looks_around(self) -> bool:
        return bool(self.weights[-1 - N_SURROUNDINGS : -1].any())

    def log_odds(self, terms: list[Array]) -> Array:
        """Of γ. The surroundings may be left out if they have no weight."""
        weights = self.weights.astype(np.float32)
        return sum((weight * part.clip(-SURE, SURE) for weight, part in zip(weights, terms, strict=False)), weights[-1])


def _fit_svms(data: PotentialTraining) -> tuple[tuple[CalibratedSVM | None, ...], list[Array]]:
    """Each expert's SVM on its contrast features if it has any, and those SVMs' held-out log odds at the samples."""
    value = data.target.value
    column = data.evidence[0].column(value)
    svms: list[CalibratedSVM | None] = []
    compared = []
    for index, chosen in enumerate(data.region_samples):
        if chosen is None:
            svms.append(None)
            continue
        tables = [_contrast_features(evidence, value, index) for evidence in data.evidence]
        svm, by_fold = chosen.fit_svm(tables, [value])
        svms.append(svm)
        penalties = [own.penalty for own in data.validations[index].predictions if own.penalty is not None]
        penalty = data.training.at_samples(penalties)[:, column] if penalties else 0
        compared.append(held_out_odds(data.training, by_fold, tables)[:, 0] - penalty)
    return tuple(svms), compared


def _held_out_terms(data: PotentialTraining, svms: Sequence[CalibratedSVM | None], compared: list[Array]) -> Array:
    """The (samples, terms) table that the blend learns from."""
    first = data.evidence[0]
    terms = [_terms(evidence, data.target.value, svms, look_around=True) for evidence in data.evidence]
    seen = [data.training.at_samples(part) for part in zip(*terms, strict=True)]
    own = [validation.held_out[:, first.column(data.target.value)] for validation in data.validations]
    around = np.column_stack(seen[-N_SURROUNDINGS:])
    if data.training.painting.is_dense:
        around = _held_out_surroundings(around, mixture(seen[: len(own)], first.trust), mixture(own, first.trust))
    else:
        # Corrections lie where the other strokes mislead, so an expert that learns from them all is judged on that.
        own = [seen[index] if svm is None else own[index] for index, svm in enumerate(svms)]
    return np.column_stack([*own, *compared, around])


def _held_out_surroundings(around: Array, seen: Array, held_out: Array) -> Array:
    """The samples' surroundings, less a share of what their own log odds gained from having been learned."""
    return around - np.outer(SURE * (np.tanh(seen / 2) - np.tanh(held_out / 2)), _OWN_SHARES)


def _terms(evidence: Evidence, value: int, svms: Sequence[CalibratedSVM | None], look_around: bool) -> list[Array]:
    """The columns that `ContrastClassifier` blends."""
    column = evidence.column(value)

    def compared() -> list[Array]:
        found = []
        for index, (prediction, svm) in enumerate(zip(evidence.predictions, svms, strict=True)):
            if svm is not None:
                odds = svm.log_odds(_contrast_features(evidence, value, index))[:, 0].clip(-SUREST, SUREST)
                found.append(odds if prediction.penalty is None else odds - prediction.penalty[:, column])
                evidence.forget(("g", value, index))  # it is the largest array of a prediction
        return found

    own = [prediction.odds[:, column] for prediction in evidence.predictions]
    around = _surroundings(evidence, value) if look_around else []
    return own + evidence.remember(("compared", value), compared) + around


def _contrast_features(evidence: Evidence, value: int, expert: int) -> Table:
    """g_p of section 2.2, as one expert measures it."""
    compare = evidence.predictions[expert].compare
    assert compare is not None
    column = evidence.column(value)
    return evidence.remember(("g", value, expert), lambda: compare(evidence.proba, column, evidence.active))


def _surroundings(evidence: Evidence, value: int) -> list[Array]:
    odds = evidence.odds[:, evidence.column(value)]
    return evidence.remember(
        ("around", value), lambda: _find_surroundings(evidence.superpixels, odds, affinities(evidence, by_border=True))
    )


def _find_surroundings(superpixels: Superpixels, odds: Array, likeness: Array) -> list[Array]:
    """How much the local potential finds around each region: within three reaches, and among like regions."""
    votes = np.float32(SURE) * np.tanh(odds / 2)

    def alike() -> list[Array]:
        found = [votes]
        for rounds in np.diff(_ROUNDS, prepend=0).tolist():
            found.append(diffused(found[-1], superpixels.graph.ends, likeness, rounds))
        return found[1:]

    def nearby() -> list[Array]:
        return [superpixels.around(reach).mean(votes[:, np.newaxis])[:, 0] for reach in _REACHES]

    near, like = together(nearby, alike)
    return [*near, *like]


POTENTIAL = ContrastPotential
