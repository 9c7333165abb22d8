"""The interest-region potential (Eqs. 8 to 10): regions inside one detected structure should share its label.

Its size and its mean odds are evidence that no single region has. A gap inside an object is judged in the same way.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from ..._learning.svm import CalibratedSVM, columns
from ..._parallel import kernel, kernel_array
from ...image import Array
from .._experts.expert import Expert
from .._experts.mixture import Evidence
from .._training import RegionSamples
from ..settings import Settings
from .detectors import BlobDetector, Detection, DetectorInput, PatchDetector
from .potential import Potential, PotentialTraining, Target

Detector = BlobDetector | PatchDetector

_DETECTORS: dict[str, type[Detector]] = {"blobs": BlobDetector, "discriminative": PatchDetector, "plain": PatchDetector}


_LEAST_MEAN = np.float32(0.1)  # a ratio to less has no meaning


@dataclass(frozen=True)
class InterestPotential(Potential):
    """`agreement` is the same/diff SVM, which gives θ."""

    detector: Annotated[Detector, Field(alias="detector")]
    agreement: Annotated[CalibratedSVM, Field(alias="agreement")]

    @classmethod
    def fit(cls, data: PotentialTraining) -> InterestPotential:
        sources = [_detector_input(evidence, data.target) for evidence in data.evidence]
        painted = [part.without(data.dropped) for part in data.training.painted]
        detector = _DETECTORS[data.settings.detector].fit(
            sources, painted, data.settings, data.training.painting.is_dense
        )
        detections, tables = zip(*(_detect(detector, own, data.target) for own in data.evidence), strict=True)
        chosen = next(part for part in data.region_samples if part)
        return cls(detector, _fit_agreement(list(detections), list(tables), chosen, data.target.value))

    def costs(self, evidence: Evidence, target: Target, settings: Settings) -> Array:
        found, features = _detect(self.detector, evidence, target)
        evidence.forget(("R", target.value))
        return interest_costs(found, self.agreement.predict_proba(features)[:, 0], len(evidence.active))

    def is_sound(self, experts: Sequence[Expert]) -> bool:
        return self.agreement.weights.shape[1] == 1

    def interest_regions(self, evidence: Evidence, target: Target) -> Array:
        """Each region's interest region of the object class, numbered from 1, or 0."""
        found, _ = _detect(self.detector, evidence, target)
        mostly = found.labels[found.interests] & (found.overlap > 0.5)
        numbers = np.zeros(len(evidence.active), np.int32)
        numbers[found.regions[mostly]] = np.cumsum(found.labels)[found.interests[mostly]]
        return numbers


def interest_costs(found: Detection, theta: Array, n_regions: int) -> Array:
    """Eqs. 9 and 10 as the (n, 2) cost of background and of object, since each auxiliary node is clamped to its l*."""
    is_object = found.labels[found.interests]
    return columns([np.bincount(found.regions, theta * side, n_regions) for side in (is_object, ~is_object)])


def pair_features(appearance: Array, areas: Array, found: Detection) -> Array:
    """Eq. 8: v_p = {overlap, |f_p - f_i|, f_(i-p) / f_i}. The ratio is 1 where r_p is all of R_i."""
    appearance = kernel_array(appearance.T)
    table = np.empty((2 + len(appearance) + found.extras.shape[1], len(found.regions)), np.float32)
    table[0] = found.overlap
    table[2 + len(appearance) :] = found.extras.T
    regions, interests = (kernel_array(part, np.int32).view(np.uint32) for part in (found.regions, found.interests))
    _compare(regions, interests, areas, appearance, np.zeros((len(found.labels), 3)), table)
    return table.T


def _fit_agreement(
    detections: list[Detection], tables: list[Array], region_samples: RegionSamples, object_class: int
) -> CalibratedSVM:
    """The same/diff SVM, whose probability of "same" is theta. `tables` holds each image's `pair_features`."""
    rows = []
    same = []
    sample_weight = []
    start = 0
    for found, table, painted in zip(detections, tables, region_samples.painted, strict=True):
        example = np.full(max(found.regions.max(initial=0), painted.regions.max(initial=0)) + 1, -1)
        example[painted.regions] = start + np.arange(len(painted.regions))
        start += len(painted.regions)
        pairs = np.flatnonzero(example[found.regions] >= 0)
        chosen = example[found.regions[pairs]]
        rows.append(table[pairs])
        same.append((region_samples.classes[chosen] == object_class) == found.labels[found.interests[pairs]])
        sample_weight.append(region_samples.weights[chosen])
    features, weights = np.concatenate(rows), np.concatenate(sample_weight)
    # Strokes seldom show a "diff", so two imagined pairs say what holds anyway: no overlap, no say.
    typical = features.mean(axis=0) if len(features) else np.ones(features.shape[1], np.float32)
    imagined = np.array([typical, typical])
    imagined[:, 0] = 1, 0
    return CalibratedSVM.fit(
        np.vstack([features, imagined]),
        np.concatenate([*same, [True, False]])[:, np.newaxis],
        np.concatenate([weights, np.full(2, 0.02 * weights.sum() + 1e-9)]),
        penalty=300,
        n_centres=8,
    )


def _detect(detector: Detector, evidence: Evidence, target: Target) -> tuple[Detection, Array]:
    """The interest regions, and the features v_p of their pairs."""

    def compute() -> tuple[Detection, Array]:
        found = detector.detect(_detector_input(evidence, target))
        return found, pair_features(evidence.appearance.features, evidence.superpixels.graph.areas, found)

    return evidence.remember(("R", target.value), compute)


def _detector_input(evidence: Evidence, target: Target) -> DetectorInput:
    column = evidence.column(target.value)
    odds = evidence.remember(("odds", column), lambda: np.ascontiguousarray(evidence.odds[:, column]))
    width = target.width * evidence.zoom
    return DetectorInput(evidence.superpixels, target.value, width, odds, evidence.active, evidence.intensities)


@kernel
def _compare(regions: Array, interests: Array, areas: Array, appearance: Array, sums: Array, table: Array) -> None:
    """Fill in the distance and the ratios. `sums` takes each interest region's area, and one feature's sums."""
    zero, one = np.float32(0), np.float32(1)
    for pair in range(len(regions)):
        sums[interests[pair], 0] += table[0, pair] * areas[regions[pair]]
        table[1, pair] = 0
    for feature in range(len(appearance)):
        for interest in range(len(sums)):
            sums[interest, 1] = sums[interest, 2] = 0
        for pair in range(len(regions)):
            amount = appearance[feature, regions[pair]] * table[0, pair] * np.float32(areas[regions[pair]])
            sums[interests[pair], 1] += amount
            sums[interests[pair], 2] += amount if amount > 0 else -amount
        for pair in range(len(regions)):
            shared = table[0, pair] * np.float32(areas[regions[pair]])
            area = np.float32(sums[interests[pair], 0])
            gap = appearance[feature, regions[pair]] - np.float32(sums[interests[pair], 1]) / area
            # The mean magnitude is the mean itself for intensities, and keeps the ratio sane around zero.
            size = np.float32(sums[interests[pair], 2]) / area
            lean = gap * shared / ((area - shared) * (size if size > _LEAST_MEAN else _LEAST_MEAN))
            ratio = one - (lean if area - shared > 0.5 else zero)
            table[2 + feature, pair] = ratio if ratio > _LEAST_MEAN else _LEAST_MEAN
            table[1, pair] += gap * gap
    for pair in range(len(regions)):
        table[1, pair] = np.sqrt(table[1, pair])


POTENTIAL = InterestPotential
