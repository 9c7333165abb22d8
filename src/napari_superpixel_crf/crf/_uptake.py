"""The structures of a PET: hills of uptake that a clear valley parts, each with its own level.

A lesion's rim is judged against that lesion, and not against the bladder beside it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._parallel import kernel, kernel_array
from ..errors import UnitsError
from ..image import Array
from ..regions._graph import diffused
from ._prepared import Superpixels

_SOFT_TISSUE = -30.0, 150.0  # HU
_WATER = 20.0  # HU to each side of 0
_LEAST_SUV = 0.2  # less is outside the body, or lung
_VALLEY = 0.6  # of the lower hill's peak
_CORE = 0.4  # of the way from the background to the peak
_SMOOTHING = 4.0  # mm


@dataclass(frozen=True)
class Uptake:
    """Each region's smoothed `suv`, the structure that it is `of`, and whether it is in that one's core.

    `background` is the SUV of the scan's soft tissue. For each structure's core: its mean `level`, its `volume` in mL,
    the share that is as dense as `water`, and how far it is `cut_off` by the scan's edge, from 0 to 1 for half of it.
    """

    suv: Array
    of: Array
    in_core: Array
    background: float
    level: Array
    volume: Array
    water: Array
    cut_off: Array

    @classmethod
    def find(cls, superpixels: Superpixels) -> Uptake:
        """Those of a scan with a channel in SUV."""
        if "SUV" not in superpixels.units:
            raise UnitsError("The model reads a PET in SUV, but this image has none; give a study in SUV.")
        return superpixels.remember("uptake", lambda: _find(superpixels))


def _find(superpixels: Superpixels) -> Uptake:
    graph = superpixels.graph
    suv = np.maximum(_smoothed(superpixels, "SUV"), 0.01)
    hu = _smoothed(superpixels, "HU") if "HU" in superpixels.units else np.full(graph.n, np.inf)

    def usual() -> float:
        is_tissue = (suv > _LEAST_SUV) & (np.isinf(hu) | (hu > _SOFT_TISSUE[0]) & (hu < _SOFT_TISSUE[1]))
        return float(np.median(suv[is_tissue])) if is_tissue.any() else _LEAST_SUV

    background = superpixels.whole.value("uptake", usual)
    heights = np.minimum(*suv[graph.ends])
    high = np.flatnonzero(heights > background)
    peaks = np.arange(graph.n, dtype=np.int32)
    _join_hills(kernel_array(graph.ends[:, high[np.argsort(-heights[high])]], np.int32), kernel_array(suv), peaks)
    in_core = suv >= background + _CORE * (suv[peaks] - background)
    in_core |= suv == suv[peaks]
    of = (np.cumsum(peaks == np.arange(graph.n)) - 1)[peaks]
    areas = graph.areas * in_core
    sizes = np.bincount(of, areas)
    level, water = (np.bincount(of, areas * values) / sizes for values in (suv, np.abs(hu) < _WATER))
    return Uptake(
        suv,
        of,
        in_core,
        background,
        level,
        sizes * np.prod(superpixels.spacing) / 1000,
        water,
        _cut_off(superpixels, of, in_core, sizes),
    )


def _smoothed(superpixels: Superpixels, unit: str) -> Array:
    """Each region's mean in this unit. Small regions are noisy, so they are mixed with their neighbours."""
    channel = superpixels.units.index(unit)
    graph = superpixels.graph
    means = superpixels.remember("sharp colours", lambda: graph.means(superpixels.sharp_planes))[:, channel]
    side = (graph.areas.mean() * np.prod(superpixels.spacing)) ** (1 / 3)
    means = diffused(means, graph.ends, graph.borders, round(2 * (_SMOOTHING / side) ** 2))
    return means * np.float32(superpixels.span[channel]) + np.float32(superpixels.low[channel])


def _cut_off(superpixels: Superpixels, of: Array, in_core: Array, sizes: Array) -> Array:
    """The area of each core on the scan's faces, over that of the flat side of half a ball of its volume."""
    labels = superpixels.graph.labels
    voxel = np.array(superpixels.voxel)
    area = np.zeros(len(sizes))
    for axis in np.flatnonzero(np.array(labels.shape) > 1):
        faces = labels.take([0, -1], axis).ravel()
        area += np.bincount(of[faces], in_core[faces], len(sizes)) * voxel.prod() / voxel[axis]
    return np.minimum(area / (np.pi * (1.5 * sizes * voxel.prod() / np.pi) ** (2 / 3)), 1)


@kernel
def _join_hills(ends: Array, suv: Array, peaks: Array) -> None:
    """Give each region its hill's peak. The edges come from the highest down."""
    for edge in range(ends.shape[1]):
        one, other = ends[0, edge], ends[1, edge]
        valley = suv[one] if suv[one] < suv[other] else suv[other]
        while peaks[one] != one:
            peaks[one] = peaks[peaks[one]]
            one = peaks[one]
        while peaks[other] != other:
            peaks[other] = peaks[peaks[other]]
            other = peaks[other]
        lower, higher = (one, other) if suv[one] < suv[other] else (other, one)
        if valley > _VALLEY * suv[lower]:
            peaks[lower] = higher
    for region in range(len(peaks)):
        while peaks[peaks[region]] != peaks[region]:
            peaks[region] = peaks[peaks[region]]
