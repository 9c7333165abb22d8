"""What training learns, and what it makes of an image: one cost array for each potential."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import ConfigDict, with_config

from ..image import Array
from ..learning.svm import CalibratedSVM
from ..objects.split import Counting
from .blobs import BlobDetector
from .contrast import CONTRAST_FEATURES, contrast_costs
from .exposure import Stain
from .features import VIEWS, View
from .interest import Detection, interest_costs, pair_features
from .local import local_costs
from .patches import PatchDetector
from .prepared import Memo, PreparedImage
from .settings import Settings
from .smooth import smooth_costs
from .strokes import DROPPED


@dataclass(frozen=True)
class ClassModel:
    """What is learned for one object class."""

    value: int
    contrast: CalibratedSVM
    detector: BlobDetector | PatchDetector
    agreement: CalibratedSVM
    counting: Counting


@with_config(ConfigDict(arbitrary_types_allowed=True))
@dataclass(frozen=True)
class Model:
    """Plain numbers and arrays. `classes` lists the painted classes, in the order of the local SVM's outputs."""

    ndim: int
    n_channels: int
    size: int
    classes: Array
    stain: Stain
    local: CalibratedSVM
    objects: tuple[ClassModel, ...]

    def read(self, image: PreparedImage, settings: Settings) -> "Reading":
        """The reading is kept with the image, so that a toggle or a new weight costs only a cut."""
        level = image.level(settings.superpixels, self.size)
        return level.remember(
            "reading",
            lambda: Reading(VIEWS[settings.features](level, self.stain), self.local, self.classes, settings),
            self.local,
        )


class Reading:
    """One image under one trained local SVM, and the potentials that follow from it."""

    def __init__(self, view: View, local: CalibratedSVM, classes: Array, settings: Settings) -> None:
        self.view, self.classes, self._features = view, classes, settings.features
        self.chances = local.probability(view.features)
        self.active = np.ones(len(self.chances), bool)
        if settings.first_pass:
            self.active = self.likeliest != DROPPED
        self._memo = Memo()

    @cached_property
    def likeliest(self) -> Array:
        return self.classes[self.chances.argmax(axis=1)]

    def probability(self, value: int) -> Array:
        """P(r_p = object | f_p) of Eq. 2."""
        return self.chances[:, np.searchsorted(self.classes, value)]

    def contrast_features(self, value: int) -> Array:
        compute = CONTRAST_FEATURES[self._features]
        return self._memo.remember(("g", value), lambda: compute(self.view, self.probability(value), self.active))

    def detection(self, value: int, detector: BlobDetector | PatchDetector) -> Detection:
        return self._memo.remember(("R", value), lambda: detector.detect(self.view, self.probability(value), self.active))

    def local_costs(self, model: ClassModel) -> Array:
        return local_costs(self.probability(model.value))

    def contrast_costs(self, model: ClassModel) -> Array:
        def compute() -> Array:
            return contrast_costs(model.contrast.probability(self.contrast_features(model.value))[:, 0])

        return self._memo.remember(("contrast", model.value), compute)

    def interest_costs(self, model: ClassModel) -> Array:
        def compute() -> Array:
            found = self.detection(model.value, model.detector)
            theta = model.agreement.probability(pair_features(self.view, found))[:, 0]
            return interest_costs(found, theta, len(self.active))

        return self._memo.remember(("interest", model.value), compute)

    def smooth_costs(self, by_border: bool) -> Array:
        view = self.view
        return self._memo.remember(("smooth", by_border), lambda: smooth_costs(view.level.graph, view.appearance, by_border))
