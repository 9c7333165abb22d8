"""The painted images with their superpixels: what the experts and the potentials learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._learning.svm import CalibratedSVM, Table
from ..image import Array
from ._painting import FOLDS, PaintedImage, Painting, Samples, evenly, usable_folds
from ._prepared import Scene
from ._strokes import PaintedRegions

_MOST_ROWS = 6000
_TYPICAL_REGIONS, _TYPICAL_SAMPLES = 3.0, 0.5  # the powers of a stroke's typicality in their weights
_FEW_AND_MANY = (12, 30)  # strokes
_LEAST_WEIGHT = 0.03


@dataclass(frozen=True)
class Training:
    """`scenes` has one entry for each of the painting's kept images.

    `predicted` may hold, for each of the painting's samples, the probability that other strokes give its class.
    """

    painting: Painting
    scenes: list[Scene]
    predicted: Array | None = None

    @cached_property
    def typicality(self) -> list[Callable[[Array], Array]]:
        """For each image, from 0 to 1 at places in `Strokes.where`: how well the other strokes predict that stroke.

        Corrections lie in the hardest places, and are sometimes wrong. Simple models must not take them for typical.
        """
        kept = self.painting.kept
        if self.predicted is None:
            return [lambda rows: np.ones(len(rows))] * len(kept)
        classes = self.painting.samples.classes
        # Against the class's best, so that no class is left without examples.
        best = np.ones(256)
        for value in self.painting.classes:
            best[value] = max(np.quantile(self.predicted[classes == value], 0.8), 1e-6)
        # Among a few strokes, one that the others do not predict is news, not noise.
        shares = np.minimum(self.predicted / best[classes], 1) ** np.interp(
            self.painting.n_strokes, _FEW_AND_MANY, (0, 1)
        )
        ends = np.cumsum([len(part.samples.where) for part in kept])
        return [_by_stroke(part, own) for part, own in zip(kept, np.split(shares, ends[:-1]), strict=True)]

    @cached_property
    def painted(self) -> list[PaintedRegions]:
        """Each image's painted regions. The cover of an untypical one counts for less."""
        found = []
        for part, scene, typicality in zip(self.painting.kept, self.scenes, self.typicality, strict=True):
            regions = part.strokes.on_regions(scene.level.graph)
            weights = typicality(regions.sources) ** _TYPICAL_REGIONS
            best = np.zeros(256)
            np.maximum.at(best, regions.classes, weights)
            found.append((replace(regions, cover=np.minimum(regions.cover, 1 / 3) * weights), weights, best))
        least = _LEAST_WEIGHT * np.max([best for _, _, best in found], axis=0)
        return [regions.take(weights >= least[regions.classes]) for regions, weights, _ in found]

    @cached_property
    def samples(self) -> Samples:
        """The painting's, with less weight on untypical strokes."""
        parts = [
            replace(part.samples, weights=part.samples.weights * typicality(part.samples.rows) ** _TYPICAL_SAMPLES)
            for part, typicality in zip(self.painting.kept, self.typicality, strict=True)
        ]
        return Samples.joined(parts, self.painting.is_dense)

    @cached_property
    def sampled_regions(self) -> list[Array]:
        """For each image, the region of each of its samples."""
        pairs = zip(self.painting.kept, self.scenes, strict=True)
        return [scene.level.graph.labels.take(part.samples.where) for part, scene in pairs]

    def at_samples(self, tables: Sequence[Table]) -> Array:
        """The samples' rows, from one table of all regions for each image."""
        return np.concatenate([table[regions] for table, regions in zip(tables, self.sampled_regions, strict=True)])

    def examples(self, painted: Sequence[PaintedRegions], odds: float = 1, as_common: bool = True) -> "Examples":
        """A capped choice of painted regions, in which the classes count about equally.

        With `as_common`, full masks say how common each class is. Strokes do not, so they get `odds` against objects.
        """
        values = np.unique(np.concatenate([part.classes for part in painted]))
        most = max(_MOST_ROWS // (len(painted) * len(values)), 8)
        chosen, weights, folds = [], [], []
        for part, source in zip(painted, self.painting.kept, strict=True):
            members = [np.flatnonzero(part.classes == value) for value in values]
            rows = [own[evenly(len(own), most)] for own in members]
            shares = [np.full(len(few), len(own) / max(len(few), 1)) for own, few in zip(members, rows, strict=True)]
            chosen.append(part.take(np.concatenate(rows)))
            weights.append(np.concatenate(shares) * np.minimum(chosen[-1].cover * 3, 1))
            folds.append(source.folds(chosen[-1].sources))
        classes, weight = np.concatenate([part.classes for part in chosen]), np.concatenate(weights)
        totals = np.bincount(classes, weight)[classes]
        # A few dabs cannot overcome a prior, so it grows with their number.
        rarity = 1 + (odds - 1) * min(len(classes) / 200, 1) ** 2 * np.isin(classes, self.painting.object_classes)
        weight = weight / (totals**0.25 if as_common and self.painting.is_dense else totals * rarity)
        return Examples(chosen, classes, weight / weight.sum(), usable_folds(np.concatenate(folds), classes))


def _by_stroke(part: PaintedImage, shares: Array) -> Callable[[Array], Array]:
    if part.strokes.is_dense:
        return lambda rows: np.ones(len(rows))
    numbers = part.strokes.numbers
    sampled, count = numbers[part.samples.rows], numbers.max() + 1
    means = (np.bincount(sampled, shares, count) + 0.05) / (np.bincount(sampled, minlength=count) + 0.1)
    return lambda rows: means[numbers[rows]]


@dataclass(frozen=True)
class Examples:
    """Painted regions of each image as rows for an SVM."""

    painted: list[PaintedRegions]
    classes: Array
    weights: Array
    folds: Array

    def fit_svm(self, tables: Sequence[Table], classes: ArrayLike) -> tuple[CalibratedSVM, CalibratedSVM]:
        """An SVM with an output for each of `classes`, and one with those outputs for each fold left out."""
        rows = np.concatenate([table[part.regions] for table, part in zip(tables, self.painted, strict=True)])
        penalty = max(len(rows), 500)  # the price of errors: more examples can carry a more intricate boundary
        targets = self.classes[:, np.newaxis] == classes
        return CalibratedSVM.fit_with_folds(rows, targets, self.weights, self.folds, FOLDS, penalty)
