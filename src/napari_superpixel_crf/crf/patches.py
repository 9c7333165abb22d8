"""Section 3: interest regions from sparse codes of grid patches."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage, sparse

from ..image import Array
from ..learning.sparse_classifier import SparseClassifier
from .features import View
from .interest import Detection
from .prepared import Level
from .settings import Settings
from .strokes import PaintedRegions

_IN_SLICE = np.pad(ndimage.generate_binary_structure(2, 1)[np.newaxis], ((1, 1), (0, 0), (0, 0)))


@dataclass(frozen=True)
class PatchDetector:
    """Tells object patches from the background's. Connected patches of either kind are an interest region."""

    classifier: SparseClassifier
    size: int
    kind: Literal["patches"] = "patches"

    @classmethod
    def fit(
        cls, views: list[View], painted: list[PaintedRegions], object_class: int, settings: Settings
    ) -> "PatchDetector":
        rows, labels = [], []
        for view, strokes in zip(views, painted, strict=True):
            patches = _patches(view.level, settings.patch_size)
            overlaps, inside = patches.overlaps[strokes.regions], strokes.classes == object_class
            votes = [(strokes.cover * side) @ overlaps for side in (~inside, inside)]
            for label, (own, other) in enumerate((votes, votes[::-1])):
                if own.any():
                    chosen = (own > other) & (own >= own.max() / 8) | (own == own.max())
                    rows.append(patches.descriptors[chosen])
                    labels.append(np.full(chosen.sum(), bool(label)))
        discriminative = settings.detector == "discriminative"
        return cls(
            SparseClassifier.fit(np.concatenate(rows), np.concatenate(labels), discriminative), settings.patch_size
        )

    def detect(self, view: View, probability: Array, active: Array) -> Detection:
        patches = _patches(view.level, self.size)
        considered = 2 * (active @ patches.overlaps) > patches.overlaps.sum(axis=0)
        is_object = self.classifier.decision(patches.descriptors) > 0
        objects, n_objects = ndimage.label((considered & is_object).reshape(patches.shape), _IN_SLICE)
        others, n_others = ndimage.label((considered & ~is_object).reshape(patches.shape), _IN_SLICE)
        interest = np.where(others > 0, others + n_objects, objects).ravel() - 1
        pairs = patches.overlaps.tocoo()
        keep = (interest[pairs.col] >= 0) & active[pairs.row]
        shape = len(active), n_objects + n_others + 1
        pairs = sparse.coo_array((pairs.data[keep], (pairs.row[keep], interest[pairs.col[keep]])), shape)
        pairs.sum_duplicates()
        overlap = pairs.data / view.level.graph.areas[pairs.row]
        return Detection(pairs.row, pairs.col, overlap, np.arange(shape[1]) < n_objects, np.zeros((pairs.nnz, 0)))


@dataclass(frozen=True)
class _Patches:
    """`overlaps` counts the pixels that each region shares with each patch."""

    shape: tuple[int, ...]
    descriptors: Array
    overlaps: sparse.csr_array


def _patches(level: Level, size: int) -> _Patches:
    def compute() -> _Patches:
        planes = level.from_black()
        if len(planes) == 3:
            planes = np.concatenate([planes, planes.mean(axis=0, keepdims=True)])
        depth, height, width = planes.shape[1:]
        shape = depth, -(-height // size), -(-width // size)
        z, y, x = np.ogrid[:depth, :height, :width]
        patch = ((z * shape[1] + y // size) * shape[2] + x // size).astype(np.int32).ravel()
        ones = np.ones(patch.size, np.float32)
        overlaps = sparse.coo_array((ones, (level.graph.labels.ravel(), patch)), (level.graph.n, int(np.prod(shape))))
        return _Patches(shape, np.hstack([patch_descriptors(plane, size) for plane in planes]), overlaps.tocsr())

    return level.remember(("patches", size), compute)


def patch_descriptors(plane: Array, size: int) -> Array:
    """The mean, standard deviation, minimum and maximum of each patch, in each slice."""
    depth, height, width = plane.shape
    padded = np.pad(plane, ((0, 0), (0, -height % size), (0, -width % size)), "symmetric")
    blocks = (
        padded.reshape(depth, -1, size, padded.shape[2] // size, size).transpose(2, 4, 0, 1, 3).reshape(size**2, -1)
    )
    return np.column_stack([blocks.mean(axis=0), blocks.std(axis=0), blocks.min(axis=0), blocks.max(axis=0)])
