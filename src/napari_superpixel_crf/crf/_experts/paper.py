"""The paper's own evidence: an SVM on a few mean values of each region, and their ratios for the contrast."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from ..._learning.svm import CalibratedSVM
from ..._parallel import thread_map
from ...image import Array
from ...objects._morphology import link_nodes
from ...regions._colour import rgb_to_luv
from ...regions._filters import gabor_magnitude
from .._pet_ct import AIR, LEAST_HU, scan_planes
from .._prepared import ScaledImage, Superpixels
from .._training import Training
from .expert import SUREST, Appearance, CrossValidation, Expert, Prediction, held_out_odds

_GABOR_WAVELENGTH = 6.0
_LUV_OFFSETS = np.array([0, 90, 140], np.float32)  # the least of any RGB colour, so that ratios have a meaning
_LEAST_MEAN = 1e-3
_LEAST_UPTAKE = 2.0  # of the mediastinum's


@dataclass(frozen=True)
class _PaperExpert(Expert):
    gives_appearance = True
    compares = True

    svm: Annotated[CalibratedSVM, Field(alias="svm")]

    @classmethod
    def fit(cls, training: Training) -> tuple[Self, CrossValidation]:
        tables = [cls._features(scaled.superpixels) for scaled in training.images]
        svm, by_fold = training.region_samples(training.painted).fit_svm(tables, training.painting.classes)
        expert = cls(svm)
        return expert, CrossValidation(
            [expert.predict(scaled) for scaled in training.images],
            held_out_odds(training, by_fold, list(tables)),
            partial(training.region_samples, training.painted),
        )

    def check(self, n_channels: int, n_classes: int) -> None:
        if self.svm.weights.shape[1] != n_classes:
            raise ValueError("The SVM does not fit the classes.")

    def predict(self, scaled: ScaledImage) -> Prediction:
        superpixels = scaled.superpixels
        features = self._features(superpixels)

        def ratios(proba: Array, column: int, active: Array) -> Array:
            """g_p = {f_p, f_p / f_o, f_p / f_b}, with the means taken over the local potential's labelling."""
            means = superpixels.whole.value(
                ("means", column), lambda: self._means(superpixels, proba[:, column], active)
            )
            return np.hstack([features, *(features / mean for mean in means)])

        appearance = Appearance(
            features, np.ones(len(superpixels.planes), np.float32), lambda: np.ones(superpixels.graph.n, np.float32)
        )
        return Prediction(self.svm.log_odds(features).clip(-SUREST, SUREST), compare=ratios, appearance=appearance)

    @staticmethod
    @abstractmethod
    def _features(superpixels: Superpixels) -> Array:
        """f_p, as (n, features)."""

    def _means(self, superpixels: Superpixels, proba: Array, active: Array) -> tuple[Array, Array]:
        """f_o and f_b."""
        likely = proba > 0.5
        return self._mean(superpixels, likely & active, proba), self._mean(superpixels, ~likely & active, 1 - proba)

    def _mean(self, superpixels: Superpixels, chosen: Array, proba: Array) -> Array:
        """The mean features of the chosen regions. If there are none, each region counts for its `proba`."""
        weights = superpixels.graph.areas * chosen + 1e-9 * proba + 1e-30
        return np.maximum(weights @ self._features(superpixels) / weights.sum(), _LEAST_MEAN).astype(np.float32)


@dataclass(frozen=True)
class ColourExpert(_PaperExpert):
    """Section 4.2: mean RGB, LUV, Gabor-filtered RGB and grey. Other images than RGB have no LUV."""

    kind: Annotated[Literal["colour"], Field(alias="kind")] = "colour"

    @staticmethod
    def _features(superpixels: Superpixels) -> Array:
        return superpixels.remember("colour features", lambda: _colour_features(superpixels))


@dataclass(frozen=True)
class ScanExpert(_PaperExpert):
    """Section 4.1: mean CT and mean PET."""

    kind: Annotated[Literal["pet-ct"], Field(alias="kind")] = "pet-ct"

    @staticmethod
    def _features(superpixels: Superpixels) -> Array:
        return superpixels.remember("scan features", lambda: superpixels.graph.means(scan_planes(superpixels)))

    def _means(self, superpixels: Superpixels, proba: Array, active: Array) -> tuple[Array, Array]:
        """f_o is the volume's mean lesion, and f_b the largest component of the mediastinum."""
        likely = proba > 0.5
        is_tissue = self._features(superpixels)[:, 0] > 1 - AIR / LEAST_HU
        chosen = active & is_tissue & ~likely
        pieces = link_nodes(superpixels.graph.ends, chosen)
        largest = chosen & (pieces == np.bincount(pieces, superpixels.graph.areas * chosen).argmax())
        background = self._mean(superpixels, largest, 1 - proba)
        lesions = self._mean(superpixels, active & likely, proba)
        # In a scan with no lesion, the warmest tissue must not become one by comparison with itself.
        lesions[1] = max(lesions[1], _LEAST_UPTAKE * background[1])
        return lesions, background


def _colour_features(superpixels: Superpixels) -> Array:
    planes = superpixels.from_black()
    means = superpixels.graph.means(planes)
    gabor = superpixels.graph.means(
        np.stack(thread_map(lambda plane: gabor_magnitude(plane, _GABOR_WAVELENGTH), planes))
    )
    luv = [(superpixels.graph.means(rgb_to_luv(planes)) + _LUV_OFFSETS) / 100] if len(planes) == 3 else []
    return np.hstack([means, *luv, gabor, means.mean(axis=1, keepdims=True)])
