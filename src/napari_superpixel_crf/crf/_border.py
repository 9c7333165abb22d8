"""Borders exact to the pixel: near the cut, each pixel takes the side whose nearby colour it is closer to.

Experts that see finer than the superpixels have a say too, which keeps thin walls and vessels.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field

from .._learning.svm import sigmoid
from .._parallel import kernel, kernel_array, over_spans
from ..image import Array, Box
from ..regions._filters import CoarseGrid, gaussian, nearest_cells
from ..regions._graph import look_up
from ..regions._planes import pixels_at
from ._painting import PaintedImage, evenly
from ._prepared import Superpixels

_CUT_WEIGHT = 0.5  # of the cut's own label, against 2 for a pixel that has one side's very colour
_REACH = 0.8  # the Gaussian of a region's surroundings, in superpixels
_LATTICE = 2.6  # sigmas
_BAND_PURITY = np.float32(0.1)  # the band's own colours are mixed
_TRUST = np.float32(1e-4)  # in a region's own colour, for a side that has nothing nearby
_SAMPLES_PER_TASK = 1 << 17
_PIECE = 2048
_MOST_SAMPLES = 3000
_THRESHOLDS = np.linspace(-0.75, 0.75, 31)
_TYPICAL = 3  # the power of a stroke's typicality in its weight
_DETAIL = 0.3, 0.7  # weight and sharpness, at full trust; full masks choose from the next line
_DETAILS = (0.0, 1.0, 2.0, 4.0), (0.0, 1.0, 3.0)


@dataclass(frozen=True)
class Border:
    """A linear rule for the pixels of each region: a weight for each channel, then a constant.

    Only regions in the `band` on both sides of the cut have weights. Scores run from -1 in the background to 1.
    """

    superpixels: Superpixels
    rules: Array
    band: Array

    @classmethod
    def along(cls, superpixels: Superpixels, gain: Array, is_object: Array, near: Array | None = None) -> Border:
        """`gain` is what a unit of each plane is worth.

        With `near`, a list of regions, only those and their neighbours get weights.
        """
        graph = superpixels.graph
        band = graph.touching(is_object, ~is_object)
        wanted = np.full(graph.n, near is None)
        if near is not None:
            wanted[near] = True
            wanted |= graph.touching(wanted, band)
        rows = np.flatnonzero(band & wanted)
        sides = is_object * np.float32(2) - 1
        purity = sides * (1 - band * (1 - _BAND_PURITY))
        rules = np.zeros((graph.n, len(superpixels.planes) + 1), np.float32)
        rules[:, -1] = sides
        moves, weights = superpixels.remember("lattice", lambda: _lattice(superpixels))
        table = graph.labels, graph.centroids.T, superpixels.colours.T, purity, kernel_array(gain), moves, weights

        def fit(start: int, stop: int) -> None:
            scratch = np.empty(len(moves), np.uint32), np.empty((2, len(moves)), np.float32)
            _fit_rules(*table, rows[start:stop], rules, *scratch)

        over_spans(fit, len(rows), _SAMPLES_PER_TASK // len(moves))
        return cls(superpixels, rules, band)

    def scores(self, box: Box) -> Array:
        """The smoothed score of the pixels in a (z, y, x) box, whose slices have steps."""
        labels = self.superpixels.graph.labels[box]
        planes = self.superpixels.planes[(slice(None), *box)]
        scores = self._apply(labels.ravel(), np.ascontiguousarray(planes).reshape(len(planes), -1))
        sigmas = [sigma / part.step for sigma, part in zip(self.superpixels.in_pixels(self._blur), box, strict=True)]
        return gaussian(scores.reshape(labels.shape), sigmas)

    def sample_terms(
        self, detail: CoarseGrid | None, part: PaintedImage, most: int, typicality: Callable[[Array], Array]
    ) -> tuple[Array, Array, Array]:
        """The score and the two terms of the detail for some painted pixels, their classes and their typicality."""
        superpixels = self.superpixels
        labels = self.superpixels.graph.labels
        strokes = part.strokes
        if strokes.is_dense:
            rows = evenly(len(strokes.where), most)
        else:
            rows = np.flatnonzero(self.band[labels.take(strokes.where)])
            if strokes.n_locked:  # more pixels inside than in the margin would push the line outwards
                rows = rows[strokes.shows_border(rows)]
            rows = rows[evenly(len(rows), most)]
        where = strokes.where[rows]
        z, y, x = (axis[:, None, None] for axis in np.unravel_index(where, labels.shape))
        # Five taps on each axis of the slice stand in for the blur.
        offsets = np.arange(-2, 3) * max(round(self._blur), 1)
        taps = np.exp(-0.5 * (offsets / self._blur) ** 2)
        at = np.ravel_multi_index((z, y + offsets[:, None], x + offsets), labels.shape, mode="clip").ravel()
        scores = self._apply(labels.ravel()[at], pixels_at(superpixels.planes, at))
        terms = np.zeros((len(where), 3), np.float32)
        terms[:, 0] = scores.reshape(-1, 25) @ np.outer(taps, taps).ravel() / taps.sum() ** 2
        if detail is not None:
            cells = nearest_cells(where, labels.shape, detail.steps)
            terms[:, 1:] = np.transpose([term.take(cells) for term in _detail_terms(detail, superpixels)])
            terms[:, 1] *= self.band[superpixels.cell_regions(detail.steps).take(cells)]
        near = strokes.is_dense | (np.abs(terms[:, 0]) < 0.97)
        return terms[near], strokes.classes[rows][near], typicality(rows[near])

    @property
    def _blur(self) -> float:
        return min(0.3 * (len(self.superpixels.shape) - 1) * self.superpixels.size, 3.0)

    def _apply(self, labels: Array, pixels: Array) -> Array:
        scores = np.empty(len(labels), np.float32)
        over_spans(lambda a, b: _score(self.rules, labels, pixels, scores, a, b), len(labels), 1 << 17)
        return scores


@dataclass(frozen=True)
class BorderRule:
    """Objects end where the score falls to `threshold`.

    The experts' detail adds `detail_weight` times its own value to the score, and `sharpness` times its difference
    from its surroundings.
    """

    threshold: Annotated[float, Field(alias="threshold")] = 0.0
    detail_weight: Annotated[float, Field(alias="level")] = 0.0
    sharpness: Annotated[float, Field(alias="sharpness")] = 0.0

    def apply(self, scores: Array, border: Border, detail: CoarseGrid | None, box: Box) -> Array:
        """From the border's `scores` in a (z, y, x) box to values that are above 0 in objects."""
        if detail is None or not (self.detail_weight or self.sharpness):
            return scores - np.float32(self.threshold)
        own, above = _detail_terms(detail, border.superpixels)
        band = look_up(border.band, border.superpixels.cell_regions(detail.steps))
        terms = (
            np.float32(self.detail_weight) * own * band
            + np.float32(self.sharpness) * above
            - np.float32(self.threshold)
        )
        return scores + CoarseGrid(terms, detail.steps).at(box)

    @classmethod
    def fit(
        cls,
        borders: list[Border],
        details: list[CoarseGrid | None],
        parts: list[PaintedImage],
        typicality: list[Callable[[Array], Array]],
        value: int,
        trust: float,
    ) -> BorderRule:
        """Where the user draws the line: some outline the glow around an object, and some its core.

        `trust` is that in the detail. The loss is bounded, so that a pixel on the wrong side of the cut cannot drag
        the line, and it ends at a margin, so that strokes of one class alone cannot push it away.
        """
        is_dense = any(part.strokes.is_dense for part in parts)
        most = _MOST_SAMPLES * (10 if is_dense else 1) // len(borders) + 1
        samples = [
            border.sample_terms(detail, part, most, t)
            for border, detail, part, t in zip(borders, details, parts, typicality, strict=True)
        ]
        terms, classes, weights = map(np.concatenate, zip(*samples, strict=True))
        signs = np.where(classes == value, 1, -1).astype(np.float32)[:, np.newaxis]
        prior = (1 + is_dense) * borders[0].superpixels.size * _THRESHOLDS**2
        candidates = trust * np.array([*product(*_DETAILS)] if is_dense and trust else [_DETAIL])
        rules = []
        for detail_weight, sharpness in candidates:
            gain = 1 + detail_weight * is_dense
            margins = signs * (
                terms @ kernel_array([[1], [detail_weight], [sharpness]]) / gain - _THRESHOLDS.astype(np.float32)
            )
            loss = weights**_TYPICAL @ np.maximum(sigmoid(-margins / (0.05 if is_dense else 0.3)), 0.05) + prior
            threshold = float(gain * _THRESHOLDS[loss.argmin()])
            rules.append((loss.min(), cls(threshold, float(detail_weight), float(sharpness))))
        return min(rules, key=lambda rule: rule[0])[1]


