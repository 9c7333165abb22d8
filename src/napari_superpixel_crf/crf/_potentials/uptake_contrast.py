"""Contrast in a PET: each region against its own structure, the scan's soft tissue and its surroundings.

The paper has one f_o for a scan, which suits a scan with one lesion. Beside a bladder or a hotter lesion it says
nothing about a rim.
"""

import numpy as np

from ..._learning.svm import columns, logistic
from ...image import Array
from .._experts.mixture import SURE, Evidence
from .._uptake import Uptake
from .potential import PotentialTraining

# The weights of the other log odds and then of the `_terms`. With no labels, a lesion ends near the geometric mean of
# its level and the background. Masks may change that more than strokes, which seldom show a rim.
PRIOR = np.array([0.5, 2.5, 1.5, 1.5, 2.0, -2.0, 0.0])
_STIFFNESS = {
    False: np.array([0.3, 0.03, 0.03, 0.03, 0.1, 0.1, 0.03]),
    True: np.array([0.1, 0.03, 0.03, 0.01, 0.01, 0.01, 0.01]),
}
_REACHES = 8.0, 30.0  # mm
_CLEAR_EXCESS = 40.0  # mL, times the share by which a structure exceeds the background
_BODY = -0.7  # the logarithm of the least ratio to the background


def fit_uptake_weights(data: PotentialTraining, held_out: Array, targets: Array) -> Array:
    """From the samples' `held_out` log odds by the rest of the contrast potential."""
    training = data.training
    design = np.column_stack([held_out.clip(-SURE, SURE), training.at_samples(list(map(_terms, data.evidence)))])
    weights = training.samples.weights * training.at_samples([evidence.active for evidence in data.evidence])
    return logistic(design, targets, weights, PRIOR, _STIFFNESS[training.painting.is_dense])


def with_uptake(odds: Array, evidence: Evidence, weights: Array) -> Array:
    """The regions' log odds of γ."""
    return columns([odds.clip(-SURE, SURE), _terms(evidence)]) @ weights.astype(np.float32)


def _terms(evidence: Evidence) -> Array:
    """Logarithms: f_p / f_o, f_p / f_b, how small and faint the structure is, the surroundings / f_b, and 1."""

    def compute() -> Array:
        superpixels = evidence.superpixels
        uptake = Uptake.find(superpixels)
        to_own, to_background = np.log([uptake.suv / uptake.level[uptake.of], uptake.suv / uptake.background])
        excess = np.log((uptake.volume * (uptake.level / uptake.background - 1) / _CLEAR_EXCESS).clip(0.05, 1))
        heights = to_background.clip(-0.5, 3)[:, np.newaxis]
        is_tissue = (to_background > _BODY) & evidence.active
        step = min(superpixels.spacing[1:]) * superpixels.size
        around = (superpixels.around(reach / step).weighted_mean(heights, is_tissue, 0.0, 0.01) for reach in _REACHES)
        return columns([to_own.clip(-2, 0), heights.clip(max=2), excess[uptake.of], *around, np.ones(len(heights))])

    return evidence.remember("uptake terms", compute)
