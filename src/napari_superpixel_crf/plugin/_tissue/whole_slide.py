"""Mapping all of a slide, and showing that map on it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari import layers

from ..._files import safe_name
from ..._progress import Progress, part
from ...batch import InTheWayError, check_outputs
from ...cluster import open_pool
from ...errors import InputError
from ...io._tables import write_table
from ...io.lazy import open_lazily
from ...io.tissue import TISSUE_EXPORTS
from ...labels import PaintClass
from ...objects.measure import Columns
from .._jobs import command
from .._layer_data import lazy_layer_data
from .._results import MAP_OPACITY, stroke_colours
from .._source import LEGEND, placed_on
from .analysis import summary
from .live import MAP, TissueLoop
from .slides import TissueSlides

_LANE = "slide"
_ORIGIN = "superpixel-crf slide map"


class _Mapped(NamedTuple):
    levels: Any
    downsample: list[float]
    legend: tuple[PaintClass, ...]
    areas: Columns


class _Origin(NamedTuple):
    """In the metadata of a slide's map."""

    slide_id: object
    path: Path
    areas: Columns


class WholeSlide:
    def __init__(self, loop: TissueLoop, slides: TissueSlides) -> None:
        self._loop = loop
        self._slides = slides
        self.jobs = loop.jobs
        self._swapped: tuple[layers.Layer, layers.Layer] | None = None
        loop.events.strokes.connect(self._swap_back)

    @property
    def areas(self) -> Columns | None:
        """Those of the chosen slide's topmost map."""
        slide = self._slides.slide
        origins = (layer.metadata.get(_ORIGIN) for layer in reversed(self._loop.viewer.layers))
        return next((own.areas for own in origins if own and slide and own.slide_id == slide.unique_id), None)

    @command
    def map(self, folder: Path, overwrite: bool = False, on_clash: Callable[[], object] = lambda: None) -> None:
        """Write the slide's map, confidence, outlines and areas, going on from any finished tiles, and show the map.

        Unless `overwrite`, an earlier map in the way stops it before any work is done, and `on_clash` is called.
        """
        from ...slides import map_slide, tissue_paths  # Zarr is slow to import

        loop = self._loop
        slide = self._slides.chosen()
        if self.jobs.is_pending(_LANE):
            raise InputError("A slide is being mapped; wait for it, or press Cancel.")
        lesson = loop.lesson()
        read = slide.reader()
        name = slide.layer.name
        stem = safe_name(name) + f"_t{slide.time}" * ("T" in slide.axes)
        paths = *tissue_paths(folder, stem), folder / (stem + TISSUE_EXPORTS["table"].ending)
        try:
            check_outputs(paths)
        except InTheWayError as error:
            if not overwrite:
                self.jobs.say(error.cause, failed=True)
                on_clash()
                return
        for layer in list(loop.viewer.layers):
            if (origin := layer.metadata.get(_ORIGIN)) and origin.path == paths[0]:
                loop.viewer.layers.remove(layer)  # it reads the file that is about to be replaced

        def work(progress: Progress) -> _Mapped:
            lazy = read()
            model = lesson.model(lazy.read((slice(0, 256),) * lazy.ndim), name, part(progress, 0, 0.03))
            with open_pool() as pool:
                areas = map_slide(model, lazy, folder, stem, pool, "tiff", part(progress, 0.03, 1))
            write_table(paths[-1], areas)
            downsample = np.divide(lazy.at_resolution(model.resolution).spacing, lazy.spacing).tolist()
            return _Mapped(lazy_layer_data([open_lazily(paths[0])], stem)[0][0], downsample, model.legend, areas)

        def show(mapped: _Mapped) -> None:
            layer = loop.viewer.add_labels(
                mapped.levels,
                name=f"{name} slide tissue map",
                colormap=stroke_colours(mapped.legend),
                opacity=MAP_OPACITY,
                metadata={LEGEND: mapped.legend, _ORIGIN: _Origin(slide.layer.unique_id, paths[0], mapped.areas)},
                **placed_on(slide.layer, (0, 0), mapped.downsample),
            )
            layer.editable = False
            live = loop.entry.layers.in_sight(MAP) if loop.entry and self._slides.slide is slide.layer else None
            if live is not None:  # two maps would blend
                live.visible = False
                self._swapped = layer, live
            self.jobs.say(f"The whole slide: {summary(mapped.areas)} Saved in {folder}.")

        self.jobs.run(_LANE, work, show, "Mapping the slide", outlives_dock=True)

    def _swap_back(self) -> None:
        """The user paints on, and so needs the map that follows the strokes."""
        if self._swapped is not None:
            whole, live = self._swapped
            self._swapped = None
            whole.visible = False
            entry = self._loop.entry
            live.visible = entry is not None and entry.layers.get(MAP) is live
