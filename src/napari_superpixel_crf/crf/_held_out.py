"""How a model does on painted pixels that it did not learn from, and how two models compare on the same ones."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .._learning.svm import sigmoid
from ..image import Array
from ..regions._filters import Steps, nearest_cells
from ..regions._planes import pixels_at
from ._painting import NEVER_HELD_OUT, PaintedImage
from ._training import Training

if TYPE_CHECKING:
    from .localizer import Localizer

_MOST_CELLS = 100_000  # of all images' overviews together
_KEY_PIXELS = 4001
_HARM = 0.0015
_MASK_HARM = 0.05  # of the score


@dataclass(frozen=True)
class Marked:
    """Painted pixels with their `classes` and `weights`, and a row of `proba` for each object class."""

    classes: Array
    weights: Array
    proba: Array

    @classmethod
    def joined(cls, parts: Sequence[Marked]) -> Marked:
        return cls(*(np.concatenate(own, axis=-1) for own in zip(*(vars(p).values() for p in parts), strict=True)))

    def take(self, rows: Array) -> Marked:
        return Marked(self.classes[rows], self.weights[rows], self.proba[:, rows])

    def rightness(self, values: Array) -> Array:
        """The probability of each pixel's own class, where all that are not among the object `values` count as one."""
        is_own = self.classes == values[:, np.newaxis]
        return np.where(is_own.any(axis=0), (self.proba * is_own).sum(axis=0), 1 - self.proba.max(axis=0))

    def balanced(self, right: Array, values: Array) -> float | None:
        """The mean of `right`, in which the objects count as much as the rest. None if either is lacking."""
        is_object = np.isin(self.classes, values)
        if is_object.all() or not is_object.any():
            return None
        return float(np.mean([np.average(right[own], weights=self.weights[own]) for own in (is_object, ~is_object)]))

    def score(self, values: Array, of_masks: bool) -> float | None:
        """Masks show how common objects are, so they give the pixel accuracy. Strokes give the share that is right."""
        is_right = self.rightness(values) > 0.5
        share = self.balanced(is_right, values)
        if share is None or not of_masks:
            return share
        hits = self.weights @ (is_right & np.isin(self.classes, values))
        return float(hits / (hits + self.weights @ ~is_right))


@dataclass(frozen=True)
class ImageMarks:
    """One training image. `held_out` are the answers at the flat indices `where`, by experts that did not see them.

    `overview` is the whole model's probability for each object class, on a grid with `steps`. `painted` holds the flat
    index of every painted pixel, or is None for a full mask.
    """

    where: Array
    held_out: Marked
    painted: Array | None
    overview: Array
    shape: tuple[int, ...]
    steps: Steps

    def answers(self, where: Array) -> Array:
        """The whole model's, at these flat indices."""
        return self.overview.take(nearest_cells(where, self.shape, self.steps), axis=1)


