"""Counting only within a class of a tissue map, which may have another resolution and place than the image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari import layers

from ...crf.localizer import Localizer
from ...errors import InputError
from ...image import Array, Box, Image
from ...io._memory import MAX_WHOLE_PLANE
from ...io._tables import write_table
from ...io.counts import count_objects
from ...labels import PaintClass
from ...objects.measure import Columns
from ...objects.within import Within
from ...project._content import TissueChoice
from .._axes import layer_shape
from .._jobs import command
from .._painting.slides import VIEW, SlideViews
from .._source import GEOMETRY, LEGEND, finest
from .._view import between_all
from .live import LiveLoop


class TissueClass(NamedTuple):
    layer: layers.Labels
    value: int

    @property
    def name(self) -> str:
        names = (kind.name for kind in self.layer.metadata.get(LEGEND, ()) if kind.value == self.value)
        return next(names, f"Class {self.value}")


class WithinTools:
    """Keeps the option `within` in step with the chosen map, while the work is on its image or slide."""

    def __init__(self, loop: LiveLoop) -> None:
        self._loop = loop
        self.jobs = loop.jobs
        self.chosen: TissueClass | None = None
        self._subject: object = None
        self._drop()  # that of an earlier dock
        self._resume_soon()
        loop.events.entry.connect(self._follow)
        loop.events.options.connect(self._options_changed)
        loop.workspace.layers_changed.connect(self._layers_changed)
        loop.workspace.watch("legends", [(loop.viewer.layers.events, self._legend_changed)])

    @property
    def choices(self) -> list[TissueClass]:
        maps = (layer for layer in self._loop.viewer.layers if isinstance(layer, layers.Labels))
        found = [TissueClass(layer, kind.value) for layer in maps for kind in layer.metadata.get(LEGEND, ())]
        return [*found, self.chosen] if self.chosen and self.chosen not in found else found

    @property
    def awaited(self) -> TissueChoice | None:
        """The project's choice, while it is not in force."""
        return self._loop.options.tissue_choice if self.chosen is None else None

    @command
    def choose(self, tissue: TissueClass | None) -> None:
        """Keep only the objects in this class, or with None all."""
        if tissue is None:
            self._drop()
            self._loop.choose(tissue_choice=None)
            return
        entry = self._loop.chosen()
        within = _laid_on(tissue, entry.image, entry.axes)
        self.chosen = tissue
        self._subject = _subject(entry.image)
        self._loop.choose(within=within, tissue_choice=self._recorded(tissue))
        events = [tissue.layer.events[name] for name in ("data", "paint", "metadata", "name", *GEOMETRY)]
        events += [entry.image.events[name] for name in ("name", *GEOMETRY)] if entry.image else []
        self._loop.workspace.watch("within", [(event, self._follow_soon) for event in events])

    def on(self, image: layers.Image, axes: str) -> Within | None:
        """The chosen class over another layer, such as the slide of the view."""
        return self.chosen and _laid_on(self.chosen, image, axes)

    def _follow_soon(self) -> None:
        self.jobs.soon(self._follow)

    def _follow(self) -> None:
        entry = self._loop.entry
        if (tissue := self.chosen) is not None and entry is not None:
            self._drop()
            if _subject(entry.image) == self._subject:
                self.choose(tissue)
        self._resume_soon()

    def _resume_soon(self) -> None:
        if self.awaited:
            self.jobs.soon(self._resume)

    def _resume(self) -> None:
        for tissue in self.choices if self._loop.entry else ():
            if self._recorded(tissue) == self.awaited:
                self.choose(tissue)

    def _recorded(self, tissue: TissueClass) -> TissueChoice:
        image = SlideViews(self._loop).slide or self._loop.chosen().image
        assert image is not None
        origin = tuple(np.round(image.data_to_world([0] * image.ndim), 6).tolist())
        return TissueChoice(image.name, origin, tissue.layer.name, tissue.value, tissue.name)

    def _layers_changed(self) -> None:
        if self.chosen is not None and self.chosen.layer not in self._loop.viewer.layers:
            self._drop()
        self._resume_soon()
        self.jobs.changed.emit()

    def _legend_changed(self, event: Any) -> None:
        if event.type == "metadata":
            self._resume_soon()
            self.jobs.changed.emit()

    def _options_changed(self) -> None:
        if self._loop.options.within is None:  # as when a project is opened
            self.chosen = None
            self._resume_soon()

    def _drop(self) -> None:
        self.chosen = None
        self._loop.workspace.watch("within", [])
        if self._loop.options.within is not None:
            self._loop.choose(within=None)


@dataclass(frozen=True, eq=False)
class _Sampled:
    """A map's values at a grid of its indices, read as they are sliced. Beyond the map it is 0."""

    labels: Any
    places: tuple[Array, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.places))

    def __getitem__(self, box: Box) -> Array:
        places = [own[span] for own, span in zip(self.places, box, strict=True)]
        nearest = [own.clip(0, length - 1) for own, length in zip(places, self.labels.shape, strict=True)]
        values = np.asarray(self.labels[tuple(slice(own.min(), own.max() + 1) for own in nearest)])
        for axis, (wanted, own) in enumerate(zip(places, nearest, strict=True)):
            values = values.take(own - own.min(), axis)
            values[(*[slice(None)] * axis, wanted != own)] = 0
        return values


def write_counts(
    path: Path, table: Columns, image: Image, model: Localizer, classes: Sequence[PaintClass], within: Within | None
) -> None:
    """One row, as in the ``counts.csv`` of a folder run."""
    counts = count_objects(table, image, model.assay, model.object_classes, classes, within)
    write_table(path, {name: [value] for name, value in counts.items()})


def _subject(image: layers.Image | None) -> object:
    return image and (image.metadata[VIEW].slide_id if VIEW in image.metadata else image.unique_id)


def _laid_on(tissue: TissueClass, image: layers.Image | None, axes: str) -> Within:
    """Over the image's own field: at its pixels, or for a slide at the map's."""
    assert image is not None
    ndim = 2 + ("Z" in axes)
    refusal = InputError(f"{tissue.layer.name} does not lie on the axes of {image.name}; choose a map of this image.")
    if tissue.layer.ndim != ndim:
        raise refusal
    shape = np.array(layer_shape(image)[-ndim:])
    corners = np.vstack([np.zeros(ndim), np.diag(shape)]) - 0.5
    start, *ends = between_all(image, tissue.layer, np.pad(corners, ((0, 0), (image.ndim - ndim, 0)))) + 0.5
    sides = np.array(ends) - start
    if not np.allclose(sides, np.diag(spans := sides.diagonal()), atol=0.5):
        raise refusal
    counts = shape if math.prod(shape) <= MAX_WHOLE_PLANE else np.abs(spans).round().clip(1, shape).astype(int)
    places = (
        np.floor(first + (np.arange(count) + 0.5) * span / count).astype(int)
        for first, span, count in zip(start, spans, counts, strict=True)
    )
    return Within(_Sampled(finest(tissue.layer), tuple(places)), tissue.value, tissue.name)
