"""One image under one trained model: the cost array of each potential, computed when first needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._learning.svm import CalibratedSVM, Table, sigmoid
from .._parallel import thread_map
from ..image import Array
from ..regions._filters import Cells
from ._experts.expert import SUREST, Look, Opinion
from ._potentials.contrast import Contrast, contrast_costs, surroundings
from ._potentials.interest import BlobDetector, Detection, Sight, interest_costs, pair_features
from ._potentials.local import local_costs, mixture
from ._potentials.patches import PatchDetector
from ._potentials.smooth import smooth_costs
from ._prepared import Memo, Scene
from ._scan import scan_planes
from ._strokes import DROPPED
from ._thorax import SEARCH_AREAS
from .settings import Settings

Detector = BlobDetector | PatchDetector


@dataclass(frozen=True)
class Potentials:
    """What the contrast and interest-region potentials have learned about one object class, and its objects' width."""

    value: int
    width: float
    contrast: Contrast
    detector: Detector
    agreement: CalibratedSVM


class Reading(Memo):
    """`odds` and `proba` are the local potential's, with a column for each of `classes`. Regions that are not `active`
    lie outside the search area, or were dropped by the first pass.
    """

    def __init__(
        self,
        scene: Scene,
        opinions: Sequence[Opinion],
        trust: Array,
        classes: Array,
        object_classes: tuple[int, ...],
        settings: Settings,
    ) -> None:
        super().__init__()
        self.level, self.zoom, self.opinions, self.classes = scene.level, scene.zoom, opinions, classes
        self.look: Look = next(opinion.look for opinion in opinions if opinion.look)
        self.odds = mixture([opinion.odds for opinion in opinions], trust)
        self.proba = sigmoid(self.odds)
        self.active, self.notices = SEARCH_AREAS[settings.search_area](self.level)
        if drops_first(settings, classes, object_classes):
            self.active = self.active & (classes[self.odds.argmax(axis=1)] != DROPPED)
        self._trust, self._is_scan = trust, settings.features == "pet-ct"

    def column(self, value: int) -> int:
        return int(np.searchsorted(self.classes, value))

    def detail(self, value: int) -> Cells | None:
        """The log odds of the most trusted expert that sees finer than the regions."""
        return self._finest.detail[self.column(value)] if self._finest.detail else None

    def cores(self, value: int) -> Cells | None:
        return self._finest.cores or self.detail(value)

    @cached_property
    def _finest(self) -> Opinion:
        sees_detail = [opinion.detail is not None for opinion in self.opinions]
        return self.opinions[int(np.argmax(self._trust + sees_detail))]

    def contrast_features(self, value: int, expert: int) -> Table:
        compare = self.opinions[expert].compare
        assert compare is not None
        return self.remember(("g", value, expert), lambda: compare(self.proba, self.column(value), self.active))

    def contrast_evidence(self, value: int, svms: Sequence[CalibratedSVM | None], look_around: bool) -> list[Array]:
        """The columns that `Contrast` blends."""
        column = self.column(value)

        def compared() -> list[Array]:
            found = []
            for index, (opinion, svm) in enumerate(zip(self.opinions, svms, strict=True)):
                if svm is not None:
                    odds = svm.log_odds(self.contrast_features(value, index))[:, 0].clip(-SUREST, SUREST)
                    found.append(odds if opinion.handicap is None else odds - opinion.handicap[:, column])
                    self.forget(("g", value, index))  # the largest array of a reading has served
            return found

        own = [opinion.odds[:, column] for opinion in self.opinions]
        around = self.surroundings(value) if look_around else []
        return own + self.remember(("compared", value), compared) + around

    def surroundings(self, value: int) -> list[Array]:
        odds = self.odds[:, self.column(value)]
        return self.remember(("around", value), lambda: surroundings(self.level, odds, self.affinities(True)))

    def contrast_odds(self, value: int, contrast: Contrast) -> Array:
        def compute() -> Array:
            return contrast.log_odds(self.contrast_evidence(value, contrast.svms, contrast.looks_around))

        return self.remember(("gamma", value), compute)

    def sight(self, value: int, width: float) -> Sight:
        odds = self.remember(("odds", value), lambda: np.ascontiguousarray(self.odds[:, self.column(value)]))
        intensities = scan_planes if self._is_scan else type(self.level).from_black
        return Sight(self.level, value, width * self.zoom, odds, self.active, intensities)

    def detection(self, value: int, width: float, detector: Detector) -> tuple[Detection, Array]:
        """The interest regions, and the features v_p of their pairs."""

        def compute() -> tuple[Detection, Array]:
            found = detector.detect(self.sight(value, width))
            return found, pair_features(self.look.appearance, self.level.graph.areas, found)

        return self.remember(("R", value), compute)

    def unary_costs(self, learned: Potentials, settings: Settings) -> dict[str, Array]:
        """The weighted (n, 2) cost of background and of object, for each potential that is on."""
        value = learned.value

        def interest() -> Array:
            found, features = self.detection(value, learned.width, learned.detector)
            self.forget(("R", value))
            return interest_costs(found, learned.agreement.probability(features)[:, 0], len(self.active))

        potentials: dict[str, Callable[[], Array]] = {
            "contrast": lambda: contrast_costs(sigmoid(self.contrast_odds(value, learned.contrast))),
            "local": lambda: local_costs(self.proba[:, self.column(value)]),
            "interest": interest,
        }
        weights = {name: weight for name in potentials if (weight := getattr(settings, f"{name}_weight"))}
        costs = thread_map(lambda name: weights[name] * self.remember((name, value), potentials[name]), weights)
        return dict(zip(weights, costs, strict=True))

    def margin(self, learned: Potentials, settings: Settings) -> Array:
        """Each region's cost of background minus its cost of object, over the unary potentials."""
        margin = np.zeros(len(self.active))
        for costs in self.unary_costs(learned, settings).values():
            margin += costs[:, 0] - costs[:, 1]
        return margin

    def log_odds(self, learned: Potentials, settings: Settings) -> Array:
        """The mean opinion, weighted as in the energy, where the contrast costs span twice the local ones."""
        local = self.odds[:, self.column(learned.value)]
        if not settings.contrast_weight:
            return local
        share = 2 * settings.contrast_weight / (2 * settings.contrast_weight + settings.local_weight)
        return local + share * (self.contrast_odds(learned.value, learned.contrast) - local)

    def affinities(self, by_border: bool) -> Array:
        graph, whole = self.level.graph, self.level.whole
        return self.remember(("smooth", by_border), lambda: smooth_costs(graph, self.look.appearance, by_border, whole))

    def edge_costs(self, settings: Settings) -> Array:
        return settings.smooth_weight * self.look.cohesion * self.affinities(settings.edge_weighting == "border")


def drops_first(settings: Settings, classes: Array, object_classes: tuple[int, ...]) -> bool:
    """Whether there is a first pass: class 3 is painted and is no object, and another background class is left."""
    others = np.setdiff1d(classes, object_classes)
    return settings.first_pass and DROPPED in others and len(others) > 1
