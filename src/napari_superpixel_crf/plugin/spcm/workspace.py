"""The SPCM controller's ground: the chosen image, region and collection, and the result layers."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
from napari import layers
from napari.components import ViewerModel

from ..._progress import Progress
from ...errors import InputError
from ...image import Array, Image
from ...io._image_lists import ImageList, read_image_list
from ..axes import UNUSED, in_order, readings
from ..conversion import image_loader, is_same_image
from ..layer_set import LayerSet
from ..library import Library
from ..live import DERIVED
from ..runner import Answer
from ..scheduler import Scheduler
from ..view import pixel_at
from .collection import Collection, Files, OpenLayers
from .regions import Region, region_loader

_BLANK = "blank"


class Workspace(Scheduler):
    """Commands read the layers on the caller's thread, and raise `InputError` for the caller's `reporting`.

    A closed workspace leaves its attributes with the viewer, and the next one of its class takes them up. So none but
    `viewer` may refer to the viewer, and subclasses set theirs before they call `__init__` here.
    """

    _left: ClassVar[WeakKeyDictionary[ViewerModel, dict[type, dict[str, Any]]]] = WeakKeyDictionary()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.viewer, self._is_open = viewer, True
        self.image: layers.Image | None = None
        self.region: Region | None = None
        self.files: Files | None = None
        """The collection, or None for the open image layers."""
        self.message = "Choose an image and press Describe."
        self._axes = ""
        self.file_axes: str | None = None
        self._results: dict[layers.Image, LayerSet] = {}
        vars(self).update(self._left.setdefault(viewer, {}).pop(type(self), {}))
        self._follow_layers()
        for event in self._layer_events():
            event.connect(self._layers_changed)

    @property
    def images(self) -> list[layers.Image]:
        """The viewer's image layers, apart from results. The channels of one file count once."""
        made, found = Library.of(self.viewer).layers, list[layers.Image]()
        for layer in self.viewer.layers:
            is_input = isinstance(layer, layers.Image) and layer not in made and not layer.metadata.get(DERIVED)
            if is_input and not any(is_same_image(layer, other) for other in found):
                found.append(layer)
        return found

    @property
    def regions(self) -> list[Region]:
        return [layer for layer in self.viewer.layers if isinstance(layer, Region) and not layer.metadata.get(DERIVED)]

    @property
    def readings(self) -> list[str]:
        """The ways to read the image's axes that need no change to its layer."""
        choices = readings(self.image) if self.image else []
        return choices[:1] + [axes for axes in choices[1:] if _is_in_order(axes)]

    @property
    def axes(self) -> str:
        return self._axes if self._axes in self.readings else next(iter(self.readings), "")

    def tick(self) -> None:
        if self.runner.has_answer:
            self._follow_layers()  # an answer about a deleted layer must be stale before it is delivered
        super().tick()

    def select(self, image: layers.Image | None) -> None:
        if self.image in self._results:
            self._results[self.image].hide()
        self.image = image
        if image is not None and image in self._results:
            self._results[image].reveal([image])
        self.forget_image()

    def set_axes(self, axes: str) -> None:
        self._axes = axes
        self.forget_image()

    def set_region(self, region: Region | None) -> None:
        self.region = region
        self.forget_image()

    def forget_image(self) -> None:
        """Drop what was, or is being, worked out for the image as it was chosen before."""
        self.forget("describe", "pairs", "objects", "classify", "heat map", "class map")
        self.events.changed()

    def use_files(self, path: Path) -> None:
        """Make a folder, a folder of class folders or a CSV list the collection."""

        def receive(listed: ImageList) -> None:
            self.files = Files(path.name, listed, self.file_axes)
            self.say(f"Listed {self.files.summary}.")

        self.start("list", "Listing the images", lambda _: read_image_list(path), receive)

    def set_file_axes(self, axes: str) -> None:
        self.file_axes = axes.strip().upper() or None
        if self.files is not None:
            self.files = replace(self.files, axes=self.file_axes)

    def use_layers(self) -> None:
        self.forget("list")
        self.files = None
        self.events.changed()

    def collection(self) -> Collection:
        if self.files is not None:
            return self.files
        if not self.images:
            raise InputError("There are no images; open some, or choose a folder or a CSV list.")
        return OpenLayers("the open layers", {layer.name: self._loader(layer) for layer in self.images})

    def chosen(self) -> layers.Image:
        if self.image is None:
            raise InputError("There is no image; open one first.")
        return self.image

    def subject(self) -> Callable[[], tuple[Image, Array | None]]:
        """For any thread to call: the chosen image at the time point on show, and its numbered regions if any."""
        layer = self.chosen()
        load = self._loader(layer)
        if self.region is None:
            return lambda: (load(), None)
        draw = region_loader(self.region, layer, self.axes, self._time(layer, self.axes))
        return lambda: (load(), draw())

    def show(self, role: str, picture: Array, kind: type[layers.Layer] = layers.Labels, **style: Any) -> layers.Layer:
        """Make or update the layer `<image> <role>`."""
        image = self.chosen()
        results = self._results.setdefault(image, LayerSet(self.viewer.layers, image.name))
        results.image = image
        results.follow_image()
        layer = results.show(role, picture, kind, metadata={DERIVED: True}, **style)
        layer.metadata.pop(_BLANK, None)
        if not layer.visible:  # napari would slice it again
            layer.visible = True
        return layer

    def on_show(self, role: str) -> layers.Layer | None:
        """The image's layer of this role, if it is in the viewer, visible and not blank."""
        results = self._results.get(self.image)
        layer = results.layers[role] if results and results.is_shown(role) else None
        return layer if layer is not None and layer.visible and _BLANK not in layer.metadata else None

    def blank(self, *roles: str) -> None:
        """Empty and hide every image's layers of these roles. To remove one, napari would collect all garbage."""
        for results in self._results.values():
            for layer in (results.layers[role] for role in roles if results.is_shown(role)):
                layer.visible = False
                layer.data = np.zeros(layer.data.shape, layer.data.dtype)
                layer.editable, layer.metadata[_BLANK] = False, True

    def start(
        self, lane: str, step: str, work: Callable[[Progress], Answer], receive: Callable[[Answer], None]
    ) -> None:
        """Run a job whose step is on show from its start."""

        def announced(progress: Progress) -> Answer:
            progress(0.0, step)
            return work(progress)

        self.say(f"{step}…")
        self.run(lane, announced, receive)

    def write(self, path: Path, write: Callable[[Path], object]) -> None:
        self.run(path, lambda _: write(path), lambda _: self.say(f"Saved {path}."), cancellable=False)

    def cancel(self) -> None:
        self.runner.drop_all()
        self.say("Cancelled.")

    def close(self) -> None:
        """Stop following the viewer. The layers stay, and files that are being written are finished."""
        if not self._is_open:  # a dock closes again when it is destroyed, by which time another may be at work
            return
        self._is_open, own = False, {"viewer", "_is_open", *vars(Scheduler())}
        self._left[self.viewer][type(self)] = {name: value for name, value in vars(self).items() if name not in own}
        for event in self._layer_events():
            event.disconnect(self._layers_changed)
        self.runner.drop_all()
        self.forget("layers")

    def _layer_events(self) -> list[Any]:
        events = self.viewer.layers.events
        return [events.inserted, events.removed, events.renamed]

    def _layers_changed(self, event: Any) -> None:
        self.later("layers", 0, self._follow_layers)  # not in the middle of napari's own change

    def _follow_layers(self) -> None:
        images = self.images
        self._results = {image: results for image, results in self._results.items() if image in images}
        if self.region is not None and self.region not in self.regions:
            self.set_region(None)
        self._follow_image()

    def _follow_image(self) -> None:
        images, active = self.images, self.viewer.layers.selection.active
        if self.image not in images:
            self.select(active if active in images else next(reversed(images), None))

    def _loader(self, layer: layers.Image) -> Callable[[], Image]:
        axes = self.axes if self.axes in readings(layer) else next(iter(readings(layer)), "")
        if not axes:
            raise InputError(f"{layer.name} has {layer.ndim} axes; split it into layers with 5 or fewer.")
        return image_loader([layer], axes, self._time(layer, axes))

    def _time(self, layer: layers.Image, axes: str) -> int:
        if "T" not in axes:
            return 0
        axis = axes.index("T")
        return int(np.clip(round(pixel_at(self.viewer, layer)[axis]), 0, layer.data.shape[axis] - 1))


def _is_in_order(axes: str) -> bool:
    used = axes.replace(UNUSED, "")
    return used == in_order(used)
