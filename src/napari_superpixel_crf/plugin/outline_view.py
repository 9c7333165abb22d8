"""The Shapes layer of outlines, which is slow to draw and so follows when the user pauses."""

import time
from collections.abc import Callable

import numpy as np
from napari.components import ViewerModel

from ..image import Array
from ..objects.outlines import Outlines, trace_outlines
from .document import Document
from .runner import Runner

PAUSE = 0.6
"""Seconds."""
MAX_DRAWN = 1000
"""napari builds shapes on the window's thread. Of more than this, those nearest the middle of the view are drawn."""


class OutlineView:
    """Traces the latest objects in the background, and draws them after a pause."""

    def __init__(self, viewer: ViewerModel, runner: Runner, wake: Callable[[], object]) -> None:
        self._viewer, self._runner, self._wake = viewer, runner, wake
        self._document: Document | None = None
        self._objects: Array = np.zeros((1, 1), bool)
        self._outlines: Outlines | None = None
        self._due: float | None = None
        self._drawn_around: list[float] = []
        self._view_events = (viewer.scene.camera.events.center, viewer.dims.events.current_step)
        for event in self._view_events:
            event.connect(self._view_moved)

    @property
    def waiting(self) -> bool:
        return self._due is not None

    @property
    def is_partial(self) -> bool:
        return self._outlines is not None and len(self._outlines) > MAX_DRAWN

    def follow(self, document: Document, objects: Array | None) -> None:
        """Outline these objects next."""
        self.stop()
        self._document, self._due = document, time.monotonic() + PAUSE
        self._objects = np.zeros((1,) * document.image.ndim, bool) if objects is None else objects

    def postpone(self) -> None:
        """Note that the user is still at work."""
        if self.waiting:
            self._due = time.monotonic() + PAUSE

    def tick(self) -> None:
        if self._due is None or time.monotonic() < self._due or self._runner.busy:
            return
        self._due, objects = None, self._objects
        if self._outlines is None:
            self._runner.submit("outlines", lambda progress: trace_outlines(objects), self._draw)
        else:
            self._draw(self._outlines)

    def stop(self) -> None:
        self._runner.drop("outlines")
        self._document = self._outlines = self._due = None

    def close(self) -> None:
        for event in self._view_events:
            event.disconnect(self._view_moved)

    def _view_moved(self) -> None:
        # Drawing shapes makes the sliders report too, though they have not moved.
        if self.is_partial and self._middle() != self._drawn_around:
            self._due = time.monotonic() + PAUSE
            self._wake()

    def _draw(self, outlines: Outlines) -> None:
        assert self._document is not None  # `stop` drops the job
        self._outlines, self._drawn_around = outlines, self._middle()
        point = self._document.image.world_to_data(self._drawn_around)
        self._document.show_outlines(outlines.nearest(point, MAX_DRAWN))

    def _middle(self) -> list[float]:
        """The middle of the view, in world coordinates."""
        dims = self._viewer.dims
        on_screen = dict(zip(dims.displayed[::-1], self._viewer.scene.camera.center[::-1], strict=False))
        return [on_screen.get(axis, position) for axis, position in enumerate(dims.point)]
