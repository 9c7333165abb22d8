"""One image under one trained model: the cost array of each potential, computed when first needed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..image import Array
from ..learning.svm import CalibratedSVM, sigmoid
from ..learning.tables import Table
from ..threads import thread_map
from .blobs import BlobDetector
from .contrast import CONTRAST_FEATURES, contrast_costs
from .features import View
from .interest import Detection, interest_costs, pair_features
from .local import local_costs
from .patches import PatchDetector
from .prepared import Memo
from .search_area import SEARCH_AREAS
from .settings import Settings
from .smooth import smooth_costs
from .strokes import DROPPED

_SUREST = 8.0  # log odds; beyond that an SVM is extrapolating

Detector = BlobDetector | PatchDetector


@dataclass(frozen=True)
class Potentials:
    """What the contrast and interest-region potentials have learned about one object class."""

    value: int
    contrast: CalibratedSVM
    detector: Detector
    agreement: CalibratedSVM


class Reading(Memo):
    """`chances` has a column for each of `classes`. Regions that are not `active` lie outside the search area, or
    were dropped by the first pass.
    """

    def __init__(
        self, view: View, local: CalibratedSVM, classes: Array, object_classes: tuple[int, ...], settings: Settings
    ) -> None:
        super().__init__()
        self.view, self.classes, self._stained, self._features = view, classes, object_classes[0], settings.features
        self._local_odds = np.clip(local.log_odds(view.features), -_SUREST, _SUREST)
        self._local_odds[:, self._column(self._stained)] -= view.handicap
        self.chances = sigmoid(self._local_odds)
        self.active, self.notices = SEARCH_AREAS[settings.search_area](view.level)
        if drops_first(settings, classes, object_classes):
            self.active = self.active & (classes[self.chances.argmax(axis=1)] != DROPPED)

    def contrast_features(self, value: int) -> Table:
        compute = CONTRAST_FEATURES[self._features]
        return self.remember(("g", value), lambda: compute(self.view, self.chances, self._column(value), self.active))

    def detection(self, value: int, detector: Detector) -> tuple[Detection, Array]:
        """The interest regions, and the features v_p of their pairs."""

        def compute() -> tuple[Detection, Array]:
            found = detector.detect(self.view, self.chances[:, self._column(value)], self.active)
            return found, pair_features(self.view, found)

        return self.remember(("R", value), compute)

    def contrast_costs(self, value: int, svm: CalibratedSVM) -> Array:
        return self.remember(("contrast", value), lambda: contrast_costs(sigmoid(self._contrast_odds(value, svm))))

    def interest_costs(self, value: int, detector: Detector, agreement: CalibratedSVM) -> Array:
        def compute() -> Array:
            found, features = self.detection(value, detector)
            self.forget(("R", value))
            return interest_costs(found, agreement.probability(features)[:, 0], len(self.active))

        return self.remember(("interest", value), compute)

    def unary_costs(self, learned: Potentials, settings: Settings) -> dict[str, Array]:
        """The weighted (n, 2) cost of background and of object, for each potential that is on."""
        value = learned.value
        potentials: dict[str, Callable[[], Array]] = {
            "contrast": lambda: self.contrast_costs(value, learned.contrast),
            "local": lambda: local_costs(self.chances[:, self._column(value)]),
            "interest": lambda: self.interest_costs(value, learned.detector, learned.agreement),
        }
        weights = {name: weight for name in potentials if (weight := getattr(settings, f"{name}_weight"))}
        return dict(zip(weights, thread_map(lambda name: weights[name] * potentials[name](), weights), strict=True))

    def margin(self, learned: Potentials, settings: Settings) -> Array:
        """Each region's cost of background minus its cost of object, over the unary potentials."""
        margin = np.zeros(len(self.active))
        for costs in self.unary_costs(learned, settings).values():
            margin += costs[:, 0] - costs[:, 1]
        return margin

    def log_odds(self, learned: Potentials, settings: Settings) -> Array:
        """The SVMs' mean opinion, weighted as in the energy, where the contrast costs span twice the local ones."""
        local = self._local_odds[:, self._column(learned.value)]
        if not settings.contrast_weight:
            return local
        share = 2 * settings.contrast_weight / (2 * settings.contrast_weight + settings.local_weight)
        return local + share * (self._contrast_odds(learned.value, learned.contrast) - local)

    def edge_costs(self, settings: Settings) -> Array:
        view, by_border = self.view, settings.edge_weighting == "border"
        costs = self.remember(
            ("smooth", by_border), lambda: smooth_costs(view.level.graph, view.appearance, by_border, view.level.whole)
        )
        return settings.smooth_weight * view.cohesion * costs

    def _contrast_odds(self, value: int, svm: CalibratedSVM) -> Array:
        def compute() -> Array:
            odds = svm.log_odds(self.contrast_features(value))[:, 0].clip(-_SUREST, _SUREST)
            self.forget(("g", value))  # the largest array of a reading has served
            return odds - self.view.handicap * (value == self._stained)

        return self.remember(("gamma", value), compute)

    def _column(self, value: int) -> int:
        return int(np.searchsorted(self.classes, value))


def drops_first(settings: Settings, classes: Array, object_classes: tuple[int, ...]) -> bool:
    """Whether there is a first pass: class 3 is painted and is no object, and another background class is left."""
    others = np.setdiff1d(classes, object_classes)
    return settings.first_pass and DROPPED in others and len(others) > 1
