"""The keys for proofreading."""

from functools import partial

from app_model.types import KeyBinding
from napari.utils.key_bindings import coerce_keybinding

from .._painting.keys import Action, Keys
from .clicking import Clicking
from .live import LiveLoop
from .proofreading import LOCKED, Proofreading, Tool
from .review import Review
from .tints import Tints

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
TINT_KEY = "T"


class ProofreadingKeys(Keys):
    def __init__(
        self, loop: LiveLoop, proofreading: Proofreading, review: Review, clicking: Clicking, tints: Tints
    ) -> None:
        self._pending = {coerce_keybinding("Enter"): clicking.accept, coerce_keybinding("Escape"): clicking.discard}
        tools = {key: partial(proofreading.take_tool, tool) for tool, key in TOOL_KEYS.items()}

        def yes() -> None:
            (clicking.accept if clicking.is_pending else review.accept_and_next)()

        letters: dict[str, Action] = {**tools, NEXT_KEY: review.next, YES_KEY: yes, TINT_KEY: tints.toggle}
        super().__init__(loop, clicking.undo, proofreading.redo, letters)

    def _keys_on(self, role: str) -> dict[KeyBinding, Action]:
        """On any other layer, Enter and Escape belong to napari's polygon."""
        return super()._keys_on(role) | (self._pending if role == LOCKED else {})
