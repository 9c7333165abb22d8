"""The loop from strokes to the mask and the objects."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from weakref import ref

import numpy as np

from ..._compiling import helpers
from ..._progress import Progress
from ...errors import InputError
from ...image import Array
from ...labels import DEFAULT_CLASSES, OBJECT
from .._jobs import command
from .._painting.live import PaintLoop
from .._painting.open_entry import OpenEntry
from .._painting.work import Work
from .._results import STYLES
from .._workspace import Workspace
from .analysis import NO_MODEL, Options, Outcome, Request, Trainer
from .head_start import can_sketch, needs_rehearsal, rehearse, sketch

LOCALIZE = Work(
    "objects",
    "",
    DEFAULT_CLASSES,
    len(DEFAULT_CLASSES),
    OBJECT,
    brush_share=1 / 150,
    widest_brush=10,
    opacity=STYLES["strokes"]["opacity"],
)


class LiveLoop(PaintLoop[Options, Request, Outcome]):
    """That of the "Localize" dock."""

    work = LOCALIZE
    saved_roles = ("mask", "objects", "outlines")
    _result_lanes = ("result", "preview", "ahead", "mask", "objects")

    def __init__(self, workspace: Workspace) -> None:
        self._trainer = Trainer()
        self._rehearsed: object = None
        super().__init__(workspace, Options())

    @property
    def has_result(self) -> bool:
        return self.outcome is not None and self.outcome.result is not None

    @property
    def has_objects(self) -> bool:
        return self.outcome is not None and self.outcome.edited is not None

    @command
    def write(self, path: Path, write: Callable[[Outcome], object], needs_model: bool = True) -> None:
        """In the background, write what the input gives at this moment, even if the layers have yet to catch up."""
        request = self.request()
        self._catch_up()

        def work(progress: Progress) -> None:
            outcome = request.run(progress)
            if outcome.result is None and (needs_model or outcome.edited is None):
                raise InputError(NO_MODEL)
            progress(1.0, "Saving")
            write(outcome)

        self.jobs.write(path, work, cancellable=True)

    def request(self) -> Request:
        """The input at this moment, even if the layers have yet to catch up."""
        entry = self.paintable()
        return Request(
            entry.shown_frame(), self.project.painted_frames(), self.options, entry.corrections.edits, self._trainer
        )

    def _start(self, request: Request, last: Request | None) -> None:
        """Where training would be in the way, the last model answers first: for the image, or around a stroke."""
        outcome = self.outcome
        is_slow = any(own.marks.locks.done for own in request.painted)  # a full mask takes seconds to learn
        model = None if request.options.fixed else self._trainer.last_model(request.options)
        if model is not None and is_slow and (last is None or last.painted != request.painted):
            self.jobs.run("preview", partial(request.preview, model), self._receive_preview)
        elif outcome and last and can_sketch(outcome, request) and (mask := self.chosen().layers.in_sight("mask")):
            work = partial(sketch, outcome, mask.data, last.shown.marks.strokes, request.shown.marks.strokes)
            self.jobs.run("preview", work, self._show_mask)
        self.jobs.run("result", partial(_up_to_mask, request), self._receive_mask)

    def _receive_preview(self, outcome: Outcome | None) -> None:
        if outcome is not None:
            self._receive(outcome)

    def _receive_mask(self, outcome: Outcome) -> None:
        """The mask shows while the objects are numbered and counted."""
        self.jobs.drop("preview")
        self.jobs.run("result", lambda _: outcome.completed(), self._receive, cancellable=False)
        self._show_mask(outcome.mask)
        if outcome.result is not None:
            self.jobs.drop("ahead")
        elif needs_rehearsal(outcome) and self._rehearsed != (key := (ref(outcome.prepared), outcome.options.settings)):
            self._rehearsed = key
            self.jobs.run("ahead", partial(rehearse, outcome), lambda _: None)

    def _show_mask(self, mask: Array | None) -> None:
        layers = self.chosen().layers  # leaving an image drops its jobs
        if mask is not None and layers.in_sight("mask"):
            self.jobs.drop("mask")
            layers.show("mask", mask.view(np.uint8))

    def _make_room(self, entry: OpenEntry) -> None:
        for role in ("mask",) if helpers.are_busy() else ("mask", "objects"):  # napari compiles for wide labels
            if not entry.layers.is_shown(role):
                self.jobs.later(role, 0, partial(entry.show_result, role, None))

    def _show(self, entry: OpenEntry, outcome: Outcome) -> None:
        if not outcome.is_interim or entry.corrections.numbering is None:  # a project's ids outlast the wait
            entry.change_corrections(numbering=outcome.numbering)
        settings = None if outcome.edited is None else outcome.edited.settings.model_dump()
        for role, picture in (("mask", outcome.mask), ("objects", outcome.objects)):
            is_shown = entry.layers.is_shown(role)
            if is_shown and (role == "mask" or entry.layers[role].visible):
                self.jobs.drop(role)
                entry.show_result(role, picture, settings)
            elif picture is not None or is_shown:  # the mask does not wait for a new or hidden layer
                self.jobs.later(role, 0, partial(entry.show_result, role, picture, settings))
        if outcome.borders is None:
            entry.layers.remove("superpixels")
        else:
            entry.layers.show("superpixels", outcome.borders)


def _up_to_mask(request: Request, progress: Progress) -> Outcome:
    outcome = request.at_once(progress)
    _ = outcome.mask  # cached here, so that the window does not have to compute it
    return outcome
