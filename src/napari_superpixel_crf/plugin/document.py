"""An image layer with its strokes and result layers."""

import re
from typing import Any

import numpy as np
from napari import layers
from napari.components import LayerList

from ..annotation import OBJECT
from ..errors import InputError
from ..image import Array
from ..objects.outlines import Outlines
from .conversion import geometry, spatial_shape
from .palette import STYLES


class Document:
    """Owns the layers that belong to one image, by role. It keeps them when they are taken out of the viewer."""

    def __init__(self, image: layers.Image, stack: LayerList) -> None:
        self.image = image
        self.layers: dict[str, layers.Layer] = {}
        self._stack = stack
        self._name = image.name
        self._hidden: list[layers.Layer] = []
        self._snapshot: Array | None = None

    @property
    def strokes(self) -> layers.Labels:
        return self.layers["strokes"]

    @property
    def brush(self) -> int | None:
        """The value that a drag would paint, which is 0 for the eraser, or None if it would paint no strokes."""
        strokes = self.layers.get("strokes")
        if strokes is None or strokes is not self._stack.selection.active:
            return None
        return {"erase": 0, "pan_zoom": None, "transform": None, "pick": None}.get(strokes.mode, strokes.selected_label)

    @property
    def file_stem(self) -> str:
        """The image's name, made safe as the start of a file name."""
        return re.sub(r"[^\w\-. ]", "_", self.image.name).strip(". ")

    def find_strokes(self) -> None:
        """Make sure of a strokes layer: the one in use, else the viewer's layer of that name, else a new one."""
        shape, name = spatial_shape(self.image), f"{self.image.name} strokes"
        own = self.layers.get("strokes")
        fits = own is not None and own.data.shape == shape
        if fits and own in self._stack:
            return
        if name in self._stack and isinstance(found := self._stack[name], layers.Labels):
            if found.data.shape != shape:
                raise InputError(
                    f"{name} has shape {found.data.shape} and the image {shape}; rename that layer to start afresh."
                )
            self.layers["strokes"] = found
            found.colormap = STYLES["strokes"]["colormap"]
            self.follow_image()
        elif fits:
            return
        else:
            self.layers.pop("strokes", None)
            self._place("strokes", layers.Labels, np.zeros(shape, np.uint8))
        self.strokes.selected_label = OBJECT
        self.strokes.brush_size = min(max(4, round(max(shape[-2:]) / 150)), 10)
        self.take_brush()

    def take_brush(self, mode: str = "paint") -> None:
        """Make the strokes the active layer, bringing them back if they were deleted."""
        self._insert("strokes")
        self.strokes.visible = True
        self._stack.selection.active = self.strokes
        self.strokes.mode = mode

    def read_strokes(self) -> Array:
        """A copy of the strokes, which is the same array for as long as they stay the same."""
        if self._snapshot is None or not np.array_equal(self._snapshot, self.strokes.data):
            self._snapshot = np.array(self.strokes.data)
        return self._snapshot

    def follow_image(self) -> None:
        """Give the layers the image's geometry, and its name unless the user has named them."""
        wanted = geometry(self.image)
        for role, layer in self.layers.items():
            if layer.name == f"{self._name} {role}":
                layer.name = f"{self.image.name} {role}"
            if layer.ndim == self.image.ndim:
                for key, value in geometry(layer).items():
                    if not np.array_equal(value, wanted[key]):
                        setattr(layer, key, wanted[key])
        self._name = self.image.name

    def show_pictures(self, pictures: dict[str, Array]) -> None:
        """Update the result layers in place. Those with no picture are emptied or, if optional, taken away."""
        was_comparing = "difference" in self.layers
        for role in ("mask", "objects", "difference", "superpixels"):
            if role in pictures:
                self._show(role, pictures[role])
            elif not self._is_shown(role):
                self.layers.pop(role, None)
            elif role in ("mask", "objects"):
                self._show(role, np.zeros(spatial_shape(self.image), self.layers[role].data.dtype))
            else:
                self._stack.remove(self.layers.pop(role))
        if ("difference" in pictures) != was_comparing and "mask" in self.layers:
            self.layers["mask"].visible = was_comparing

    def show_outlines(self, outlines: Outlines) -> None:
        if not outlines and not self._is_shown("outlines"):
            return
        layer = self._place("outlines", layers.Shapes, None, ndim=self.image.ndim)
        layer.data = []
        if outlines:
            layer.add_polygons(outlines.polygons())
        layer.features = {"object": outlines.ids}
        layer.editable = False

    def hide(self) -> None:
        """Get out of the way of another image."""
        self._hidden = [layer for layer in self.layers.values() if layer.visible]
        for layer in self._hidden:
            layer.visible = False

    def reveal(self) -> None:
        """Undo `hide`, and rise above any image that would cover this one."""
        for layer in (self.image, *self._hidden):
            layer.visible = True
        self._hidden = []
        above = list(self._stack)[self._stack.index(self.image) + 1 :]
        if any(isinstance(layer, layers.Image) and layer.visible and layer.blending != "additive" for layer in above):
            for layer in (self.image, *(self.layers[role] for role in STYLES if self._is_shown(role))):
                self._stack.move(self._stack.index(layer), len(self._stack))

    def release(self) -> None:
        """Let go of a deleted image and its deleted results, but not its strokes. Set `image` to carry on."""
        del self.image
        self._snapshot = None
        self.layers = {role: layer for role, layer in self.layers.items() if role == "strokes" or layer in self._stack}
        self._hidden = [layer for layer in self._hidden if layer in self.layers.values()]

    def _is_shown(self, role: str) -> bool:
        return role in self.layers and self.layers[role] in self._stack

    def _show(self, role: str, picture: Array) -> None:
        layer = self._place(role, layers.Labels, picture)
        if not np.array_equal(layer.data, picture):
            layer.data = picture
        layer.editable = False  # the next update would overwrite any edit

    def _place(self, role: str, kind: type[layers.Layer], data: Array | None, **arguments: Any) -> layers.Layer:
        """The role's layer in the viewer, which is made from `data` if there is none."""
        if self._is_shown(role) and self.layers[role].ndim != self.image.ndim:
            self._stack.remove(self.layers[role])
        if not self._is_shown(role):
            name = f"{self.image.name} {role}"
            self.layers[role] = kind(data, name=name, **geometry(self.image), **STYLES[role], **arguments)
            self._insert(role)
        return self.layers[role]

    def _insert(self, role: str) -> None:
        """Add the role's layer below those that should cover it, and leave the selection, and so the brush, alone."""
        if self._is_shown(role):
            return
        covering = list(STYLES)[list(STYLES).index(role) + 1 :]
        positions = [self._stack.index(self.layers[other]) for other in covering if self._is_shown(other)]
        selected = list(self._stack.selection)
        self._stack.insert(min(positions, default=len(self._stack)), self.layers[role])
        self._stack.selection = selected
