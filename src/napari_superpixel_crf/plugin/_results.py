"""The layers that a dock makes for an image, and how they look."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from napari import layers
from napari.components import LayerList

from ..image import Array
from ..labels import DEFAULT_CLASSES, OBJECT_COLOUR, PaintClass
from ._source import geometry

WAITING = " (none yet)"
MAP_OPACITY = 0.4
_makers: WeakKeyDictionary[layers.Layer, str] = WeakKeyDictionary()  # not in metadata, which a user's copy would share


def made_by(layer: layers.Layer) -> str | None:
    """The name of the dock that owns this layer, or None if it is the user's."""
    return _makers.get(layer)


def label_colours(by_value: dict[int, str]) -> list[str]:
    """Each value's colour, white if it has none. Given a dict, napari would first compile code for two seconds."""
    return ["transparent", *(by_value.get(value, "white") for value in range(1, max([255, *by_value]) + 1))]


def stroke_colours(classes: Iterable[PaintClass]) -> list[str]:
    return label_colours({kind.value: kind.colour for kind in classes})


STYLES: dict[str, dict[str, Any]] = {
    "mask": {"colormap": label_colours({1: OBJECT_COLOUR}), "opacity": 0.35},
    "classes": {"opacity": 0.35},
    "surfaces": {"opacity": 1.0, "blending": "translucent_no_depth", "iso_gradient_mode": "smooth"},
    "objects": {"opacity": 0.3, "visible": False},
    "superpixels": {"colormap": label_colours({1: "#909090"}), "opacity": 0.6},
    "outlines": {"face_color": "transparent", "edge_color": OBJECT_COLOUR, "edge_width": 1, "opacity": 1.0},
    "strokes": {"colormap": stroke_colours(DEFAULT_CLASSES), "opacity": 0.8},
}
"""The arguments for each role's layer, from the bottom of the stack to the top. Other roles go above the objects."""


