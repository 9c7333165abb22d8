"""The detectors of interest regions: blobs judged as a whole, or section 3's sparse codes of grid patches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy import ndimage, sparse

from ..._learning.sparse import SparseClassifier
from ..._learning.svm import logistic
from ..._parallel import thread_map
from ...image import Array
from ...objects._morphology import IN_SLICE, link_nodes
from ...regions._graph import RegionGraph
from ...regions._planes import Planes, sparse_zeros
from .._prepared import Superpixels
from .._strokes import PaintedRegions
from ..settings import Settings

_LARGEST_BLOB = 20.0  # objects; a larger blob is a clump or the open background, and would reach beyond a tile
_SMALLEST_BLOB = -4.0  # as the logarithm of an object's size
_BLOB_PRIOR = np.array([[1.0, 1.2, 0.0], [1.0, 1.2, 0.0]])  # of mean odds, smallness and a constant
_BLOB_STIFFNESS = 0.03
_RIM_ODDS = -0.5  # log odds; a blob takes in its uncertain rim


@dataclass(frozen=True)
class DetectorInput:
    """What a detector may look at, for the object class `value` whose objects are `width` wide.

    `odds` are the local potential's, and `intensities` gives the planes that patches are cut from.
    """

    superpixels: Superpixels
    value: int
    width: float
    odds: Array
    active: Array
    intensities: Callable[[Superpixels], Planes]


@dataclass(frozen=True)
class Detection:
    """Interest regions R_i, as the pairs (r_p, R_i) that overlap.

    `regions`, `interests` and `overlap` (a share of r_p) have an entry for each pair. `labels` holds each R_i's l*.
    `extras` has a row for each pair with whatever else the detector knows.
    """

    regions: Array
    interests: Array
    overlap: Array
    labels: Array
    extras: Array


@dataclass(frozen=True)
class BlobDetector:
    """`weights` has a row for gaps and one for blobs, which gives the log odds that one is real."""

    weights: Annotated[Array, Field(alias="weights")]
    kind: Annotated[Literal["blobs"], Field(alias="kind")] = "blobs"

    def __post_init__(self) -> None:
        if self.weights.shape != _BLOB_PRIOR.shape:
            raise ValueError("The detector has another number of weights.")

    @classmethod
    def unfitted(cls) -> BlobDetector:
        return cls(_BLOB_PRIOR)

    @classmethod
    def fit(
        cls, sources: list[DetectorInput], painted: list[PaintedRegions], settings: Settings, is_dense: bool
    ) -> BlobDetector:
        rows = []
        sides = []
        truths = []
        weights = []
        for source, strokes in zip(sources, painted, strict=True):
            blobs = _blobs(source)
            own = blobs.of[strokes.regions]
            rows.append(blobs.features[own])
            sides.append(blobs.is_object[own])
            truths.append(strokes.classes == source.value)
            weights.append(blobs.is_judged[own] / np.sqrt(np.bincount(own)[own]))
        design, side, truth, weight = map(np.concatenate, (rows, sides, truths, weights))
        stiffness = np.full(_BLOB_PRIOR.shape[1], _BLOB_STIFFNESS)
        weight /= weight.sum() + 1e-9
        fits = [
            logistic(design, truth == kind, weight * (side == kind), _BLOB_PRIOR[kind], stiffness) for kind in (0, 1)
        ]
        return cls(np.array(fits))

    def detect(self, source: DetectorInput) -> Detection:
        blobs = _blobs(source)
        real = (blobs.features * self.weights[blobs.is_object.astype(int)]).sum(axis=1)
        labels = blobs.is_object == (real > 0)
        # A region that is sure of the same label needs no vote, which would only be an echo.
        echoes = np.where(labels.take(blobs.of), source.odds > -_RIM_ODDS, source.odds < _RIM_ODDS)
        regions = np.flatnonzero(blobs.is_judged.take(blobs.of) & source.active & ~echoes).astype(np.int32)
        interests = blobs.of[regions]
        extras = np.tanh(np.abs(real) / 2)[interests, np.newaxis]
        return Detection(regions, interests, np.ones(len(regions), np.float32), labels, extras)


@dataclass(frozen=True)
class _Blobs:
    """`of` is each region's blob or gap. The rest has an entry for each of those."""

    of: Array
    is_object: Array
    is_judged: Array
    features: Array


