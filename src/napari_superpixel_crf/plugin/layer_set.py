"""The layers that the dock has made for one image."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari import layers
from napari.components import LayerList

from ..image import Array
from .conversion import geometry
from .palette import STYLES

WAITING = " (none yet)"


class LayerSet:
    """Owns layers by role, and keeps them when they are taken out of the viewer. It never changes the selection."""

    def __init__(self, stack: LayerList, name: str) -> None:
        self.name = name
        self.image: layers.Image | None = None
        self.layers: dict[str, layers.Layer] = {}
        self._stack = stack
        self._hidden: list[layers.Layer] = []

    def is_shown(self, role: str) -> bool:
        return role in self.layers and self.layers[role] in self._stack

    def show(self, role: str, picture: Array, kind: type[layers.Layer] = layers.Labels, **style: Any) -> layers.Layer:
        """Create the Labels or Image layer `<name> <role>` with this style, or update its pixels in place."""
        layer = self.place(role, picture.ndim, lambda **common: kind(picture, **common, **style))
        if layer.data is not picture and not np.array_equal(layer.data, picture):
            layer.data = picture
        layer.editable = False  # the next update would overwrite any edit
        return layer

    def remove(self, role: str) -> None:
        if self.is_shown(role):
            self._stack.remove(self.layers[role])
        self.layers.pop(role, None)

    def place(self, role: str, ndim: int, make: Callable[..., layers.Layer]) -> layers.Layer:
        """The role's layer in the viewer. If there is none, `make` is given its name, geometry and style."""
        assert self.image is not None
        if not self.is_shown(role) or self.layers[role].ndim != ndim:
            self.remove(role)
            self.layers[role] = make(name=f"{self.name} {role}", **geometry(self.image, ndim), **STYLES.get(role, {}))
            self.insert(role)
        return self.layers[role]

    def insert(self, role: str) -> None:
        """Add the role's layer below those that should cover it, and leave the selection, and so the brush, alone."""
        if self.is_shown(role):
            return
        covering = list(STYLES)[list(STYLES).index(role if role in STYLES else "objects") + 1 :]
        positions = [self._stack.index(self.layers[other]) for other in covering if self.is_shown(other)]
        selected = list(self._stack.selection)
        self._stack.insert(min(positions, default=len(self._stack)), self.layers[role])
        self._stack.selection = selected

    def follow_image(self) -> None:
        """Give the layers the image's geometry, and its name unless the user has named them."""
        assert self.image is not None
        for role, layer in self.layers.items():
            if layer.name.removesuffix(WAITING) == f"{self.name} {role}":
                layer.name = self.image.name + layer.name.removeprefix(self.name)
            if layer.ndim <= self.image.ndim:
                wanted = geometry(self.image, layer.ndim)
                for key, value in geometry(layer).items():
                    if not np.array_equal(value, wanted[key]):
                        setattr(layer, key, wanted[key])
        self.name = self.image.name

    def hide(self) -> None:
        """Get out of the way of another image."""
        self._hidden = [layer for layer in self.layers.values() if layer.visible]
        for layer in self._hidden:
            layer.visible = False

    def reveal(self, images: list[layers.Image]) -> None:
        """Undo `hide`, and rise with these images above any other that would cover them."""
        for layer in (images[0], *self._hidden):
            layer.visible = True
        self._hidden = []
        own = [*images, *(layer for layer in self._stack if layer in self.layers.values())]
        above = [layer for layer in list(self._stack)[self._stack.index(images[0]) :] if layer not in own]
        if any(isinstance(layer, layers.Image) and layer.visible and layer.blending != "additive" for layer in above):
            for layer in own:
                self._stack.move(self._stack.index(layer), len(self._stack))
