"""The image and the region that the SPCM and Lesions docks work on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from napari import layers
from napari.utils.events import Event
from psygnal import Signal

from ..errors import InputError
from ..image import Array, Box, Image
from ..io._formats.raster import COLOURS
from ..io.lazy import ChannelsLast, LazyImage
from ..regions.drawing import shape_pixels
from ._axes import UNUSED, axis_choices, check_axes, chosen_axes, in_order, layer_shape
from ._jobs import command
from ._results import ResultLayers, made_by, set_visible
from ._source import SOURCE, finest, image_loader, is_same_image, layer_spacing, stated_names
from ._view import between, index_on_show
from ._workspace import Workspace

Region: TypeAlias = layers.Labels | layers.Shapes


@dataclass
class _Choice:
    image: layers.Image | None = None
    axes: str = ""
    region: Region | None = None
    results: dict[layers.Image, ResultLayers] = field(default_factory=dict)
    steps: dict[tuple[layers.Image, str], tuple[float, float]] = field(default_factory=dict)
    """For each role whose layer is coarser than its image, the image's pixels in one of its own."""


class Subject:
    """The chosen image and region, and the image's result layers.

    With `topmost` it is the topmost visible image, so that no answer is about a layer that another one covers.
    """

    changed = Signal()
    """What was worked out for the image, as it was chosen before, no longer holds."""
    edited = Signal(object, bool)
    """With `topmost`: this image's result layers are outdated, by new pixels (True) or by a change in its region."""

    def __init__(self, workspace: Workspace, topmost: bool = False) -> None:
        self.jobs = workspace.jobs
        self._workspace = workspace
        self._stack = workspace.viewer.layers
        self._topmost = topmost
        self._edited: list[layers.Layer] = []
        self._choice = workspace.kept((workspace.name, _Choice), _Choice)
        workspace.layers_changed.connect(self._layers_changed)
        if topmost:
            workspace.stacking_changed.connect(self._layers_changed)
            workspace.watch(Subject, [(self._stack.events, self._note_edit)])  # the group passes on its layers' events

    @property
    def image(self) -> layers.Image | None:
        return self._choice.image

    @property
    def region(self) -> Region | None:
        return self._choice.region

    @property
    def images(self) -> list[layers.Image]:
        """The channels of one file count once."""
        found: list[layers.Image] = []
        for layer in self._workspace.images:
            if not any(is_same_image(layer, other) for other in found):
                found.append(layer)
        return found

    @property
    def regions(self) -> list[Region]:
        """Another dock's results can be regions too."""
        return [layer for layer in self._stack if isinstance(layer, Region) and made_by(layer) != self._workspace.name]

    @property
    def axis_choices(self) -> list[str]:
        """The ways to read the image's axes that need no change to its layer."""
        choices = axis_choices(self.image) if self.image else []
        return choices[:1] + [axes for axes in choices[1:] if _is_in_order(axes)]

    @property
    def axes(self) -> str:
        return chosen_axes(self.image, self._choice.axes if self._choice.axes in self.axis_choices else "")

    @property
    def time(self) -> int:
        """The image's time point on show."""
        return index_on_show(self._workspace.viewer, self.chosen(), self.axes, "T")

    @command
    def select(self, image: layers.Image | None) -> None:
        """Work on this image. If it must be the topmost, those above it are hidden."""
        if self._topmost and image is not None:
            self._bring_to_front(image)
        if image is not self.image:
            results = self._choice.results
            if self.image in results:
                results[self.image].hide()
            self._choice.image = image
            if image is not None and image in results:
                results[image].reveal([image])
            self.changed.emit()
            if self._topmost:
                self.jobs.say("Open an image." if image is None else f"The image is {image.name}.")

    def return_to(self, image: layers.Image) -> None:
        """Choose an image that some result is about."""
        if image not in self._stack:
            raise InputError(f"{image.name} has been closed; open it, and search again.")
        self.follow_layers()
        self.select(next(own for own in self.images if is_same_image(own, image)))

    def hide_other_images(self) -> None:
        """A larger one below would pass for the chosen image's surroundings."""
        for layer in self._workspace.images:
            if not is_same_image(layer, self.chosen()):
                set_visible(layer, False)

    @command
    def set_axes(self, axes: str) -> None:
        self._choice.axes = axes
        self.changed.emit()

    @command
    def set_region(self, region: Region | None) -> None:
        self._choice.region = region
        self.changed.emit()

    def chosen(self) -> layers.Image:
        self._follow_edits()  # or an edit that came before a command would drop that command's job
        if self.image is None:
            raise InputError("There is no image; open one first.")
        return self.image

    def loader(self, layer: layers.Image) -> Callable[[], Image]:
        """For any thread to call: a layer's image at the time point on show."""
        axes = chosen_axes(layer, self.axes)
        check_axes(layer, axes)
        return image_loader([layer], axes, index_on_show(self._workspace.viewer, layer, axes, "T"))

    def lazy_image(self, layer: layers.Image) -> LazyImage:
        """For any thread to read: a layer's image at the time point on show, of any size and with all its levels."""
        axes = chosen_axes(layer, self.axes)
        check_axes(layer, axes)
        return _lazy_image(layer, axes, index_on_show(self._workspace.viewer, layer, axes, "T"))

    def region_loader(self) -> Callable[[], Array | None]:
        """For any thread to call: the numbered regions on the chosen image's grid, if a region is chosen."""
        if self.region is None:
            return lambda: None
        return _region_loader(self.region, self.chosen(), self.axes, self.time)

    def masked_loader(self) -> Callable[[], tuple[Image, Array | None]]:
        """For any thread to call: the chosen image, and where its region is, if it has one."""
        load = self.loader(self.chosen())
        load_regions = self.region_loader()
        return lambda: (load(), None if (regions := load_regions()) is None else regions > 0)

    def show(self, role: str, picture: Array, kind: type[layers.Layer] = layers.Labels, **style: Any) -> layers.Layer:
        """Make or update the layer `<image> <role>`."""
        layer = self._results().show(role, picture, kind, **style)
        set_visible(layer, True)
        return layer

    def show_coarse(self, role: str, picture: Array, step: tuple[float, float], **style: Any) -> layers.Layer:
        """As `show`, for a 2D Image layer of which each pixel covers `step` of the image's."""
        self._choice.steps[self.chosen(), role] = step
        layer = self.show(role, picture, layers.Image, **style)
        self._results()
        return layer

    def outline(self, role: str, box: Box | None, colour: str) -> None:
        """Make the Shapes layer `<image> <role>` show just this box, or nothing."""
        results = self._results()
        if box is None and not results.is_shown(role):
            return
        layer = results.place(role, 2, lambda **common: layers.Shapes(ndim=2, **common, opacity=1))
        layer.data = []
        if box is not None:
            corners = np.array([[span.start for span in box], [span.stop for span in box]]) - 0.5
            width = np.ptp(corners, axis=0).max() / 50
            layer.add_rectangles([corners], edge_width=width, edge_color=colour, face_color="transparent")
            set_visible(layer, True)
        layer.editable = False

    def in_sight(self, role: str) -> layers.Layer | None:
        results = self._choice.results.get(self.image)
        return results.in_sight(role) if results else None

    def blank(self, *roles: str, of: layers.Image | None = None) -> None:
        """Empty the layers of these roles, of one image or else of all."""
        for image, results in self._choice.results.items():
            if of is None or image is of:
                results.blank(*roles)

    def follow_layers(self) -> None:
        """Let go of deleted layers, and choose an image if need be."""
        images = self.images
        self._choice.results = {image: own for image, own in self._choice.results.items() if image in images}
        self._choice.steps = {key: step for key, step in self._choice.steps.items() if key[0] in images}
        if self.region is not None and self.region not in self.regions:
            self.set_region(None)
        front = self._front() if self._topmost else None
        if front is not None and front is not self.image:
            if self.region is not None and self._stack.index(self.region) < self._height(front):
                self.set_region(None)  # it was drawn for another image, and would limit this one unseen
            self.select(front)
        elif self.image not in images:
            self.select(self._workspace.first_choice(images))

    def _results(self) -> ResultLayers:
        """Those of the chosen image, brought to where it lies now."""
        image = self.chosen()
        new = ResultLayers(self._stack, self._workspace.name, image.name, image)
        results = self._choice.results.setdefault(image, new)
        results.follow_image()
        for (owner, role), step in self._choice.steps.items():
            if owner is image and (layer := results.get(role)) is not None:
                layer.translate = layer.affine.inverse(layer.data_to_world((np.array(step) - 1) / 2))
                layer.scale = layer.scale * step
        return results

    def _layers_changed(self) -> None:
        self.jobs.soon(self.follow_layers)

    def _note_edit(self, event: Event) -> None:
        if event.type in ("data", "paint"):
            layer = self._stack[event.index]
            if layer is self.region or layer in self._workspace.images:
                self._edited.append(layer)
                self.jobs.soon(self._follow_edits)

    def _follow_edits(self) -> None:
        changes, self._edited = self._edited, []
        for image in self.images if changes else ():
            is_chosen = image is self.image
            has_new_pixels = any(is_same_image(layer, image) for layer in changes)
            if has_new_pixels or (is_chosen and self.region in changes):
                self.edited.emit(image, has_new_pixels)
                if is_chosen:
                    self.changed.emit()

    def _bring_to_front(self, image: layers.Image) -> None:
        while (front := self._front()) is not None and self._height(front) > self._height(image):
            for layer in self._channels(front):
                layer.visible = False
        if front is not image:
            for layer in self._channels(image):
                layer.visible = True

    def _front(self) -> layers.Image | None:
        shown = [image for image in self.images if any(layer.visible for layer in self._channels(image))]
        return max(shown, key=self._height, default=None)

    def _height(self, image: layers.Image) -> int:
        """The place in the stack of the image's top visible channel, or else of its top one."""
        return int(max((layer.visible, self._stack.index(layer)) for layer in self._channels(image))[1])

    def _channels(self, image: layers.Image) -> list[layers.Image]:
        return [layer for layer in self._stack if is_same_image(layer, image)]


