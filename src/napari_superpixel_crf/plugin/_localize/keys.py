"""The keys for proofreading, undo and redo."""

from collections.abc import Callable
from functools import partial
from typing import Any

from app_model.types import KeyBinding, KeyCode, KeyMod
from napari.utils.key_bindings import coerce_keybinding

from .clicking import Clicking
from .live import LiveLoop
from .proofreading import LOCKED, Proofreading, Tool
from .review import Review

TOOL_KEYS: dict[Tool, str] = {
    "accept": "A",
    "delete": "D",
    "cut": "C",
    "merge": "J",
    "draw": "W",
    "unlock": "U",
    "click": "K",
}
NEXT_KEY = "N"
YES_KEY = "Y"
_UNDO = KeyBinding.validate(KeyMod.CtrlCmd | KeyCode.KeyZ)
_REDO = KeyBinding.validate(KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ)


class Keys:
    """Bound to the viewer until the dock closes. A key that is taken there already is left alone."""

    def __init__(self, loop: LiveLoop, proofreading: Proofreading, review: Review, clicking: Clicking) -> None:
        self._loop = loop
        self._history = {_UNDO: clicking.undo, _REDO: proofreading.redo}
        self._pending = {coerce_keybinding("Enter"): clicking.accept, coerce_keybinding("Escape"): clicking.discard}
        self._bound: list[tuple[Any, KeyBinding]] = []
        self._on_layers: list[tuple[Any, KeyBinding]] = []
        tools = {key: partial(proofreading.take_tool, tool) for tool, key in TOOL_KEYS.items()}

        def yes() -> None:
            (clicking.accept if clicking.is_pending else review.accept_and_next)()

        letters: dict[str, Callable[[], None]] = {**tools, NEXT_KEY: review.next, YES_KEY: yes}
        for key, action in (*letters.items(), *self._history.items()):
            _bind(self._bound, loop.viewer, coerce_keybinding(key), action)
        loop.workspace.watch("keys", [(loop.viewer.layers.selection.events.active, self._follow_layer)])
        loop.events.strokes.connect(self._follow_layer)
        loop.workspace.closing.connect(self._close)

    def _follow_layer(self) -> None:
        """A Labels layer has an undo of its own, which would come before the viewer's."""
        _unbind(self._on_layers)
        entry = self._loop.entry
        active = self._loop.viewer.layers.selection.active
        if entry is not None and active is not None and active in map(entry.layers.get, entry.layers.roles):
            # On any other layer, Enter and Escape belong to napari's polygon.
            keys = self._history | (self._pending if active is entry.layers.get(LOCKED) else {})
            for key, action in keys.items():
                _bind(self._on_layers, active, key, action)

    def _close(self) -> None:
        _unbind(self._on_layers)
        _unbind(self._bound)


def _bind(bound: list[tuple[Any, KeyBinding]], owner: Any, key: KeyBinding, action: Callable[[], None]) -> None:
    if key not in owner.keymap:
        owner.bind_key(key, lambda _: action())
        bound.append((owner, key))


def _unbind(bound: list[tuple[Any, KeyBinding]]) -> None:
    while bound:
        owner, key = bound.pop()
        owner.keymap.pop(key, None)
