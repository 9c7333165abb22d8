"""Taking the colour off the objects, so that the image shows inside their outlines."""

from typing import Any

from napari import layers

from .class_fill import CLASSES
from .live import LiveLoop
from .objects import SELECTION
from .proofreading import GESTURE_COLOURS, LOCKED

_UNTINTED: dict[str, tuple[str, Any]] = {
    "mask": ("opacity", 0.0),
    "objects": ("opacity", 0.0),
    CLASSES: ("opacity", 0.0),
    LOCKED: ("colormap", GESTURE_COLOURS),
    SELECTION: ("opacity", 0.4),
}
"""For each role, the property of its layer that takes the tint away, and its value. A selection stays, but faint."""


class Tints:
    """It changes only how layers look, so the tools go on working and no result is computed."""

    def __init__(self, loop: LiveLoop) -> None:
        self._loop = loop
        self.jobs = loop.jobs
        self.are_shown = True
        self._looks: dict[layers.Layer, tuple[str, Any]] = {}
        loop.workspace.layers_changed.connect(self._follow_soon)
        loop.events.entry.connect(self._restore)
        loop.events.entry.connect(self._follow_soon)
        loop.workspace.closing.connect(self._restore)

    def show(self, shown: bool) -> None:
        self.are_shown = shown
        self._follow()
        self.jobs.changed.emit()

    def toggle(self) -> None:
        self.show(not self.are_shown)

    def _follow_soon(self) -> None:
        if not self.are_shown:
            self.jobs.soon(self._follow)

    def _follow(self) -> None:
        if self.are_shown or self._loop.entry is None:
            self._restore()
            return
        for role, (name, value) in _UNTINTED.items():
            layer = self._loop.entry.layers.get(role)
            if layer is not None and layer not in self._looks:
                self._looks[layer] = name, getattr(layer, name)
                setattr(layer, name, value)

    def _restore(self) -> None:
        while self._looks:
            layer, (name, value) = self._looks.popitem()
            setattr(layer, name, value)
