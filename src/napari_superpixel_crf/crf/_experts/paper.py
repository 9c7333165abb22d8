"""The paper's own evidence: an SVM on a few mean values of each region, and their ratios for the contrast."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

import numpy as np

from ..._learning.svm import CalibratedSVM
from ..._parallel import thread_map
from ...image import Array
from ...objects._morphology import link_nodes
from ...regions._filters import gabor_magnitude
from .._prepared import Level, Scene
from .._scan import LEAST_HU, scan_planes
from .._thorax import AIR
from .._training import Training
from .expert import SUREST, Look, Opinion, Trial, held_out_odds, without

_ODDS = 4.0  # against objects, for strokes
_GABOR_WAVELENGTH = 6.0
_LUV_OFFSETS = np.array([0, 90, 140], np.float32)  # the least of any RGB colour, so that ratios have a meaning
_LEAST_MEAN = 1e-3
_LEAST_UPTAKE = 2.0  # of the mediastinum's


@dataclass(frozen=True)
class _PaperExpert:
    svm: CalibratedSVM

    @classmethod
    def fit(cls, training: Training) -> tuple[Self, Trial]:
        calibrated = any(training.scenes[0].level.units)
        # A scan holds so few lesion voxels that their true share would erase them.
        choose = partial(training.examples, odds=1.0 if calibrated else _ODDS, as_common=not calibrated)
        tables = [cls._features(scene.level) for scene in training.scenes]
        svm, by_fold = choose(training.painted).fit_svm(tables, training.painting.classes)
        expert = cls(svm)
        return expert, Trial(
            [expert.opinion(scene) for scene in training.scenes],
            held_out_odds(training, by_fold, list(tables)),
            lambda dropped: choose(without(training.painted, dropped)),
        )

    def check(self, n_channels: int, n_classes: int) -> None:
        if self.svm.weights.shape[1] != n_classes:
            raise ValueError("The SVM does not fit the classes.")

    def opinion(self, scene: Scene) -> Opinion:
        level = scene.level
        features = self._features(level)

        def ratios(proba: Array, column: int, active: Array) -> Array:
            """g_p = {f_p, f_p / f_o, f_p / f_b}, with the means taken over the local potential's labelling."""
            means = level.whole.value(("means", column), lambda: self._means(level, proba[:, column], active))
            return np.hstack([features, *(features / mean for mean in means)])

        look = Look(features, np.ones(len(level.planes), np.float32), lambda: np.ones(level.graph.n, np.float32))
        return Opinion(self.svm.log_odds(features).clip(-SUREST, SUREST), compare=ratios, look=look)

    @staticmethod
    def _features(level: Level) -> Array:
        raise NotImplementedError

    def _means(self, level: Level, proba: Array, active: Array) -> tuple[Array, Array]:
        """f_o and f_b."""
        likely = proba > 0.5
        return self._mean(level, likely & active, proba), self._mean(level, ~likely & active, 1 - proba)

    def _mean(self, level: Level, chosen: Array, proba: Array) -> Array:
        """The mean features of the chosen regions. If there are none, each region counts for its `proba`."""
        weights = level.graph.areas * chosen + 1e-9 * proba + 1e-30
        return np.maximum(weights @ self._features(level) / weights.sum(), _LEAST_MEAN).astype(np.float32)


@dataclass(frozen=True)
class ColourExpert(_PaperExpert):
    """Section 4.2: mean RGB, LUV, Gabor-filtered RGB and grey. Other images than RGB have no LUV."""

    kind: Literal["colour"] = "colour"

    @staticmethod
    def _features(level: Level) -> Array:
        return level.remember("colour features", lambda: _colour_features(level))


@dataclass(frozen=True)
class ScanExpert(_PaperExpert):
    """Section 4.1: mean CT and mean PET."""

    kind: Literal["pet-ct"] = "pet-ct"

    @staticmethod
    def _features(level: Level) -> Array:
        return level.remember("scan features", lambda: level.graph.means(scan_planes(level)))

    def _means(self, level: Level, proba: Array, active: Array) -> tuple[Array, Array]:
        """f_o is the volume's mean lesion, and f_b the largest component of the mediastinum."""
        likely, is_tissue = proba > 0.5, self._features(level)[:, 0] > 1 - AIR / LEAST_HU
        chosen = active & is_tissue & ~likely
        pieces = link_nodes(level.graph.ends, chosen)
        largest = chosen & (pieces == np.bincount(pieces, level.graph.areas * chosen).argmax())
        background, lesions = self._mean(level, largest, 1 - proba), self._mean(level, active & likely, proba)
        # In a scan with no lesion, the warmest tissue must not become one by comparison with itself.
        lesions[1] = max(lesions[1], _LEAST_UPTAKE * background[1])
        return lesions, background


def _colour_features(level: Level) -> Array:
    from ...regions._colour import rgb_to_luv

    planes = level.from_black()
    means = level.graph.means(planes)
    gabor = level.graph.means(np.stack(thread_map(lambda plane: gabor_magnitude(plane, _GABOR_WAVELENGTH), planes)))
    luv = [(level.graph.means(rgb_to_luv(planes)) + _LUV_OFFSETS) / 100] if len(planes) == 3 else []
    return np.hstack([means, *luv, gabor, means.mean(axis=1, keepdims=True)])
