"""Planes that are too large to keep, and are computed again for each box that is read.

The functions here take those and plain arrays alike.
"""

import math
import mmap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._parallel import thread_map
from ..image import Array, Box

_SLAB_VOXELS = 1 << 20
_TILE_DEPTH = 16  # slices; a filter reads a margin around a tile, which would double a thin one


@dataclass(frozen=True, eq=False)
class LazyPlanes:
    """Float32 (channel, z, y, x) planes. `read` gives one channel in a (z, y, x) box whose slices have no steps."""

    shape: tuple[int, ...]
    read: Callable[[int, Box], Array]

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[channel] for channel in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> Array:
        """As for an array. The key may hold numbers, slices that go forwards, and arrays of indices."""
        key = (*(key if isinstance(key, tuple) else (key,)), *[slice(None)] * 3)[:4]
        wanted = [np.arange(length)[part] for length, part in zip(self.shape, key, strict=True)]
        channels, slices, lines, columns = axes = [np.unique(places) for places in wanted]
        found = np.empty(list(map(len, axes)), np.float32)

        def fill(tile: tuple[slice, slice]) -> None:
            box, (z, y, x) = zip(*map(_hull, (slices[tile[0]], lines[tile[1]], columns)), strict=True)
            for plane, channel in zip(found, channels.tolist(), strict=True):
                plane[tile] = self.read(channel, box)[z][:, y][:, :, x]

        if found.size:
            area = min(_TILE_DEPTH, slices[-1] + 1 - slices[0]) * (columns[-1] + 1 - columns[0])
            thread_map(fill, product(_groups(slices, _TILE_DEPTH), _groups(lines, _SLAB_VOXELS // 2 // area)))
        return found[
            tuple(
                slice(None) if isinstance(part, slice) else np.searchsorted(known, places)
                for part, known, places in zip(key, axes, wanted, strict=True)
            )
        ]


Planes = Array | LazyPlanes


def slabs(shape: tuple[int, ...]) -> list[slice]:
    """A few slices at a time of a (..., z, y, x) shape."""
    return _groups(np.arange(shape[-3]), _SLAB_VOXELS // (shape[-2] * shape[-1]))


def sparse_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that take memory only where they are written. NumPy's own come in pages of megabytes."""
    room = mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(room, dtype).reshape(shape)


def pixels_at(planes: Planes, where: Array) -> Array:
    """The (channels, n) values at flat (z, y, x) indices."""
    if not isinstance(planes, LazyPlanes):
        return planes.reshape(len(planes), -1).take(where, axis=1)
    found = np.empty((len(planes), len(where)), np.float32)
    area = planes.shape[2] * planes.shape[3]

    def fill(slab: slice) -> None:
        rows = np.flatnonzero((where >= slab.start * area) & (where < slab.stop * area))
        if rows.size:
            places = np.unravel_index(where[rows], planes.shape[1:])
            box = tuple(slice(int(axis.min()), int(axis.max()) + 1) for axis in places)
            inner = tuple(axis - span.start for axis, span in zip(places, box, strict=True))
            found[:, rows] = [planes.read(channel, box)[inner] for channel in range(len(planes))]

    thread_map(fill, slabs(planes.shape))
    return found


def in_box(planes: Planes, channel: int, box: Box) -> Array:
    """What `LazyPlanes.read` gives. Do not write to it."""
    return planes.read(channel, box) if isinstance(planes, LazyPlanes) else planes[channel][box]


def pixels_spread(planes: Planes, about: int) -> Array:
    """The (channels, n) values of about so many pixels, at an odd stride."""
    size = math.prod(planes.shape[1:])
    return pixels_at(planes, np.arange(0, size, (size // about) | 1))


def filtered(planes: LazyPlanes, work: Callable[[Array], Array], reach: Sequence[int]) -> LazyPlanes:
    """`work` takes (z, y, x) values, and looks no further than `reach` pixels along each axis."""

    def read(channel: int, box: Box) -> Array:
        spans = zip(box, reach, planes.shape[1:], strict=True)
        wide = tuple(slice(max(span.start - more, 0), min(span.stop + more, end)) for span, more, end in spans)
        inner = tuple(slice(own.start - out.start, own.stop - out.start) for own, out in zip(box, wide, strict=True))
        return work(planes.read(channel, wide))[inner]

    return LazyPlanes(planes.shape, read)


def _hull(places: Array) -> tuple[slice, slice | Array]:
    """The span of sorted indices, and where they lie in it."""
    span = slice(int(places[0]), int(places[-1]) + 1)
    steps = np.unique(np.diff(places)).tolist() or [1]
    return span, slice(None, None, steps[0]) if len(steps) == 1 else places - span.start


def _groups(places: Array, depth: int) -> list[slice]:
    """The rows of sorted indices that lie in each stretch of this `depth`."""
    starts = np.unique((places - places[0]) // max(depth, 1), return_index=True)[1].tolist()
    return list(map(slice, starts, [*starts[1:], len(places)]))
