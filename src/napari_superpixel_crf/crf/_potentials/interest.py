"""The interest-region potential: regions inside one detected structure should share its label.

Its size and its mean odds are evidence that no single region has. A gap inside an object is judged in the same way.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..._learning.svm import CalibratedSVM, columns, logistic
from ..._parallel import kernel, kernel_array
from ...image import Array
from ...objects._morphology import link_nodes
from .._prepared import Level
from .._strokes import PaintedRegions
from .._training import Examples
from ..settings import Settings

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
    appearance = kernel_array(appearance.T)
    table = np.empty((2 + len(appearance) + found.evidence.shape[1], len(found.regions)), np.float32)
    table[0], table[2 + len(appearance) :] = found.overlap, found.evidence.T
    regions, interests = (kernel_array(part, np.int32).view(np.uint32) for part in (found.regions, found.interests))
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


_LARGEST = 20.0  # objects; a larger blob is a clump or the open background, and would reach beyond a tile
_SMALLEST = -4.0  # as the logarithm of an object's size
_PRIOR = np.array([[1.0, 1.2, 0.0], [1.0, 1.2, 0.0]])  # of mean odds, smallness and a constant
_STIFFNESS = 0.03
_DOUBTFUL = -0.5  # log odds; a blob takes in its doubtful rim


@dataclass(frozen=True)
class BlobDetector:
    """`weights` has a row for gaps and one for blobs, which gives the log odds that one is real."""

    weights: Array
    kind: Literal["blobs"] = "blobs"

    def __post_init__(self) -> None:
        if self.weights.shape != _PRIOR.shape:
            raise ValueError("The detector has another number of weights.")

    @classmethod
    def untaught(cls) -> "BlobDetector":
        return cls(_PRIOR)

    @classmethod
    def fit(cls, sights: list[Sight], painted: list[PaintedRegions], settings: Settings) -> "BlobDetector":
        rows, sides, truths, weights = [], [], [], []
        for sight, strokes in zip(sights, painted, strict=True):
            blobs = _blobs(sight)
            own = blobs.of[strokes.regions]
            rows.append(blobs.features[own])
            sides.append(blobs.is_object[own])
            truths.append(strokes.classes == sight.value)
            weights.append(blobs.is_judged[own] / np.sqrt(np.bincount(own)[own]))
        design, side, truth, weight = map(np.concatenate, (rows, sides, truths, weights))
        stiffness = np.full(_PRIOR.shape[1], _STIFFNESS)
        weight /= weight.sum() + 1e-9
        fits = [logistic(design, truth == kind, weight * (side == kind), _PRIOR[kind], stiffness) for kind in (0, 1)]
        return cls(np.array(fits))

    def detect(self, sight: Sight) -> Detection:
        blobs = _blobs(sight)
        real = (blobs.features * self.weights[blobs.is_object.astype(int)]).sum(axis=1)
        labels = blobs.is_object == (real > 0)
        # A region that is sure of the same label needs no vote, which would only be an echo.
        echoes = np.where(labels.take(blobs.of), sight.odds > -_DOUBTFUL, sight.odds < _DOUBTFUL)
        regions = np.flatnonzero(blobs.is_judged.take(blobs.of) & sight.active & ~echoes).astype(np.int32)
        interests = blobs.of[regions]
        evidence = np.tanh(np.abs(real) / 2)[interests, np.newaxis]
        return Detection(regions, interests, np.ones(len(regions), np.float32), labels, evidence)


@dataclass(frozen=True)
class _Blobs:
    """`of` is each region's blob or gap. The rest has an entry for each of those."""

    of: Array
    is_object: Array
    is_judged: Array
    features: Array


def _blobs(sight: Sight) -> _Blobs:
    return sight.level.remember(("blobs", sight.value), lambda: _find(sight), sight.odds)


def _find(sight: Sight) -> _Blobs:
    level, graph, ndim = sight.level, sight.level.graph, len(sight.level.shape)
    inside = sight.odds > _DOUBTFUL
    of = link_nodes(graph.ends, inside)
    areas = np.bincount(of, graph.areas)
    mean = np.bincount(of, graph.areas * (sight.odds - _DOUBTFUL)) / areas
    sizes = areas * np.prod(level.voxel) / sight.width**ndim
    features = np.column_stack([np.abs(mean), np.log(sizes).clip(_SMALLEST, 0), np.ones_like(mean)])
    return _Blobs(of, mean > 0, sizes < _LARGEST, features)
