"""The optional layers that explain a result, and the charges under the pointer, with no Qt."""

from functools import partial
from typing import Any

import numpy as np
from napari import layers
from napari.utils import Colormap

from ..image import Array
from .controller import Controller
from .document import Document
from .explain import INTEREST_REGIONS, PAINT_NEXT, POTENTIALS, PROBABILITY, Charges, explain
from .view import pixel_at

_LANE = "explain"
_PULL = Colormap(["#1450a0", "#000000", "#c86400"], name="background to object")
_STYLES: dict[str, dict[str, Any]] = {
    PROBABILITY: {"kind": layers.Image, "colormap": "magma", "contrast_limits": (0, 1), "opacity": 0.7},
    INTEREST_REGIONS: {"opacity": 0.6},
    **{
        name: {"kind": layers.Image, "colormap": _PULL, "contrast_limits": (-2, 2), "opacity": 0.6}
        for name in POTENTIALS
    },
}
_RING = {"face_color": "transparent", "border_color": "#ff3b3b", "border_width": 0.12}


class Explainer:
    """Keeps the chosen explanations in step with the controller's result."""

    def __init__(self, controller: Controller) -> None:
        self.roles: tuple[str, ...] = ()
        self._controller = controller
        self._value: int | None = None
        self._is_hovering = False
        self._charges: Charges | None = None
        self._document: Document | None = None
        self._shown: set[str] = set()
        controller.events.result.connect(self._update)
        controller.events.document.connect(self._clear)
        controller.events.closing.connect(self._clear)
        controller.viewer.cursor.events.position.connect(self._pointer_moved)

    @property
    def value(self) -> int | None:
        """The object class whose cut is explained."""
        outcome = self._controller.outcome
        if outcome is None:
            return None
        return self._value if self._value in outcome.model.object_classes else outcome.model.object_classes[0]

    @property
    def hovered(self) -> dict[str, Array]:
        """`Charges.at` the pointer. Empty in the 3D view, where the pointer is on a line and not on a pixel."""
        viewer, document, charges = self._controller.viewer, self._controller.document, self._charges
        if charges is None or document is None or document.image is None or viewer.dims.ndisplay == 3:
            return {}
        position = list(viewer.dims.point)  # the pointer's own slice is stale after a step with the keyboard
        for axis in viewer.dims.displayed:
            if viewer.dims.ndim - axis <= len(viewer.cursor.position):
                position[axis] = viewer.cursor.position[axis - viewer.dims.ndim]
        pixel = pixel_at(viewer, document.image, position)[-charges.regions.ndim :]
        return charges.at(tuple(round(at) for at in pixel))

    def show(self, role: str, shown: bool) -> None:
        """Add or remove the layer for a potential, `PROBABILITY`, `INTEREST_REGIONS` or `PAINT_NEXT`."""
        self.roles = tuple(other for other in self.roles if other != role) + (role,) * shown
        self._remove(self._shown - set(self.roles))
        self._update()

    def set_class(self, value: int) -> None:
        self._value = value
        self._update()

    def set_hovering(self, hovering: bool) -> None:
        """Whether anyone is looking at `hovered`. While nobody is, painting does not pay for it."""
        self._is_hovering = hovering
        if hovering and self._charges is None:
            self._update()

    def _update(self) -> None:
        controller, outcome, value = self._controller, self._controller.outcome, self.value
        controller.runner.drop(_LANE)
        self._charges = None
        if outcome is None or value is None:
            return
        if outcome.result is None:
            self._clear()
        elif self.roles or self._is_hovering:
            controller.run(_LANE, partial(explain, outcome.result, value, self.roles), self._receive)

    def _receive(self, answer: tuple[Charges, dict[str, Array]]) -> None:
        self._charges, pictures = answer
        self._document = document = self._controller.document
        assert document is not None  # leaving an image drops the job
        deleted = {role for role in self._shown if not document.is_shown(role)}
        self.roles = tuple(role for role in self.roles if role not in deleted)
        self._remove(deleted)
        if PAINT_NEXT in self._shown and set(self.roles) - self._shown:
            document.remove(PAINT_NEXT)  # a new layer would cover the rings, so they are made again, last
        for role in sorted(self.roles, key=lambda role: role == PAINT_NEXT):
            self._shown.add(role)
            if role == PAINT_NEXT:
                _show_rings(document, pictures[role], max(self._charges.regions.shape[-2:]) / 20)
            else:
                document.show(role, pictures[role], **_STYLES[role])

    def _pointer_moved(self) -> None:
        if self._is_hovering and self._charges is not None:
            self._controller.events.changed()

    def _clear(self) -> None:
        self._remove(set(self._shown))
        self._document = None

    def _remove(self, roles: set[str]) -> None:
        for role in roles:
            assert self._document is not None
            self._document.remove(role)
        self._shown -= roles


def _show_rings(document: Document, places: Array, size: float) -> None:
    layer = document.place(PAINT_NEXT, places.shape[1], partial(layers.Points, places, size=size, **_RING))
    if not np.array_equal(layer.data, places):
        layer.data = places
        layer.selected_data = set()
    layer.editable = False
