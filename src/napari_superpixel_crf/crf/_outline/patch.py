"""What the model sees in an image, and the small part of it in which proposals are made."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...image import Array, as_volume
from .._inference import infer
from .._model import Model
from .._prepared import PreparedImage, Superpixels
from .._strokes import Strokes
from ..settings import Settings
from .prompt import Prompt
from .shapes import Piece, bent, clicked_parts, signed_depth

SURE = 4.0  # log odds
_REACH = 2.5  # widths, beyond the inside points
_MARGIN = 0.9  # widths, beyond an earlier outline
_CELLS = 16  # across an object, at least, if it has as many pixels
_FINE_CELLS = 32  # the same, around an earlier outline
_MOST_CELLS = 144  # across a patch
_CORE = 0.25  # widths around a click, which show what the object looks like
_LEAST_SPREAD = 0.02  # of a channel's range


@dataclass(frozen=True)
class OutlineInputs:
    """An image with a model's (z, y, x) `objects` and log `odds`, and its typical `width` in pixels.

    Without a model they are all 0. `kept` holds the last few outlines, for the clicks that mend them.
    """

    image: PreparedImage
    superpixels: Superpixels
    objects: Array
    odds: Array
    width: float
    kept: dict[Hashable, Piece]

    @classmethod
    def by_model(cls, model: Model, image: PreparedImage, settings: Settings) -> OutlineInputs:
        """It stays with the image for as long as the model's evidence does."""
        evidence = model.evidence(image, settings)

        def compute() -> tuple[Array, Array, dict[Hashable, Piece]]:
            unpainted = Strokes.check(np.zeros(image.shape, np.uint8), image.shape)
            result = infer(model, evidence, unpainted, settings, image.missing)
            proba = as_volume(result.probability).clip(1e-6, 1 - 1e-6)
            return as_volume(result.objects), np.log(proba / (1 - proba)).clip(-SURE, SURE).astype(np.float16), {}

        objects, odds, kept = evidence.remember("outline", compute, settings)
        return cls(image, evidence.superpixels, objects, odds, model.objects[0].counting.width, kept)

    @classmethod
    def untrained(cls, image: PreparedImage, superpixels: Superpixels) -> OutlineInputs:
        nothing = np.broadcast_to(np.int8(0), superpixels.graph.labels.shape)
        return cls(image, superpixels, nothing, nothing, 0, superpixels.remember("outline", dict))


