"""An image's step from background to object, and the evidence that there is one at all."""

from dataclasses import dataclass

import numpy as np

from ....image import Array
from ...prepared import Level
from .background import Background
from .direction import Direction, thin

_MODE = 0.5  # regions near the step, over those near half of it, from which the step is a mode of its own


@dataclass(frozen=True)
class Step:
    """`height` is that of the strongest common structure. The rest is evidence that it is more than texture.

    `prominence` is 1 where it just stands out, and `commonness` where it just is a mode of its own. `sharpness` says
    how well edges enclose it. `absorbance` is the share of the background's light that it takes, or 0 if it is bright.
    """

    height: float
    prominence: float
    commonness: float
    sharpness: float
    absorbance: float

    @classmethod
    def find(cls, level: Level, direction: Direction, candidates: Array, least: float, calibrated: bool) -> "Step":
        """`candidates` are the heights of regions with a fitting hue. A step of `least` just stands out."""
        background = Background.of(level, direction)
        raised = np.sort(candidates[candidates > least / 2])
        if not raised.size:
            return cls(least / 2, 0.5, 0.0, 1.0, 0.0)
        height = _highest_mode(raised, len(level.shape), calibrated)
        # Texture thins out steadily with height. Objects make the heights near the step common again.
        half, full = np.histogram(thin(background.heights), height * np.array([0.25, 0.75, 1.25]))[0]
        light = -float(
            (thin(background.colours).mean(axis=0) + level.low / level.span) @ (direction.axis * direction.units(level))
        )
        has_black = level.low.min() > -0.01 * level.span.max()
        absorbance = height / light if light > height and has_black else 0.0
        sharpness = _sharpness(level, background.heights / np.float32(height))
        return cls(height, height / least, float(full / (half + 10) / _MODE), sharpness, absorbance)


def _highest_mode(heights: Array, ndim: int, calibrated: bool) -> float:
    """Mean shift down from the top of sorted heights. Rare and far brighter debris does not count.

    High regions weigh more, against the half-filled ones on the objects' surface, which a volume has more of. In a
    calibrated scan the hottest organ is often not the object, and patchy uptake has no mode to settle on.
    """
    heights = heights.astype(float)
    mass = np.cumsum(heights ** (0 if calibrated else (ndim - 2) / 2))
    common = np.searchsorted(heights, 4 * heights[np.searchsorted(mass, mass[-1] / 2)])
    mode = heights[np.searchsorted(mass, 0.92 * mass[common - 1])]
    weights, moments = (np.concatenate([[0], np.cumsum(heights**power)]) for power in (ndim - 1, ndim))
    for _ in range(2 if calibrated else 8):
        low, high = np.searchsorted(heights, (0.65 * mode, 1.35 * mode))
        mode = (moments[high] - moments[low]) / (weights[high] - weights[low])
    return float(mode)


def _sharpness(level: Level, heights: Array) -> float:
    """The usual drop across the outline at half a step, scaled down where the image's frame hides that outline."""
    graph, most = level.graph, 100_000
    first, second = (heights[thin(ends, most)] for ends in graph.ends)
    crossing = (first > 0.5) != (second > 0.5)
    if not crossing.any():
        return 1.0
    frame = np.concatenate([graph.labels[:, [0, -1]].ravel(), graph.labels[:, :, [0, -1]].ravel()])
    seen = thin(graph.borders, most)[crossing].sum() * len(graph.borders) / len(crossing)
    hidden = np.count_nonzero(heights[frame] > 0.5) * level.voxel[0]
    return float(min(np.median(np.abs(first - second)[crossing]), 1) * (seen / (seen + hidden)) ** 2)
