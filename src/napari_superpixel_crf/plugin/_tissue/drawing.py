"""Outlining regions: each shape becomes strokes of the chosen class as soon as it is closed."""

from functools import partial
from typing import Any

from napari import layers

from .._jobs import command
from .._painting.tools import PaintTools
from .live import TissueLoop

BRUSH = "Brush"
TOOLS = {
    BRUSH: "",
    "Lasso": "add_polygon_lasso",
    "Polygon": "add_polygon",
    "Rectangle": "add_rectangle",
    "Ellipse": "add_ellipse",
}
"""Each tool, with the mode of a Shapes layer that draws it."""
_ROLE = "drawing"
_LINE = 0.002  # of the image's width


class RegionTools(PaintTools):
    """The class buttons and the eraser work with whichever `tool` is in hand."""

    def __init__(self, loop: TissueLoop) -> None:
        super().__init__(loop)
        self.tool = BRUSH
        loop.events.entry.connect(self._take_brush)

    @property
    def brush(self) -> int | None:
        entry = self._loop.entry
        if entry is not None and self.viewer.layers.selection.active is entry.layers.get(_ROLE) is not None:
            return int(entry.strokes.selected_label)
        return super().brush

    @command
    def take_tool(self, tool: str) -> None:
        """Go on with the same class, and one of `TOOLS`."""
        value = self._loop.paintable().strokes.selected_label if self.brush is None else self.brush
        self.tool = tool
        self.paint(value)

    @command
    def paint(self, value: int) -> None:
        """Pick up the tool for a class, or to erase for 0."""
        super().paint(value)
        if self.tool != BRUSH:
            entry = self._loop.paintable()
            strokes = entry.strokes
            strokes.selected_label = value
            layer = entry.layers.place(_ROLE, strokes.ndim, partial(layers.Shapes, ndim=strokes.ndim))
            colours = {kind.value: kind.colour for kind in self._loop.options.classes}
            layer.current_edge_color = colours.get(value, "white")
            layer.current_face_color = "transparent"
            layer.current_edge_width = max(1, round(_LINE * strokes.data.shape[-1]))
            layer.visible = True
            self.viewer.layers.selection.active = layer
            layer.mode = TOOLS[self.tool]
            self._loop.workspace.watch(_ROLE, [(layer.events.data, self._drawn)])

    def _drawn(self, event: Any) -> None:
        if event.action == "added":
            self.jobs.soon(self._use_drawing)

    def _use_drawing(self) -> None:
        entry = self._loop.entry
        if entry is not None and (layer := entry.layers.get(_ROLE)) is not None and layer.nshapes:
            self._paint_under(layer, range(layer.nshapes))
            layer.selected_data = set()
            layer.data = []

    def _take_brush(self) -> None:
        self.tool = BRUSH  # another image starts with it
