"""What the user has painted, as training reads it: samples of every image, and a bounded amount of whole pixels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._progress import Progress
from ..image import Array, Box
from ._prepared import Memo, PreparedImage
from ._strokes import Strokes

FOLDS = 3
NEVER_HELD_OUT = -1
_STROKE_SAMPLES, _MASK_SAMPLES = 1600, 90_000
_LEAST_SAMPLES = 500
_MASK_WEIGHT = 50_000.0  # that of about a hundred strokes
_MASK_BALANCE = 0.3  # 0 weighs the classes by their areas, and 1 equally
_LONG_STROKES = 0.3  # a long stroke stands for a large area, so its pixels count for its size to this power
_MASK_BLOCKS = 4
_MOST_PIXELS = {2: 10_000_000, 3: 60_000_000}
_LEAST_PIXELS = {2: 512**2, 3: 10_000_000}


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
    def samples(self) -> "Samples":
        """An even choice of each class's painted pixels."""
        strokes = self.strokes
        most = (_MASK_SAMPLES if strokes.is_dense else _STROKE_SAMPLES) // self.n_images
        most = max(most, _LEAST_SAMPLES) // len(strokes.values)
        chosen, weights = [], []
        for value in strokes.values:
            members = np.flatnonzero(strokes.classes == value)
            chosen.append(members[evenly(len(members), most)])
            weights.append(np.full(len(chosen[-1]), len(members) / len(chosen[-1])))
        rows, weight = np.concatenate(chosen), np.concatenate(weights)
        if strokes.is_dense:
            weight *= _MASK_WEIGHT / len(strokes.where)
        else:
            weight *= np.bincount(strokes.numbers)[strokes.numbers[rows]] ** _LONG_STROKES
        return Samples(strokes.where[rows], strokes.classes[rows], weight, self.folds(rows), rows)


@dataclass(frozen=True)
class Samples:
    """The flat indices of some painted pixels, with their classes, weights, folds and places in `Strokes.where`."""

    where: Array
    classes: Array
    weights: Array
    folds: Array
    rows: Array

    @classmethod
    def joined(cls, parts: list["Samples"], is_dense: bool) -> "Samples":
        """With weights that add up to 1. A full mask shows how common each class really is, and strokes do not."""
        where, classes, weights, folds, rows = map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True))
        weights = weights / np.bincount(classes, weights)[classes] ** (_MASK_BALANCE if is_dense else 1)
        return cls(where, classes, weights / weights.sum(), usable_folds(folds, classes), rows)

    def held_out(self, members: Array) -> Array:
        """From each fold's (folds, samples, k) answers, that of the member which did not learn from each sample."""
        return members[self.folds, np.arange(members.shape[1])]


def evenly(length: int, most: int) -> Array:
    """At most `most` sorted indices, one from each stretch of a range. A plain stride could follow the columns."""
    if length <= most:
        return np.arange(length)
    return ((np.arange(most) + np.arange(most) * 0.618034 % 1) * (length / max(most, 1))).astype(np.intp)


class Painting(Memo):
    """The painted images of one training.

    `read(index)` gives an image with its strokes, object numbers and zoom, and `read(index, box)` a part of them.
    `sizes` holds the images' pixel counts.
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
        self.classes, self.object_classes = classes, object_classes
        self._read, self._labels, self._progress = read, labels, progress
        self._fits = len(labels) == 1 or sum(part.size for part in labels) <= _MOST_PIXELS[labels[0].ndim]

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
        return sum(int(part.strokes.numbers.max()) + 1 for part in self.kept if not part.strokes.is_dense)

    @cached_property
    def samples(self) -> Samples:
        """Those of all kept images, in their order."""
        return Samples.joined([part.samples for part in self.kept], self.is_dense)

    def _painted(self, parts: list[tuple[int, Box]]) -> Iterator[PaintedImage]:
        turns = np.zeros(256, int)  # the strokes of each class go to the folds in turn
        for number, (index, box) in enumerate(parts):
            self._progress(number / len(parts), "Reading the images")
            image, strokes, instances, zoom = self._read(index, box)
            if strokes.is_dense:
                folds = _mask_folds(strokes, number if len(parts) >= FOLDS else None)
            else:
                folds = _stroke_folds(strokes, turns)
            yield PaintedImage(image, strokes, instances, zoom, folds, len(parts))


def _stroke_folds(strokes: Strokes, turns: Array) -> Callable[[Array], Array]:
    classes = np.empty(strokes.numbers.max() + 1, np.uint8)
    classes[strokes.numbers] = strokes.classes
    folds = np.empty(len(classes), np.int8)
    for value in strokes.values:
        own = np.flatnonzero(classes == value)
        folds[own] = (turns[value] + np.arange(len(own))) % FOLDS
        turns[value] += len(own)
    return folds[strokes.numbers].take


def _mask_folds(strokes: Strokes, number: int | None) -> Callable[[Array], Array]:
    """A mask is held out whole if there are enough, and otherwise in blocks."""

    def folds(rows: Array) -> Array:
        if number is not None:
            return np.full(len(rows), number % FOLDS)
        shape = strokes.labels.shape
        places = np.unravel_index(strokes.where[rows], shape)
        return (np.transpose(places) * _MASK_BLOCKS // shape).sum(axis=1) % FOLDS

    return folds


def usable_folds(folds: Array, classes: Array) -> Array:
    """A class that lies in one fold is never held out, since nothing would be left to learn it from."""
    counts = np.bincount(classes.astype(int) * FOLDS + folds, minlength=256 * FOLDS).reshape(-1, FOLDS)
    return np.where(np.count_nonzero(counts, axis=1)[classes] > 1, folds, NEVER_HELD_OUT)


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
