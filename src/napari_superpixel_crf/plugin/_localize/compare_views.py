"""A comparison in the viewer, as a difference layer or as linked panes, and the way back to the user's own view."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from napari import layers
from napari.components import LayerList, ViewerModel

from ...comparison import Map
from ...crf.result import Result
from ...image import Array
from ...labels import MAX_CLASS
from ...objects._outlines import border_pixels
from .._painting.open_entry import OpenEntry
from .._results import label_colours, set_visible
from .class_colours import brightness, classes_by_id, clear_on
from .class_fill import CLASSES
from .proofreading import LOCKED
from .surfaces import SURFACES

_CAMERA = {"center", "zoom", "angles"}
_LOOK = ("colormap", "contrast_limits", "gamma", "opacity", "blending", "rendering")
_FILL_OPACITY = "48"
_SWEPT_AT_ONCE = 5


class Pane(NamedTuple):
    """What one variant shows."""

    caption: str
    picture: Array
    """The class in each object, and `MAX_CLASS` more on its border. So outlines cost no layer and no napari contour."""


def outlined(result: Result, values: tuple[int, ...]) -> Array:
    """A `Pane.picture`."""
    return classes_by_id(result, values)[result.objects] + border_pixels(result.objects) * np.uint8(MAX_CLASS)


class ComparisonView:
    """Remembers the viewer as it is, for `close` to put back."""

    def __init__(self, viewer: ViewerModel, entry: OpenEntry) -> None:
        self.entry = entry
        self._viewer = viewer
        self._stack = viewer.layers
        self._roles: set[str] = set()
        self._camera = viewer.scene.camera.model_dump(include=_CAMERA)
        self._grid = viewer.canvas.grid.model_dump()
        self._order = list(self._stack)
        self._visible = {layer: layer.visible for layer in self._stack}
        self._modes = {layer: layer.mode for layer in self._stack.selection}

    def tidy(self) -> bool:
        """Take in layers that have come or gone. False if the user has deleted one that the view needs."""
        return all(self.entry.layers.is_shown(role) for role in self._roles)

    def close(self) -> None:
        """Put the user's view back. The view's own layers are only hidden, and wait for `sweep`."""
        stack = self._stack
        self._viewer.canvas.grid.enabled = False  # first, or each change below would lay the panes out again
        for role in filter(self.entry.layers.is_shown, self._roles):
            set_visible(self.entry.layers[role], False)
        known = iter([layer for layer in self._order if layer in stack])
        _reorder(stack, [next(known) if layer in self._order else layer for layer in stack])
        for layer, visible in self._visible.items():
            set_visible(layer, visible)
        self._viewer.canvas.grid.update(self._grid)
        _select(stack, self._modes)
        self._viewer.scene.camera.update(self._camera)

    def sweep(self) -> Iterator[None]:
        """Remove a few of the view's layers at each step. napari collects all garbage after each batch."""
        while self._roles:
            with self._stack.batched_update():
                for role in sorted(self._roles)[:_SWEPT_AT_ONCE]:
                    self._roles.remove(role)
                    self.entry.layers.remove(role)
            yield

    def _hide_results(self) -> None:
        for role in filter(self.entry.layers.is_shown, ("mask", CLASSES, SURFACES, "objects", "outlines", LOCKED)):
            self._hide(self.entry.layers[role])

    def _hide(self, layer: layers.Layer) -> None:
        if layer.visible:
            self._visible.setdefault(layer, True)
            layer.visible = False


class DifferenceView(ComparisonView):
    """One layer of the variants' difference or of their errors, in place of the mask."""

    def __init__(self, viewer: ViewerModel, entry: OpenEntry) -> None:
        super().__init__(viewer, entry)
        self._roles = {"difference"}

    def show(self, shown: Map) -> None:
        colormap = label_colours(shown.colours)
        self.entry.layers.show("difference", shown.picture, colormap=colormap, opacity=0.9)
        self.entry.layers.recolour("difference", colormap)
        self.tidy()

    def tidy(self) -> bool:
        self._hide_results()
        return super().tidy()


