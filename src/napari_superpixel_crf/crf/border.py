"""Borders exact to the pixel: near the cut, each pixel takes the side whose nearby colour it is closer to."""

from dataclasses import dataclass

import numpy as np

from ..image import Array
from ..learning.svm import sigmoid
from ..regions.filters import gaussian
from ..threads import kernel, over_spans, ready
from .features import View
from .prepared import Level
from .strokes import Strokes

_CUT_WEIGHT = 0.5  # of the cut's own label, against 2 for a pixel that has one side's very colour
_REACH = 0.8  # the Gaussian of a region's surroundings, in superpixels
_LATTICE = 2.6  # sigmas
_BAND_PURITY = np.float32(0.1)  # the band's own colours are mixed
_TRUST = np.float32(1e-4)  # in a region's own colour, for a side that has nothing nearby
_SAMPLES_PER_TASK = 1 << 17
_PIECE = 2048
_DEBRIS = 0.8  # steps
_EXAMPLES = 3000
_THRESHOLDS = np.linspace(-0.75, 0.75, 31)


@dataclass(frozen=True)
class Border:
    """A linear rule for the pixels of each region: a weight for each channel, then a constant.

    Only regions in the `band` on both sides of the cut have weights. Scores run from -1 in the background to 1.
    """

    view: View
    rules: Array
    band: Array

    @classmethod
    def along(cls, view: View, is_object: Array, near: Array | None = None) -> "Border":
        """With `near`, a list of regions, the rules are right only in and beside those."""
        level, graph = view.level, view.level.graph
        band = graph.touching(is_object, ~is_object)
        wanted = np.zeros(graph.n, bool)
        if near is not None:
            wanted[near] = True
            wanted |= graph.touching(wanted, band)
        rows = np.flatnonzero(band if near is None else band & wanted)
        sides = is_object * np.float32(2) - 1
        purity = sides * (1 - band * (1 - _BAND_PURITY))
        rules = np.zeros((graph.n, len(level.planes) + 1), np.float32)
        rules[:, -1] = sides
        moves, weights = _lattice(level)
        table = graph.labels, graph.centroids.T, level.colours.T, purity, ready(view.gain), moves, weights

        def fit(start: int, stop: int) -> None:
            scratch = np.empty(len(moves), np.uint32), np.empty((2, len(moves)), np.float32)
            _fit_rules(*table, rows[start:stop], rules, *scratch)

        over_spans(fit, len(rows), _SAMPLES_PER_TASK // len(moves))
        return cls(view, rules, band)

    def scores(self, box: tuple[slice, ...] = ()) -> Array:
        """The smoothed score of every pixel in a (z, y, x) box."""
        labels, planes = self.view.level.graph.labels[box], self.view.level.planes[(slice(None), *box)]
        scores = self._apply(labels.ravel(), np.ascontiguousarray(planes).reshape(len(planes), -1))
        return gaussian(scores.reshape(labels.shape), self.view.level.in_pixels(self._blur))

    def examples(self, strokes: Strokes, object_class: int, most: int) -> tuple[Array, Array]:
        """The scores of some painted pixels in the band, and whether they are object."""
        level, labels = self.view.level, self.view.level.graph.labels
        regions = labels.ravel()[strokes.where]
        near = np.flatnonzero(self.band[regions])
        if not strokes.is_dense:  # background that looks like an object is debris, and shows no rim
            near = near[(strokes.classes[near] == object_class) | (self.view.height[regions[near]] < _DEBRIS)]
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
        return min(0.3 * (len(self.view.level.shape) - 1) * self.view.level.size, 3.0)

    def _apply(self, labels: Array, pixels: Array) -> Array:
        scores = np.empty(len(labels), np.float32)
        over_spans(lambda a, b: _score(self.rules, labels, pixels, scores, a, b), len(labels), 1 << 17)
        return scores


def _lattice(level: Level) -> tuple[Array, Array]:
    """The (z, y, x) moves from a region's centre to the pixels that stand for its surroundings, and their weights."""
    sigmas = np.array(level.in_pixels(_REACH * level.grain))
    steps = np.maximum(np.rint(sigmas * (len(level.shape) + 1) / 3), 1)  # a volume has points enough with wider steps
    counts = np.where(np.array(level.graph.labels.shape) > 1, _LATTICE * sigmas // steps, 0).astype(int)
    moves = (np.indices(2 * counts + 1).reshape(3, -1).T - counts) * steps
    squares = ((moves / sigmas) ** 2).sum(axis=1)
    near = squares <= _LATTICE**2
    weights = np.exp(-squares[near] / 2)
    return ready(moves[near], np.int64), ready(weights / weights.sum())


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
    loss = np.maximum(sigmoid(-margins / softness), 0.05).sum(axis=0) + 2 * borders[0].view.level.size * _THRESHOLDS**2
    return float(_THRESHOLDS[loss.argmin()])


@kernel
def _fit_rules(
    labels: Array,
    centres: Array,
    colours: Array,
    purity: Array,
    gain: Array,
    moves: Array,
    weights: Array,
    rows: Array,
    rules: Array,
    found: Array,
    votes: Array,
) -> None:
    """A rule runs from -2 at the nearby background's colour to 2 at the object's. `purity` has its side's sign."""
    depth, height, width = labels.shape
    zero, half, channels = np.float32(0), np.float32(0.5), len(colours)
    for row in range(len(rows)):
        region = np.uint64(rows[row])
        z, y, x = (
            np.int64(centres[0, region] + half),
            np.int64(centres[1, region] + half),
            np.int64(centres[2, region] + half),
        )
        inside = outside = _TRUST
        for i in range(len(moves)):
            a, b, c = np.uint64(z + moves[i, 0]), np.uint64(y + moves[i, 1]), np.uint64(x + moves[i, 2])
            seen = (a < np.uint64(depth)) & (b < np.uint64(height)) & (c < np.uint64(width))
            found[i] = labels[a, b, c] if seen else 0
            vote = purity[found[i]] * weights[i] if seen else zero
            votes[0, i] = vote if vote > zero else zero
            votes[1, i] = votes[0, i] - vote
            inside += votes[0, i]
            outside += votes[1, i]
        length, middle = np.float32(0.02), zero
        for channel in range(channels):
            inner = outer = _TRUST * colours[channel, region]
            for i in range(len(moves)):
                inner += votes[0, i] * colours[channel, found[i]]
                outer += votes[1, i] * colours[channel, found[i]]
            step = (inner / inside - outer / outside) * gain[channel]
            rules[region, channel] = step * gain[channel]
            length += step * step
            middle += step * gain[channel] * (inner / inside + outer / outside) * half
        for channel in range(channels):
            rules[region, channel] *= 4 / length
        rules[region, channels] = _CUT_WEIGHT * rules[region, channels] - middle * 4 / length


@kernel
def _score(rules: Array, labels: Array, pixels: Array, scores: Array, start: int, stop: int) -> None:
    channels, one = np.uint64(len(pixels)), np.float32(1)
    for first in range(start, stop, _PIECE):
        count = _PIECE if first + _PIECE < stop else stop - first
        for i in range(count):
            scores[np.uint64(first + i)] = rules[np.uint32(labels[np.uint64(first + i)]), channels]
        for channel in range(len(pixels)):
            for i in range(count):
                pixel = np.uint64(first + i)
                scores[pixel] += rules[np.uint32(labels[pixel]), channel] * pixels[channel, pixel]
        for i in range(count):
            score = scores[np.uint64(first + i)]
            scores[np.uint64(first + i)] = one if score > one else score if score > -one else -one
