"""What is measured in a PET in SUV. `lesions.table.lesion_table` defines the columns."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from ..geometry import transformed
from ..image import Array, Box, Image, as_volume
from ..pet import SuvDerivation
from ._pet_grid import PetGrid, box_around, corner_of

AT_PET_EDGE = "at_pet_edge"
CENTROID = ("centroid_lps_x", "centroid_lps_y", "centroid_lps_z")
_HOTTEST = ("suv_max_lps_x", "suv_max_lps_y", "suv_max_lps_z")
_UPTAKE_UNITS = {
    "volume_ml": "mL",
    **dict.fromkeys(("suv_max", "suv_mean", "suv_peak"), "SUV"),
    "tlg": "g",
    "suv_peak_ibsi": "SUV",
    "pet_coverage": "share",
}
LESION_UNITS = _UPTAKE_UNITS | dict.fromkeys(CENTROID + _HOTTEST, "mm")
"""The unit of each measurement of `lesion_table`."""

_RECORDED_NUMBERS = ("weight_kg", "height_cm", "dose_mbq", "delay_min", "half_life_s", "decay_factor", "factor")
_RECORDED_TEXTS = ("source_units", "stated_by", "injection_time", "scan_time")
_PEAK_RADIUS = (3000 / (4 * math.pi)) ** (1 / 3)  # mm, of a sphere of 1 mL
_SAMPLING = 0.25  # mm between the points that find each voxel's share of it


def suv_columns(objects: Array, image: Image) -> dict[str, Array]:
    grid = PetGrid.of(image)
    fused = as_volume(image.data[..., image.units.index("SUV")])
    voxel_ml = math.prod(image.spacing_mm) / 1000 if image.spacing_mm and image.ndim == 3 else math.nan
    spheres = _peak_spheres(grid)
    ids, rows, is_cut = [], [], []
    for number, box, own in _each_object(as_volume(objects)):
        volume = np.count_nonzero(own) * voxel_ml
        covered = own & np.isfinite(fused[box])
        row = {"volume_ml": volume, "pet_coverage": np.count_nonzero(covered) / np.count_nonzero(own)}
        if image.affine is not None:
            row |= zip(CENTROID, transformed(image.affine, np.argwhere(own).mean(axis=0) + corner_of(box)), strict=True)
        if covered.any() and len(voxels := grid.voxels_of(own, box)):
            values = grid.values[tuple(voxels.T)].astype(float)
            row |= {"suv_max": values.max(), "suv_mean": values.mean()}
            row["tlg"] = volume * row["pet_coverage"] * values.mean()
            row |= {name: _sphere_means(grid.values, voxels, sphere).max() for name, sphere in spheres.items()}
            if image.affine is not None:
                row |= zip(_HOTTEST, transformed(image.affine @ grid.to_image, voxels[values.argmax()]), strict=True)
        ids.append(number)
        rows.append(row)
        is_cut.append(_meets_gap(own, box, fused))
    names = _UPTAKE_UNITS if image.affine is None else LESION_UNITS
    columns = {name: np.array([row.get(name, math.nan) for row in rows], float) for name in names}
    return {"id": np.array(ids, np.int64), **columns, AT_PET_EDGE: np.array(is_cut, bool)}


def has_suv(image: Image) -> bool:
    return "SUV" in image.units


def derivation_columns(image: Image, n_rows: int) -> dict[str, Array]:
    """How the image's SUV was derived, the same in each row. There are no columns if it has none."""
    if not has_suv(image):
        return {}
    derivation = image.suv or SuvDerivation("SUV", "user", factor=1.0)
    cells = {name: getattr(derivation, name) or "" for name in _RECORDED_TEXTS}
    cells |= {name: np.array(getattr(derivation, name), float) for name in _RECORDED_NUMBERS}
    cells |= {"supplied": " ".join(derivation.supplied), "notes": " ".join(derivation.notes)}
    return {f"suv_{name}": np.full(n_rows, cell) for name, cell in cells.items()}


def totals(table: dict[str, Array]) -> dict[str, float]:
    coverage = table["pet_coverage"]
    return {
        "tmtv_ml": float((table["volume_ml"] * coverage).sum()),
        "total_tlg_g": float(table["tlg"][coverage > 0].sum()),
        "lesions_not_covered": int(np.count_nonzero(table[AT_PET_EDGE])),
    }


def _each_object(objects: Array) -> Iterator[tuple[int, Box, Array]]:
    """Its id, its box, and its mask there. Ids may be too large to index by."""
    inside = np.unravel_index(np.flatnonzero(objects > 0), objects.shape)
    ids, rows = np.unique(objects[inside], return_inverse=True)
    numbered = np.zeros(objects.shape, np.min_scalar_type(len(ids)))
    numbered[inside] = rows + 1
    for row, box in enumerate(ndimage.find_objects(numbered)):
        yield int(ids[row]), box, numbered[box] == row + 1


def _meets_gap(own: Array, box: Box, fused: Array) -> bool:
    """Whether the lesion lies in or beside what the PET does not reach, where it may go on."""
    wide = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in box)
    gaps = np.isnan(fused[wide])
    inner = tuple(slice(s.start - w.start, s.stop - w.start) for s, w in zip(box, wide, strict=True))
    return bool(gaps.any() and ndimage.binary_dilation(gaps)[inner][own].any())


def _peak_spheres(grid: PetGrid) -> dict[str, Array]:
    """A sphere of exactly 1 mL counts each voxel by its share, and IBSI's counts those whose centres lie in it."""
    if not grid.spacing:
        return {}
    samplings = {"suv_peak": _SAMPLING, "suv_peak_ibsi": 4 * _PEAK_RADIUS}
    return {name: _sphere(grid.spacing, grid.values.shape, sampling) for name, sampling in samplings.items()}


def _sphere(spacing: tuple[float, ...], shape: tuple[int, ...], sampling: float) -> Array:
    """The share of each voxel around the sphere's centre that lies in it, by points that are `sampling` mm apart."""
    squares = []
    for step, length in zip(spacing, shape, strict=True):
        reach = min(round(_PEAK_RADIUS / step), length)
        samples = math.ceil(min(step, 4 * _PEAK_RADIUS) / sampling)
        within = (np.arange(samples) + 0.5) / samples - 0.5
        squares.append(((np.arange(-reach, reach + 1)[:, np.newaxis] + within) * step) ** 2)
    return (np.add.outer(np.add.outer(*squares[:2]), squares[2]) <= _PEAK_RADIUS**2).mean(axis=(1, 3, 5))


def _sphere_means(suv: Array, voxels: Array, sphere: Array) -> Array:
    """The mean around each of the (n, 3) voxels, over the part of the sphere that was scanned."""
    from scipy.signal import fftconvolve

    box = box_around(voxels)
    wide = tuple(slice(max(s.start - n // 2, 0), s.stop + n // 2) for s, n in zip(box, sphere.shape, strict=True))
    at = tuple((voxels - corner_of(wide)).T)
    known = np.isfinite(suv[wide])
    total, weight = (fftconvolve(part.astype(float), sphere, "same") for part in (np.where(known, suv[wide], 0), known))
    return np.asarray(total[at] / weight[at])
