"""QuPath's annotations as strokes: on the image, or on new views of a slide."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain, product, zip_longest
from pathlib import Path

import numpy as np

from ..._progress import Progress
from ...errors import InputError
from ...image import Array, Box
from ...io.annotations import Annotations, read_annotations
from ...io.lazy import LazyImage
from .._jobs import command
from .._painting.slides import VIEW, Cut, view_side
from .._painting.tools import UNTOUCHED, PaintTools
from .classes import in_use, keyed
from .live import TissueLoop
from .slides import TissueSlides

MOST_VIEWS = 8
_CONTEXT = 64  # pixels around the annotations of a view
_SKETCH = 8  # views are chosen from every so many of their pixels
_LANE = "annotations"


class AnnotationImport:
    def __init__(self, loop: TissueLoop, painting: PaintTools, slides: TissueSlides) -> None:
        self._loop = loop
        self._painting = painting
        self._slides = slides
        self.jobs = loop.jobs
        self.remark = ""
        """What the last import did, for as long as its classes stay."""
        loop.events.classes.connect(lambda: setattr(self, "remark", ""))

    @command
    def read(self, path: Path) -> None:
        """Paint the annotations of a GeoJSON file. Their classifications become classes."""
        entry = self._loop.chosen()
        if set(entry.axes) & set("TZ"):
            raise InputError("Annotations can be read only for a 2D image; paint on this one instead.")
        if self._loop.options.fixed is not None:
            raise InputError('The model would not learn from them; tick "Learn from strokes" first.')

        def receive(annotations: Annotations) -> None:
            if entry is not self._loop.entry or entry.image is None:
                raise InputError("The image has changed meanwhile; import the annotations again.")
            known = in_use(self._loop, [kind.name for kind in annotations.classes])
            if len(annotations.numbered_after(known).classes) < 2:
                known = list(self._loop.options.classes)
            numbered = annotations.numbered_after(known)
            classes = [kind if kind in known else keyed(kind, known) for kind in numbered.classes]
            numbered = replace(numbered, classes=tuple(sorted(classes, key=lambda kind: kind.value)))
            is_whole = "strokes" in entry.layers and VIEW not in entry.image.metadata
            (self._on_image if is_whole else self._on_slide)(numbered, path.name)

        self.jobs.run(_LANE, lambda _: read_annotations(path), receive, "Reading the annotations")

    def _on_image(self, annotations: Annotations, name: str) -> None:
        strokes = self._loop.paintable().strokes
        shape = strokes.data.shape
        box = tuple(map(slice, shape[-2:]))

        def draw(_: Progress) -> Array:
            picture = annotations.rasterise(box).astype(np.int8)
            if not picture.any():
                raise _elsewhere(name)
            return np.where(picture, picture, UNTOUCHED).reshape(shape)

        def receive(picture: Array) -> None:
            self._take_classes(annotations, f"Painted the annotations of {name}.")
            self._painting.overlay(strokes, lambda: picture)

        self.jobs.run(_LANE, draw, receive, "Drawing the annotations")

    def _on_slide(self, annotations: Annotations, name: str) -> None:
        slide = self._slides.chosen()
        resolution = self._slides.resolution(slide)
        read = slide.reader()

        def cut(progress: Progress) -> tuple[list[tuple[Cut, Array]], int]:
            lazy = read()
            boxes = _annotated_boxes(annotations, lazy, resolution, progress)
            if not boxes:
                raise _elsewhere(name)
            views: list[tuple[Cut, Array]] = []
            for box in boxes[:MOST_VIEWS]:
                progress(len(views) / len(boxes[:MOST_VIEWS]), "Reading the annotated parts")
                own = Cut.of(lazy, resolution, box)
                views.append((own, annotations.rasterise(own.box, own.downsample)))
            return views, len(boxes)

        def receive(answer: tuple[list[tuple[Cut, Array]], int]) -> None:
            views, total = answer
            rest = f" They lie in {total} parts of the slide, and the others are left out." * (total > len(views))
            self._take_classes(annotations, f"Painted the annotations of {name} on {len(views)} view(s).{rest}")
            for own, strokes in reversed(views):
                (entry := self._slides.add_view(slide, own)).write_strokes(strokes)
            self._loop.open(entry)

        self.jobs.run(_LANE, cut, receive, "Reading the annotated parts")

    def _take_classes(self, annotations: Annotations, done: str) -> None:
        self._loop.set_options(replace(self._loop.options, classes=annotations.classes))
        self.remark = " ".join([done, *annotations.notices])


def _elsewhere(name: str) -> InputError:
    return InputError(f"No annotation of {name} lies on this image; choose the file that was exported for it.")


def _annotated_boxes(
    annotations: Annotations, lazy: LazyImage, resolution: float | None, progress: Progress
) -> list[Box]:
    """Views around the annotations, in the slide's pixels. The classes take turns, each with its richest view first."""
    steps = np.divide(lazy.at_resolution(resolution).spacing, lazy.spacing) * _SKETCH
    margin = _CONTEXT // _SKETCH
    side = view_side() // _SKETCH - 2 * margin
    shape = np.ceil(lazy.shape / steps).astype(int)
    bounds = np.array([own.bounds for own in annotations.shapes]) / steps
    low, high = (
        bounds[:, 0].min(axis=0).clip(0).astype(int),
        np.minimum(bounds[:, 1].max(axis=0) + 1, shape).astype(int),
    )
    by_class = defaultdict(list)
    for corner in product(*map(range, low, high, (side, side))):
        progress(0.0, "Looking for the annotations")
        sketch = annotations.rasterise(
            tuple(map(slice, corner, np.minimum(np.add(corner, side), shape))), steps.tolist()
        )
        if len(places := np.argwhere(sketch)):
            start = ((corner + places.min(axis=0) - margin) * steps).clip(0).round().astype(int)
            stop = np.minimum((corner + places.max(axis=0) + 1 + margin) * steps, lazy.shape).round().astype(int)
            for value, count in zip(*np.unique(sketch[sketch > 0], return_counts=True), strict=True):
                by_class[value].append((-count, tuple(start.tolist()), tuple(stop.tolist())))
    turns = filter(None, chain.from_iterable(zip_longest(*map(sorted, by_class.values()))))
    return [tuple(map(slice, *ends)) for ends in dict.fromkeys(own[1:] for own in turns)]
