"""The interest-region potential: regions inside one detected structure should share its label."""

from dataclasses import dataclass

import numpy as np

from ..image import Array
from ..learning.svm import CalibratedSVM
from ..tune import T
from .features import View
from .training import Examples

_LEAST_MEAN = 1e-3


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
    features = view.appearance[found.regions]
    positive = features - np.minimum(features.min(axis=0, initial=0), 0) + _LEAST_MEAN
    shared = (found.overlap * view.level.graph.areas[found.regions])[:, np.newaxis]
    area = np.bincount(found.interests, shared[:, 0])[found.interests, np.newaxis]
    total = np.column_stack([np.bincount(found.interests, c) for c in (positive * shared).T])[found.interests]
    mean = total / area
    rest = np.where(area - shared > 0.5, (total - positive * shared) / np.maximum(area - shared, 0.5), mean)
    distance = np.linalg.norm(positive - mean, axis=1)
    return np.column_stack([found.overlap, distance, rest / mean, found.evidence]).astype(np.float32)


def fit_agreement(views: list[View], detections: list[Detection], examples: Examples, object_class: int) -> CalibratedSVM:
    """The same/diff SVM, whose probability of "same" is theta."""
    rows, same, importance = [], [], []
    start = 0
    for view, found, painted in zip(views, detections, examples.painted, strict=True):
        example = np.full(view.level.graph.n, -1)
        example[painted.regions] = start + np.arange(len(painted.regions))
        start += len(painted.regions)
        pairs = np.flatnonzero(example[found.regions] >= 0)
        chosen = example[found.regions[pairs]]
        rows.append(pair_features(view, found)[pairs])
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
        T("RC", 30), 16, 1.5,
    )


def interest_costs(found: Detection, theta: Array, n_regions: int) -> Array:
    """Eqs. 9 and 10 as the (n, 2) cost of background and of object, since each auxiliary node is clamped to its l*."""
    is_object = found.labels[found.interests]
    return np.column_stack([np.bincount(found.regions, theta * side, n_regions) for side in (is_object, ~is_object)])
