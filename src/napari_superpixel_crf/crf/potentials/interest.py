"""The interest-region potential: regions inside one detected structure should share its label."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...image import Array
from ...learning.svm import CalibratedSVM
from ...learning.tables import columns
from ...threads import kernel, ready
from ..prepared import Level
from ..training import Examples

_LEAST_MEAN = np.float32(0.1)  # a ratio to less has no meaning


@dataclass(frozen=True)
class Sight:
    """What a detector may look at, for the object class `value` whose objects are `width` wide.

    `odds` are the local potential's, and `intensities` gives the planes that patches are cut from.
    """

    level: Level
    value: int
    width: float
    odds: Array
    active: Array
    intensities: Callable[[Level], Array]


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


def pair_features(appearance: Array, areas: Array, found: Detection) -> Array:
    """Eq. 8: v_p = {overlap, |f_p - f_i|, f_(i-p) / f_i}. The ratio is 1 where r_p is all of R_i."""
    appearance = ready(appearance.T)
    table = np.empty((2 + len(appearance) + found.evidence.shape[1], len(found.regions)), np.float32)
    table[0], table[2 + len(appearance) :] = found.overlap, found.evidence.T
    regions, interests = (ready(part, np.int32).view(np.uint32) for part in (found.regions, found.interests))
    _compare(regions, interests, areas, appearance, np.zeros((len(found.labels), 3)), table)
    return table.T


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
            shared, area = table[0, pair] * np.float32(areas[regions[pair]]), np.float32(sums[interests[pair], 0])
            gap = appearance[feature, regions[pair]] - np.float32(sums[interests[pair], 1]) / area
            # The mean magnitude is the mean itself for intensities, and keeps the ratio sane around zero.
            size = np.float32(sums[interests[pair], 2]) / area
            lean = gap * shared / ((area - shared) * (size if size > _LEAST_MEAN else _LEAST_MEAN))
            ratio = one - (lean if area - shared > 0.5 else zero)
            table[2 + feature, pair] = ratio if ratio > _LEAST_MEAN else _LEAST_MEAN
            table[1, pair] += gap * gap
    for pair in range(len(regions)):
        table[1, pair] = np.sqrt(table[1, pair])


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
        importance.append(examples.weights[chosen])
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
