"""An image's background and its step from background to object, found without labels.

Dividing by the step makes features free of gain, offset and uneven light. An image with no objects has no such step,
so one is only believed if it stands out from the image's texture nearly as well as the painted objects did.
"""

from dataclasses import dataclass

import numpy as np

from ..image import Array
from ..tune import T
from .prepared import Level
from .strokes import PaintedRegions

_BACKGROUND_REACH = 10  # superpixel sizes, about two objects
_SAMPLE = 20_000


@dataclass(frozen=True)
class Exposure:
    """`(colours - background) * gain` is about 0 in the background, and its product with the axis 1 in objects."""

    background: Array
    gain: Array


@dataclass(frozen=True)
class Stain:
    """What sets the painted objects apart.

    `axis` projects a colour onto the direction from background to object, `profile` is each channel's usual contrast
    for one step along it, and `clarity` the step over the texture.
    """

    axis: Array
    profile: Array
    clarity: float

    @classmethod
    def fit(cls, levels: list[Level], painted: list[PaintedRegions], object_class: int) -> "Stain":
        steps, spreads = [], []
        for level, strokes in zip(levels, painted, strict=True):
            colours = level.colours * _units(level)
            inside = strokes.classes == object_class
            if inside.any():
                own = colours[strokes.regions[inside]]
                other = colours[_thin(np.arange(len(colours))) if inside.all() else strokes.regions[~inside]]
                step = np.median(own, axis=0) - np.median(other, axis=0)
                spread = np.hypot(_deviation(own), _deviation(other))
                size = max(np.linalg.norm(np.hypot(step, spread)), 1e-9)
                steps.append(step / size)
                spreads.append(spread / size)
        step, spread = np.mean(steps, axis=0), np.mean(spreads, axis=0)
        axis = step / (spread**2 + T("axisreg", 0.25) * step**2 + 1e-6)
        axis = axis / np.linalg.norm(axis) if axis.any() else np.full(len(axis), len(axis) ** -0.5)
        axis = axis.astype(np.float32)

        clarities, profiles = [], []
        for level, strokes in zip(levels, painted, strict=True):
            inside = strokes.regions[strokes.classes == object_class]
            if inside.size:
                contrast = (level.colours - _background(level, axis)) * _units(level)
                height = max(np.median(contrast[inside] @ axis), _texture(level, axis))
                clarities.append(height / _texture(level, axis))
                profiles.append(np.sqrt(np.mean(contrast[inside] ** 2, axis=0)) / height)
        return cls(axis, np.maximum(np.mean(profiles, axis=0), 1e-6), float(np.exp(np.mean(np.log(clarities)))))

    def exposure(self, level: Level) -> Exposure:
        background = _background(level, self.axis)
        contrast = _thin((level.colours - background) * _units(level))
        heights = contrast @ self.axis
        least = _texture(level, self.axis) * T("lk", 1.0) * min(self.clarity, 200) ** T("lp", 0.8)
        step = _step(heights, least)
        T["dbg"] = (step, least, _texture(level, self.axis), self.clarity)
        objects = (heights > step / 2) & (heights < 2 * step)
        balance = np.ones(len(self.axis))
        if objects.any():
            # White balance drifts a little. More than that is another colour, which must stay one.
            profile = np.sqrt(np.mean(contrast[objects] ** 2, axis=0)) / np.median(heights[objects])
            balance = np.clip(self.profile / np.maximum(profile, 1e-6), 1 / T("wb", 1.3), T("wb", 1.3))
        return Exposure(background, (_units(level) * balance / step).astype(np.float32))


def _units(level: Level) -> Array:
    """Undoes each channel's own scaling, so that hues can be compared between images."""
    return (level.span / level.span.max()).astype(np.float32)


def _thin(values: Array) -> Array:
    return values[:: 1 + len(values) // _SAMPLE]


def _deviation(values: Array) -> Array:
    return np.median(np.abs(values - np.median(values, axis=0)), axis=0) * 1.48


def _texture(level: Level, axis: Array) -> float:
    """The usual difference between neighbours, which neither objects nor uneven light change much."""

    def compute() -> float:
        first, second = _thin(level.graph.edges).T
        differences = np.abs((level.colours[first] - level.colours[second]) @ (axis * _units(level)))
        return max(float(np.median(differences)) if differences.size else 0, 1e-4)

    return level.remember("texture", compute, axis)


def _background(level: Level, axis: Array) -> Array:
    """The smooth colour under the objects: the local mean of whatever does not rise above it."""

    def compute() -> Array:
        around, projection = level.around(T("bgreach", _BACKGROUND_REACH)), axis * _units(level)
        background = around.mean(level.colours)
        for _ in range(T("bgit", 2)):
            heights = (level.colours - background) @ projection
            margin = T("bgm", 1.0) * _texture(level, axis)
            background = around.weighted_mean(level.colours, heights < margin, background, 0.01)
        return background

    return level.remember("background", compute, axis)


def _step(heights: Array, least: float) -> float:
    """The height of the strongest common structure, and at least `least`. Rare, far brighter debris does not count."""
    heights = np.sort(heights[heights > least / 2])
    if not heights.size:
        return least
    step = min(heights[int(0.97 * len(heights))], 2.5 * heights[len(heights) // 2])
    for _ in range(T("stepit", 4)):
        low, high = np.searchsorted(heights, (step * T("steplo", 0.6), step * 2))
        step = heights[min((low + high) // 2, len(heights) - 1)]
    return max(float(step), least)
