"""The Shapes layer of outlines, which is slow to draw and so follows when the user pauses."""

from functools import partial

import numpy as np
from napari import layers

from ..objects.outlines import Outlines, trace_outlines
from . import live

MAX_DRAWN = 1000
"""napari builds shapes on the window's thread. Of more than this, those nearest the middle of the view are drawn."""


class OutlineView:
    """Traces the latest objects in the background, and draws them after a pause."""

    def __init__(self, loop: live.LiveLoop) -> None:
        self._loop, self._viewer = loop, loop.viewer
        self._outlines: Outlines | None = None
        self._drawn_around: list[float] = []
        self._view_events = (self._viewer.scene.camera.events.center, self._viewer.dims.events.current_step)
        for event in self._view_events:
            event.connect(self._view_moved)
        loop.events.result.connect(self._forget)
        loop.events.paused.connect(self._trace)
        loop.events.closing.connect(self._close)

    @property
    def is_partial(self) -> bool:
        return self._outlines is not None and len(self._outlines) > MAX_DRAWN

    def _forget(self) -> None:
        self._loop.runner.drop("outlines")
        self._outlines = None

    def _close(self) -> None:
        for event in self._view_events:
            event.disconnect(self._view_moved)

    def _trace(self) -> None:
        if outcome := self._loop.outcome:
            objects = np.zeros((1,) * outcome.image.ndim, bool) if outcome.objects is None else outcome.objects
            self._loop.run("outlines", lambda _: trace_outlines(objects), self._draw)

    def _view_moved(self) -> None:
        # Drawing shapes makes the sliders report too, though they have not moved.
        if self.is_partial and self._middle() != self._drawn_around:
            self._loop.later("outlines", live.PAUSE, lambda: self._outlines and self._draw(self._outlines))

    def _draw(self, outlines: Outlines) -> None:
        document, ndim = self._loop.document, outlines.vertices.shape[1]
        assert document is not None and document.image is not None  # leaving an image drops the job
        self._outlines, self._drawn_around = outlines, self._middle()
        if outlines or document.is_shown("outlines"):
            drawn = outlines.nearest(document.image.world_to_data(self._drawn_around)[-ndim:], MAX_DRAWN)
            layer = document.place("outlines", ndim, partial(layers.Shapes, ndim=ndim))
            layer.data = []
            if drawn:
                layer.add_polygons(drawn.polygons())
            layer.features = {"object": drawn.ids}
            layer.editable = False

    def _middle(self) -> list[float]:
        """The middle of the view, in world coordinates."""
        dims = self._viewer.dims
        on_screen = dict(zip(dims.displayed[::-1], self._viewer.scene.camera.center[::-1], strict=False))
        return [on_screen.get(axis, position) for axis, position in enumerate(dims.point)]
