"""Interest regions as blobs: each connected set of regions that the local potential favours is judged as a whole.

Its size and its mean odds are evidence that no single region has. A gap inside an object is judged in the same way.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...image import Array
from ...learning.svm import logistic
from ...objects.components import link_nodes
from ..settings import Settings
from ..strokes import PaintedRegions
from .interest import Detection, Sight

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
