"""The lesion that stands for a study: finding it, reading the CT and PET around it, and its pictures."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..image import Array, Image
from ..objects._suv import has_suv

STEP_MM = 2.5
"""The side in mm of the voxels on which studies are compared, whatever their own spacing."""
TISSUE_HU = -500.0
"""The least CT value in HU that counts as the body."""
THUMBNAIL_SIDE = 128
"""In pixels."""
OUTLINE = (0, 255, 255)
"""The colour of a thumbnail's outline."""

_AIR_HU = -1000.0  # HU
_MARGIN = 40.0  # mm that are read around a lesion: 2.5 deviations of the widest Gabor filter
_LONGEST = 3000  # mm
_N_SLICES = 5
_WHITE_SUV = 32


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
        return self.points.min(axis=0) - _MARGIN, self.points.max(axis=0) + _MARGIN

    def values(self) -> tuple[Array, Array]:
        """CT and PET at each of the lesion's voxels."""
        at = tuple(self.voxels.T)
        return _finite(self.ct[at], _AIR_HU), np.maximum(_finite(self.pet[at], 0), 0)

    def resampled(self, low: Array, high: Array, step: float = STEP_MM) -> tuple[Array, Array]:
        """CT and PET between two corners in mm. Beyond the study, its edge is repeated."""
        shape = np.ceil((high - low) / step).astype(int) + 1
        blur = np.sqrt(np.maximum(np.square(step / self.spacing) - 1, 0) / 12)  # as a voxel of that size would average
        reach = 1 + np.ceil(4 * blur)
        size = np.array(self.ct.shape)
        start = np.clip(np.floor(low / self.spacing) - reach, 0, size - 1).astype(int)
        stop = np.clip(np.ceil((high + step) / self.spacing) + reach + 1, 1, size).astype(int)

        def sample(volume: Array, missing: float) -> Array:
            smooth = ndimage.gaussian_filter(_finite(volume[tuple(map(slice, start, stop))], missing), blur)
            scale = np.diag(step / self.spacing)
            offset = low / self.spacing - start
            return ndimage.affine_transform(smooth, scale, offset, tuple(shape), order=1, mode="nearest")

        return sample(self.ct, _AIR_HU), sample(self.pet, 0)


def thumbnail(lesion: Lesion) -> Array:
    """RGB bytes of the central slice: CT in grey, PET in heat colours up to the lesion's maximum, and the outline."""
    plane = lesion.voxels[lesion.voxels[:, 0] == lesion.centre[0]]
    first, last = plane.min(axis=0) * lesion.spacing, plane.max(axis=0) * lesion.spacing
    side = (last - first).max() + 2 * _MARGIN
    step = side / (THUMBNAIL_SIDE - 1)
    half = np.array([0, side, side]) / 2
    low = (first + last) / 2 - half
    ct, pet = (view[0, :THUMBNAIL_SIDE, :THUMBNAIL_SIDE, None] for view in lesion.resampled(low, low + 2 * half, step))
    heat = np.clip(pet / max(lesion.values()[1].max(), 1), 0, 1)
    opacity = 0.75 * np.sqrt(heat)
    colours = (1 - opacity) * np.clip((ct + 200) / 500, 0, 1) + opacity * np.clip(3 * heat - np.arange(3), 0, 1)
    picture = np.rint(255 * colours).astype(np.uint8)

    mask = np.zeros(lesion.ct.shape[1:], np.uint8)
    mask[plane[:, 1], plane[:, 2]] = 1
    scale = np.diag(step / lesion.spacing[1:])
    offset = (low / lesion.spacing)[1:]
    inside = ndimage.affine_transform(mask, scale, offset, picture.shape[:2], order=0, mode="grid-constant") > 0
    picture[ndimage.binary_dilation(inside) & ~inside] = OUTLINE
    return picture


def key_slices(lesion: Lesion, position: bool) -> Array:
    """(slices, CT and PET, y, x) bytes, spread through the lesion: whole, or without `position` cut to its margin."""
    low, high = lesion.surroundings
    if position:
        low, high = np.zeros(3), (np.array(lesion.ct.shape) - 1) * lesion.spacing
    slices = []
    for z in np.quantile(lesion.points[:, 0], (np.arange(_N_SLICES) + 0.5) / _N_SLICES):
        ct, pet = lesion.resampled(np.array([z, *low[1:]]), np.array([z, *high[1:]]))
        slices.append([(ct[0] + 1000) / 1500, np.log1p(np.maximum(pet[0], 0)) / np.log1p(_WHITE_SUV)])
    return np.rint(255 * np.clip(slices, 0, 1)).astype(np.uint8)


def _ct_and_pet(image: Image) -> tuple[Array, Array]:
    """A PET in no known unit is divided by its mean over the body, which puts it near the scale of SUV."""
    units = image.units
    if image.ndim != 3 or "HU" not in units or not (has_suv(image) or image.n_channels == 2):
        raise InputError("Lesions are compared on a volume with a CT in HU and a PET; open a study with both.")
    ct = image.data[..., units.index("HU")]
    if has_suv(image):
        return ct, image.data[..., units.index("SUV")]
    pet = _finite(image.data[..., 1 - units.index("HU")], 0)
    body = ct > TISSUE_HU
    if not (total := pet.sum(where=body, dtype=float)) > 0:
        raise InputError("The PET shows no uptake in the CT's body; open a CT and a PET that belong together.")
    pet *= np.count_nonzero(body) / total
    return ct, pet


def _finite(values: Array, missing: float) -> Array:
    return np.nan_to_num(values.astype(np.float32), copy=False, nan=missing, posinf=missing, neginf=missing)
