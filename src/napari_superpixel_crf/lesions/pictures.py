"""Small axial pictures of a lesion: its thumbnail, and the slices that the baselines read."""

import numpy as np
from scipy import ndimage

from ..image import Array
from .region import MARGIN, Lesion

THUMBNAIL_SIDE = 128
_N_SLICES = 5
_OUTLINE = (0, 255, 255)
_WHITE_SUV = 32


def thumbnail(lesion: Lesion) -> Array:
    """RGB bytes of the central slice: CT in grey, PET in heat colours up to the lesion's maximum, and the outline."""
    plane = lesion.voxels[lesion.voxels[:, 0] == lesion.centre[0]]
    first, last = plane.min(axis=0) * lesion.spacing, plane.max(axis=0) * lesion.spacing
    side = (last - first).max() + 2 * MARGIN
    step, half = side / (THUMBNAIL_SIDE - 1), np.array([0, side, side]) / 2
    low = (first + last) / 2 - half
    ct, pet = (view[0, :THUMBNAIL_SIDE, :THUMBNAIL_SIDE, None] for view in lesion.resampled(low, low + 2 * half, step))
    heat = np.clip(pet / max(lesion.values()[1].max(), 1), 0, 1)
    opacity = 0.75 * np.sqrt(heat)
    colours = (1 - opacity) * np.clip((ct + 200) / 500, 0, 1) + opacity * np.clip(3 * heat - np.arange(3), 0, 1)
    picture = np.rint(255 * colours).astype(np.uint8)

    mask = np.zeros(lesion.ct.shape[1:], np.uint8)
    mask[plane[:, 1], plane[:, 2]] = 1
    scale, offset = np.diag(step / lesion.spacing[1:]), (low / lesion.spacing)[1:]
    inside = ndimage.affine_transform(mask, scale, offset, picture.shape[:2], order=0, mode="grid-constant") > 0
    picture[ndimage.binary_dilation(inside) & ~inside] = _OUTLINE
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
