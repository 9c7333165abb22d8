"""Adding images to the viewer, and moving its view."""

from collections.abc import Sequence

from napari import layers
from napari.components import ViewerModel

from .layer_data import LayerData


def add_images(viewer: ViewerModel, entries: Sequence[LayerData]) -> list[layers.Image]:
    added = [viewer.add_image(data, **style) for data, style, _ in entries]
    return [layer for group in added for layer in (group if isinstance(group, list) else [group])]


def look_at(viewer: ViewerModel, layer: layers.Layer, point: Sequence[float]) -> None:
    """Go to the slice of one of the layer's pixels, and bring it to the middle of the view."""
    dims = viewer.dims
    world = dict(zip(range(dims.ndim - len(point), dims.ndim), layer.data_to_world(point), strict=True))
    for axis in world.keys() & dims.not_displayed:
        dims.set_point(axis, world[axis])
    viewer.scene.camera.center = tuple(world.get(axis, dims.point[axis]) for axis in dims.displayed)
