"""The optional layers that explain a result, and the charges under the pointer."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from napari import layers
from napari.utils import Colormap
from psygnal import Signal

from ..._progress import Progress
from ...crf.result import Result
from ...image import Array
from ...uncertainty import where_to_paint
from .._jobs import command
from .._painting.open_entry import OpenEntry
from .._view import pixel_at
from .live import LiveLoop

POTENTIALS = ("local", "smooth", "contrast", "interest")
PROBABILITY = "probability"
INTEREST_REGIONS = "interest regions"
PAINT_NEXT = "paint next"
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


@dataclass(frozen=True)
class Charges:
    """What each potential charged each superpixel for being background (column 0) and object (column 1)."""

    regions: Array
    costs: dict[str, Array]

    def at(self, pixel: tuple[int, ...]) -> dict[str, Array]:
        """The two costs of the superpixel at `pixel` by potential, then their "total". Empty outside the image."""
        if not all(0 <= at < size for at, size in zip(pixel, self.regions.shape, strict=True)):
            return {}
        charged = {name: costs[self.regions[pixel]] for name, costs in self.costs.items()}
        return charged | {"total": np.sum(list(charged.values()), axis=0)}

    def pull(self, potential: str) -> Array:
        """At each pixel, the cost of background minus the cost of object: above 0 the potential favours object."""
        costs = self.costs[potential]
        return (costs[:, 0] - costs[:, 1]).astype(np.float32)[self.regions]


def explain(result: Result, value: int, roles: Collection[str], progress: Progress) -> tuple[Charges, dict[str, Array]]:
    """The charges for the object class `value`, and the data of a layer for each of `roles`."""
    explanation = result.explanation
    charges = Charges(explanation.regions, explanation.costs(value))
    others = {
        PROBABILITY: lambda: result.probability,
        INTEREST_REGIONS: lambda: explanation.interest_regions(value)[explanation.regions],
        PAINT_NEXT: lambda: where_to_paint(result),
    }
    pictures = {}
    for done, role in enumerate(roles):
        progress(done / len(roles), "Explaining")
        pictures[role] = charges.pull(role) if role in POTENTIALS else others[role]()
    return charges, pictures


class Explainer:
    """Keeps the chosen explanations in step with the result."""

    pointer_moved = Signal()
    """`hovered` has changed, and nothing else."""

    def __init__(self, loop: LiveLoop) -> None:
        self.roles: tuple[str, ...] = ()
        self._loop = loop
        self.jobs = loop.jobs
        self._value: int | None = None
        self._is_hovering = False
        self._charges: Charges | None = None
        self._entry: OpenEntry | None = None
        self._shown: set[str] = set()
        loop.events.result.connect(self._update)
        loop.events.entry.connect(self._clear)
        loop.workspace.closing.connect(self._clear)
        loop.workspace.watch("pointer", [(loop.viewer.cursor.events.position, self._pointer_moved)])

    @property
    def value(self) -> int | None:
        """The object class whose cut is explained."""
        outcome = self._loop.outcome
        if outcome is None:
            return None
        return self._value if self._value in outcome.model.object_classes else outcome.model.object_classes[0]

    @property
    def hovered(self) -> dict[str, Array]:
        """`Charges.at` the pointer. Empty in the 3D view, where the pointer is on a line and not on a pixel."""
        viewer = self._loop.viewer
        entry = self._loop.entry
        charges = self._charges
        if charges is None or entry is None or entry.image is None or viewer.dims.ndisplay == 3:
            return {}
        position = list(viewer.dims.point)  # the pointer's own slice is stale after a step with the keyboard
        for axis in viewer.dims.displayed:
            if viewer.dims.ndim - axis <= len(viewer.cursor.position):
                position[axis] = viewer.cursor.position[axis - viewer.dims.ndim]
        pixel = pixel_at(viewer, entry.image, position)[-charges.regions.ndim :]
        return charges.at(tuple(round(at) for at in pixel))

    @command
    def show(self, role: str, shown: bool) -> None:
        """Add or remove the layer for a potential, `PROBABILITY`, `INTEREST_REGIONS` or `PAINT_NEXT`."""
        self.roles = tuple(other for other in self.roles if other != role) + (role,) * shown
        self._remove(self._shown - set(self.roles))
        self._update()

    @command
    def set_class(self, value: int) -> None:
        self._value = value
        self._update()

    def set_hovering(self, hovering: bool) -> None:
        """Whether anyone is looking at `hovered`. While nobody is, painting does not pay for it."""
        self._is_hovering = hovering
        if hovering and self._charges is None:
            self._update()

    def _update(self) -> None:
        outcome = self._loop.outcome
        value = self.value
        self.jobs.drop(_LANE)
        self._charges = None
        if outcome is None or value is None:
            return
        if outcome.result is None:
            self._clear()
        elif self.roles or self._is_hovering:
            self.jobs.run(_LANE, partial(explain, outcome.result, value, self.roles), self._receive)

    def _receive(self, answer: tuple[Charges, dict[str, Array]]) -> None:
        self._charges, pictures = answer
        self._entry = entry = self._loop.entry
        assert entry is not None  # leaving an image drops the job
        deleted = {role for role in self._shown if not entry.layers.is_shown(role)}
        self.roles = tuple(role for role in self.roles if role not in deleted)
        self._remove(deleted)
        if PAINT_NEXT in self._shown and set(self.roles) - self._shown:
            entry.layers.remove(PAINT_NEXT)  # a new layer would cover the rings, so they are made again, last
        for role in sorted(self.roles, key=lambda role: role == PAINT_NEXT):
            self._shown.add(role)
            if role == PAINT_NEXT:
                _show_rings(entry, pictures[role], max(self._charges.regions.shape[-2:]) / 20)
            else:
                entry.layers.show(role, pictures[role], **_STYLES[role])

    def _pointer_moved(self) -> None:
        if self._is_hovering and self._charges is not None:
            self.pointer_moved.emit()

    def _clear(self) -> None:
        self._remove(set(self._shown))
        self._entry = None

    def _remove(self, roles: set[str]) -> None:
        for role in roles:
            assert self._entry is not None
            self._entry.layers.remove(role)
        self._shown -= roles


def _show_rings(entry: OpenEntry, places: Array, size: float) -> None:
    layer = entry.layers.place(PAINT_NEXT, places.shape[1], partial(layers.Points, places, size=size, **_RING))
    if not np.array_equal(layer.data, places):
        layer.data = places
        layer.selected_data = set()
    layer.editable = False