class PanesView(ComparisonView):
    """A pane of napari's grid for each variant.

    A layer sits in one pane only. So the first pane has the user's own images and strokes, and the others copies.
    """

    def __init__(self, viewer: ViewerModel, entry: OpenEntry, images: Sequence[layers.Image]) -> None:
        super().__init__(viewer, entry)
        self._images = _in_sight(images) or [entry.image]
        self._panes: list[list[layers.Layer]] = []
        self._is_laid_out = False
        self._copies: dict[str, tuple[layers.Image, layers.Image]] = {}
        for image in self._images:
            for name in _LOOK:
                image.events[name].connect(self._match_images)

    def show(self, panes: dict[str, Pane], colours: dict[int, str]) -> Iterator[None]:
        """In steps, as napari is slow to add a layer and to draw it first. A later call takes up what is left."""
        if not self._panes:
            self._hide_results()  # or each step would draw them again
        yield from self._fill(panes, colours)
        if self._is_laid_out:
            return
        self.tidy()
        yield
        # A negative stride counts from the top of the stack, so the hidden layers below need no padding.
        self._viewer.canvas.grid.update({"stride": -len(self._panes[0]), "shape": (-1, -1), "spacing": 6})
        self._viewer.canvas.grid.enabled = True
        for pane in self._panes:
            for layer in pane:
                set_visible(layer, True)
            yield
        self._viewer.scene.camera.zoom = self._camera["zoom"] / 2  # a pane is half as wide as the canvas
        self._is_laid_out = True

    def _fill(self, panes: dict[str, Pane], colours: dict[int, str]) -> Iterator[None]:
        """New layers are hidden, and each is a step."""
        ground = brightness(self._images[0])
        borders = {value + MAX_CLASS: clear_on(colour, ground) for value, colour in colours.items()}
        colormap = label_colours({value: colour + _FILL_OPACITY for value, colour in colours.items()} | borders)
        filled: list[list[layers.Layer]] = []
        for variant, pane in panes.items():
            self._roles.add(variant)
            mask = self.entry.layers.show(variant, pane.picture, colormap=colormap, opacity=1.0, visible=False)
            self.entry.layers.recolour(variant, colormap)
            mask.name = pane.caption
            mask.name_overlay.update({"visible": True, "color": "white", "box": True, "box_color": "black"})
            if not self._panes:
                yield
            others = [] if filled else [*self._images, self.entry.strokes]
            for copy in self._copy(variant) if filled else ():
                others.append(copy)
                if not self._panes:
                    yield
            *images, strokes = others
            filled.append([*images, mask, strokes])
        self._panes = filled
        self._match_images()

    def tidy(self) -> bool:
        if not self._panes:  # they are still being made
            return all(layer in self._stack for layer in (*self._images, self.entry.strokes))
        own = [layer for pane in reversed(self._panes) for layer in pane]
        if not all(layer in self._stack for layer in own):
            return False
        others = [layer for layer in self._stack if layer not in own]
        for layer in others:
            self._hide(layer)
        _reorder(self._stack, others + own)
        return True

    def close(self) -> None:
        for image in self._images:
            for name in _LOOK:
                image.events[name].disconnect(self._match_images)
        super().close()

    def _copy(self, variant: str) -> Iterator[layers.Layer]:
        for number, image in enumerate(self._images, start=1):
            self._roles.add(role := f"{variant} image {number}")
            make = partial(
                layers.Image,
                image.data,
                rgb=image.rgb,
                multiscale=image.multiscale,
                contrast_limits=image.contrast_limits,
                visible=False,
            )
            copy = self.entry.layers.place(role, image.ndim, make)
            if copy.data is not image.data and not image.multiscale:
                copy.data = image.data
            self._copies[role] = image, copy
            yield copy
        self._roles.add(role := f"{variant} painted")
        strokes = self.entry.strokes
        painted = self.entry.read_strokes()
        assert painted is not None
        yield self.entry.layers.show(role, painted, colormap=strokes.colormap, opacity=strokes.opacity, visible=False)

    def _match_images(self) -> None:
        for image, copy in self._copies.values():
            for name in _LOOK:
                if getattr(copy, name) != getattr(image, name):
                    setattr(copy, name, getattr(image, name))


def _in_sight(images: Sequence[layers.Image]) -> list[layers.Image]:
    """The visible images, from the top one that covers the rest upwards."""
    visible = [image for image in images if image.visible]
    covering = [index for index, image in enumerate(visible) if image.blending != "additive"]
    return visible[max(covering, default=0) :]


def _reorder(stack: LayerList, order: list[layers.Layer]) -> None:
    if list(stack) != order:
        modes = {layer: layer.mode for layer in stack.selection}
        for position, layer in enumerate(order):  # move_multiple fails on indices that are not in order
            if stack[position] is not layer:
                stack.move(stack.index(layer), position)
        _select(stack, modes)


def _select(stack: LayerList, modes: dict[layers.Layer, str]) -> None:
    stack.selection = [layer for layer in modes if layer in stack]
    for layer, mode in modes.items():
        layer.mode = mode
