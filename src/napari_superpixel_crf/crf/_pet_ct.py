"""PET-CT: fixed scales, so that a value means the same in every patient, and section 5.1's preprocessing.

That finds the lung field and what lies between the lungs, which limit where lesions may be.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from .._parallel import thread_map
from ..errors import UnitsError
from ..image import Array, Box
from ..objects._morphology import IN_SLICE
from ..regions._graph import look_up
from ..regions._planes import LazyPlanes, in_box, slabs
from ..regions._quickshift import quickshift_planes

if TYPE_CHECKING:
    from ._prepared import Superpixels

AIR = -400.0  # HU; anything less is lung or air
_PARENCHYMA = -950.0, -500.0  # HU; free air and bowel gas lie below
_HOT = 2.5  # SUV
_GRID = 2.0  # mm
_THIN = 6.0  # mm; a couch's shell and a lung's vessels are thinner
_LEAST_LUNG = 2000.0  # mm² in one slice
_LEAST_BODY = 0.2  # of a slice's largest piece of tissue
_BRIDGE = 40.0  # mm along the body; the lung above and below a wall tumour shows where the wall is
_MARGIN = 10.0  # mm
_SIDES = 32
_SKIPPED = "No lung lies within the edges of the slices, so the thorax preprocessing was skipped and all was searched."

_Area = tuple[Array, tuple[str, ...]]
LEAST_HU = -1024.0
_MOST_HU = 400.0  # denser bone and metal would only stretch the scale
_LINKS = 30.0, 15.0  # what a unit of CT and of arsinh(SUV) counts in quick shift, against one pixel


def hu_and_suv(superpixels: Superpixels) -> LazyPlanes:
    """The CT and the PET in their own units."""
    if sorted(superpixels.units) != ["HU", "SUV"]:
        raise UnitsError(
            'The "pet-ct" settings need two channels, CT in HU and PET in SUV; '
            "open both as one study and, if the PET is in SUV, say so with Units in the dock, --units HU,SUV "
            'or channel_units; or else use the preset "auto".'
        )
    planes = superpixels.sharp_planes

    def read(index: int, box: Box) -> Array:
        channel = superpixels.units.index(("HU", "SUV")[index])
        values: Array = in_box(planes, channel, box) * np.float32(superpixels.span[channel])
        values += np.float32(superpixels.low[channel])
        return values

    return LazyPlanes(planes.shape, read)


def scan_planes(superpixels: Superpixels) -> LazyPlanes:
    """CT from air at 0 to water at 1, and PET in SUV. Neither is negative, so ratios have a meaning."""
    planes = hu_and_suv(superpixels)

    def read(channel: int, box: Box) -> Array:
        values = planes.read(channel, box)
        if channel:
            return np.maximum(values, 0, out=values)
        np.clip(values, LEAST_HU, _MOST_HU, out=values)
        values /= -LEAST_HU
        values += 1
        return values

    return LazyPlanes(planes.shape, read)


def scan_quickshift(superpixels: Superpixels) -> Array:
    """Quick shift in each slice, a few slices at a time to bound the memory."""
    labels = np.empty(superpixels.sharp_planes.shape[1:], np.int32)

    scan = scan_planes(superpixels)

    def divide(slab: slice) -> int:
        planes = scan[:, slab]
        np.arcsinh(planes[1], out=planes[1])  # the noise grows with the uptake
        planes *= np.array(_LINKS, np.float32).reshape(2, 1, 1, 1)
        labels[slab] = quickshift_planes(planes, superpixels.size / 3, superpixels.size)
        return int(labels[slab].max()) + 1

    counts = thread_map(divide, slabs(labels.shape))
    for slab, before in zip(slabs(labels.shape)[1:], accumulate(counts), strict=False):
        labels[slab] += before
    return labels


@dataclass(frozen=True)
class Thorax:
    """`lung` and `kept` are (z, y, x) masks of every `stride`-th voxel. `notices` say why everything was kept."""

    lung: Array
    kept: Array
    stride: tuple[int, ...]
    notices: tuple[str, ...] = ()

    @classmethod
    def find(cls, ct: Array, pet: Array, spacing: tuple[float, ...]) -> Thorax:
        """From transaxial slices in HU and SUV, thinned by the `grid_stride` of their (z, y, x) spacing in mm."""
        stride = grid_stride(spacing)
        steps = np.multiply(spacing, stride)
        body = _by_slabs(lambda part: _body(part, steps), ct)
        lung = _lung_field(ct, body, steps)
        if not lung.any() or lung[:, [0, -1]].any() or lung[:, :, [0, -1]].any():
            return cls(lung, np.ones_like(lung), stride, (_SKIPPED,))
        kept = _around(lung, body, steps)
        # A tumour that grows through the wall is kept whole.
        return cls(lung, kept | _touching(pet > _HOT, kept), stride)

    def keeps(self, points: Array) -> Array:
        """Whether each of the (n, 3) voxel positions is kept."""
        cells = np.rint(points / self.stride).astype(int)
        return self.kept.ravel()[np.ravel_multi_index(tuple(cells.T), self.kept.shape, mode="clip")]


def grid_stride(spacing: tuple[float, ...]) -> tuple[int, ...]:
    """Every slice, and about every second millimetre in it."""
    return 1, *(max(1, int(_GRID / step)) for step in spacing[1:])


def _by_slabs(work: Callable[..., Array], *volumes: Array) -> Array:
    """For work that takes each slice alone."""
    return np.concatenate(thread_map(lambda slab: work(*(own[slab] for own in volumes)), slabs(volumes[0].shape)), -3)


def _body(ct: Array, steps: Array) -> Array:
    """The large pieces of tissue in each slice, with all that they enclose."""
    cores = _opened(ct > AIR, steps)
    body = np.zeros_like(cores)
    for z, core in enumerate(cores):
        pieces = ndimage.label(core)[0]
        sizes = np.bincount(pieces.ravel(), core.ravel())
        body[z] = (sizes > _LEAST_BODY * sizes.max())[pieces]
    return _filled(body)


def _lung_field(ct: Array, body: Array, steps: Array) -> Array:
    """Air in the body that joins a large piece of parenchyma, with the vessels in it."""
    possible, certain = _by_slabs(partial(_lung_pieces, steps=steps), ct, body)
    return _by_slabs(lambda lung: _filled(~_opened(~lung, steps)), _touching(possible, certain))


def _lung_pieces(ct: Array, body: Array, steps: Array) -> Array:
    """Two masks: the air that may be lung, and that which is."""
    air = ct <= AIR
    pieces, count = ndimage.label(air, IN_SLICE)
    inner = ndimage.minimum_filter(air, (1, 3, 3))  # the skin's blur has the density of lung too
    spongy = inner & (ct > _PARENCHYMA[0]) & (ct < _PARENCHYMA[1])
    flanked = np.maximum.accumulate(body, axis=1) & np.maximum.accumulate(body[:, ::-1], axis=1)[:, ::-1]
    area, size, sponge, enclosed, between = (
        np.bincount(pieces[air & part], minlength=count + 1) for part in (air, inner, spongy, body, flanked)
    )
    is_lung = (sponge * steps[1] * steps[2] > _LEAST_LUNG) & (sponge > size / 2)
    is_enclosed = 2 * enclosed > area
    # An open piece of that density is a mattress, unless the body lies before and behind it or it continues a lung.
    return np.stack([(is_lung | is_enclosed)[pieces], (is_lung & (2 * between > area))[pieces]])


def _around(lung: Array, body: Array, steps: Array) -> Array:
    """In each slice, the convex hull of the lungs nearby, with a margin.

    Their mirror image about the body's midline counts too, so that a collapsed lung's side is not lost.
    """
    nearby = ndimage.maximum_filter1d(lung, 2 * int(_BRIDGE / steps[0]) + 1, axis=0)
    y, x = (np.arange(length) * step for length, step in zip(lung.shape[1:], steps[1:], strict=True))
    midline = np.average(x, weights=(body | lung).sum(axis=(0, 1)))
    angles = (np.arange(_SIDES // 2) + 0.5) * 2 * np.pi / _SIDES
    sine = np.sin(angles)[:, np.newaxis]
    cosine = np.cos(angles)[:, np.newaxis]
    from_midline = np.abs(x - midline)
    kept = np.zeros_like(lung)
    for z in np.flatnonzero(nearby.any(axis=(1, 2))):
        widths = np.where(nearby[z], from_midline, -np.inf).max(axis=1)
        supports = (sine * widths + cosine * y).max(axis=1, keepdims=True) + _MARGIN
        kept[z] = from_midline <= ((supports - cosine * y) / sine).min(axis=0)[:, np.newaxis]
    return kept


def _touching(mask: Array, seeds: Array) -> Array:
    """The 3D components of `mask` that hold a seed."""
    pieces, count = ndimage.label(mask)
    return look_up(np.bincount(pieces[seeds & mask], minlength=count + 1) > 0, pieces)


def _opened(mask: Array, steps: Array) -> Array:
    """Without what is thin in its slice."""
    window = 1, *(2 * int(_THIN / 2 / step + 0.25) + 1 for step in steps[1:])
    return ndimage.maximum_filter(ndimage.minimum_filter(mask, window), window)


def _filled(mask: Array) -> Array:
    """With the holes of each slice filled."""
    gaps, count = ndimage.label(~mask, IN_SLICE)
    is_open = np.zeros(count + 1, bool)
    is_open[gaps[:, [0, -1]]] = is_open[gaps[:, :, [0, -1]]] = True
    return mask | ~is_open[gaps]


def _everywhere(superpixels: Superpixels) -> _Area:
    return np.ones(superpixels.graph.n, bool), ()


def _in_thorax(superpixels: Superpixels) -> _Area:
    def find() -> Thorax:
        grid = tuple(slice(None, None, step) for step in grid_stride(superpixels.spacing))
        ct, pet = hu_and_suv(superpixels)[:, *grid]
        return Thorax.find(ct, pet, superpixels.spacing)

    def compute() -> _Area:
        thorax = superpixels.whole.value("thorax", find)
        return thorax.keeps(superpixels.graph.centroids + superpixels.origin), thorax.notices

    return superpixels.remember("thorax", compute)


SEARCH_AREAS = {"everywhere": _everywhere, "thorax": _in_thorax}
