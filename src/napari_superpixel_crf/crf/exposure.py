"""An image's background and its step from background to object, found without labels.

Dividing by the step makes features free of gain, offset and uneven light. An image with no objects has no such step, so
one is only believed if it stands out from the texture and noise, or forms a mode of its own, as the painted ones did.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..image import Array
from ..tune import T
from .prepared import Level
from .strokes import PaintedRegions

_BACKGROUND_REACH = 10  # superpixel sizes, a little more than one object
_SAMPLE = 10_000
_CLEAR = np.array([10.0, 8.0])  # a step of so many textures and noises needs no comparison with the training images
_SLACK = np.array([0.8, 0.5])  # noise depends on the exposure, texture less so
_BALANCE_DRIFT = 1.3  # a larger change in one channel is another colour, not another white balance
_STAIN_DRIFT = 0.55  # tangent of the angle by which the objects' hue may differ between images
_HUE_SPREAD = 0.3  # and by which it may differ within one


@dataclass(frozen=True)
class Exposure:
    """`colours` is `(level.colours - background) * gain`: 0 in the background, and 1 along the axis in objects.

    `oddness` is above 0 for regions of a hue that the objects do not have.
    """

    background: Array
    gain: Array
    colours: Array
    oddness: Array


@dataclass(frozen=True)
class Stain:
    """What sets the painted objects apart.

    `axis` projects a colour onto the direction from background to object, `hue` is the objects' contrast in each
    channel for one step along it, and `hue_spread` the tangent of the angle that they scatter by. `clarity` is the step
    over the texture and over the noise. `credit` is the credibility at which a step is believed.
    """

    axis: Array
    hue: Array
    hue_spread: float
    clarity: Array
    credit: float

    @classmethod
    def fit(cls, levels: list[Level], painted: list[PaintedRegions], object_class: int) -> "Stain":
        shown = [(level, part) for level, part in zip(levels, painted, strict=True) if object_class in part.classes]
        axis = _axis(shown, object_class)
        clarities, contrasts = [], []
        for level, part in shown:
            own = _thin(part.regions[part.classes == object_class])
            contrast = (level.colours[own] - _background(level, axis)[own]) * _units(level)
            roughness = _roughness(level, axis)
            height = max(np.median(contrast @ axis), roughness[0])
            clarities.append(np.log(height / roughness))
            contrasts.append(contrast / height)
        contrast = np.concatenate(contrasts)
        hue = contrast.mean(axis=0)
        hue = (hue / (hue @ axis) if hue @ axis > 0.1 else axis).astype(np.float32)
        along, across = _split(contrast, hue)
        spread = max(T("hspread", _HUE_SPREAD), 2 * float(np.quantile(across / np.maximum(along, 0.1), 0.9)))
        stain = cls(axis, hue, spread, np.exp(np.mean(clarities, axis=0)), 1.0)
        credibility = min(stain._step(level, _thin(_contrast(level, axis)))[1] for level, _ in shown)
        return replace(stain, credit=min(1.0, T("slack", 0.9) * credibility))

    def exposure(self, level: Level) -> Exposure:
        contrast = _contrast(level, self.axis)
        sample = _thin(contrast)
        step, credibility = self._step(level, sample)
        heights = sample @ self.axis
        objects = sample[(heights > step * 0.6) & (heights < 2 * step) & self._is_like(sample)]
        T["dbg"] = (credibility, self.credit, 1, self.clarity[0])
        doubt = max(self.credit / credibility, 1)
        hue = self.hue
        if len(objects):
            hue = hue + (objects.mean(axis=0) / (objects @ self.axis).mean() - hue) / np.float32(doubt**8)
        step *= doubt * min(doubt ** T("rej", 4), 2.5)
        balance = np.clip((np.abs(self.hue) + 0.05) / (np.abs(hue) + 0.05), 1 / _BALANCE_DRIFT, _BALANCE_DRIFT)
        along, across = _split(contrast, hue)
        oddness = np.maximum(across / (self.hue_spread * np.abs(along) + T("hslack", 0.1) * step) - 1, 0)
        scale = (balance / step).astype(np.float32)
        return Exposure(_background(level, self.axis), _units(level) * scale, contrast * scale, oddness)

    def _is_like(self, contrast: Array) -> Array:
        along, across = _split(contrast, self.hue)
        return across <= max(T("sdrift", _STAIN_DRIFT), self.hue_spread) * np.abs(along)

    def _step(self, level: Level, contrast: Array) -> tuple[float, float]:
        """The height of the strongest common structure, and its credibility, which is 1 where it is just believable."""
        least = float((_roughness(level, self.axis) * np.minimum(_SLACK * self.clarity, _CLEAR)).max())
        heights = np.sort(contrast @ self.axis)
        raised = np.sort(contrast[self._is_like(contrast)] @ self.axis)
        raised = raised[raised > least * T("cut", 0.5)]
        if not raised.size:
            return least / 2, 0.5
        step = _highest_mode(raised)
        low, middle, high = np.searchsorted(heights, step * np.array([0.25, 0.75, 1.25]))
        # Texture thins out steadily with height. Objects make the heights near the step common again.
        return step, max(step / least, (high - middle) / (middle - low + 10) / T("rho", 0.7))


def _highest_mode(heights: Array) -> float:
    """Mean shift down from the top of sorted heights. Rare and far brighter debris does not count."""
    mode = heights[int(0.92 * (np.searchsorted(heights, 4 * heights[len(heights) // 2]) - 1))]
    sums, squares = (np.concatenate([[0], np.cumsum(heights.astype(float) ** power)]) for power in (1, 2))
    for _ in range(8):
        low, high = np.searchsorted(heights, (0.65 * mode, 1.35 * mode))
        mode = (squares[high] - squares[low]) / (sums[high] - sums[low])
    return float(mode)


def _axis(shown: list[tuple[Level, PaintedRegions]], object_class: int) -> Array:
    """From the class most like the objects towards them, with each channel counting for its reliability."""
    steps, spreads, lead = [], [], []
    for level, part in shown:
        groups = {c: level.colours[_thin(part.regions[part.classes == c])] * _units(level) for c in np.unique(part.classes)}
        own, everything = groups.pop(object_class), _thin(level.colours) * _units(level)
        centre = np.median(own, axis=0)
        rival = min(list(groups.values()) or [everything], key=lambda g: float(np.linalg.norm(np.median(g, axis=0) - centre)))
        step, spread = centre - np.median(rival, axis=0), np.hypot(_deviation(own), _deviation(rival))
        size = max(np.linalg.norm(np.hypot(step, spread)), 1e-9)
        steps.append(step / size)
        spreads.append(spread / size)
        lead.append((centre - np.median(everything, axis=0)) / size if len(groups) > 1 else step)
    step, spread = np.mean(steps, axis=0), np.mean(spreads, axis=0)
    axis = step / (spread**2 + T("axisreg", 0.25) * step**2 + 1e-6)
    if not axis.any():
        axis = np.ones(len(axis))
    # Objects between two other classes still have to rise above the commonest one.
    return (axis / np.linalg.norm(axis) * (-1 if axis @ np.mean(lead, axis=0) < 0 else 1)).astype(np.float32)


def _split(contrast: Array, hue: Array) -> tuple[Array, Array]:
    """The length of each colour along a hue, and across it."""
    along = contrast @ (hue / np.linalg.norm(hue))
    return along, np.sqrt(np.maximum(np.einsum("ij,ij->i", contrast, contrast) - along**2, 0))


def _units(level: Level) -> Array:
    """Undoes each channel's own scaling, so that hues can be compared between images."""
    return (level.span / level.span.max()).astype(np.float32)


