"""Section 3: interest regions from sparse codes of grid patches."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage, sparse

from ..._learning.sparse import SparseClassifier
from ...image import Array
from .._strokes import PaintedRegions
from ..settings import Settings
from .interest import Detection, Sight

_IN_SLICE = np.pad(ndimage.generate_binary_structure(2, 1)[np.newaxis], ((1, 1), (0, 0), (0, 0)))


@dataclass(frozen=True)
class PatchDetector:
    """Tells object patches from the background's. Connected patches of one kind are an interest region."""

    classifier: SparseClassifier
    size: int
    with_background: bool = True
    kind: Literal["patches"] = "patches"

    def __post_init__(self) -> None:
        if not 1 <= self.size <= 128:
            raise ValueError("No training gives patches of this size.")

    @classmethod
    def fit(cls, sights: list[Sight], painted: list[PaintedRegions], settings: Settings) -> "PatchDetector":
        rows, labels = [], []
        for sight, strokes in zip(sights, painted, strict=True):
            patches = _patches(sight, settings.patch_size)
            overlaps, inside = patches.overlaps[strokes.regions], strokes.classes == sight.value
            votes = [(strokes.cover * side) @ overlaps for side in (~inside, inside)]
            for label, (own, other) in enumerate((votes, votes[::-1])):
                if own.any():
                    chosen = (own > other) & (own >= own.max() / 8) | (own == own.max())
                    rows.append(patches.descriptors[chosen])
                    labels.append(np.full(chosen.sum(), bool(label)))
        discriminative = settings.detector == "discriminative"
        classifier = SparseClassifier.fit(np.concatenate(rows), np.concatenate(labels), discriminative)
        return cls(classifier, settings.patch_size, settings.background_patches)

    def detect(self, sight: Sight) -> Detection:
        patches, active = _patches(sight, self.size), sight.active
        considered = 2 * (active @ patches.overlaps) > patches.overlaps.sum(axis=0)
        is_object = considered.copy()
        is_object[considered] = self.classifier.decision(patches.descriptors[considered]) > 0
        is_other = considered & ~is_object & self.with_background
        objects, n_objects = ndimage.label(is_object.reshape(patches.shape), _IN_SLICE)
        others, n_others = ndimage.label(is_other.reshape(patches.shape), _IN_SLICE)
        interest = np.where(others > 0, others + n_objects, objects).ravel() - 1
        pairs = patches.overlaps.tocoo()
        keep = (interest[pairs.col] >= 0) & active[pairs.row]
        shape = len(active), n_objects + n_others + 1
        pairs = sparse.coo_array((pairs.data[keep], (pairs.row[keep], interest[pairs.col[keep]])), shape)
        pairs.sum_duplicates()
        overlap = pairs.data / sight.level.graph.areas[pairs.row]
        return Detection(pairs.row, pairs.col, overlap, np.arange(shape[1]) < n_objects, np.zeros((pairs.nnz, 0)))


@dataclass(frozen=True)
class _Patches:
    """`overlaps` counts the pixels that each region shares with each patch."""

    shape: tuple[int, ...]
    descriptors: Array
    overlaps: sparse.csr_array


def _patches(sight: Sight, size: int) -> _Patches:
    level = sight.level

    def compute() -> _Patches:
        planes = sight.intensities(level)
        if len(planes) == 3:
            planes = np.concatenate([planes, planes.mean(axis=0, keepdims=True)])
        depth, height, width = planes.shape[1:]
        shape = depth, -(-height // size), -(-width // size)
        y, x = np.ogrid[:height, :width]
        patch = (y // size * shape[2] + x // size).astype(np.int32).ravel()
        ones, extent = np.ones(patch.size, np.float32), (level.graph.n, shape[1] * shape[2])
        # Slice by slice, because a whole volume's temporaries would be several times its size.
        overlaps = [sparse.coo_array((ones, (labels.ravel(), patch)), extent).tocsc() for labels in level.graph.labels]
        descriptors = [np.hstack([patch_descriptors(plane[z : z + 1], size) for plane in planes]) for z in range(depth)]
        return _Patches(shape, np.vstack(descriptors), sparse.hstack(overlaps, "csc").tocsr())

    return level.remember(("patches", size, sight.intensities), compute)


def patch_descriptors(plane: Array, size: int) -> Array:
    """The mean, standard deviation, minimum and maximum of each patch, in each slice."""
    depth, height, width = plane.shape
    padded = np.pad(plane, ((0, 0), (0, -height % size), (0, -width % size)), "symmetric")
    blocks = (
        padded.reshape(depth, -1, size, padded.shape[2] // size, size).transpose(2, 4, 0, 1, 3).reshape(size**2, -1)
    )
    return np.column_stack([blocks.mean(axis=0), blocks.std(axis=0), blocks.min(axis=0), blocks.max(axis=0)])
