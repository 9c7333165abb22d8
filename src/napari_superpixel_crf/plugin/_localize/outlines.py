"""The Shapes layer of outlines, which is slow to draw and so follows when the user pauses."""

from functools import partial

import numpy as np
from napari import layers

from ...image import Array
from ...objects._outlines import Outlines, trace_outlines
from .._view import pixel_at, units_per_world
from . import live

MAX_DRAWN = 1000
"""Of more outlines than this, only those in view are drawn, from its middle outwards."""
_BATCH = 100  # napari builds shapes on the window's thread, so each tick adds only a few


class OutlineView:
    """Traces the latest objects in the background, and draws them after a pause."""

    def __init__(self, loop: live.LiveLoop) -> None:
        self._loop = loop
        self._viewer = loop.viewer
        self.jobs = loop.jobs
        self._outlines: Outlines | None = None
        self._drawn_view: tuple[list[float], float] | None = None
        camera = self._viewer.scene.camera
        moves = (camera.events.center, camera.events.zoom, self._viewer.dims.events.current_step)
        loop.workspace.watch("view", [(event, self._view_moved) for event in moves])
        loop.events.result.connect(self._forget)
        loop.events.entry.connect(self._make_room)
        loop.events.paused.connect(self._trace)

    @property
    def is_partial(self) -> bool:
        return self._outlines is not None and len(self._outlines) > MAX_DRAWN

    def remark(self) -> str:
        """What to add to the message."""
        is_due = self.is_partial and not self.jobs.failed
        return f" Only outlines in view are drawn, at most {MAX_DRAWN:,}." if is_due else ""

    def _forget(self) -> None:
        self.jobs.drop("outlines")
        self._outlines = None

    def _make_room(self) -> None:
        """Add the layer before painting starts, as that is slow."""
        self.jobs.later("outlines layer", 0, self._layer)

    def _layer(self) -> layers.Shapes | None:
        entry = self._loop.entry
        if entry is None or "strokes" not in entry.layers:
            return None
        ndim = 2 + ("Z" in entry.axes)
        return entry.layers.place("outlines", ndim, partial(layers.Shapes, ndim=ndim))

    def _trace(self) -> None:
        if outcome := self._loop.outcome:
            objects = np.zeros((1,) * outcome.image.ndim, bool) if outcome.objects is None else outcome.objects
            self.jobs.run("outlines", lambda _: trace_outlines(objects), self._draw)

    def _view_moved(self) -> None:
        # Drawing shapes makes the sliders report too, though they have not moved.
        if self._outlines and self.is_partial and self._view() != self._drawn_view:
            self.jobs.later("outlines", live.PAUSE, partial(self._draw, self._outlines))

    def _draw(self, outlines: Outlines) -> None:
        self._outlines = outlines
        self._drawn_view = self._view()
        if (layer := self._layer()) is not None:
            drawn = self._in_view(outlines, layer) if self.is_partial else outlines
            layer.data = []
            layer.features = {"object": drawn.ids[:0]}
            self.jobs.later("outlines", 0, partial(self._add, layer, drawn.polygons(), drawn.ids))

    def _add(self, layer: layers.Shapes, polygons: list[Array], ids: Array) -> None:
        if batch := polygons[:_BATCH]:
            layer.add_polygons(batch)
            layer.features = {"object": ids[: layer.nshapes]}
            self.jobs.later("outlines", 0, partial(self._add, layer, polygons[_BATCH:], ids))
        layer.editable = False

    def _in_view(self, outlines: Outlines, layer: layers.Shapes) -> Outlines:
        middle, radius = self._view()
        point = pixel_at(self._viewer, layer, middle)
        steps = np.abs(layer.scale) / units_per_world(self._viewer, layer)
        offsets = outlines.vertices[outlines.spans[:, 0]] - point
        in_view = np.hypot(*offsets[:, -2:].T) <= radius / steps[-2:].min()
        if self._viewer.dims.ndisplay == 2:
            in_view &= (np.abs(offsets[:, :-2]) <= 0.5).all(axis=1)
        return outlines.nearest(point, min(int(in_view.sum()), MAX_DRAWN))

    def _view(self) -> tuple[list[float], float]:
        """The circle around the view, in world coordinates."""
        dims = self._viewer.dims
        on_screen = dict(zip(dims.displayed[::-1], self._viewer.scene.camera.center[::-1], strict=False))
        radius = float(np.hypot(*self._viewer.canvas.size)) / 2 / self._viewer.scene.camera.zoom
        return [on_screen.get(axis, position) for axis, position in enumerate(dims.point)], radius
