"""Moving the view."""

from collections.abc import Sequence

from napari import layers
from napari.components import ViewerModel


def look_at(viewer: ViewerModel, layer: layers.Layer, point: Sequence[float]) -> None:
    """Go to the slice of one of the layer's pixels, and bring it to the middle of the view."""
    dims = viewer.dims
    world = dict(zip(range(dims.ndim - len(point), dims.ndim), layer.data_to_world(point), strict=True))
    for axis in world.keys() & dims.not_displayed:
        dims.set_point(axis, world[axis])
    viewer.scene.camera.center = tuple(world.get(axis, dims.point[axis]) for axis in dims.displayed)