@dataclass(frozen=True)
class Change:
    """The scores of an earlier and a later model on the same pixels, and whether the step between them did harm."""

    before: float
    after: float
    is_harmful: bool


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What one training left to judge it by. `images` are known by their pixels, and `values` are object classes."""

    images: dict[int, ImageMarks]
    values: Array

    @classmethod
    def of(cls, training: Training, held_out: Array, odds: Sequence[Array]) -> HeldOut:
        """`held_out` has the samples' (n, classes) log odds, and `odds` each image's (object classes, regions)."""
        painting = training.painting
        values = np.array(painting.object_classes)
        proba = sigmoid(held_out[:, np.searchsorted(painting.classes, values)].T)
        images = {}
        start = 0
        for part, scaled, own in zip(painting.kept, training.images, odds, strict=True):
            samples = part.samples
            rows = np.flatnonzero(painting.samples.folds[start : start + len(samples.where)] != NEVER_HELD_OUT)
            marked = Marked(samples.classes[rows], samples.weights[rows], proba[:, start + rows])
            start += len(samples.where)
            shape = scaled.superpixels.graph.labels.shape
            step = int(np.ceil((np.prod(shape) * part.n_images / _MOST_CELLS) ** (1 / len(part.image.shape))))
            steps = (step if shape[0] > 1 else 1, step, step)
            regions = scaled.superpixels.graph.labels[:: steps[0], ::step, ::step].ravel()
            painted = None if part.strokes.is_dense else part.strokes.where
            overview = sigmoid(own).take(regions, axis=1)
            images[_key(part)] = ImageMarks(samples.where[rows], marked, painted, overview, shape, steps)
        return cls(images, values)

    @property
    def has_masks(self) -> bool:
        """If so, only they are scored, since strokes are no fair sample."""
        return any(own.painted is None for own in self.images.values())

    @cached_property
    def score(self) -> float | None:
        scored = [own.held_out for own in self.images.values() if own.painted is None or not self.has_masks]
        return Marked.joined(scored).score(self.values, self.has_masks)

    def is_like(self, other: HeldOut) -> bool:
        """Whether both come from the same training, though it ran twice."""
        return self.images.keys() == other.images.keys() and all(
            np.array_equal(own.overview, other.images[key].overview) for key, own in self.images.items()
        )

    def change_from(self, earlier: HeldOut) -> Change | None:
        """None if the two have too few pixels in common, or other object classes."""
        pairs = [
            (earlier.images[key], own)
            for key, own in self.images.items()
            if key in earlier.images and (own.painted is None or not self.has_masks)
        ]
        if not pairs or not np.array_equal(earlier.values, self.values):
            return None
        sides = zip(*(side for pair in pairs for side in _unseen(*pair)), strict=True)
        before, after = (Marked.joined(side).score(self.values, self.has_masks) for side in sides)
        if before is None or after is None:
            return None
        has_lost = self.has_masks and before - after > _MASK_HARM
        return Change(before, after, has_lost or self._harm(earlier) > _HARM)

    def _harm(self, earlier: HeldOut) -> float:
        """Held-out strokes are too few to tell a harmful step, so three signs must agree.

        The earlier strokes are answered worse, much that was sure has changed sides, and the other strokes contradict
        the new ones.
        """
        kept = []
        fresh = []
        overturned = union = 0.0
        for key, own in self.images.items():
            if (old := earlier.images.get(key)) is None:
                fresh.append(own.held_out)
                continue
            is_old = _was_painted(old, own.where)
            fresh.append(own.held_out.take(~is_old))
            marked = own.held_out.take(is_old)
            kept.append([Marked(marked.classes, marked.weights, one.answers(own.where[is_old])) for one in (old, own)])
            cells = np.unravel_index(np.arange(own.overview.shape[1]), -(-np.array(own.shape) // own.steps))
            was = old.answers(np.ravel_multi_index(tuple(np.transpose(np.transpose(cells) * own.steps)), own.shape))
            overturned += np.abs(2 * was - 1)[(was > 0.5) != (own.overview > 0.5)].sum()
            union += np.count_nonzero((was > 0.5) | (own.overview > 0.5))
        sides = map(Marked.joined, zip(*kept, strict=True))
        before, after = (side.balanced(side.rightness(self.values), self.values) for side in sides)
        if before is None or after is None:
            return 0.0
        news = Marked.joined(fresh).rightness(self.values)
        contradiction = 1 - float(news.mean()) if news.size else 0.5
        return (before - after) * overturned / max(union, 1) * contradiction**2


def held_out_of(model: Localizer) -> HeldOut | None:
    """Copies of a model with other weights share it. An untrained or loaded model has none."""
    return model._model.held_out if model._model else None


def _key(part: PaintedImage) -> int:
    planes = part.image.planes
    size = math.prod(planes.shape)

    def compute() -> int:
        channels, where = np.divmod(np.linspace(0, size - 1, _KEY_PIXELS).astype(np.intp), size // len(planes))
        return zlib.crc32(pixels_at(planes, where)[channels, np.arange(len(where))].tobytes(), size)

    return part.image.remember("key", compute)


def _was_painted(old: ImageMarks, where: Array) -> Array:
    if old.painted is None:
        return np.full(len(where), True)
    return old.painted.take(np.searchsorted(old.painted, where), mode="clip") == where


def _unseen(old: ImageMarks, new: ImageMarks) -> Iterator[tuple[Marked, Marked]]:
    """Both models' answers where both held a pixel out, and then where the earlier one had no paint to learn from."""
    _, old_rows, rows = np.intersect1d(old.where, new.where, return_indices=True)
    is_old = _was_painted(old, new.where)
    shared = new.held_out.take(rows)
    # The few that both sampled stand for all of their class's earlier paint.
    totals = np.bincount(new.held_out.classes[is_old], new.held_out.weights[is_old])[shared.classes]
    weights = shared.weights * totals / np.bincount(shared.classes, shared.weights)[shared.classes]
    yield (
        Marked(shared.classes, weights, old.held_out.proba[:, old_rows]),
        Marked(shared.classes, weights, shared.proba),
    )
    fresh = new.held_out.take(~is_old)
    yield Marked(fresh.classes, fresh.weights, old.answers(new.where[~is_old])), fresh
