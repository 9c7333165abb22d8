"""From the arguments of `fit` to what the experts and the potentials learn from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._learning.svm import CalibratedSVM, Table
from .._progress import Progress
from ..errors import InputError
from ..image import Array, Box, Image, as_image
from ._channels import Channels, is_noise, with_channels
from ._missing import covered_part
from ._painting import FOLDS, PaintedImage, Painting, PixelSamples, evenly, fit_in_memory, usable_folds
from ._prepared import PreparedImage, ScaledImage
from ._scale import pixel_size, zoom
from ._strokes import PaintedRegions, Strokes
from .settings import Settings

_MOST_ROWS = 6000
_ODDS = 4.0  # against objects, for strokes
_TYPICAL_REGIONS, _TYPICAL_SAMPLES = 3.0, 0.5  # the powers of a stroke's typicality in their weights
_FEW_AND_MANY = (12, 30)  # strokes
_LEAST_WEIGHT = 0.03


def read_painting(
    images: Sequence[Image | PreparedImage | ArrayLike],
    strokes: Sequence[ArrayLike],
    instances: Sequence[ArrayLike | None] | None,
    object_classes: tuple[int, ...],
    settings: Settings,
    progress: Progress,
) -> tuple[Painting, Channels]:
    """Check the arguments of `Localizer.fit`, and choose the channels."""
    given = [image if isinstance(image, PreparedImage) else as_image(image) for image in images]
    plain = [image.image if isinstance(image, PreparedImage) else image for image in given]
    labels = [np.asarray(own) for own in strokes]
    numbers = [None if n is None else np.asarray(n) for n in ([None] * len(given) if instances is None else instances)]
    if len(numbers) != len(given) or any(
        own is not None and own.shape != image.shape for own, image in zip(numbers, plain, strict=True)
    ):
        raise InputError("The instances do not match the images; give one array of the same shape for each.")
    for index, (image, own, ids) in enumerate(zip(plain, labels, numbers, strict=True)):
        box, labels[index] = covered_part(image, own)
        if box:
            given[index] = plain[index] = image.cropped(box)
            numbers[index] = None if ids is None else ids[box]
    has_room = fit_in_memory([image.shape for image in plain])
    values = []
    checked: list[Strokes | None] = []
    for own, image in zip(labels, plain, strict=True):
        whole = Strokes.check(own, image.shape)
        values.append(whole.values)
        checked.append(whole if has_room else None)
    is_grey = not settings.channels and all(image.as_grey().n_channels == 1 for image in plain)
    channels = Channels.of(plain[0].as_grey() if is_grey else plain[0], settings.channels)

    def prepared(index: int, box: Box) -> PreparedImage:
        image = given[index]
        if box or not isinstance(image, PreparedImage):
            image = PreparedImage(plain[index].cropped(box))
        return with_channels(image, channels, plain[0].ndim, "Image 1 has", f"image {index + 1}")

    for index in range(len(given)):
        prepared(index, ())
    classes = np.unique(np.concatenate(values)).astype(np.uint8)
    _check_classes(classes, object_classes)
    painted = [index for index, own in enumerate(values) if own.size]

    def read(place: int, box: Box) -> tuple[PreparedImage, Strokes, Array | None, float]:
        index = painted[place]
        image = prepared(index, box)
        ids = numbers[index]
        factor = zoom(pixel_size(plain[painted[0]]), image.image)
        own = checked[index]
        if box or own is None:
            own = Strokes.of(labels[index][box])
        return image, own, None if ids is None else ids[box], factor

    furthest = 0.0

    def onwards(done: float, step: str) -> None:
        """The images may be read more than once."""
        nonlocal furthest
        furthest = max(furthest, done)
        progress(0.4 * furthest, step)

    def painting() -> Painting:
        return Painting(read, [labels[index] for index in painted], classes, object_classes, onwards)

    found = painting()
    if len(channels.chosen) > 1 and settings.features == "multiscale":
        noise = np.all([is_noise(own.image, own.strokes) for own in found.kept], axis=0)
        if noise.any() and not noise.all():
            channels = replace(channels, used=tuple(np.compress(~noise, channels.chosen).tolist()))
            found = painting()
    return found, channels


def _check_classes(painted: Array, object_classes: tuple[int, ...]) -> None:
    for value in object_classes:
        if value not in painted:
            raise InputError(f"No object is painted; paint at least one stroke of class {value} on an object.")
    if not np.setdiff1d(painted, object_classes).size:
        raise InputError("No background is painted; paint at least one stroke of class 1 beside the objects.")


@dataclass(frozen=True)
class Training:
    """`images` has one entry for each of the painting's kept images.

    `predicted` may hold, for each of the painting's samples, the probability that other strokes give its class.
    """

    painting: Painting
    images: list[ScaledImage]
    predicted: Array | None = None

    @property
    def is_calibrated(self) -> bool:
        """Whether any channel has a unit."""
        return any(self.images[0].image.image.units)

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
        for part, scaled, typicality in zip(self.painting.kept, self.images, self.typicality, strict=True):
            regions = part.strokes.on_regions(scaled.superpixels.graph)
            weights = typicality(regions.sources) ** _TYPICAL_REGIONS
            best = np.zeros(256)
            np.maximum.at(best, regions.classes, weights)
            found.append((replace(regions, cover=np.minimum(regions.cover, 1 / 3) * weights), weights, best))
        least = _LEAST_WEIGHT * np.max([best for _, _, best in found], axis=0)
        return [regions.take(weights >= least[regions.classes]) for regions, weights, _ in found]

    @cached_property
    def samples(self) -> PixelSamples:
        """The painting's, with less weight on untypical strokes."""
        parts = [
            replace(part.samples, weights=part.samples.weights * typicality(part.samples.rows) ** _TYPICAL_SAMPLES)
            for part, typicality in zip(self.painting.kept, self.typicality, strict=True)
        ]
        return PixelSamples.joined(parts, self.painting.is_dense, self.painting)

    @cached_property
    def sampled_regions(self) -> list[Array]:
        """For each image, the region of each of its samples."""
        pairs = zip(self.painting.kept, self.images, strict=True)
        return [scaled.superpixels.graph.labels.take(part.samples.where) for part, scaled in pairs]

    def at_samples(self, tables: Sequence[Table]) -> Array:
        """The samples' rows, from one table of all regions for each image."""
        return np.concatenate([table[regions] for table, regions in zip(tables, self.sampled_regions, strict=True)])

    def region_samples(
        self, painted: Sequence[PaintedRegions], dropped: Array | None = None, odds: float = _ODDS
    ) -> RegionSamples:
        """A capped choice of painted regions, without the `dropped` classes. The classes count about equally.

        Full masks say how common each class is. Strokes do not, so they get `odds` against objects. Neither holds in
        a scan, which has so few lesion voxels that their true share would erase them.
        """
        painted = [part.without(dropped) for part in painted]
        odds = 1.0 if self.is_calibrated else odds
        as_common = self.painting.is_dense and not self.is_calibrated
        values = np.unique(np.concatenate([part.classes for part in painted]))
        most = max(_MOST_ROWS // (len(painted) * len(values)), 8)
        chosen = []
        weights = []
        folds = []
        outlined = []
        for part, source in zip(painted, self.painting.kept, strict=True):
            members = [np.flatnonzero(part.classes == value) for value in values]
            rows = [own[evenly(len(own), most)] for own in members]
            shares = [np.full(len(few), len(own) / max(len(few), 1)) for own, few in zip(members, rows, strict=True)]
            chosen.append(part.take(np.concatenate(rows)))
            weights.append(np.concatenate(shares) * np.minimum(chosen[-1].cover * 3, 1))
            folds.append(source.folds(chosen[-1].sources))
            outlined.append(source.strokes.is_outlined(chosen[-1].sources))
        classes = np.concatenate([part.classes for part in chosen])
        weight = self.painting.shared_out(np.concatenate(weights), classes, np.concatenate(outlined))
        totals = np.bincount(classes, weight)[classes]
        # A few dabs cannot overcome a prior, so it grows with their number.
        rarity = 1 + (odds - 1) * min(len(classes) / 200, 1) ** 2 * np.isin(classes, self.painting.object_classes)
        weight = weight / (totals**0.25 if as_common else totals * rarity)
        return RegionSamples(chosen, classes, weight / weight.sum(), usable_folds(np.concatenate(folds), classes))


@dataclass(frozen=True)
class RegionSamples:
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


def _by_stroke(part: PaintedImage, shares: Array) -> Callable[[Array], Array]:
    if part.strokes.is_dense:
        return lambda rows: np.ones(len(rows))
    numbers = part.strokes.numbers
    sampled = numbers[part.samples.rows]
    count = numbers.max() + 1
    means = (np.bincount(sampled, shares, count) + 0.05) / (np.bincount(sampled, minlength=count) + 0.1)
    return lambda rows: np.where(part.strokes.is_outlined(rows), 1, means[numbers[rows]])
