"""The painted images of one training, and samples of their strokes.

Training reads samples of every image, and a bounded amount of whole pixels.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from .._memo import Memo
from .._progress import Progress
from ..image import Array, Box
from ._prepared import PreparedImage
from ._strokes import Strokes

DROPPED = 3  # the class that the first pass removes
FOLDS = 3
NEVER_HELD_OUT = -1
_STROKE_SAMPLES = 1600
_MASK_SAMPLES = 90_000
_LEAST_SAMPLES = 500
_MASK_WEIGHT = 50_000.0  # that of about a hundred strokes
_MASK_BALANCE = 0.3  # 0 weighs the classes by their areas, and 1 equally
_LONG_STROKES = 0.3  # a long stroke stands for a large area, so its pixels count for its size to this power
_MASK_BLOCKS = 4
_LOCKED_SAMPLES = 6000
_LOCKED_WEIGHT = 0.6  # of as many locked objects as there are strokes, against those
_STROKE_SHARE = 0.04  # of the weight, beside full masks
_MOST_STROKES_SHARE = 0.4
_MOST_PIXELS = {2: 10_000_000, 3: 60_000_000}
_LEAST_PIXELS = {2: 512**2, 3: 10_000_000}


class Painting(Memo):
    """The painted images of one training.

    `read(index)` gives an image with its strokes, object numbers and zoom, and `read(index, box)` a part of them.
    """

    def __init__(
        self,
        read: Callable[[int, Box], tuple[PreparedImage, Strokes, Array | None, float]],
        labels: list[Array],
        classes: Array,
        object_classes: tuple[int, ...],
        progress: Progress,
    ) -> None:
        super().__init__()
        self.classes = classes
        self.object_classes = object_classes
        self._read = read
        self._labels = labels
        self._progress = progress
        self._fits = fit_in_memory([part.shape for part in labels])

    def each(self) -> Iterator[PaintedImage]:
        """Every image, whole. If they do not fit in memory together, each is dropped after its turn."""
        return iter(self.kept) if self._fits else self._painted([(index, ()) for index in range(len(self._labels))])

    @cached_property
    def kept(self) -> list[PaintedImage]:
        """The images, or if they are too many or too large, the most painted part of each of an even choice."""
        if self._fits:
            return list(self._painted([(index, ()) for index in range(len(self._labels))]))
        ndim = self._labels[0].ndim
        chosen = set(evenly(len(self._labels), _MOST_PIXELS[ndim] // _LEAST_PIXELS[ndim]).tolist())
        room = _MOST_PIXELS[ndim] // len(chosen)
        parts = [(index, _most_painted(self._labels[index], room)) for index in sorted(chosen)]
        for value in self.classes:
            if not any((self._labels[index][box] == value).any() for index, box in parts):
                index = next(index for index, labels in enumerate(self._labels) if (labels == value).any())
                parts.append((index, _most_painted(self._labels[index] == value, room)))
        return list(self._painted(parts))

    @property
    def is_dense(self) -> bool:
        return any(part.strokes.is_dense for part in self.kept)

    @property
    def n_strokes(self) -> int:
        return sum(part.strokes.n_strokes for part in self.kept)

    @property
    def n_locked(self) -> int:
        return sum(part.strokes.n_locked for part in self.kept)

    def shared_out(self, weights: Array, classes: Array, is_outlined: Array) -> Array:
        """Masks and locked objects have far more pixels than strokes, which must keep a say in each class."""
        if is_outlined.all() or not is_outlined.any():
            return weights
        n_strokes = max(self.n_strokes, 1)
        if self.n_locked and not self.is_dense:
            share = 1 / (1 + _LOCKED_WEIGHT * np.sqrt(self.n_locked / n_strokes))
        else:
            share = min(_STROKE_SHARE * n_strokes, _MOST_STROKES_SHARE)
        outlined, free = (np.bincount(classes, weights * own) for own in (is_outlined, ~is_outlined))
        shares = np.where(outlined > 0, np.where(free > 0, share, 0), 1)[classes]
        own = np.where(is_outlined, outlined[classes], free[classes])
        return weights * np.where(is_outlined, 1 - shares, shares) * (outlined + free)[classes] / np.maximum(own, 1e-12)

    @cached_property
    def samples(self) -> PixelSamples:
        """Those of all kept images, in their order."""
        return PixelSamples.joined([part.samples for part in self.kept], self.is_dense, self)

    def _painted(self, parts: list[tuple[int, Box]]) -> Iterator[PaintedImage]:
        turns = np.zeros(256, int)  # the strokes of each class go to the folds in turn
        for number, (index, box) in enumerate(parts):
            self._progress(number / len(parts), "Reading the images")
            image, strokes, instances, zoom = self._read(index, box)
            if instances is not None and not strokes.is_dense:
                strokes = strokes.with_locked(instances)
            if strokes.is_dense:
                folds = _mask_folds(strokes, number if len(parts) >= FOLDS else None)
            else:
                folds = _stroke_folds(strokes, turns)
            yield PaintedImage(image, strokes, instances, zoom, folds, len(parts))


@dataclass(frozen=True)
class PaintedImage:
    """`instances` are the true object numbers, if known. `zoom` is its magnification over the first image's.

    `folds` gives the fold of the painted pixels at these places in `strokes.where`. A stroke lies in one fold.
    """

    image: PreparedImage
    strokes: Strokes
    instances: Array | None
    zoom: float
    folds: Callable[[Array], Array]
    n_images: int

    @cached_property
    def samples(self) -> PixelSamples:
        """An even choice of each class's painted pixels."""
        strokes = self.strokes
        most = (_MASK_SAMPLES if strokes.is_dense else _STROKE_SAMPLES) // self.n_images
        most = max(most, _LEAST_SAMPLES) // len(strokes.values)
        kinds: list[tuple[Array | bool, int]] = [(True, most)]
        if strokes.owners is not None:
            kinds = [(strokes.owners == 0, most), (strokes.owners > 0, most * _LOCKED_SAMPLES // _STROKE_SAMPLES)]
        chosen = []
        weights = []
        for value, (is_kind, count) in product(strokes.values, kinds):
            members = np.flatnonzero((strokes.classes == value) & is_kind)
            chosen.append(members[evenly(len(members), count)])
            weights.append(np.full(len(chosen[-1]), len(members) / max(len(chosen[-1]), 1)))
        rows, weight = np.concatenate(chosen), np.concatenate(weights)
        is_outlined = strokes.is_outlined(rows)
        if strokes.is_dense:
            weight *= _MASK_WEIGHT / len(strokes.where)
        else:
            sizes = np.bincount(strokes.numbers)[strokes.numbers[rows]]
            weight *= np.where(is_outlined, _MASK_WEIGHT / strokes.labels.size, sizes**_LONG_STROKES)
        return PixelSamples(strokes.where[rows], strokes.classes[rows], weight, self.folds(rows), rows, is_outlined)


@dataclass(frozen=True)
class PixelSamples:
    """The flat indices of some painted pixels, with their classes, weights, folds and places in `Strokes.where`.

    `is_outlined` marks those of full masks and locked objects.
    """

    where: Array
    classes: Array
    weights: Array
    folds: Array
    rows: Array
    is_outlined: Array

    @classmethod
    def joined(cls, parts: list[PixelSamples], is_dense: bool, painting: Painting) -> PixelSamples:
        """With weights that add up to 1. A full mask shows how common each class really is, and strokes do not."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        where, classes, weights, folds, rows, is_outlined = map(np.concatenate, columns)
        weights = painting.shared_out(weights, classes, is_outlined)
        weights = weights / np.bincount(classes, weights)[classes] ** (_MASK_BALANCE if is_dense else 1)
        return cls(where, classes, weights / weights.sum(), usable_folds(folds, classes), rows, is_outlined)

    def held_out(self, members: Array) -> Array:
        """From each fold's (folds, samples, k) answers, that of the member which did not learn from each sample."""
        return members[self.folds, np.arange(members.shape[1])]


def fit_in_memory(shapes: list[tuple[int, ...]]) -> bool:
    """Whether training can keep images of these shapes whole, and all at once."""
    return len(shapes) == 1 or sum(map(math.prod, shapes)) <= _MOST_PIXELS[len(shapes[0])]


def evenly(length: int, most: int) -> Array:
    """At most `most` sorted indices, one from each stretch of a range. A plain stride could follow the columns."""
    if length <= most:
        return np.arange(length)
    return ((np.arange(most) + np.arange(most) * 0.618034 % 1) * (length / max(most, 1))).astype(np.intp)


def usable_folds(folds: Array, classes: Array) -> Array:
    """A class that lies in one fold is never held out, since nothing would be left to learn it from."""
    counts = np.bincount(classes.astype(int) * FOLDS + folds, minlength=256 * FOLDS).reshape(-1, FOLDS)
    return np.where(np.count_nonzero(counts, axis=1)[classes] > 1, folds, NEVER_HELD_OUT)


def _stroke_folds(strokes: Strokes, turns: Array) -> Callable[[Array], Array]:
    classes = np.empty(strokes.numbers.max() + 1, np.uint8)
    classes[strokes.numbers] = strokes.classes
    folds = np.empty(len(classes), np.int8)
    for value in strokes.values:
        own = np.flatnonzero(classes == value)
        folds[own] = (turns[value] + np.arange(len(own))) % FOLDS
        turns[value] += len(own)
    if strokes.owners is None:
        return folds[strokes.numbers].take
    # An object is held out together with its margin, which would give its border away.
    return np.where(strokes.owners > 0, strokes.owners % FOLDS, folds[strokes.numbers]).take


def _mask_folds(strokes: Strokes, number: int | None) -> Callable[[Array], Array]:
    """A mask is held out whole if there are enough, and otherwise in blocks."""

    def folds(rows: Array) -> Array:
        if number is not None:
            return np.full(len(rows), number % FOLDS)
        shape = strokes.labels.shape
        places = np.unravel_index(strokes.where[rows], shape)
        return (np.transpose(places) * _MASK_BLOCKS // shape).sum(axis=1) % FOLDS

    return folds


def _most_painted(labels: Array, room: int) -> Box:
    """A box of about `room` pixels that shows most of every class. A volume keeps its slices whole."""
    from scipy import ndimage

    if labels.size <= room:
        return ()
    shape = np.array(labels.shape)
    if labels.ndim == 3:
        sides = np.array([max(room // labels[0].size, 1), *shape[1:]])
    else:
        height = min(shape[0], max(int(np.sqrt(room)), room // shape[1]))
        sides = np.array([height, min(shape[1], room // height)])
    cell = np.maximum(sides // 8, 1)
    starts = [np.arange(0, length, step) for length, step in zip(shape, cell, strict=True)]
    score = np.zeros([len(part) for part in starts])
    for value in np.flatnonzero(np.bincount(labels.astype(np.uint8, copy=False).ravel())):
        if value:
            counts = labels == value
            for axis in reversed(range(labels.ndim)):
                counts = np.add.reduceat(counts, starts[axis], axis, np.float32)
            within = ndimage.uniform_filter(counts, np.maximum(sides // cell - 2, 1), mode="constant")
            score += np.sqrt(np.maximum(within, 0) / counts.sum())
    centre = (np.array(np.unravel_index(score.argmax(), score.shape)) + 0.5) * cell
    corner = np.clip(centre - sides / 2, 0, shape - sides).astype(int)
    return tuple(slice(start, start + side) for start, side in zip(corner, sides, strict=True))
