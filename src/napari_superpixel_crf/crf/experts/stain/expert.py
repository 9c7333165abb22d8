"""The expert for stained blobs: objects that differ in level or colour from a smooth background."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from ....image import Array, Box
from ....learning.svm import CalibratedSVM
from ....threads import together
from ...prepared import Scene
from ...training import Training
from ..expert import SUREST, Look, Opinion, Trial, held_out_odds, without
from .exposure import Stain
from .surroundings import with_surroundings
from .view import View, mean_colours, relative_features, stain_view

_ODDS, _ODDS_WITH_RIMS = 4.0, 3.0  # against objects, for strokes
_GAP = 0.6  # steps
_REGIONS_ACROSS = 7.0
# Where the strokes differ in its stain, it needs the fewest of them. Where not, it has learned accidents.
_SIMPLICITY, _DOUBT, _CLEAR = 2.1, 15.0, 0.85
_SCAN_COHESION = 8.0  # a lesion is one smooth mass, however patchy its uptake


@dataclass(frozen=True)
class StainExpert:
    """`stained` is the column of the class whose stain it follows."""

    stain: Stain
    svm: CalibratedSVM
    stained: int
    kind: Literal["stain"] = "stain"

    @classmethod
    def fit(cls, training: Training) -> tuple["StainExpert", Trial]:
        painting, painted = training.painting, training.painted
        levels, value = [scene.level for scene in training.scenes], painting.object_classes[0]
        first = training.scenes[0].image.image
        stain, _ = together(
            lambda: Stain.fit(levels, painted, value, first.units), lambda: [mean_colours(level) for level in levels]
        )
        views, calibrated = [stain_view(level, stain) for level in levels], any(first.units)
        odds = 1.0 if calibrated else _ODDS
        if first.ndim == 2 and not calibrated and not painting.is_dense:
            # In a volume, the heights beside a stroke say too little: they change with the depth.
            odds = _ODDS_WITH_RIMS
            widths = [_REGIONS_ACROSS * scene.level.size for scene in training.scenes]
            painted = with_surroundings(views, painted, value, widths)
        # A scan holds so few lesion voxels that their true share would erase them.
        choose = partial(training.examples, odds=odds, as_common=not calibrated)
        examples, tables = choose(painted), [view.features for view in views]
        svm, by_fold = examples.fit_svm(tables, painting.classes)
        expert = cls(stain, svm, int(np.searchsorted(painting.classes, value)))
        opinions = [expert._opinion(view) for view in views]
        held_out = held_out_odds(training, by_fold, tables)
        held_out[:, expert.stained] -= training.at_samples([view.handicap for view in views])
        samples = training.samples
        order = _separation(
            training.at_samples([view.height for view in views]), samples.classes == value, samples.weights
        )
        prior = _SIMPLICITY - _DOUBT * max(_CLEAR - order, 0)
        return expert, Trial(
            opinions,
            held_out,
            lambda dropped: examples if dropped is None else choose(without(painted, dropped)),
            prior,
        )

    def check(self, n_channels: int, n_classes: int) -> None:
        self.stain.check(n_channels)
        if self.svm.weights.shape[1] != n_classes or self.stained not in range(n_classes):
            raise ValueError("The SVM does not fit the classes.")

    def opinion(self, scene: Scene) -> Opinion:
        return self._opinion(stain_view(scene.level, self.stain))

    def _opinion(self, view: View) -> Opinion:
        odds = self.svm.log_odds(view.features).clip(-SUREST, SUREST)
        handicap = np.zeros_like(odds)
        handicap[:, self.stained] = view.handicap

        def relief() -> Array:
            return np.clip((view.near(slice(None)).dot(view.axis) + view.height) / 2, 0.05, 1) ** 0.4

        def gaps(box: Box) -> Array:
            weights = view.gain * view.axis
            return np.tensordot(weights, view.level.planes[(slice(None), *box)], 1) < view.ground @ weights + _GAP

        cohesion = _SCAN_COHESION if view.is_calibrated else 1.0
        look = Look(view.appearance, view.gain, relief, cohesion, None if view.ground is None else gaps)
        return Opinion(odds - handicap, compare=partial(relative_features, view), handicap=handicap, look=look)


def _separation(heights: Array, is_object: Array, weights: Array) -> float:
    """The chance that a painted object pixel lies higher than another painted pixel: the area under the ROC curve."""
    order = np.argsort(heights, kind="stable")
    objects, others = (weights * is_object)[order], (weights * ~is_object)[order]
    return float(objects @ np.cumsum(others) / (objects.sum() * others.sum()))
