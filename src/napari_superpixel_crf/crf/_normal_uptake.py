"""Hot structures that are no lesion: urine, and organs that the scan's edge cuts. No single region shows that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from .._learning.svm import logistic, sigmoid
from ..image import Array
from ._prepared import Superpixels
from ._strokes import PaintedRegions
from ._uptake import Uptake

# The log odds of a lesion by hot water, by being cut off, and a constant. Only labels can hold an edge against one.
_PRIOR = np.array([-7.0, 0.0, 3.0])
_STIFFNESS = np.array([0.02, 0.02, 5.0])
_HOT = 5.0  # SUV; a tumour as thin as water has too few cells to reach this
_GRAZING, _HALVED = 0.35, 0.75  # of `Uptake.cut_off`
_STANDING_OUT = 2.0  # times the background
_BLOOD_POOL = 2.0  # SUV
_SPOT, _SPOT_RIM = 1.7, 1.3  # times the level


@dataclass(frozen=True)
class NormalUptake:
    """`weights` give the log odds that a structure may be a lesion."""

    weights: Annotated[Array, Field(alias="weights")]

    def __post_init__(self) -> None:
        if self.weights.shape != _PRIOR.shape:
            raise ValueError("The rule for normal uptake has another number of weights.")

    @classmethod
    def fit(
        cls, images: Sequence[Superpixels], painted: Sequence[PaintedRegions], object_classes: tuple[int, ...]
    ) -> NormalUptake | None:
        """From the structures whose cores are painted. None if the images have no SUV."""
        if "SUV" not in images[0].units:
            return None
        rows = []
        truths = []
        for superpixels, strokes in zip(images, painted, strict=True):
            uptake = Uptake.find(superpixels)
            cores = strokes.take(uptake.in_core[strokes.regions])
            votes, for_lesion = (
                np.bincount(uptake.of[cores.regions], cores.cover * side, len(uptake.level))
                for side in (True, np.isin(cores.classes, object_classes))
            )
            known = (votes > 0) & _stands_out(uptake)
            rows.append(_features(uptake)[known])
            truths.append(2 * for_lesion[known] > votes[known])
        design = np.concatenate(rows)
        return cls(logistic(design, np.concatenate(truths), np.ones(len(design)), _PRIOR, _STIFFNESS))

    def regions(self, superpixels: Superpixels) -> tuple[Array, tuple[str, ...]]:
        """Which regions are of such structures, and a notice if there are any."""
        uptake = Uptake.find(superpixels)
        is_normal = (_features(uptake) @ self.weights < 0) & _stands_out(uptake)
        count = int(is_normal.sum())
        notice = (
            f"Left out {count} structure{'s' * (count > 1)} of up to SUV {uptake.level[is_normal].max(initial=0):.1f} "
            "as normal uptake (urine, or cut by the scan's edge); paint or click one to include it."
        )
        # A spot far above the rest of its structure, like a lesion in the liver, is not part of what is normal.
        levels = uptake.level[uptake.of]
        has_spot = np.bincount(uptake.of, uptake.suv > _SPOT * levels) > 0
        is_spot = has_spot[uptake.of] & (uptake.suv > _SPOT_RIM * levels)
        return is_normal[uptake.of] & ~is_spot, (notice,) * bool(count)


def _stands_out(uptake: Uptake) -> Array:
    return uptake.level > max(_STANDING_OUT * uptake.background, _BLOOD_POOL)


def _features(uptake: Uptake) -> Array:
    hot_water = uptake.water * sigmoid(3 * np.log(uptake.level / _HOT))
    return np.column_stack([hot_water, np.interp(uptake.cut_off, (_GRAZING, _HALVED), (0, 1)), np.ones_like(hot_water)])
