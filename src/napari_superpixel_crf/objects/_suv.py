"""What is measured in a PET in SUV. `lesions.table.lesion_table` defines the columns."""

import math

import numpy as np
from scipy import ndimage

from ..image import Array, Box, Image

LESION_UNITS = {"volume_ml": "mL", "suv_max": "SUV", "suv_mean": "SUV", "suv_peak": "SUV", "tlg": "g"}
"""The unit of each measurement of `lesion_table`."""

_PEAK_RADIUS = (3000 / (4 * math.pi)) ** (1 / 3)  # mm, of a sphere of 1 mL
_SAMPLING = 0.25  # mm between the points that find each voxel's share of it


def suv_columns(objects: Array, image: Image) -> dict[str, Array]:
    suv = image.data[..., image.units.index("SUV")]
    spacing = image.spacing_mm if image.ndim == 3 else None
    inside = np.nonzero(objects > 0)
    ids, rows = np.unique(objects[inside], return_inverse=True)
    numbered = np.zeros(objects.shape, np.int32)
    numbered[inside] = rows + 1
    volume, highest, mean, peak = np.full((4, len(ids)), np.nan)
    sphere = _sphere(spacing, image.shape) if spacing else None
    for row, box in enumerate(ndimage.find_objects(numbered)):
        own = numbered[box] == row + 1
        values = suv[box][own].astype(float)
        highest[row] = values.max()
        mean[row] = values.mean()
        if spacing and sphere is not None:
            volume[row] = values.size * math.prod(spacing) / 1000
            peak[row] = _sphere_means(suv, box, sphere)[own].max()
    columns = {"volume_ml": volume, "suv_max": highest, "suv_mean": mean, "suv_peak": peak, "tlg": volume * mean}
    return {"id": ids.astype(np.int64), **columns}


def has_suv(image: Image) -> bool:
    return "SUV" in image.units


def _sphere(spacing: tuple[float, ...], shape: tuple[int, ...]) -> Array:
    """The share of each voxel around the sphere's centre that lies in it."""
    squares = []
    for step, length in zip(spacing, shape, strict=True):
        reach = min(round(_PEAK_RADIUS / step), length)
        samples = math.ceil(min(step, 4 * _PEAK_RADIUS) / _SAMPLING)
        within = (np.arange(samples) + 0.5) / samples - 0.5
        squares.append(((np.arange(-reach, reach + 1)[:, np.newaxis] + within) * step) ** 2)
    return (np.add.outer(np.add.outer(*squares[:2]), squares[2]) <= _PEAK_RADIUS**2).mean(axis=(1, 3, 5))


def _sphere_means(suv: Array, box: Box, sphere: Array) -> Array:
    """The mean around each voxel of the box, over the part of the sphere that was scanned."""
    from scipy.signal import fftconvolve

    wide = tuple(slice(max(s.start - n // 2, 0), s.stop + n // 2) for s, n in zip(box, sphere.shape, strict=True))
    inner = tuple(slice(s.start - w.start, s.stop - w.start) for s, w in zip(box, wide, strict=True))
    known = np.isfinite(suv[wide])
    total, weight = (fftconvolve(part.astype(float), sphere, "same") for part in (np.where(known, suv[wide], 0), known))
    return total[inner] / np.maximum(weight[inner], 1e-6)
