"""The Shapes layer of outlines, which is slow to draw and so follows when the user pauses."""

from functools import partial

import numpy as np
from napari import layers

from ..._compiling import helpers
from ..._progress import Progress
from ...image import Array
from ...objects._outlines import Outlines, trace_outlines
from .._painting import live
from .._view import pixel_at, units_per_world
from .analysis import Outcome
from .class_colours import brightness, class_colours, classes_by_id, clear_on, found_classes
from .class_fill import ClassFill
from .live import LiveLoop
from .surfaces import SurfaceView

MAX_DRAWN = 1000
"""Of more outlines than this, only those in view are drawn, from its middle outwards."""
_BATCH = 100  # napari builds shapes on the window's thread, so each tick adds only a few
_RETRY = 0.1  # seconds
_LINE = 2  # screen pixels


class OutlineView:
    """Traces the latest objects in the background, and draws them after a pause. In 3D, `surfaces` stand in."""

    def __init__(self, loop: LiveLoop) -> None:
        self._loop = loop
        self._viewer = loop.viewer
        self.jobs = loop.jobs
        self.fill = ClassFill(loop)
        self.surfaces = SurfaceView(loop)
        self._outlines: Outlines | None = None
        self._classes: Array = np.zeros(1, np.uint8)
        self._drawn_look: tuple[dict[int, str], float] | None = None
        self._drawn_view: tuple[list[float], float] | None = None
        camera = self._viewer.scene.camera
        moves = (camera.events.center, camera.events.zoom, self._viewer.dims.events.current_step)
        loop.workspace.watch("view", [(event, self._view_moved) for event in moves])
        loop.workspace.watch("outlines", [(self._viewer.dims.events.ndisplay, self._trace_soon)])
        loop.events.result.connect(self._forget)
        loop.events.entry.connect(self._make_room)
        loop.events.paused.connect(self._trace)
        loop.events.classes.connect(self._restyle_later)

    @property
    def is_partial(self) -> bool:
        return self._outlines is not None and len(self._outlines) > MAX_DRAWN

    def remark(self) -> str:
        """What to add to the message."""
        is_due = self.is_partial and not self.jobs.failed
        return f" Only outlines in view are drawn, at most {MAX_DRAWN:,}." if is_due else ""

    def _forget(self) -> None:
        self.jobs.drop("outlines", "outlines look")
        self._outlines = None

    def _make_room(self) -> None:
        """Add the layer before painting starts, as that is slow. After an install it waits for the first outlines."""
        if not helpers.are_busy():
            self.jobs.later("outlines layer", 0, self._layer)
        image = self._loop.entry.image if self._loop.entry else None
        self._loop.workspace.watch("ground", [] if image is None else [(image.events.thumbnail, self._restyle_later)])

    def _layer(self) -> layers.Shapes | None:
        entry = self._loop.entry
        if entry is None or "strokes" not in entry.layers:
            return None
        ndim = 2 + ("Z" in entry.axes)
        return entry.layers.place("outlines", ndim, partial(layers.Shapes, ndim=ndim))

    def _trace_soon(self) -> None:
        self.jobs.soon(self._trace)

    def _trace(self) -> None:
        if outcome := self._loop.outcome:
            self._forget()
            work = partial(_traced, outcome, found_classes(self._loop), self.surfaces.is_wanted)
            self.jobs.run("outlines", work, self._receive)

    def _receive(self, traced: tuple[Outlines, Array]) -> None:
        outlines, self._classes = traced
        self._draw(outlines)

    def _view_moved(self) -> None:
        self._restyle_later()
        # Drawing shapes makes the sliders report too, though they have not moved.
        if self._outlines and self.is_partial and self._view() != self._drawn_view:
            self.jobs.later("outlines", live.PAUSE, partial(self._draw, self._outlines))

    def _draw(self, outlines: Outlines) -> None:
        self._outlines = outlines
        self._drawn_view = self._view()
        if (layer := self._layer()) is not None:
            drawn = self._in_view(outlines, layer) if self.is_partial else outlines
            self._drawn_look = self._look(layer)
            layer.data = []
            layer.features = {"object": drawn.ids[:0]}
            self.jobs.later("outlines", 0, partial(self._add, layer, drawn.polygons(), drawn.ids))

    def _add(self, layer: layers.Shapes, polygons: list[Array], ids: Array) -> None:
        if self.jobs.is_pending("result"):  # shapes would slow it down, and it will replace them
            self.jobs.later("outlines", _RETRY, partial(self._add, layer, polygons, ids))
        elif batch := polygons[:_BATCH]:
            assert self._drawn_look is not None
            colours, width = self._drawn_look
            classes = self._classes[ids[layer.nshapes :][:_BATCH]].tolist()
            layer.add_polygons(batch, edge_color=[colours[value] for value in classes], edge_width=width)
            layer.features = {"object": ids[: layer.nshapes]}
            self.jobs.later("outlines", 0, partial(self._add, layer, polygons[_BATCH:], ids))
        layer.editable = False

    def _look(self, layer: layers.Shapes) -> tuple[dict[int, str], float]:
        """Each class's colour on this image, and the width of a line in its pixels."""
        image = self._loop.chosen().image
        assert image is not None
        ground = brightness(image)
        colours = class_colours(self._loop)
        clear = {value: clear_on(colours.get(value, "#ffffff"), ground) for value in np.unique(self._classes).tolist()}
        width = _LINE / (self._viewer.scene.camera.zoom * self._steps(layer).mean())
        return clear, float(2 ** (np.round(2 * np.log2(width)) / 2))  # in steps, so that a small zoom costs nothing

    def _restyle_later(self) -> None:
        if self._outlines:
            self.jobs.later("outlines look", live.PAUSE / 2, self._restyle)

    def _restyle(self) -> None:
        """Follow the zoom, the classes and the image's contrast, in place so that nothing flickers."""
        layer = self._loop.chosen().layers.get("outlines")  # leaving an image drops the call
        if layer is None or self._drawn_look is None:
            return
        old_colours, old_width = self._drawn_look
        colours, width = self._drawn_look = self._look(layer)
        if layer.nshapes and width != old_width:
            layer.edge_width = width
            layer.events.edge_width()  # the setter does not tell the canvas
        if layer.nshapes and colours != old_colours:
            layer.edge_color = [colours[value] for value in self._classes[layer.features["object"]].tolist()]

    def _steps(self, layer: layers.Shapes) -> Array:
        """A pixel's height and width in the viewer's units."""
        return (np.abs(layer.scale) / units_per_world(self._viewer, layer))[-2:]

    def _in_view(self, outlines: Outlines, layer: layers.Shapes) -> Outlines:
        middle, radius = self._view()
        point = pixel_at(self._viewer, layer, middle)
        offsets = outlines.vertices[outlines.spans[:, 0]] - point
        in_view = np.hypot(*offsets[:, -2:].T) <= radius / self._steps(layer).min()
        if self._viewer.dims.ndisplay == 2:
            in_view &= (np.abs(offsets[:, :-2]) <= 0.5).all(axis=1)
        return outlines.nearest(point, min(int(in_view.sum()), MAX_DRAWN))

    def _view(self) -> tuple[list[float], float]:
        """The circle around the view, in world coordinates."""
        dims = self._viewer.dims
        on_screen = dict(zip(dims.displayed[::-1], self._viewer.scene.camera.center[::-1], strict=False))
        radius = float(np.hypot(*self._viewer.canvas.size)) / 2 / self._viewer.scene.camera.zoom
        return [on_screen.get(axis, position) for axis, position in enumerate(dims.point)], radius


def _traced(outcome: Outcome, values: tuple[int, ...], is_blank: bool, progress: Progress) -> tuple[Outlines, Array]:
    """The outlines, and the class of each id."""
    helpers.wait(progress, to_the_end=True)  # or napari would compile for the layer, on the window's thread
    if outcome.edited is None or is_blank:
        return trace_outlines(np.zeros((1,) * outcome.image.ndim, bool)), np.zeros(1, np.uint8)
    return trace_outlines(outcome.edited.objects), classes_by_id(outcome.edited, values)
