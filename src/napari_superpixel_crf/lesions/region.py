"""The lesion that stands for a study, and the study's values around it on a grid in millimetres."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..image import Array, Image
from .table import has_suv

STEP = 2.5
"""The side in mm of the voxels on which studies are compared, whatever their own spacing."""
MARGIN = 40.0
"""The surroundings in mm that are read with a lesion: 2.5 deviations of the widest Gabor filter."""
AIR, TISSUE = -1000.0, -500.0
"""In HU: air, and the least that counts as the body."""
_LONGEST = 3000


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
        ct, pet = _ct_and_pet(image)
        spacing = np.array(image.spacing_mm or image.spacing)
        if (spacing * image.shape).max() > _LONGEST:
            raise InputError(f"A spacing of {image.spacing} makes the study over 3 m long; give it in millimetres.")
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
        uptake = np.bincount(ids, _finite(pet[tuple(voxels.T)], 0))
        return cls(ct, pet, spacing, voxels[ids == uptake.argmax()])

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
        """CT and PET at each of the lesion's voxels."""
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


def _ct_and_pet(image: Image) -> tuple[Array, Array]:
    """A PET in no known unit is divided by its mean over the body, which puts it near the scale of SUV."""
    units = image.channel_units or ()
    if image.ndim != 3 or "HU" not in units or not (has_suv(image) or image.n_channels == 2):
        raise InputError("Lesions are compared on a volume with a CT in HU and a PET; open a study with both.")
    ct = image.data[..., units.index("HU")]
    if has_suv(image):
        return ct, image.data[..., units.index("SUV")]
    pet = _finite(image.data[..., 1 - units.index("HU")], 0)
    body = ct > TISSUE
    if not (total := pet.sum(where=body, dtype=float)) > 0:
        raise InputError("The PET shows no uptake in the CT's body; open a CT and a PET that belong together.")
    pet *= np.count_nonzero(body) / total
    return ct, pet


def _finite(values: Array, missing: float) -> Array:
    return np.nan_to_num(values.astype(np.float32), copy=False, nan=missing, posinf=missing, neginf=missing)
