"""The ways to make strokes: the brush, a click on a superpixel, and Shapes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from napari import layers
from napari.components import ViewerModel

from ..errors import InputError
from ..regions.drawing import Pixels, region_at, shape_pixels
from .live import LiveLoop
from .view import between, pixel_at

_CLICK_SLACK = 4  # screen pixels that the mouse may slip in a click


class PaintTools(LiveLoop):
    """Each command is one step that napari can undo."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.fills = False
        """Whether a click labels a whole superpixel. A drag then moves the view."""
        viewer.mouse_drag_callbacks.append(self._pressed)
        self.events.document.connect(self._stop_filling)

    def close(self) -> None:
        super().close()
        if self._pressed in self.viewer.mouse_drag_callbacks:
            self.viewer.mouse_drag_callbacks.remove(self._pressed)

    @property
    def brush(self) -> int | None:
        """The value that the mouse would paint, which is 0 for the eraser, or None if it would paint no strokes."""
        strokes = self.document.layers.get("strokes") if self.document else None
        if strokes is None or strokes is not self.viewer.layers.selection.active:
            return None
        if strokes.mode in ("pick", "transform") or (strokes.mode == "pan_zoom" and not self.fills):
            return None
        return 0 if strokes.mode == "erase" else int(strokes.selected_label)

    @property
    def shapes(self) -> layers.Shapes | None:
        """The user's Shapes layer: the active one, or else the top one."""
        stack, made = self.viewer.layers, self.library.layers
        own = [layer for layer in stack if isinstance(layer, layers.Shapes) and layer not in made]
        return stack.selection.active if stack.selection.active in own else next(reversed(own), None)

    def paint(self, value: int) -> None:
        """Pick up the brush for a class, or the eraser for 0."""
        with self.reporting():
            document = self._ready()
            if value or self.fills:
                document.strokes.selected_label = value
            document.take_brush("pan_zoom" if self.fills else "paint" if value else "erase")

    def set_fills(self, fills: bool) -> None:
        with self.reporting():
            value = self._ready().strokes.selected_label if self.brush is None else self.brush
            self.fills = fills
            self.paint(value)

    def clear_strokes(self) -> None:
        """Erase all of this image's strokes."""
        with self.reporting():
            strokes = self._ready().strokes
            strokes.data_setitem(np.nonzero(strokes.data), 0)
            self.paint(strokes.selected_label)

    def fill_superpixel(self, position: tuple[float, ...]) -> None:
        """Give the chosen class to the superpixel at a position in the world."""
        with self.reporting():
            document, outcome = self._ready(), self.outcome
            if outcome is None:
                raise InputError("The superpixels are not ready; click again once the image has been read.")
            point = pixel_at(self.viewer, document.strokes, position)[-outcome.image.ndim :]
            times = [document.time] * ("T" in document.axes)

            def find() -> Pixels:
                pixels = region_at(outcome.model.superpixels(outcome.prepared), point)
                return (*(np.full(len(pixels[0]), time) for time in times), *pixels)

            self._label(document.strokes, find)

    def paint_shapes(self) -> None:
        """Give the chosen class to the pixels under the selected shapes, or under all if none is selected."""
        with self.reporting():
            strokes, shapes = self._ready().strokes, self.shapes
            if shapes is None or not shapes.nshapes:
                raise InputError("There are no shapes; add a Shapes layer and draw in it.")
            if shapes.ndim < strokes.ndim:
                raise InputError(f"{shapes.name} has too few axes for this image; draw in a new Shapes layer.")
            size, zoom = strokes.data.shape, abs(shapes.scale[-1] / strokes.scale[-1])
            kinds, corners, widths = shapes.shape_type, shapes.data, shapes.edge_width
            drawn = [
                (kinds[i], [between(shapes, strokes, p) for p in corners[i]], widths[i] * zoom)
                for i in sorted(shapes.selected_data) or range(shapes.nshapes)
            ]
            self._label(strokes, lambda: tuple(np.hstack([shape_pixels(size, *shape) for shape in drawn])))

    def _label(self, strokes: layers.Labels, find: Callable[[], Pixels]) -> None:
        value = strokes.selected_label

        def receive(pixels: Pixels) -> None:
            strokes.data_setitem(pixels, value)
            self.refresh()  # the user may have moved to another image

        self.run(object(), lambda _: find(), receive, cancellable=False)  # a lane of its own: no click is dropped

    def _pressed(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        start, position = np.array(event.pos), event.position
        is_click = event.button == 1 and self.brush is not None and self._chosen().strokes.mode == "pan_zoom"
        yield
        while event.type == "mouse_move":
            is_click = is_click and np.abs(event.pos - start).max() <= _CLICK_SLACK
            yield
        if is_click and self.viewer.dims.ndisplay == 2:
            self.fill_superpixel(position)

    def _stop_filling(self) -> None:
        self.fills = False  # another image starts with the brush
