"""Moving a study's results from the CT's grid to the PET's."""

from typing import Literal

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..geometry import Geometry
from ..image import Array, Image, as_volume
from ..objects._pet_grid import corner_of, is_within, nearest, sampled

Grid = Literal["ct", "pet"]


def grid_of(image: Image, grid: Grid | None) -> Geometry | None:
    """The geometry that has this name. None names the image's own, which for a study is the CT's."""
    geometry = image.geometry
    if grid is None:
        return geometry
    if grid not in ("ct", "pet"):
        raise InputError(f"There is no grid called {grid!r}; choose ct or pet.")
    if geometry and geometry.fused:
        return geometry.fused if grid == "pet" else geometry
    if geometry and grid.upper() in (image.channel_names or ()):
        return geometry
    raise InputError(f"The image has no {grid.upper()} with a grid of its own; open a study's folder, or name no grid.")


def values_on(onto: Geometry, values: Array, own: Geometry, order: int = 0) -> Array:
    """The values at the other grid's centres, and 0 where they do not reach. Order 1 interpolates."""
    whole = tuple(slice(0, length) for length in onto.standard_shape)
    moved = sampled(as_volume(values), np.zeros(3), np.linalg.solve(own.affine, onto.affine), whole, order)
    return moved[0] if len(moved) == 1 else moved


def objects_on(onto: Geometry, objects: Array, own: Geometry) -> Array:
    """As in the lesion table, an object that holds no centre takes the voxels in which it lies, if they are free."""
    moved = values_on(onto, objects, own)
    kept = set(moved[moved > 0].tolist())
    source, target = as_volume(objects), as_volume(moved)
    for number, box in enumerate(ndimage.find_objects(source), 1):
        if box and number not in kept:
            voxels = np.argwhere(source[box] == number) + corner_of(box)
            under = nearest(np.linalg.solve(onto.affine, own.affine), voxels)
            at = tuple(under[is_within(under, target.shape)].T)
            target[at] = np.where(target[at], target[at], number)
    return moved
