"""The interest-region potential: regions inside one detected structure should share its label."""

from dataclasses import dataclass

import numpy as np

from ..image import Array
from ..learning.svm import CalibratedSVM
from ..regions.neighbourhood import columns
from .features import View
from .training import Examples

_LEAST_MEAN = 0.1  # a ratio to less has no meaning


@dataclass(frozen=True)
class Detection:
    """Interest regions R_i, as the pairs (r_p, R_i) that overlap.

    `regions`, `interests` and `overlap` (a share of r_p) have an entry for each pair. `labels` holds each R_i's l*.
    `evidence` has a row for each pair with whatever else the detector knows.
    """

    regions: Array
    interests: Array
    overlap: Array
    labels: Array
    evidence: Array


def pair_features(view: View, found: Detection) -> Array:
    """Eq. 8: v_p = {overlap, |f_p - f_i|, f_(i-p) / f_i}. The ratio is 1 where r_p is all of R_i."""
    shared = found.overlap * view.level.graph.areas[found.regions]
    area = np.maximum(np.bincount(found.interests, shared, len(found.labels)), 1e-9)
    rest = area[found.interests] - shared
    leverage = np.where(rest > 0.5, shared / np.maximum(rest, 0.5), 0).astype(np.float32)
    ratios, distance = [], np.zeros(len(shared), np.float32)
    for feature in view.appearance.T:
        own = feature[found.regions]
        mean, size = (
            (np.bincount(found.interests, part * shared, len(area)) / area).astype(np.float32)[found.interests]
            for part in (own, np.abs(own))
        )
        distance += (own - mean) ** 2
        # The mean magnitude is the mean itself for intensities, and keeps the ratio sane for a contrast around zero.
        ratios.append(np.maximum(1 - (own - mean) * leverage / np.maximum(size, _LEAST_MEAN), _LEAST_MEAN))
    return columns([found.overlap, np.sqrt(distance), *ratios, found.evidence])


def fit_agreement(
    detections: list[Detection], tables: list[Array], examples: Examples, object_class: int
) -> CalibratedSVM:
    """The same/diff SVM, whose probability of "same" is theta. `tables` holds each image's `pair_features`."""
    rows, same, importance = [], [], []
    start = 0
    for found, table, painted in zip(detections, tables, examples.painted, strict=True):
        example = np.full(max(found.regions.max(initial=0), painted.regions.max(initial=0)) + 1, -1)
        example[painted.regions] = start + np.arange(len(painted.regions))
        start += len(painted.regions)
        pairs = np.flatnonzero(example[found.regions] >= 0)
        chosen = example[found.regions[pairs]]
        rows.append(table[pairs])
        same.append((examples.classes[chosen] == object_class) == found.labels[found.interests[pairs]])
        importance.append(examples.importance[chosen])
    features, weights = np.concatenate(rows), np.concatenate(importance)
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


def interest_costs(found: Detection, theta: Array, n_regions: int) -> Array:
    """Eqs. 9 and 10 as the (n, 2) cost of background and of object, since each auxiliary node is clamped to its l*."""
    is_object = found.labels[found.interests]
    return columns([np.bincount(found.regions, theta * side, n_regions) for side in (is_object, ~is_object)])