def _blobs(source: DetectorInput) -> _Blobs:
    return source.superpixels.remember(("blobs", source.value), lambda: _find_blobs(source), source.odds)


def _find_blobs(source: DetectorInput) -> _Blobs:
    superpixels = source.superpixels
    graph = source.superpixels.graph
    ndim = len(source.superpixels.shape)
    inside = source.odds > _RIM_ODDS
    of = link_nodes(graph.ends, inside)
    areas = np.bincount(of, graph.areas)
    mean = np.bincount(of, graph.areas * (source.odds - _RIM_ODDS)) / areas
    sizes = areas * np.prod(superpixels.voxel) / source.width**ndim
    features = np.column_stack([np.abs(mean), np.log(sizes).clip(_SMALLEST_BLOB, 0), np.ones_like(mean)])
    return _Blobs(of, mean > 0, sizes < _LARGEST_BLOB, features)


@dataclass(frozen=True)
class PatchDetector:
    """Tells object patches from the background's. Connected patches of one kind are an interest region."""

    classifier: Annotated[SparseClassifier, Field(alias="classifier")]
    size: Annotated[int, Field(alias="size")]
    with_background: Annotated[bool, Field(alias="with_background")] = True
    kind: Annotated[Literal["patches"], Field(alias="kind")] = "patches"

    def __post_init__(self) -> None:
        if not 1 <= self.size <= 128:
            raise ValueError("No training gives patches of this size.")

    @classmethod
    def fit(
        cls, sources: list[DetectorInput], painted: list[PaintedRegions], settings: Settings, is_dense: bool
    ) -> PatchDetector:
        rows = []
        labels = []
        for source, strokes in zip(sources, painted, strict=True):
            patches = _patches(source, settings.patch_size)
            overlaps = patches.overlaps[strokes.regions].tocsr()
            inside = strokes.classes == source.value
            votes = [(strokes.cover * side) @ overlaps for side in (~inside, inside)]
            for label, (own, other) in enumerate((votes, votes[::-1])):
                if own.any():
                    chosen = (own > other) & (own >= own.max() / 8) | (own == own.max())
                    rows.append(patches.descriptors(chosen))
                    labels.append(np.full(chosen.sum(), bool(label)))
        discriminative = settings.detector == "discriminative"
        descriptors, is_object = np.concatenate(rows), np.concatenate(labels)
        classifier = SparseClassifier.fit(descriptors, is_object, discriminative)
        if is_dense and not settings.background_patches:
            # It weighs both classes the same, but lesions are rare, and here no patch votes against them.
            classifier = replace(
                classifier, bias=classifier.bias - _threshold(classifier.decision(descriptors), is_object)
            )
        return cls(classifier, settings.patch_size, settings.background_patches)

    def detect(self, source: DetectorInput) -> Detection:
        patches = _patches(source, self.size)
        active = source.active
        considered = 2 * (active @ patches.overlaps) > patches.overlaps.sum(axis=0)
        is_object = considered.copy()
        is_object[considered] = self.classifier.decision(patches.descriptors(considered)) > 0
        is_other = considered & ~is_object & self.with_background
        objects, n_objects = ndimage.label(is_object.reshape(patches.shape), IN_SLICE)
        others, n_others = ndimage.label(is_other.reshape(patches.shape), IN_SLICE)
        interest = np.where(others > 0, others + n_objects, objects).ravel() - 1
        chosen = np.flatnonzero(interest >= 0)
        interest, pairs = interest[chosen], patches.overlaps[:, chosen].tocoo()
        keep = active[pairs.row]
        shape = len(active), n_objects + n_others + 1
        pairs = sparse.coo_array((pairs.data[keep], (pairs.row[keep], interest[pairs.col[keep]])), shape)
        pairs.sum_duplicates()
        overlap = pairs.data / source.superpixels.graph.areas[pairs.row]
        return Detection(pairs.row, pairs.col, overlap, np.arange(shape[1]) < n_objects, np.zeros((pairs.nnz, 0)))