class ResultLayers:
    """Owns an image's layers by role, also while they are out of the viewer. It never changes the selection."""

    def __init__(
        self, stack: LayerList, maker: str, name: str, image: layers.Image | None = None, prefix: str = ""
    ) -> None:
        self.name = name
        self.image = image
        self._by_role: dict[str, layers.Layer] = {}
        self._stack = stack
        self._maker = maker
        self._prefix = prefix
        self._hidden: list[layers.Layer] = []
        self._visible: dict[str, bool] = {}
        self._blank: WeakSet[layers.Layer] = WeakSet()
        self._colours: WeakKeyDictionary[layers.Layer, list[str]] = WeakKeyDictionary()

    def __getitem__(self, role: str) -> layers.Layer:
        return self._by_role[role]

    def __setitem__(self, role: str, layer: layers.Layer) -> None:
        self._by_role[role] = layer
        _makers[layer] = self._maker

    def __contains__(self, role: str) -> bool:
        return role in self._by_role

    @property
    def roles(self) -> set[str]:
        return set(self._by_role)

    def title(self, role: str, name: str | None = None) -> str:
        """The name of the role's layer, for this image or one of another `name`."""
        return f"{name or self.name} {self._prefix}{role}"

    def get(self, role: str) -> layers.Layer | None:
        return self._by_role.get(role)

    def is_shown(self, role: str) -> bool:
        """Whether the role's layer is in the viewer."""
        return role in self and self[role] in self._stack

    def in_sight(self, role: str) -> layers.Layer | None:
        """The role's layer, if it is in the viewer, visible and not blank."""
        return self[role] if self.is_shown(role) and self[role].visible and self[role] not in self._blank else None

    def show(self, role: str, picture: Array, kind: type[layers.Layer] = layers.Labels, **style: Any) -> layers.Layer:
        """Create the Labels or Image layer `<name> <role>` with this style, or update its pixels in place."""
        layer = self.place(role, picture.ndim, lambda **common: kind(picture, **common, **style))
        if layer.data is not picture and not np.array_equal(layer.data, picture):
            layer.data = picture
        layer.editable = False  # the next update would overwrite any edit
        self._blank.discard(layer)
        if "colormap" in style:
            self._colours.setdefault(layer, style["colormap"])
        return layer

    def recolour(self, role: str, colours: list[str]) -> None:
        """Give the role's Labels layer these colours, unless it was given them last: napari would slice it again."""
        if self.is_shown(role) and self._colours.get(self[role], STYLES.get(role, {}).get("colormap")) != colours:
            self[role].colormap = self._colours[self[role]] = colours

    def blank(self, *roles: str) -> None:
        """Empty and hide these roles' layers. To remove one, napari would collect all garbage."""
        for role in filter(self.is_shown, roles):
            self[role].visible = False
            self._blank.add(self.show(role, np.zeros(self[role].data.shape, self[role].data.dtype)))

    def remove(self, role: str) -> None:
        if self.is_shown(role):
            self._stack.remove(self[role])
        self.disown(role)

    def disown(self, role: str) -> None:
        """Leave the role's layer to the user."""
        if (layer := self._by_role.pop(role, None)) is not None:
            _makers.pop(layer, None)
            self._hidden = [other for other in self._hidden if other is not layer]

    def place(self, role: str, ndim: int, make: Callable[..., layers.Layer]) -> layers.Layer:
        """The role's layer in the viewer. If there is none, `make` is given its name, geometry and style."""
        assert self.image is not None
        if not self.is_shown(role) or self[role].ndim != ndim:
            self.remove(role)
            self[role] = make(name=self.title(role), **geometry(self.image, ndim), **STYLES.get(role, {}))
            set_visible(self[role], self._visible.pop(role, self[role].visible))
            self.insert(role)
        return self[role]

    def insert(self, role: str) -> None:
        """Add the role's layer below those that should cover it, and leave the selection, and so the brush, alone."""
        if self.is_shown(role):
            return
        covering = list(STYLES)[list(STYLES).index(role if role in STYLES else "objects") + 1 :]
        positions = [self._stack.index(self[other]) for other in covering if self.is_shown(other)]
        selected = list(self._stack.selection)
        self._stack.insert(min(positions, default=len(self._stack)), self[role])
        self._stack.selection = selected

    def follow_image(self) -> None:
        """Give the layers the image's geometry, and its name unless the user has named them."""
        assert self.image is not None
        for role, layer in self._by_role.items():
            if layer.name.removesuffix(WAITING) == self.title(role):
                layer.name = self.image.name + layer.name.removeprefix(self.name)
            if layer.ndim <= self.image.ndim:
                wanted = geometry(self.image, layer.ndim)
                for key, value in geometry(layer).items():
                    if not np.array_equal(value, wanted[key]):
                        setattr(layer, key, wanted[key])
        self.name = self.image.name

    def visibility(self) -> dict[str, bool]:
        return {role: self[role].visible for role in self._by_role if self.is_shown(role)}

    def restore_visibility(self, visible: Mapping[str, bool]) -> None:
        """Also for layers that are yet to be made."""
        self._visible = {role: own for role, own in visible.items() if not self.is_shown(role)}
        self._hidden = [layer for layer in self._hidden if layer not in map(self.get, visible)]
        for role in filter(self.is_shown, visible):
            set_visible(self[role], visible[role])

    def hide(self) -> None:
        """Get out of the way of another image."""
        self._hidden = [layer for layer in self._by_role.values() if layer.visible]
        for layer in self._hidden:
            layer.visible = False

    def reveal(self, images: list[layers.Image]) -> None:
        """Undo `hide`, and rise with these images above any other that would cover them."""
        for layer in (images[0], *self._hidden):
            layer.visible = True
        self._hidden = []
        own = [*images, *(layer for layer in self._stack if layer in self._by_role.values())]
        above = [layer for layer in list(self._stack)[self._stack.index(images[0]) :] if layer not in own]
        if any(isinstance(layer, layers.Image) and layer.visible and layer.blending != "additive" for layer in above):
            for layer in own:
                self._stack.move(self._stack.index(layer), len(self._stack))


def set_visible(layer: layers.Layer, visible: bool) -> None:
    """Told to show when it already does, a layer would be sliced again and put down its brush."""
    if layer.visible != visible:
        layer.visible = visible