def _is_in_order(axes: str) -> bool:
    used = axes.replace(UNUSED, "")
    return used == in_order(used)


def _lazy_image(layer: layers.Image, axes: str, time: int) -> LazyImage:
    spacing, unit = layer_spacing(layer, axes)
    size: dict[str, Any] = {"spacing": spacing, "spacing_unit": unit}
    if isinstance(layer.data, np.ndarray) and SOURCE in layer.metadata:
        whole = image_loader([layer], axes, time)()  # a view, with its file's other channels
        channels: dict[str, Any] = {"channel_names": whole.channel_names, "channel_units": whole.channel_units}
        return LazyImage([whole.data], layer.name, **channels, **size)
    fixed = {"T": slice(time, time + 1), "S": slice(len(COLOURS))}
    stored = layer.data if layer.multiscale else [layer.data]
    levels = [ChannelsLast(level, axes + "S" * layer.rgb, fixed) for level in stored]
    names = stated_names(layer)
    return LazyImage(levels, layer.name, channel_names=names if len(names) == levels[0].shape[-1] else None, **size)


def _region_loader(region: Region, image: layers.Image, axes: str, time: int) -> Callable[[], Array]:
    """Take what is needed from the layers now, and leave the drawing to whichever thread calls.

    Shapes count from 1, and a later one covers an earlier one. A 2D region runs through every slice of a volume.
    """
    shape = tuple(layer_shape(image)[axes.index(axis)] for axis in "ZYX" if axis in axes)
    own = axes.removeprefix("C")[-region.ndim :]
    name = region.name
    if not set("YX") <= set(own):
        raise InputError(f"{name} does not lie in the plane of {image.name}; draw in a new layer.")
    read = _labels(region, image, own, time) if isinstance(region, layers.Labels) else _shapes(region, image, own, time)

    def load() -> Array:
        numbers = read()
        if not (numbers > 0).any():
            raise InputError(f"{name} marks nothing in this image; draw in it, or choose another region.")
        return np.array(np.broadcast_to(numbers, shape), order="C")

    return load


