"""The ways to make strokes: the brush and Shapes."""

from collections.abc import Callable, Sequence

import numpy as np
from napari import layers

from ...errors import InputError
from ...image import Array
from ...project._content import DOCKS
from ...regions.drawing import Pixels, shape_pixels
from .._jobs import command
from .._results import made_by
from .._view import between_all
from .live import AnyLoop

UNTOUCHED = -1
CLASS_FEATURE = "class"
"""The feature of a Shapes layer that may name each shape's class."""


class PaintTools:
    """Each command is one step of the image's history."""

    def __init__(self, loop: AnyLoop) -> None:
        self._loop = loop
        self.jobs = loop.jobs
        self.viewer = loop.viewer
        self.fills = False
        """Whether a click labels a whole region, so that the strokes layer itself paints nothing."""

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
    def take_over(self) -> None:
        """If the mouse works for the other dock that paints, give it this one's brush."""
        active = self.viewer.layers.selection.active
        others = set(DOCKS.values()) - {self._loop.work.dock}
        entry = self._loop.entry
        if active is not None and made_by(active) in others and entry is not None and "strokes" in entry.layers:
            self.paint(entry.strokes.selected_label)

    @command
    def clear_strokes(self) -> None:
        """Erase all of this image's strokes."""
        strokes = self._loop.paintable().strokes
        strokes.data_setitem(np.nonzero(strokes.data), 0)
        self.paint(strokes.selected_label)

    @command
    def paint_shapes(self) -> None:
        """Paint under the selected shapes, or else under all, in the class that each names or the chosen one."""
        shapes = self.shapes
        self._loop.paintable()
        if shapes is None or not shapes.nshapes:
            raise InputError("There are no shapes; add a Shapes layer and draw in it.")
        self._paint_under(shapes, sorted(shapes.selected_data) or range(shapes.nshapes))

    def _paint_under(self, shapes: layers.Shapes, chosen: Sequence[int]) -> None:
        strokes = self._loop.paintable().strokes
        if shapes.ndim < strokes.ndim:
            raise InputError(f"{shapes.name} has too few axes for this image; draw in a new Shapes layer.")
        size = strokes.data.shape
        zoom = abs(shapes.scale[-1] / strokes.scale[-1])
        kinds = shapes.shape_type
        corners = shapes.data
        widths = shapes.edge_width
        by_name = {kind.name.casefold(): kind.value for kind in self._loop.options.classes}
        names = list(shapes.features.get(CLASS_FEATURE, [""] * shapes.nshapes))
        values = [by_name.get(str(names[i]).casefold(), strokes.selected_label) for i in chosen]
        drawn = [(kinds[i], between_all(shapes, strokes, corners[i]), widths[i] * zoom) for i in chosen]

        def find() -> Array:
            picture = np.full(size, UNTOUCHED, np.int8)
            for shape, value in zip(drawn, values, strict=True):
                picture[shape_pixels(size, *shape)] = value
            return picture

        self.overlay(strokes, find)

    def overlay(self, strokes: layers.Labels, draw: Callable[[], Array]) -> None:
        """Draw in the background, and put all that is not `UNTOUCHED` into the strokes."""

        def find() -> tuple[Pixels, Array]:
            picture = draw()
            pixels = np.nonzero(picture != UNTOUCHED)
            return pixels, picture[pixels].astype(strokes.dtype)

        self._write(strokes, find)

    def _write(self, strokes: layers.Labels, find: Callable[[], tuple[Pixels, Array | int]]) -> None:
        def receive(answer: tuple[Pixels, Array | int]) -> None:
            strokes.data_setitem(*answer)
            self._loop.refresh()  # the user may have moved to another image

        # A lane of its own, so that no click is dropped.
        self.jobs.run(object(), lambda _: find(), receive, cancellable=False)