def _detail_terms(detail: CoarseGrid, superpixels: Superpixels) -> tuple[Array, Array]:
    def compute() -> tuple[Array, Array]:
        own = np.tanh(detail.values / 2)
        return own, own - gaussian(
            own, np.divide(superpixels.in_pixels(_REACH * superpixels.size), detail.steps).tolist()
        )

    return superpixels.remember("detail terms", compute, detail)


def _lattice(superpixels: Superpixels) -> tuple[Array, Array]:
    """The (z, y, x) moves from a region's centre to the pixels that stand for its surroundings, and their weights."""
    sigmas = np.array(superpixels.in_pixels(_REACH * superpixels.grain))
    steps = np.maximum(
        np.rint(sigmas * (len(superpixels.shape) + 1) / 3), 1
    )  # a volume has points enough with wider steps
    counts = np.where(np.array(superpixels.graph.labels.shape) > 1, _LATTICE * sigmas // steps, 0).astype(int)
    moves = (np.indices(2 * counts + 1).reshape(3, -1).T - counts) * steps
    squares = ((moves / sigmas) ** 2).sum(axis=1)
    near = squares <= _LATTICE**2
    weights = np.exp(-squares[near] / 2)
    return kernel_array(moves[near], np.int64), kernel_array(weights / weights.sum())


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
    zero = np.float32(0)
    half = np.float32(0.5)
    channels = len(colours)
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
        length = np.float32(0.02)
        middle = zero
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
    channels = np.uint64(len(pixels))
    one = np.float32(1)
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
