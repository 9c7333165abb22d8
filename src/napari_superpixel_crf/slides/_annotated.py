"""Training regions from annotated slides, of which only annotated parts are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from .._progress import Progress, silent
from ..errors import InputError
from ..image import Array, Box, Image
from ..io.annotations import Annotations
from ..io.lazy import LazyImage
from ..labels import PaintClass
from ._tiles import grown, inside, pixels_in

TRAINING_PIXELS = 2**25
"""The most pixels that `annotated_regions` reads, unless told otherwise."""
_CELL = 512
_CONTEXT = 64  # pixels around a cell's strokes, which are read but not learned from
_SKETCH = 32  # the downsampling at which a class's cells are found


@dataclass(frozen=True)
class Regions:
    """The arguments of `TextureClassifier.fit_regions`.

    Attributes
    ----------
    images
        Parts of the slides, at the resolution.
    strokes
        For each, the class numbers of its annotated pixels.
    classes
        The number, name and colour of each class, over all slides.
    """

    images: list[Image]
    strokes: list[Array]
    classes: tuple[PaintClass, ...]


def annotated_regions(
    slides: Sequence[tuple[LazyImage, Annotations]],
    resolution: float | None = None,
    progress: Progress = silent,
    *,
    classes: Sequence[PaintClass] = (),
    pixels: int = TRAINING_PIXELS,
) -> Regions:
    """Read the annotated parts of slides, to train on.

    If they hold more than `pixels`, each class of each slide takes turns to give a part, from a fixed random order.

    Parameters
    ----------
    slides
        Each 2D slide with its annotations. Classes are matched by name.
    resolution
        The µm per pixel to read at. None reads each slide at its own.
    progress
        Called with the share of the work that is done and the current step. It cancels by raising `Cancelled`.
    classes
        Classes that already have their numbers.
    pixels
        About the most to read. Each class gets at least one part.

    Returns
    -------
    Regions
        Images, strokes and classes for `TextureClassifier.fit_regions`.

    Raises
    ------
    InputError
        If a slide is a volume or lacks a pixel size that `resolution` needs, or no annotation lies on it.
    """
    sources = []
    for lazy, annotations in slides:
        progress(0.0, "Finding the annotated parts")
        annotations = annotations.numbered_after(classes)
        classes = annotations.classes
        sources.append(_Source(lazy, annotations, resolution))
    # Slides take turns within a class, and then the classes do, so that a rare class gets its share.
    queues = [_in_turn([source.cells(kind) for source in sources]) for kind in classes]
    regions = Regions([], [], tuple(classes))
    used = 0
    for turn in zip_longest(*queues):
        for source, core, strokes in filter(None, turn):
            progress(min(used / pixels, 1), "Reading the annotated parts")
            box = grown(core, (_CONTEXT, _CONTEXT), source.view.shape)
            regions.images.append(source.view.read(box))
            regions.strokes.append(np.zeros(regions.images[-1].shape, np.uint8))
            regions.strokes[-1][inside(core, box)] = strokes
            used += pixels_in(box)
        if used >= pixels:
            break
    return regions


_Cell = tuple["_Source", Box, Array]


class _Source:
    """An annotated slide, cut into cells of which each is handed out once."""

    def __init__(self, lazy: LazyImage, annotations: Annotations, resolution: float | None) -> None:
        if lazy.ndim != 2:
            raise InputError(f"{lazy.name} is a volume, but annotations are flat; give a label image for it.")
        self.view = lazy.at_resolution(resolution)
        self._annotations = annotations
        self._downsample = np.divide(self.view.spacing, lazy.spacing)
        self._taken: set[tuple[int, int]] = set()
        self._grid = -(-np.array(self.view.shape) // _CELL)
        if not any(
            (shape.bounds[0] < lazy.shape).all() and (shape.bounds[1] > 0).all() for shape in annotations.shapes
        ):
            raise InputError(f"No annotation lies on {lazy.name}; export those of this slide, in its own pixels.")

    def cells(self, kind: PaintClass) -> Iterator[_Cell]:
        """Those that hold this class. The fuller ones tend to come first."""
        cover = self._cover(kind)
        places = np.argwhere(cover)
        waits = np.random.default_rng(0).exponential(size=len(places)) / cover[cover > 0]
        for row, column in places[np.argsort(waits)].tolist():
            if (row, column) not in self._taken:
                cell = tuple(slice(at * _CELL, (at + 1) * _CELL) for at in (row, column))
                core = grown(cell, (0, 0), self.view.shape)
                strokes = self._annotations.rasterise(core, self._downsample)
                if (strokes == kind.value).any():
                    self._taken.add((row, column))
                    yield self, core, strokes

    def _cover(self, kind: PaintClass) -> Array:
        """About how much of each cell the class fills. One with a corner of a small shape counts a little."""
        shapes = [shape for shape in self._annotations.shapes if shape.name.casefold() == kind.name.casefold()]
        cover = np.zeros(self._grid)
        if shapes:
            side = _CELL // _SKETCH
            sketch = self._annotations.rasterise(tuple(map(slice, side * self._grid)), _SKETCH * self._downsample)
            cover += (sketch == kind.value).reshape(len(cover), side, -1, side).sum(axis=(1, 3))
            places = np.concatenate([shape.rings[0] for shape in shapes]) / self._downsample // _CELL
            cover[tuple(places.clip(0, self._grid - 1).astype(int).T)] += 1
        return cover


def _in_turn(queues: Sequence[Iterator[_Cell]]) -> Iterator[_Cell]:
    while queues:
        heads = []
        for queue in queues:
            if cell := next(queue, None):
                heads.append(queue)
                yield cell
        queues = heads
