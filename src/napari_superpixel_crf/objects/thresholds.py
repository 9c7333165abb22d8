"""The outline of a clicked PET lesion by a threshold, such as 40 % of its SUVmax."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..image import Array, Box, Image, as_volume
from ._pet_grid import PetGrid, box_around, corner_of, is_within, mapped_box, nearest, sampled

_MOST_LITRES = 5
_NEIGHBOURS = np.ones((3, 3, 3), bool)


@dataclass(frozen=True)
class Threshold:
    """The least uptake that belongs to a lesion.

    Attributes
    ----------
    value
        An SUV, or a percentage.
    is_percentage
        Whether it is a percentage of the lesion's SUVmax.

    Raises
    ------
    InputError
        If the value is not above 0, or a percentage is above 100.
    """

    value: float
    is_percentage: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.value < math.inf or (self.is_percentage and self.value > 100):
            raise InputError(f"{self} is no threshold; give an SUV above 0, or a percentage above 0 and up to 100.")

    def __str__(self) -> str:
        return f"{self.value:g} % of SUVmax" if self.is_percentage else f"SUV {self.value:g}"

    def level(self, suv_max: float) -> float:
        """Work out the threshold for one lesion.

        Parameters
        ----------
        suv_max
            The lesion's highest SUV.

        Returns
        -------
        float
            In SUV.
        """
        return suv_max * self.value / 100 if self.is_percentage else self.value


USUAL_THRESHOLDS = (Threshold(40, is_percentage=True), Threshold(2.5), Threshold(4))
"""40 % of SUVmax, SUV 2.5 and SUV 4."""


def threshold_outline(image: Image, point: Sequence[float], threshold: Threshold = USUAL_THRESHOLDS[0]) -> Array:
    """Outline the lesion at a point, on the PET's own voxels.

    The point climbs to a local maximum. The lesion is the voxels at or above the threshold that are joined to it by
    faces, edges or corners. If they hold a higher maximum, a percentage is taken of that.

    Parameters
    ----------
    image
        An image with a channel in SUV.
    point
        In or near the lesion, in the image's pixels, as (z, y, x) or (y, x).
    threshold
        By default 40 % of SUVmax.

    Returns
    -------
    mask : ndarray of bool
        In the image's shape. It has the volume of those PET voxels, and `lesions.table.lesion_table` finds just them in
        it, unless the image's voxels are too coarse to tell them apart.

    Raises
    ------
    UnitsError
        If no channel is in SUV.
    InputError
        If the PET does not reach the point, the maximum is below the threshold, or the outline runs away.
    """
    grid = PetGrid.of(image)
    if len(point) != image.ndim or not is_within(np.floor(np.add(point, 0.5)), image.shape):
        raise InputError(f"The point lies outside the image; give {image.ndim} coordinates within {image.shape}.")
    start = nearest(grid.from_image, np.array((0, *point)[-3:], float))
    if not is_within(start, grid.values.shape) or np.isnan(grid.values[tuple(start)]):
        raise InputError("The PET does not reach this point; click where it does.")
    voxels = _lesion_voxels(grid.values, _climbed(grid.values, start), threshold)
    if (litres := len(voxels) * math.prod(grid.spacing or (0,)) / 1e6) > _MOST_LITRES:
        raise InputError(f"At {threshold} the outline runs through {litres:.0f} litres; choose a higher threshold.")
    mask = np.zeros(image.shape, bool)
    box, own = _on_image(grid, voxels, as_volume(mask).shape)
    as_volume(mask)[box] = own
    return mask


def _climbed(values: Array, voxel: Array) -> Array:
    while True:
        box = tuple(slice(max(at - 1, 0), at + 2) for at in voxel)
        highest = np.unravel_index(np.nanargmax(values[box]), values[box].shape) + corner_of(box)
        if values[tuple(highest)] <= values[tuple(voxel)]:
            return voxel
        voxel = highest


def _lesion_voxels(values: Array, summit: Array, threshold: Threshold) -> Array:
    highest = float(values[tuple(summit)])
    if highest <= 0 or highest < threshold.level(highest):
        raise InputError(f"The uptake here reaches only SUV {highest:.3g}; click a lesion, or lower the threshold.")
    voxels = _joined(values, summit, threshold.level(highest))
    joined = values[tuple(voxels.T)]
    if threshold.is_percentage and joined.max() > highest:
        voxels = _joined(values, voxels[joined.argmax()], threshold.level(float(joined.max())))
        if not (voxels == summit).all(axis=1).any():
            raise InputError(
                f"At {threshold} this spot (SUV {highest:.3g}) runs into hotter uptake (SUV {joined.max():.3g}); "
                "click that, or choose a higher threshold."
            )
    return voxels


def _joined(values: Array, voxel: Array, level: float) -> Array:
    from skimage.morphology import flood

    joined = flood(np.greater_equal(values, level, order="C"), tuple(voxel), footprint=_NEIGHBOURS)
    return np.transpose(np.unravel_index(np.flatnonzero(joined), joined.shape))  # far quicker than argwhere


def _on_image(grid: PetGrid, voxels: Array, shape: tuple[int, ...]) -> tuple[Box, Array]:
    """The image's voxels that stand best for these of the PET: as much volume, and the same centres within."""
    near = tuple(slice(span.start - 1, span.stop + 1) for span in box_around(voxels))
    corner = corner_of(near)
    member = np.zeros([span.stop - span.start for span in near], np.float32)
    member[tuple((voxels - corner).T)] = 1
    box = mapped_box(grid.to_image, near, shape)
    is_under = sampled(member, corner, grid.from_image, box)
    score = is_under + sampled(member, corner, grid.from_image, box, order=1)

    def holding(centres: Array) -> tuple[Array, ...]:
        own = nearest(grid.to_image, centres) - corner_of(box)
        return tuple(own[is_within(own, score.shape)].T)

    # A voxel that holds PET centres is measured as those, so they decide it.
    votes = np.zeros(score.shape, np.int16)
    np.add.at(votes, holding(voxels), 1)
    np.add.at(votes, holding(np.argwhere(ndimage.binary_dilation(member, _NEIGHBOURS) > member) + corner), -1)
    votes[holding(voxels[[grid.values[tuple(voxels.T)].argmax()]])] = 1
    own = votes > 0
    free = np.flatnonzero((votes == 0) & (score > 0))
    n_within = len(holding(voxels)[0])
    is_cut_off = n_within < len(voxels) or 1 in shape
    wanted = is_under.sum() if is_cut_off else n_within * abs(np.linalg.det(grid.to_image))
    best = np.argsort(-score.ravel()[free], kind="stable")[: max(round(wanted) - np.count_nonzero(own), 0)]
    own.ravel()[free[best]] = True
    return box, own
