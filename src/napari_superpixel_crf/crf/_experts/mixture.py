"""The mixture of experts: how far each is trusted, and what they say together about one image."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..._learning.svm import sigmoid
from ..._memo import Memo
from ...image import Array
from ...regions._filters import CoarseGrid
from .._normal_uptake import NormalUptake
from .._painting import DROPPED, NEVER_HELD_OUT
from .._pet_ct import SEARCH_AREAS, scan_planes
from .._prepared import ScaledImage, Superpixels
from .._training import Training
from ..settings import Settings
from .expert import Appearance, CrossValidation, Prediction

SURE = 4.0  # log odds; no expert may shout the others down
# How much the held-out error counts:
_GAIN_PER_STROKE = 1.2
_MOST_GAIN = 30.0
_MASK_GAIN = 60.0


class Evidence(Memo):
    """What one model's experts say about one image. The potentials keep what they compute from it here.

    `odds` and `proba` are the mixture's, with a column for each of `classes`. Regions that are not `active` lie
    outside the search area, are normal uptake, or were dropped by the first pass. Patches are cut from `intensities`.
    """

    def __init__(
        self,
        scaled: ScaledImage,
        predictions: Sequence[Prediction],
        trust: Array,
        classes: Array,
        object_classes: tuple[int, ...],
        settings: Settings,
        normal_uptake: NormalUptake | None = None,
    ) -> None:
        super().__init__()
        self.superpixels = scaled.superpixels
        self.zoom = scaled.zoom
        self.predictions = predictions
        self.trust = trust
        self.classes = classes
        self.appearance: Appearance = next(own.appearance for own in predictions if own.appearance)
        self.intensities = scan_planes if settings.features == "pet-ct" else Superpixels.from_black
        self.odds = mixture([prediction.odds for prediction in predictions], trust)
        self.proba = sigmoid(self.odds)
        self.active, self.notices = SEARCH_AREAS[settings.search_area](self.superpixels)
        if normal_uptake:
            is_normal, notices = normal_uptake.regions(self.superpixels)
            self.active, self.notices = self.active & ~is_normal, self.notices + notices
        if drops_first(settings, classes, object_classes):
            self.active = self.active & (classes[self.odds.argmax(axis=1)] != DROPPED)

    def column(self, value: int) -> int:
        """The place of a class in `classes`."""
        return int(np.searchsorted(self.classes, value))

    def detail(self, value: int) -> CoarseGrid | None:
        """The log odds of the most trusted expert that sees finer than the regions."""
        return self._finest.detail[self.column(value)] if self._finest.detail else None

    def cores(self, value: int) -> CoarseGrid | None:
        """That expert's log odds of lying deep inside one object."""
        return self._finest.cores or self.detail(value)

    @cached_property
    def _finest(self) -> Prediction:
        sees_detail = [prediction.detail is not None for prediction in self.predictions]
        return self.predictions[int(np.argmax(self.trust + sees_detail))]


def mixture(odds: list[Array], trust: Array) -> Array:
    """The experts' log odds, weighted by their trust."""
    return sum(np.float32(weight) * part.clip(-SURE, SURE) for part, weight in zip(odds, trust, strict=True))  # type: ignore[return-value]


def fit_trust(validations: Sequence[CrossValidation], training: Training) -> Array:
    """The experts' weights, which add up to 1, from how they did on strokes that they did not see.

    Trust falls exponentially with the mean squared error, and the faster the more strokes there are.
    """
    samples = training.samples
    painting = training.painting
    truth = samples.classes[:, np.newaxis] == painting.classes
    weights = samples.weights * (samples.folds != NEVER_HELD_OUT)
    errors = np.array(
        [weights @ np.square(sigmoid(validation.held_out) - truth).max(axis=1) for validation in validations]
    )
    gain = (
        _MASK_GAIN
        if painting.is_dense
        else min(_GAIN_PER_STROKE * (painting.n_strokes + painting.n_locked), _MOST_GAIN)
    )
    trust = np.exp([validation.prior for validation in validations] - gain * (errors - errors.min()))
    return trust / trust.sum()


def drops_first(settings: Settings, classes: Array, object_classes: tuple[int, ...]) -> bool:
    """Whether there is a first pass: class 3 is painted and is no object, and another background class is left."""
    others = np.setdiff1d(classes, object_classes)
    return settings.first_pass and DROPPED in others and len(others) > 1
