"""The ways to make strokes: the brush and Shapes."""

from collections.abc import Callable

import numpy as np
from napari import layers

from ...errors import InputError
from ...regions.drawing import Pixels, shape_pixels
from .._jobs import command
from .._results import made_by
from .._view import between
from .live import AnyLoop


class PaintTools:
    """Each command is one step of the image's history."""

    def __init__(self, loop: AnyLoop) -> None:
        self._loop = loop
        self.jobs = loop.jobs
        self.viewer = loop.viewer
        self.fills = False
        """Whether a click or a shape labels a whole region, so that the strokes layer itself paints nothing."""

    @property
    def brush(self) -> int | None:
        """The value that the mouse would paint, which is 0 for the eraser, or None if it would paint no strokes."""
        strokes = self._loop.entry.layers.get("strokes") if self._loop.entry else None
        if strokes is None or strokes is not self.viewer.layers.selection.active:
            return None
        if strokes.mode in ("pick", "transform") or (strokes.mode == "pan_zoom" and not self.fills):
            return None
        return 0 if strokes.mode == "erase" else int(strokes.selected_label)

    @property
    def shapes(self) -> layers.Shapes | None:
        """The user's Shapes layer: the active one, or else the top one."""
        stack = self.viewer.layers
        own = [layer for layer in stack if isinstance(layer, layers.Shapes) and not made_by(layer)]
        return stack.selection.active if stack.selection.active in own else next(reversed(own), None)

    @command
    def paint(self, value: int) -> None:
        """Pick up the brush for a class, or the eraser for 0."""
        entry = self._loop.paintable()
        if value or self.fills:
            entry.strokes.selected_label = value
        entry.take_brush("pan_zoom" if self.fills else "paint" if value else "erase")

    @command
    def clear_strokes(self) -> None:
        """Erase all of this image's strokes."""
        strokes = self._loop.paintable().strokes
        strokes.data_setitem(np.nonzero(strokes.data), 0)
        self.paint(strokes.selected_label)

    @command
    def paint_shapes(self) -> None:
        """Give the chosen class to the pixels under the selected shapes, or under all if none is selected."""
        strokes = self._loop.paintable().strokes
        shapes = self.shapes
        if shapes is None or not shapes.nshapes:
            raise InputError("There are no shapes; add a Shapes layer and draw in it.")
        if shapes.ndim < strokes.ndim:
            raise InputError(f"{shapes.name} has too few axes for this image; draw in a new Shapes layer.")
        size = strokes.data.shape
        zoom = abs(shapes.scale[-1] / strokes.scale[-1])
        kinds = shapes.shape_type
        corners = shapes.data
        widths = shapes.edge_width
        drawn = [
            (kinds[i], [between(shapes, strokes, p) for p in corners[i]], widths[i] * zoom)
            for i in sorted(shapes.selected_data) or range(shapes.nshapes)
        ]
        self._label(strokes, lambda: tuple(np.hstack([shape_pixels(size, *shape) for shape in drawn])))

    def _label(self, strokes: layers.Labels, find: Callable[[], Pixels]) -> None:
        value = strokes.selected_label

        def receive(pixels: Pixels) -> None:
            strokes.data_setitem(pixels, value)
            self._loop.refresh()  # the user may have moved to another image

        # A lane of its own, so that no click is dropped.
        self.jobs.run(object(), lambda _: find(), receive, cancellable=False)