def _thin(values: Array) -> Array:
    return values[:: 1 + len(values) // _SAMPLE]


def _deviation(values: Array) -> Array:
    return np.median(np.abs(values - np.median(values, axis=0)), axis=0) * 1.48


def _roughness(level: Level, axis: Array) -> Array:
    """The usual difference between neighbouring regions, which uneven light does not change, and the pixel noise."""

    def compute() -> Array:
        first, second = _thin(level.graph.edges).T
        projection = axis * _units(level)
        differences = np.abs((level.colours[first] - level.colours[second]) @ projection)
        texture = np.median(differences) if differences.size else 0
        return np.maximum([texture, np.linalg.norm(level.noise * projection)], 1e-4)

    return level.remember("roughness", compute, axis)


def _background(level: Level, axis: Array) -> Array:
    """The smooth colour under the objects: the local mean of whatever does not rise above the local mean."""

    def compute() -> Array:
        around = level.around(T("bgreach", _BACKGROUND_REACH))
        mean = level.remember("wide mean", lambda: around.mean(level.colours))
        heights = (level.colours - mean) @ (axis * _units(level))
        return around.weighted_mean(level.colours, heights < T("bgm", 2) * _roughness(level, axis)[0], mean, 0.01)

    return level.remember("background", compute, axis)


def _contrast(level: Level, axis: Array) -> Array:
    return level.remember("contrast", lambda: (level.colours - _background(level, axis)) * _units(level), axis)
