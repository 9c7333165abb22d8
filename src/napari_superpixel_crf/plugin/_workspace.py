"""A dock's hold on a viewer: its jobs, its subscriptions, the images that it may choose, and what outlives it."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import platformdirs
from napari import layers
from napari.components import ViewerModel
from napari.utils.events import Event
from psygnal import Signal

from ._jobs import Jobs
from ._results import made_by

State = TypeVar("State")
Subscription = tuple[Any, Callable[..., object]]
"""One of napari's events, and what to call."""

_kept: WeakKeyDictionary[ViewerModel, dict[object, Any]] = WeakKeyDictionary()


class Workspace:
    """Each controller makes one, and hands it to its parts."""

    layers_changed = Signal()
    """A layer has come, gone or been renamed. napari is still at it, so answer through `Jobs.soon`."""
    stacking_changed = Signal()
    """A layer has moved, or been shown or hidden."""
    closing = Signal()

    def __init__(self, viewer: ViewerModel, name: str, message: str) -> None:
        self.viewer = viewer
        self.name = name
        self.jobs = Jobs(message)
        self._is_open = True
        self._subscriptions: dict[Hashable, list[Subscription]] = {}
        self.watch("stack", [(viewer.layers.events, self._stack_changed)])  # the group passes on its layers' events

    @property
    def images(self) -> list[layers.Image]:
        """The viewer's image layers, apart from any dock's results."""
        return [layer for layer in self.viewer.layers if isinstance(layer, layers.Image) and not made_by(layer)]

    def first_choice(self, images: list[layers.Image]) -> layers.Image | None:
        """The image to work on when none is chosen: the active one, or else the top one."""
        active = self.viewer.layers.selection.active
        return active if active in images else next(reversed(images), None)

    def kept(self, key: object, make: Callable[[], State]) -> State:
        """State that belongs to the viewer, so that the next dock takes it up. It must not refer to the viewer."""
        states = _kept.setdefault(self.viewer, {})
        if key not in states:
            states[key] = make()
        return states[key]

    def watch(self, key: Hashable, subscriptions: Iterable[Subscription]) -> None:
        """Listen to these events, in place of those under this key, until the dock closes."""
        for event, callback in self._subscriptions.pop(key, []):
            event.disconnect(callback)
        self._subscriptions[key] = list(subscriptions)
        for event, callback in self._subscriptions[key]:
            event.connect(callback)

    def on_drag(self, callback: Callable[[Any], Iterator[None]]) -> None:
        """Call a generator with each press of the mouse in the canvas, as napari does, until the dock closes."""

        def dragged(_: ViewerModel, event: Any) -> Iterator[None]:
            yield from callback(event)

        self.viewer.mouse_drag_callbacks.append(dragged)
        self.closing.connect(lambda: self.viewer.mouse_drag_callbacks.remove(dragged))

    def close(self) -> None:
        """Stop following the viewer. The layers stay, and files that are being written are finished."""
        if self._is_open:  # a dock closes again when it is destroyed, by which time another may be at work
            self._is_open = False
            self.closing.emit()
            for key in list(self._subscriptions):
                self.watch(key, [])
            self.jobs.close()

    def _stack_changed(self, event: Event) -> None:
        if event.type in ("inserted", "removed", "renamed"):
            self.layers_changed.emit()
        elif event.type in ("reordered", "visible"):
            self.stacking_changed.emit()


def autosave_folder() -> Path:
    """The user's private folder for work that no file holds yet."""
    default = platformdirs.user_data_path("napari-superpixel-crf", appauthor=False) / "autosave"
    return Path(os.environ.get("SUPERPIXEL_CRF_AUTOSAVE") or default)
