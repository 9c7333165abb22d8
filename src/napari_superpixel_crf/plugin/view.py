"""Adding images to the viewer, and moving its view."""

from collections.abc import Sequence

import numpy as np
from napari import layers
from napari.components import ViewerModel

from ..image import Array
from ..io.scenes import file_of
from .conversion import SCENE
from .layer_data import LayerData


def add_images(viewer: ViewerModel, entries: Sequence[LayerData]) -> list[layers.Image]:
    added = [viewer.add_image(data, **style) for data, style, _ in entries]
    return [layer for group in added for layer in (group if isinstance(group, list) else [group])]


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


def world_at(viewer: ViewerModel, layer: layers.Layer, pixel: Sequence[float]) -> Array:
    """Undo `pixel_at`."""
    return np.asarray(layer.data_to_world(pixel) / units_per_world(viewer, layer))


def between(source: layers.Layer, target: layers.Layer, pixel: Sequence[float] | Array) -> Array:
    """A pixel of one layer as one of another, which may have other units and more axes."""
    places = list(zip(source.data_to_world(pixel), source.units, strict=True))[-target.ndim :]
    pairs = zip(places, target.units[-len(places) :], strict=True)
    world = [(at * own).m_as(unit) if own.is_compatible_with(unit) else at for (at, own), unit in pairs]
    return np.asarray(target.world_to_data([0] * (target.ndim - len(world)) + world))


def look_at(viewer: ViewerModel, layer: layers.Layer, point: Sequence[float]) -> None:
    """Go to the slice of one of the layer's pixels, and bring it to the middle of the view."""
    dims = viewer.dims
    world = dict(zip(range(dims.ndim - len(point), dims.ndim), world_at(viewer, layer, point), strict=True))
    for axis in world.keys() & dims.not_displayed:
        dims.set_point(axis, world[axis])
    viewer.scene.camera.center = tuple(world.get(axis, dims.point[axis]) for axis in dims.displayed)