class Patch:
    """The part of one slice around the clicks, in cells of `step` pixels. Every position and length is in cells.

    `window` says which pixels it covers. `likeness` is the log odds that a cell looks like the clicked ones and not
    like their surroundings. `open_edge` marks the cells beyond which the image goes on. `earlier` is the `signed_depth`
    of the outline that is to be improved, if there is one, and `expected` that of the likeliest shape.
    """

    def __init__(
        self, inputs: OutlineInputs, z: int, prompt: Prompt, width: float, earlier: Piece | None = None
    ) -> None:
        shape = inputs.odds.shape[1:]
        held = prompt.seeds if earlier is None else np.vstack([prompt.seeds, earlier.corners()])
        margin, cells = (_REACH, _CELLS) if earlier is None else (_MARGIN, _FINE_CELLS)
        low = np.maximum(held.min(axis=0) - round(margin * width), 0)
        high = np.minimum(held.max(axis=0) + round(margin * width) + 1, shape)
        self.step = step = int(max(width // cells, np.ceil((high - low).max() / _MOST_CELLS)))
        down, across = self.window = tuple(map(slice, low.tolist(), high.tolist()))
        self.origin = low
        self.width = width / step
        self.usual_width = (inputs.width or width) / step
        self.is_trained = inputs.width > 0
        self.planes = _shrunk(inputs.image.planes[:, z, down, across], step)
        self.odds = _shrunk(inputs.odds[z, down, across], step)
        self.shape = self.odds.shape
        rows, columns = (np.minimum(self.pixels(axis).astype(int), shape[axis] - 1) for axis in (0, 1))
        middles = np.ix_(rows, columns)
        self.objects = inputs.objects[z][middles]
        self.regions = inputs.superpixels.graph.labels[z][middles]

        self.inside = (prompt.seeds - low) // step
        self.outside = (prompt.outside[((prompt.outside >= low) & (prompt.outside < high)).all(axis=1)] - low) // step
        self.box = None if prompt.box is None else (prompt.box - low) // step
        self.grid = np.indices(self.shape, np.float32)
        self.distance = self.distance_to(self.inside)
        self.open_edge = np.zeros(self.shape, bool)
        self.open_edge[[0, -1]] = [[low[0] > 0], [high[0] < shape[0]]]
        self.open_edge[:, [0, -1]] |= [low[1] > 0, high[1] < shape[1]]

        self.smooth = ndimage.gaussian_filter(self.planes, (0, 0.8, 0.8))
        self.edges = steepness(self.smooth)
        self.edges /= np.average(self.edges, weights=np.exp(-self.distance / self.width)) + 1e-6
        looks = np.concatenate([self.smooth, 0.1 * ndimage.gaussian_filter(self.edges, 1.5)[np.newaxis]])
        self.core = core = self.distance_to(self.inside[:1]) <= _CORE * self.width
        if earlier is None:
            self.earlier = None
            self.expected = self.width / 2 - self.distance
            around = np.abs(self.distance / self.width - 1.3) < 0.5
        else:
            self.earlier = signed_depth(earlier.at(rows, columns))
            self.expected = bent(self.earlier, self.inside, self.outside, 0.2 * self.width, 0.5)
            core = self.expected > 0.5
            around = np.abs(self.expected / self.width + 0.22) < 0.2
        self.likeness = likeness(looks, core, around if around.any() else ~core)

    def pixels(self, axis: int) -> Array:
        """Where the middles of the cells lie in the image."""
        return self.to_pixels(np.arange(self.shape[axis])[:, np.newaxis])[:, axis]

    def to_pixels(self, cells: Array) -> Array:
        return self.origin + (cells + 0.5) * self.step - 0.5

    def distance_to(self, points: Array) -> Array:
        """For each cell, to the nearest point. It is infinite if there is none."""
        nearest = np.full(self.shape, np.inf, np.float32)
        for y, x in points.tolist():
            np.minimum(nearest, np.square(self.grid[0] - y) + np.square(self.grid[1] - x), out=nearest)
        return np.sqrt(nearest)

    def clicked_parts(self, mask: Array) -> Array:
        """The pieces of a mask that hold an inside point, without their holes."""
        return clicked_parts(mask, self.inside)


def likeness(looks: Array, own: Array, others: Array) -> Array:
    """Log odds for (channel, ...) values, by one Gaussian for each of two masks."""
    if not own.any() or not others.any():
        return np.zeros(own.shape, np.float32)
    table = looks.reshape(len(looks), -1)

    def surprise(mask: Array) -> Array:
        seen = table[:, mask.ravel()]
        spread = np.atleast_2d(np.cov(seen, bias=True)) + _LEAST_SPREAD**2 * np.eye(len(table))
        whitening = np.linalg.inv(np.linalg.cholesky(spread)).astype(np.float32)
        squares = np.square(whitening @ (table - seen.mean(axis=1, keepdims=True))).sum(axis=0)
        # Heavy tails, so that what is unlike both goes to neither with certainty.
        return 4 * np.log1p(squares / 6) - np.log(np.diag(whitening)).sum()

    return (surprise(others) - surprise(own)).clip(-SURE, SURE).reshape(own.shape).astype(np.float32)


def steepness(planes: Array) -> Array:
    """The length of the gradient of (channel, y, x) values."""
    slopes = (ndimage.correlate1d(planes, [-0.5, 0, 0.5], axis, mode="nearest") for axis in (1, 2))
    return np.sqrt(sum(np.square(slope).sum(axis=0) for slope in slopes))


def blob_width(image: PreparedImage, z: int, point: Array) -> float:
    """The width of the disc around a (y, x) point that stands out most from the ring around it."""
    planes = image.planes[:, z]
    radii = np.geomspace(1, max(min(max(planes.shape[1:]) / 3, 400), 8), 48)
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    ends = point.reshape(2, 1, 1) + radii[:, np.newaxis] * np.array([np.sin(angles), np.cos(angles)])[:, np.newaxis]
    y, x = (np.rint(at).astype(int).clip(0, length - 1) for at, length in zip(ends, planes.shape[1:], strict=True))
    rings = planes[:, y, x]
    areas = np.cumsum(radii**2)
    means, squares = (np.cumsum(power.mean(axis=2) * radii**2, axis=1) / areas for power in (rings, rings**2))
    spread = np.sqrt(np.maximum(squares - means**2, 0).sum(axis=0))
    gap = 4  # rings between a disc and its surroundings, in which the border may lie
    steps = np.median(np.linalg.norm(rings[:, gap:] - means[:, :-gap, np.newaxis], axis=0), axis=1)
    scores = steps / (spread[:-gap] + 5 * _LEAST_SPREAD) * (radii[:-gap] >= 3)
    return float(2 * radii[scores.argmax() + gap // 2])


def _shrunk(values: Array, step: int) -> Array:
    """The mean of each square of pixels, over the last two axes."""
    values = values.astype(np.float32)
    for axis in (-2, -1) if step > 1 else ():
        starts = np.arange(0, values.shape[axis], step)
        counts = np.diff(starts, append=values.shape[axis]).astype(np.float32)
        values = np.add.reduceat(values, starts, axis) / (counts if axis == -1 else counts[:, np.newaxis])
    return values
