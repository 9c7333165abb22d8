"""The paper's pixel and object accuracy (section 5.2): the PASCAL criterion TP / (TP + FN + FP). Also Table 1."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..image import Array


@dataclass(frozen=True)
class Counts:
    """True positives, false negatives and false positives. The counts of several images add up."""

    hits: int = 0
    missed: int = 0
    spurious: int = 0

    def __add__(self, other: Counts) -> Counts:
        return Counts(self.hits + other.hits, self.missed + other.missed, self.spurious + other.spurious)

    @property
    def accuracy(self) -> float:
        """From 0 to 1. Finding nothing where there is nothing scores 1."""
        total = self.hits + self.missed + self.spurious
        return self.hits / total if total else 1.0

    @property
    def recall(self) -> float:
        return Counts(self.hits, self.missed).accuracy

    @property
    def precision(self) -> float:
        return Counts(self.hits, self.spurious).accuracy

    @property
    def f_score(self) -> float:
        return Counts(2 * self.hits, self.missed, self.spurious).accuracy


def count_pixels(found: Array, truth: Array) -> Counts:
    """Compare the pixels above 0 in two masks or label arrays."""
    _check_shapes(found, truth)
    found, truth = found > 0, truth > 0
    hits = int(np.count_nonzero(found & truth))
    return Counts(hits, int(np.count_nonzero(truth)) - hits, int(np.count_nonzero(found)) - hits)


def count_objects(found: Array, truth: Array) -> Counts:
    """Compare two arrays of object ids. A hit overlaps a true object by more than half of their union.

    No object can overlap two others by that much, so there is no assignment to solve.
    """
    found_sizes, true_sizes, found_index, true_index, overlap = _overlaps(found, truth)
    union = found_sizes[found_index] + true_sizes[true_index] - overlap
    hits = int(np.count_nonzero(2 * overlap > union))
    return Counts(hits, len(true_sizes) - hits, len(found_sizes) - hits)


def count_lesions(found: Array, truth: Array) -> Counts:
    """Table 1: a lesion is found if more than half of its volume is. An object that touches no lesion is spurious."""
    found_sizes, true_sizes, found_index, true_index, overlap = _overlaps(found, truth)
    hits = int(np.count_nonzero(2 * np.bincount(true_index, overlap, len(true_sizes)) > true_sizes))
    return Counts(hits, len(true_sizes) - hits, len(found_sizes) - len(np.unique(found_index)))


def pixel_accuracy(found: Array, truth: Array) -> float:
    """The intersection over union of two foregrounds."""
    return count_pixels(found, truth).accuracy


def object_accuracy(found: Array, truth: Array) -> float:
    """The hits, as a share of the hits, missed objects and spurious objects."""
    return count_objects(found, truth).accuracy


def _overlaps(found: Array, truth: Array) -> tuple[Array, Array, Array, Array, Array]:
    """The sizes of the found and the true objects, then the two indices and shared size of each pair that overlaps."""
    _check_shapes(found, truth)
    found_ids, found_sizes = np.unique(found[found > 0], return_counts=True)
    true_ids, true_sizes = np.unique(truth[truth > 0], return_counts=True)
    both = (found > 0) & (truth > 0)
    codes = np.searchsorted(found_ids, found[both]) * len(true_ids) + np.searchsorted(true_ids, truth[both])
    pairs, overlap = np.unique(codes, return_counts=True)
    found_index, true_index = np.divmod(pairs, len(true_ids))
    return found_sizes, true_sizes, found_index, true_index, overlap


def _check_shapes(found: Array, truth: Array) -> None:
    if found.shape != truth.shape:
        raise InputError(f"The result has shape {found.shape} but the truth has {truth.shape}; use the same image.")
