"""The loop from strokes to the map."""

from functools import partial

import numpy as np
from napari import layers

from .._painting.live import PaintLoop
from .._painting.open_entry import OpenEntry
from .._painting.work import Work
from .._results import MAP_OPACITY, stroke_colours
from .._source import LEGEND
from .._workspace import Workspace
from .analysis import TISSUE_CLASSES, Lesson, TissueOptions, TissueOutcome, TissueRequest, Trainer

TISSUE = Work(
    "tissue", "tissue ", TISSUE_CLASSES, n_lasting=0, first_brush=1, brush_share=1 / 40, widest_brush=100, opacity=0.65
)
MAP = "map"
CONFIDENCE = "confidence"


class TissueLoop(PaintLoop[TissueOptions, TissueRequest, TissueOutcome]):
    """That of the "Tissue map" dock."""

    work = TISSUE
    saved_roles = (MAP,)
    _result_lanes = ("result", "ahead", MAP)

    def __init__(self, workspace: Workspace) -> None:
        self._trainer = Trainer()
        self._prepared_for: object = None
        super().__init__(workspace, TissueOptions(classes=TISSUE_CLASSES))

    @property
    def has_result(self) -> bool:
        return self.outcome is not None and self.outcome.map is not None

    def lesson(self) -> Lesson:
        """What the model depends on at this moment. The chosen image may be a slide that is too large to paint on."""
        return Lesson(self.project.painted_frames(), self.options, self._trainer)

    def request(self) -> TissueRequest:
        return TissueRequest(self.paintable().shown_frame(), self.lesson())

    def _start(self, request: TissueRequest, last: TissueRequest | None) -> None:
        self.jobs.run("result", request.run, self._receive)
        key = id(request.shown.frame), self.options.resolution
        if not request.lesson.painted and self.options.fixed is None and key != self._prepared_for:
            self._prepared_for = key
            self.jobs.run("ahead", request.prepare_ahead, lambda _: None)

    def _make_room(self, entry: OpenEntry) -> None:
        if not entry.layers.is_shown(MAP):
            self.jobs.later(MAP, 0, partial(self._show_map, entry, None))

    def _show(self, entry: OpenEntry, outcome: TissueOutcome) -> None:
        self.jobs.drop(MAP)
        self._show_map(entry, outcome)
        if outcome.map is not None and self.options.confidence:
            style = {"colormap": "viridis", "contrast_limits": (0, 1), "opacity": 0.8}
            entry.layers.show(CONFIDENCE, outcome.map.confidence, layers.Image, rgb=False, **style)
        else:
            entry.layers.remove(CONFIDENCE)

    def _show_map(self, entry: OpenEntry, outcome: TissueOutcome | None) -> None:
        found = outcome and outcome.map
        labels = found.labels if found else np.zeros(entry.marks().strokes.shape, np.uint8)
        colours = stroke_colours(self.options.classes)
        layer = entry.layers.show(MAP, labels, colormap=colours, opacity=MAP_OPACITY)
        entry.layers.recolour(MAP, colours)
        legend = outcome.legend if outcome else ()
        if legend != layer.metadata.get(LEGEND):
            layer.metadata = layer.metadata | {LEGEND: legend}  # and not in place, so that Localize hears of it
