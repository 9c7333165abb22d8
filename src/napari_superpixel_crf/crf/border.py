"""Borders exact to the pixel: near the cut, each pixel takes the side whose nearby colour it is closer to."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..image import Array
from ..regions.filters import gaussian
from ..threads import kernel, over_spans, thread_map
from .features import CLOSE, View
from .prepared import Level
from .strokes import Strokes

_CUT_WEIGHT = 0.5  # of the cut's own label, against 2 for a pixel that has one side's very colour
_EXAMPLES = 3000
_THRESHOLDS = np.linspace(-0.75, 0.75, 31)


@dataclass(frozen=True)
class Border:
    """A linear rule for the pixels of each region: a weight for each channel, then a constant.

    Only regions in the `band` on both sides of the cut have weights. Scores run from -1 in the background to 1.
    """

    level: Level
    rules: Array
    band: Array

    @classmethod
    def along(cls, view: View, is_object: Array) -> "Border":
        level = view.level
        first, second = level.graph.ends
        crossing = np.flatnonzero(is_object[first] != is_object[second])
        band = np.zeros(level.graph.n, bool)
        band[first[crossing]] = band[second[crossing]] = True
        purity = np.where(band, np.float32(0.1), np.float32(1))  # the band's own colours are mixed
        rows = np.flatnonzero(band)

        def nearby(side: Array) -> Array:
            return (
                level.around(CLOSE)
                .weighted_mean(level.colours, side * purity, level.colours, 1e-4)
                .T.take(rows, axis=1)
            )

        inner, outer = thread_map(nearby, (is_object, ~is_object))
        gain = view.gain[:, np.newaxis]
        step = (inner - outer) * gain
        slope = 4 * step * gain / ((step**2).sum(axis=0) + 0.02)
        rules = np.zeros((len(band), len(step) + 1), np.float32)
        rules[:, -1] = np.where(is_object, np.float32(1), np.float32(-1))
        rules[rows] = np.vstack([slope, _CUT_WEIGHT * rules[rows, -1] - (slope * (inner + outer)).sum(axis=0) / 2]).T
        return cls(level, rules, band)

    def scores(self, box: tuple[slice, ...] = ()) -> Array:
        """The smoothed score of every pixel in a (z, y, x) box."""
        labels, planes = self.level.graph.labels[box], self.level.planes[(slice(None), *box)]
        scores = self._apply(labels.ravel(), np.ascontiguousarray(planes).reshape(len(planes), -1))
        return gaussian(scores.reshape(labels.shape), self.level.in_pixels(self._blur))

    def examples(self, strokes: Strokes, object_class: int, most: int) -> tuple[Array, Array]:
        """The scores of some painted pixels in the band, and whether they are object."""
        level, labels = self.level, self.level.graph.labels
        near = np.flatnonzero(self.band[labels.ravel()[strokes.where]])
        near = near[:: 1 + len(near) // most]
        z, y, x = (axis[:, None, None] for axis in np.unravel_index(strokes.where[near], labels.shape))
        # Five taps on each axis of the slice stand in for the blur.
        offsets = np.arange(-2, 3) * max(round(self._blur), 1)
        taps = np.exp(-0.5 * (offsets / self._blur) ** 2)
        at = np.ravel_multi_index((z, y + offsets[:, None], x + offsets), labels.shape, mode="clip").ravel()
        scores = self._apply(labels.ravel()[at], level.planes.reshape(len(level.planes), -1).take(at, axis=1))
        return scores.reshape(-1, 25) @ np.outer(taps, taps).ravel() / taps.sum() ** 2, strokes.classes[
            near
        ] == object_class

    @property
    def _blur(self) -> float:
        return min(0.3 * (len(self.level.shape) - 1) * self.level.size, 3.0)

    def _apply(self, labels: Array, pixels: Array) -> Array:
        scores = np.empty(len(labels), np.float32)
        over_spans(lambda a, b: _score(self.rules, labels, pixels, scores, a, b), len(labels), 1 << 17)
        return scores


def fit_threshold(borders: list[Border], strokes: list[Strokes], object_class: int) -> float:
    """The score at which the user draws the line: some outline the glow around an object, and some its core.

    The loss is bounded, so that a pixel on the wrong side of the cut cannot drag the line, and it ends at a margin,
    so that strokes of one class alone cannot push it away.
    """
    most = _EXAMPLES * (10 if strokes[0].is_dense else 1) // len(borders) + 1
    examples = [border.examples(part, object_class, most) for border, part in zip(borders, strokes, strict=True)]
    scores, inside = (np.concatenate(part) for part in zip(*examples, strict=True))
    near = np.abs(scores) < 0.97
    margins = np.where(inside[near], 1, -1)[:, np.newaxis] * (scores[near, np.newaxis] - _THRESHOLDS)
    softness = 0.05 if strokes[0].is_dense else 0.3
    loss = np.maximum(expit(-margins / softness), 0.05).sum(axis=0) + 2 * borders[0].level.size * _THRESHOLDS**2
    return float(_THRESHOLDS[loss.argmin()])


@kernel
def _score(rules: Array, labels: Array, pixels: Array, scores: Array, start: int, stop: int) -> None:
    channels = len(pixels)
    for pixel in range(np.uint64(start), np.uint64(stop)):
        region = np.uint32(labels[pixel])
        score = rules[region, channels]
        for channel in range(np.uint64(channels)):
            score += rules[region, channel] * pixels[channel, pixel]
        score = score if score < 1 else np.float32(1)
        scores[pixel] = score if score > -1 else np.float32(-1)
