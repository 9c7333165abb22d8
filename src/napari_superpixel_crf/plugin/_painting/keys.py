"""The keys for undo and redo, and any that a dock adds."""

from collections.abc import Callable
from typing import Any

from app_model.types import KeyBinding, KeyCode, KeyMod
from napari.utils.key_bindings import coerce_keybinding

from .live import AnyLoop

Action = Callable[[], None]
_UNDO = KeyBinding.validate(KeyMod.CtrlCmd | KeyCode.KeyZ)
_REDO = KeyBinding.validate(KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ)


class Keys:
    """Bound to the viewer until the dock closes. A key that is taken there already is left alone."""

    def __init__(self, loop: AnyLoop, undo: Action, redo: Action, letters: dict[str, Action] | None = None) -> None:
        self._loop = loop
        self._history = {_UNDO: undo, _REDO: redo}
        self._bound: list[tuple[Any, KeyBinding]] = []
        self._on_layers: list[tuple[Any, KeyBinding]] = []
        for key, action in (*(letters or {}).items(), *self._history.items()):
            _bind(self._bound, loop.viewer, coerce_keybinding(key), action)
        loop.workspace.watch("keys", [(loop.viewer.layers.selection.events.active, self._follow_layer)])
        loop.events.strokes.connect(self._follow_layer)
        loop.workspace.closing.connect(self._close)

    def _keys_on(self, role: str) -> dict[KeyBinding, Action]:
        return self._history

    def _follow_layer(self) -> None:
        """A Labels layer has an undo of its own, which would come before the viewer's."""
        _unbind(self._on_layers)
        entry = self._loop.entry
        active = self._loop.viewer.layers.selection.active
        for role in entry.layers.roles if entry else ():
            if entry and entry.layers[role] is active:
                for key, action in self._keys_on(role).items():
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
