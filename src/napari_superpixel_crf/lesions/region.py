"""The lesion that stands for a study, and the study's values around it on a grid in millimetres."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..image import Array, Image

STEP = 2.5
"""The side in mm of the voxels on which studies are compared, whatever their own spacing."""
MARGIN = 40.0
"""The surroundings in mm that are read with a lesion: 2.5 deviations of the widest Gabor filter."""
AIR = -1000.0


@dataclass(frozen=True, eq=False)
class Lesion:
    """One lesion: the study's `ct` and `pet` volumes, their `spacing` in mm, and the lesion's (n, 3) `voxels`."""

    ct: Array
    pet: Array
    spacing: Array
    voxels: Array

    @classmethod
    def most_prominent(cls, image: Image, objects: Array) -> "Lesion":
        """The numbered object with the largest total uptake. A mask's objects are its connected parts."""
        units = image.channel_units or ()
        if image.ndim != 3 or not {"HU", "SUV"} <= set(units):
            raise InputError("Lesions are compared on a volume with CT in HU and PET in SUV; open a study with both.")
        if objects.shape != image.shape:
            raise InputError(f"The lesions have shape {objects.shape} but the study {image.shape}; use its own mask.")
        voxels = np.argwhere(objects)
        if not len(voxels):
            raise InputError("The study has no lesion; paint one, or give a mask that is not empty.")
        ids = objects[tuple(voxels.T)]
        if (ids == ids[0]).all():
            inner = voxels - voxels.min(axis=0)
            box = tuple(map(slice, voxels.min(axis=0), voxels.max(axis=0) + 1))
            ids = ndimage.label(objects[box], np.ones((3, 3, 3)))[0][tuple(inner.T)]
        ids = np.unique(ids, return_inverse=True)[1]
        ct, pet = (image.data[..., units.index(unit)] for unit in ("HU", "SUV"))
        uptake = np.bincount(ids, _finite(pet[tuple(voxels.T)], 0))
        return cls(ct, pet, np.array(image.spacing), voxels[ids == uptake.argmax()])

    @property
    def points(self) -> Array:
        """The voxels' positions in mm."""
        return self.voxels * self.spacing

    @property
    def centre(self) -> Array:
        """The lesion's voxel that is nearest its centroid."""
        return self.voxels[np.square(self.points - self.points.mean(axis=0)).sum(axis=1).argmin()]

    @property
    def surroundings(self) -> tuple[Array, Array]:
        """The corners in mm of the lesion's box with its margin."""
        return self.points.min(axis=0) - MARGIN, self.points.max(axis=0) + MARGIN

    def values(self) -> tuple[Array, Array]:
        """HU and SUV at each of the lesion's voxels."""
        at = tuple(self.voxels.T)
        return _finite(self.ct[at], AIR), np.maximum(_finite(self.pet[at], 0), 0)

    def resampled(self, low: Array, high: Array, step: float = STEP) -> tuple[Array, Array]:
        """CT and PET between two corners in mm. Beyond the study, its edge is repeated."""
        shape = np.ceil((high - low) / step).astype(int) + 1
        blur = np.sqrt(np.maximum(np.square(step / self.spacing) - 1, 0) / 12)  # as a voxel of that size would average
        reach, size = 1 + np.ceil(4 * blur), np.array(self.ct.shape)
        start = np.clip(np.floor(low / self.spacing) - reach, 0, size - 1).astype(int)
        stop = np.clip(np.ceil((high + step) / self.spacing) + reach + 1, 1, size).astype(int)

        def sample(volume: Array, missing: float) -> Array:
            smooth = ndimage.gaussian_filter(_finite(volume[tuple(map(slice, start, stop))], missing), blur)
            scale, offset = np.diag(step / self.spacing), low / self.spacing - start
            return ndimage.affine_transform(smooth, scale, offset, tuple(shape), order=1, mode="nearest")

        return sample(self.ct, AIR), sample(self.pet, 0)


def _finite(values: Array, missing: float) -> Array:
    return np.nan_to_num(values.astype(np.float32), copy=False, nan=missing, posinf=missing, neginf=missing)
