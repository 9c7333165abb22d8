"""A click that labels a whole superpixel."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...errors import InputError
from ...regions.drawing import Pixels, region_at
from .._jobs import command
from .._painting.tools import PaintTools
from .._view import click_position, pixel_at
from .live import LiveLoop


class FillTools(PaintTools):
    """While it `fills`, a click labels a superpixel and a drag moves the view."""

    _loop: LiveLoop

    def __init__(self, loop: LiveLoop) -> None:
        super().__init__(loop)
        loop.workspace.on_drag(self._pressed)
        loop.events.entry.connect(self._stop_filling)

    @command
    def set_fills(self, fills: bool) -> None:
        value = self._loop.paintable().strokes.selected_label if self.brush is None else self.brush
        self.fills = fills
        self.paint(value)

    @command
    def fill_superpixel(self, position: tuple[float, ...]) -> None:
        """Give the chosen class to the superpixel at a position in the world."""
        entry = self._loop.paintable()
        outcome = self._loop.outcome
        if outcome is None:
            raise InputError("The superpixels are not ready; click again once the image has been read.")
        point = pixel_at(self.viewer, entry.strokes, position)[-outcome.image.ndim :]
        times = [entry.time] * ("T" in entry.axes)
        value = entry.strokes.selected_label

        def find() -> tuple[Pixels, int]:
            pixels = region_at(outcome.model.superpixels(outcome.prepared), point)
            return (*(np.full(len(pixels[0]), time) for time in times), *pixels), value

        self._write(entry.strokes, find)

    def _pressed(self, event: Any) -> Iterator[None]:
        is_filling = self.brush is not None and self._loop.chosen().strokes.mode == "pan_zoom"
        position = yield from click_position(event)
        if is_filling and position is not None and self.viewer.dims.ndisplay == 2:
            self.fill_superpixel(position)

    def _stop_filling(self) -> None:
        self.fills = False  # another image starts with the brush