def _labels(region: layers.Labels, image: layers.Image, axes: str, time: int) -> Callable[[], Array]:
    data = finest(region)
    grid = layer_shape(image)[-len(axes) :]
    if tuple(data.shape) != grid:
        raise InputError(f"{region.name} has shape {data.shape} and the image {grid}; choose a region of its shape.")
    for corner in (np.zeros(len(grid)), *np.diag(grid)):
        if not np.allclose(between(region, image, corner)[-len(grid) :], corner, atol=0.5):
            raise InputError(f"{region.name} does not lie on {image.name}; give it the image's scale and position.")
    frame = ChannelsLast(data, axes, {"T": slice(time, time + 1)})
    return lambda: np.asarray(frame[:].max(axis=-1))  # whichever channel it was drawn on


def _shapes(region: layers.Shapes, image: layers.Image, axes: str, time: int) -> Callable[[], Array]:
    zoom = abs(region.scale[-1] / image.scale[-1])
    grid = layer_shape(image)[-len(axes) :]
    spatial = [axes.index(axis) for axis in "ZYX" if axis in axes]
    drawn = [
        (kind, np.array([between(region, image, point)[-len(grid) :] for point in corners]), width * zoom)
        for kind, corners, width in zip(region.shape_type, region.data, region.edge_width, strict=True)
    ]

    def draw() -> Array:
        numbers = np.zeros([grid[axis] for axis in spatial], np.int32)
        for number, (kind, corners, width) in enumerate(drawn, 1):
            if "T" not in axes or round(corners[0, axes.index("T")]) == time:
                numbers[shape_pixels(numbers.shape, kind, corners[:, spatial], width)] = number
        return numbers

    return draw
