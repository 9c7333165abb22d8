"""Adding images to the viewer, and moving its view."""

from collections.abc import Generator, Sequence
from typing import Any

import numpy as np
from napari import layers
from napari.components import ViewerModel

from ..image import Array
from ..io.scenes import file_of
from ._axes import layer_shape
from ._layer_data import LayerData
from ._source import SCENE

_VISIBLE_WIDTH = 60  # screen pixels
_CLICK_SLACK = 4  # screen pixels that the mouse may slip in a click


def add_images(viewer: ViewerModel, entries: Sequence[LayerData]) -> list[layers.Image]:
    added = [viewer.add_image(data, **style) for data, style, _ in entries]
    return [layer for group in added for layer in (group if isinstance(group, list) else [group])]


def write_pixels(layer: layers.Labels, where: Array, values: Array) -> None:
    """At flat indices. napari then redraws only these, but cannot do so in a hidden layer, which has no slice."""
    places = np.unravel_index(where, layer.data.shape)
    if layer.visible:
        layer.data_setitem(places, values)
    else:
        layer.data[places] = values


def show_scene(viewer: ViewerModel, image: layers.Image) -> None:
    """Show the layers of the image's scene alone. Its file's other scenes lie in the same place, and would blend in."""
    if (scene := image.metadata.get(SCENE)) is None:
        return
    for layer in viewer.layers:
        if (own := layer.metadata.get(SCENE)) and file_of(own) == file_of(scene):
            layer.visible = own == scene


def units_per_world(viewer: ViewerModel, layer: layers.Layer) -> Array:
    """The viewer's unit along each of the layer's axes, in the layer's. napari takes the smallest of any layer."""
    pairs = zip((viewer.dims.units or layer.units)[-layer.ndim :], layer.units, strict=True)
    return np.array([(1.0 * shared).m_as(own) if shared.is_compatible_with(own) else 1.0 for shared, own in pairs])


def pixel_at(viewer: ViewerModel, layer: layers.Layer, position: Sequence[float] | None = None) -> Array:
    """The layer's pixel at a position in the viewer, which by default is that of the sliders."""
    world = np.array(viewer.dims.point if position is None else position, float)[-layer.ndim :]
    return np.asarray(layer.world_to_data(world * units_per_world(viewer, layer)[-len(world) :]))


def index_on_show(viewer: ViewerModel, layer: layers.Image, axes: str, axis: str) -> int:
    """The layer's time point ("T") or slice ("Z") that is nearest to the sliders, or 0 if it has no such axis."""
    if axis not in axes:
        return 0
    place = axes.index(axis)
    return int(np.clip(round(pixel_at(viewer, layer)[place]), 0, layer_shape(layer)[place] - 1))


def click_position(event: Any) -> Generator[None, None, tuple[float, ...] | None]:
    """For a drag callback to yield from: where in the world the mouse was pressed, or None if it was dragged."""
    start = np.array(event.pos)
    position = event.position
    is_click = event.button == 1
    yield
    while event.type == "mouse_move":
        is_click = is_click and np.abs(event.pos - start).max() <= _CLICK_SLACK
        yield
    return position if is_click else None


def world_at(viewer: ViewerModel, layer: layers.Layer, pixel: Sequence[float]) -> Array:
    """Undo `pixel_at`."""
    return np.asarray(layer.data_to_world(pixel) / units_per_world(viewer, layer))


def between(source: layers.Layer, target: layers.Layer, pixel: Sequence[float] | Array) -> Array:
    """A pixel of one layer as one of another, which may have other units and more axes."""
    places = list(zip(source.data_to_world(pixel), source.units, strict=True))[-target.ndim :]
    pairs = zip(places, target.units[-len(places) :], strict=True)
    world = [(at * own).m_as(unit) if own.is_compatible_with(unit) else at for (at, own), unit in pairs]
    return np.asarray(target.world_to_data([0] * (target.ndim - len(world)) + world))


def between_all(source: layers.Layer, target: layers.Layer, pixels: Array) -> Array:
    """Like `between`, for many pixels as rows. The map is affine, so a few points fix it."""
    origin = between(source, target, np.zeros(source.ndim))
    return origin + pixels @ np.array([between(source, target, unit) - origin for unit in np.eye(source.ndim)])


def zoom_to(viewer: ViewerModel, layer: layers.Layer, point: Sequence[float], width: float) -> None:
    """Like `look_at`, and zoom in until something of this width in pixels can be made out."""
    look_at(viewer, layer, point)
    step = abs(layer.scale[-1]) / units_per_world(viewer, layer)[-1]
    viewer.scene.camera.zoom = max(viewer.scene.camera.zoom, _VISIBLE_WIDTH / (width * step))


def look_at(viewer: ViewerModel, layer: layers.Layer, point: Sequence[float]) -> None:
    """Go to the slice of one of the layer's pixels, and bring it to the middle of the view."""
    dims = viewer.dims
    world = dict(zip(range(dims.ndim - len(point), dims.ndim), world_at(viewer, layer, point), strict=True))
    for axis in world.keys() & dims.not_displayed:
        dims.set_point(axis, world[axis])
    viewer.scene.camera.center = tuple(world.get(axis, dims.point[axis]) for axis in dims.displayed)
