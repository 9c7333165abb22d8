"""What an expert is: one kind of evidence that the local potential can learn from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

from ..._learning.svm import CalibratedSVM, Table
from ...image import Array, Box, Image
from ...regions._filters import CoarseGrid, Steps
from .._painting import FOLDS, Painting
from .._prepared import ScaledImage
from .._training import RegionSamples, Training

SUREST = 8.0  # log odds; beyond that a classifier is extrapolating


class Expert(ABC):
    """A frozen dataclass of numbers and arrays, with a `kind` that names it in a file.

    Each field gives its key in the file as `Field(alias=...)`.
    """

    gives_appearance: ClassVar[bool] = False
    """Whether its predictions have an `appearance`."""
    compares: ClassVar[bool] = False
    """Whether its predictions have `compare`, and its cross-validation `region_samples`."""
    least_trust: ClassVar[float] = 0.0
    """With less, it is left out of the model."""

    @classmethod
    @abstractmethod
    def fit(cls, training: Training) -> tuple[Self, CrossValidation]:
        """Learn from the painted images, and judge strokes that were left out."""

    @abstractmethod
    def predict(self, scaled: ScaledImage) -> Prediction:
        """The log odds of an image's regions."""

    @abstractmethod
    def check(self, n_channels: int, n_classes: int) -> None:
        """Raise a `ValueError` if it was loaded with arrays that do not fit these."""

    @classmethod
    def pixel_odds(cls, painting: Painting) -> list[list[CoarseGrid]] | None:
        """Each kept image's log odds for each class, if it needs no superpixels. They set the superpixel size."""
        return None

    @classmethod
    def held_out_proba(cls, painting: Painting) -> Array | None:
        """The probability of each sample's class without its own stroke, if it needs no superpixels."""
        return None

    def tile_needs(self, image: Image, zoom: float) -> tuple[Steps, tuple[float, ...]]:
        """The (z, y, x) steps that a tile's origin must be a multiple of, and its margin, beside the superpixels'."""
        return (1, 1, 1), (0, 0, 0)


@dataclass(frozen=True)
class Prediction:
    """What one expert makes of one image. `odds` has a row for each region, and log odds for each painted class.

    An expert that sees finer than the regions gives each class's log odds as `detail`, and as `cores` the log odds of
    lying deep inside one object. One that compares regions with the image's own objects gives `compare`, which makes
    the contrast features g_p from the local potential's probabilities, a class's column and the active regions.
    """

    odds: Array
    detail: list[CoarseGrid] | None = None
    cores: CoarseGrid | None = None
    compare: Callable[[Array, int, Array], Table] | None = None
    penalty: Array | None = None
    """Log odds against each region and class, which also count against what is learned from `compare`."""
    appearance: Appearance | None = None


@dataclass(frozen=True)
class Appearance:
    """How regions look. `features` is the f_p that the smooth and interest-region potentials compare.

    `gain` says what a unit of each plane is worth, beside the step from background to object. `relief` is lower where
    objects may meet, and `cohesion` scales the smooth potential. In a crowded image, `gaps` finds the pixels
    of a box that lie between objects, however few.
    """

    features: Array
    gain: Array
    relief: Callable[[], Array]
    cohesion: float = 1.0
    gaps: Callable[[Box], Array] | None = None


@dataclass(frozen=True)
class CrossValidation:
    """How an expert did in training: its `predictions` for the images, and its `held_out` log odds at the samples.

    `region_samples` gives what its contrast SVM learns from, without some classes. `prior` holds the log odds of
    trusting it where its held-out answers are no better than the others'.
    """

    predictions: list[Prediction]
    held_out: Array
    region_samples: Callable[[Array | None], RegionSamples] | None = None
    prior: float = 0.0


def held_out_odds(training: Training, by_fold: CalibratedSVM, tables: list[Table]) -> Array:
    """The (samples, k) log odds of an SVM from `RegionSamples.fit_svm`."""
    odds = by_fold.log_odds(training.at_samples(tables))
    return training.samples.held_out(odds.reshape(len(odds), FOLDS, -1).swapaxes(0, 1)).clip(-SUREST, SUREST)