class _Patches:
    """`overlaps` counts the pixels that each region shares with each patch."""

    def __init__(self, planes: Planes, graph: RegionGraph, size: int) -> None:
        _, depth, height, width = planes.shape
        self.shape = depth, -(-height // size), -(-width // size)
        self.overlaps = _overlaps(graph, size, self.shape)
        self._planes = planes
        self._size = size
        self._descriptors = sparse_zeros((*self.shape, 4 * (len(planes) + (len(planes) == 3))), np.float32)
        self._is_known = np.zeros(self.shape[:2], bool)

    def descriptors(self, chosen: Array) -> Array:
        """Those of a flat mask of patches. A row of patches is described when first needed: most of a scan never is."""
        is_wanted = chosen.reshape(self.shape).any(axis=2) & ~self._is_known

        def describe(z: int) -> None:
            values = self._planes[:, z : z + 1]
            if len(values) == 3:
                values = np.concatenate([values, values.mean(axis=0, keepdims=True)])
            found = np.hstack([patch_descriptors(plane, self._size) for plane in values])
            self._descriptors[z, is_wanted[z]] = found.reshape(self._descriptors[z].shape)[is_wanted[z]]
            self._is_known[z, is_wanted[z]] = True

        thread_map(describe, np.flatnonzero(is_wanted.any(axis=1)).tolist())
        return self._descriptors.reshape(len(chosen), -1)[chosen]


def _threshold(decisions: Array, is_object: Array) -> float:
    """The one with the best F-score, where precision counts twice as much as recall. It is at least 0."""
    order = np.argsort(-decisions)
    scores = np.cumsum(is_object[order]) / (is_object.sum() / 4 + np.arange(1, len(order) + 1))
    return max(float(decisions[order[scores.argmax()]]), 0)


def _patches(source: DetectorInput, size: int) -> _Patches:
    superpixels = source.superpixels
    return superpixels.remember(
        ("patches", size, source.intensities),
        lambda: _Patches(source.intensities(superpixels), superpixels.graph, size),
    )


def _overlaps(graph: RegionGraph, size: int, shape: tuple[int, ...]) -> sparse.csc_array:
    y, x = np.ogrid[: graph.labels.shape[1], : graph.labels.shape[2]]
    patch = (y // size * shape[2] + x // size).astype(np.int32).ravel()
    ones = np.ones(patch.size, np.float32)
    extent = graph.n, shape[1] * shape[2]
    # Slice by slice and in place, because a whole volume's temporaries would be several times its size.
    counts, regions = (sparse_zeros((graph.labels.size,), kind) for kind in (np.float32, np.int32))
    starts = np.zeros(shape[0] * extent[1] + 1, np.int32)
    end = 0
    for labels, ends in zip(graph.labels, starts[1:].reshape(shape[0], -1), strict=True):
        own = sparse.coo_array((ones, (labels.ravel(), patch)), extent).tocsc()
        ends[:] = own.indptr[1:] + end
        counts[end : ends[-1]], regions[end : ends[-1]] = own.data, own.indices
        end = int(ends[-1])
    return sparse.csc_array((counts[:end], regions[:end], starts), (graph.n, len(starts) - 1))


def patch_descriptors(plane: Array, size: int) -> Array:
    """The mean, standard deviation, minimum and maximum of each patch, in each slice."""
    depth, height, width = plane.shape
    padded = np.pad(plane, ((0, 0), (0, -height % size), (0, -width % size)), "symmetric")
    blocks = (
        padded.reshape(depth, -1, size, padded.shape[2] // size, size).transpose(2, 4, 0, 1, 3).reshape(size**2, -1)
    )
    return np.column_stack([blocks.mean(axis=0), blocks.std(axis=0), blocks.min(axis=0), blocks.max(axis=0)])
