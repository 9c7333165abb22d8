"""Giving an object one id in all the tiles that hold a part of it, and measuring it whole."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array, csgraph

from .._progress import Progress
from ..image import Array, Box, Image
from ..io.lazy import LazyImage
from ..objects._suv import has_suv
from ..objects.measure import Columns, measurements
from ._tiles import Tile, blocks, grown, inside, intersection, pixels_in

_ReadTile = Callable[[Tile], tuple[Array, Array]]

_MEASURED_PIXELS = 6_000_000
"""An object with a larger bounding box is measured on a coarser grid."""
_CELL = {2: 2048, 3: 128}
_PEAK_REACH = 6.3  # mm; SUVpeak's sphere of 1 mL reaches this far out of a lesion


@dataclass(frozen=True)
class ObjectBoxes:
    """A row for each object, in order of id from 1: its class, and the ends of its bounding box."""

    classes: Array
    starts: Array
    stops: Array

    def box(self, rows: Array) -> Box:
        """Around all these objects."""
        return tuple(map(slice, self.starts[rows].min(axis=0).tolist(), self.stops[rows].max(axis=0).tolist()))

    def is_huge(self, rows: Array) -> bool:
        """Whether this is one object that is too large to read at once."""
        return len(rows) == 1 and pixels_in(self.box(rows)) > _MEASURED_PIXELS


def stitch(tiles: list[Tile], read: _ReadTile, target: Any, progress: Progress) -> ObjectBoxes:
    """Write the slide's numbered objects into the array `target`. `tiles` are in reading order."""
    by_place = {tile.place: tile for tile in tiles}
    firsts = {}
    total = 0
    parts = []
    links = [np.zeros((2, 0), np.int64)]
    waiting: dict[tuple[tuple[int, ...], int], tuple[Array, int]] = {}
    for done, tile in enumerate(tiles):
        progress(0.5 * done / len(tiles), "Joining the tiles")
        objects, classes = read(tile)
        firsts[tile.place] = total
        parts.append((classes, *_bounds(objects[inside(tile.core, tile.rim)], tile, len(classes))))
        for axis in range(objects.ndim):
            for side in (-1, 1):
                other = by_place.get(tuple(k + side * (index == axis) for index, k in enumerate(tile.place)))
                if other is None:
                    continue
                band = objects[inside(intersection(tile.rim, other.rim), tile.rim)]
                if side > 0:
                    waiting[other.place, axis] = band.copy(), total
                else:
                    earlier, first = waiting.pop((tile.place, axis))
                    links.append(_same_objects(earlier, band) + np.array([[first], [total]]))
        total += len(classes)
    kinds, starts, stops = (np.concatenate(column) for column in zip(*parts, strict=True))
    ids, found = _merge(kinds, starts, stops, np.hstack(links))
    for done, tile in enumerate(tiles):
        progress(0.5 + 0.5 * done / len(tiles), "Joining the tiles")
        objects, classes = read(tile)
        if len(classes) > 1:
            target[tile.core] = ids[firsts[tile.place] :][objects[inside(tile.core, tile.rim)]]
    return found


def _bounds(core: Array, tile: Tile, count: int) -> tuple[Array, Array]:
    """The box of each number in the slide. It ends before it starts for a number that is not in the core."""
    starts, stops = np.full((count, core.ndim), np.iinfo(np.int64).max), np.zeros((count, core.ndim), np.int64)
    for number, box in enumerate(ndimage.find_objects(core), 1):
        if box:
            starts[number] = [span.start + at.start for span, at in zip(box, tile.core, strict=True)]
            stops[number] = [span.stop + at.start for span, at in zip(box, tile.core, strict=True)]
    return starts, stops


def _same_objects(first: Array, second: Array) -> Array:
    """The (2, n) pairs of numbers that two tiles give to one object, from their views of the same pixels.

    Most of the smaller must lie in the other, so that a border drawn a pixel apart does not join two neighbours.
    """
    both = (first > 0) & (second > 0)
    pairs, overlap = np.unique(np.array([first[both], second[both]], np.int64), axis=1, return_counts=True)
    sizes = [np.bincount(view[view > 0])[numbers] for view, numbers in zip((first, second), pairs, strict=True)]
    return pairs[:, 2 * overlap > np.minimum(*sizes)]


def _merge(classes: Array, starts: Array, stops: Array, links: Array) -> tuple[Array, ObjectBoxes]:
    """The id of every part, or 0 for one in no core, and the objects."""
    first, second = links[:, classes[links[0]] == classes[links[1]]]
    graph = coo_array((np.ones(len(first), bool), (first, second)), (len(classes),) * 2)
    groups = csgraph.connected_components(graph, directed=False)[1]
    real = stops[:, 0] > 0
    _, leaders, rows = np.unique(groups[real], return_index=True, return_inverse=True)
    ids = np.zeros(len(classes), np.uint32)
    ids[real] = rows + 1
    found = ObjectBoxes(classes[real][leaders], starts[real][leaders], stops[real][leaders])
    np.minimum.at(found.starts, rows, starts[real])
    np.maximum.at(found.stops, rows, stops[real])
    return ids, found


def slide_measurements(objects: Any, found: ObjectBoxes, lazy: LazyImage, progress: Progress) -> Columns:
    """The columns of `io.exports.measurements`, for the numbered `objects` of a whole slide."""
    corner = lazy.read((slice(0, 1),) * len(lazy.shape))
    tables = [measurements(np.zeros(corner.shape, np.uint32), corner)]
    groups = list(nearby_rows(found))
    for done, rows in enumerate(groups):
        progress(done / len(groups), "Measuring the objects")
        box = found.box(rows)
        tables.append(
            _measure_coarsely(objects, lazy, box, int(rows[0]) + 1)
            if found.is_huge(rows)
            else _measure_exactly(objects, lazy, box, rows)
        )
    order = np.argsort(np.concatenate([table["id"] for table in tables]))
    columns = {name: np.concatenate([table[name] for table in tables])[order] for name in tables[0]}
    columns["touches_edge"] = ((found.starts == 0) | (found.stops == lazy.shape)).any(axis=1)
    return columns


def nearby_rows(found: ObjectBoxes) -> Iterator[Array]:
    """Rows to measure together: the small objects that start in one cell, and each large object alone."""
    cell = _CELL[found.starts.shape[1]]
    small = ((found.stops - found.starts) <= cell // 4).all(axis=1)
    yield from np.flatnonzero(~small)[:, np.newaxis]
    if small.any():
        cells = np.unique(found.starts[small] // cell, axis=0, return_inverse=True)[1].ravel()
        yield from np.split(np.flatnonzero(small)[np.argsort(cells, kind="stable")], np.cumsum(np.bincount(cells))[:-1])


def _measure_exactly(objects: Any, lazy: LazyImage, box: Box, rows: Array) -> Columns:
    if has_suv(lazy.header) and (spacing := lazy.header.spacing_mm):
        margins = [math.ceil(_PEAK_REACH / step) for step in spacing]
        box = grown(box, margins, lazy.shape)
    labels = np.array(objects[box])
    own = labels > 0
    labels[own] *= np.isin(labels[own], rows + 1)
    return _moved(measurements(labels, lazy.read(box)), [span.start for span in box], lazy.spacing)


def _measure_coarsely(objects: Any, lazy: LazyImage, box: Box, number: int) -> Columns:
    """One object from every nth pixel along each axis, on a grid through one of its pixels."""
    ndim = len(box)
    step = math.ceil((pixels_in(box) / _MEASURED_PIXELS) ** (1 / ndim))
    sides = [max(_CELL[ndim] // step, 1) * step] * ndim
    own = next(own for own in (objects[piece] == number for piece in blocks(box, sides)) if own.any())
    anchor = np.unravel_index(own.argmax(), own.shape)
    box = tuple(slice(span.start + int(at) % step, span.stop) for span, at in zip(box, anchor, strict=True))
    shape = [len(range(span.start, span.stop, step)) for span in box]
    every = (slice(None, None, step),) * ndim
    labels = np.zeros(shape, np.uint32)
    pixels = np.zeros((*shape, lazy.n_channels), lazy.dtype)
    for piece in blocks(box, sides):
        own = objects[piece][every] == number
        if own.any():
            corner = [(span.start - outer.start) // step for span, outer in zip(piece, box, strict=True)]
            place = tuple(slice(start, start + length) for start, length in zip(corner, own.shape, strict=True))
            like = lazy.read(piece)
            labels[place] = own * number
            pixels[place] = like.data[every]
    spacing = [step * length for length in like.spacing]
    scan = lazy.header.cropped(tuple(slice(span.start, span.stop, step) for span in box)).scan_details
    coarse = Image(
        pixels,
        -1,
        spacing,
        like.channel_units,
        channel_names=like.channel_names,
        spacing_unit=like.spacing_unit,
        **scan,
    )
    columns = measurements(labels, coarse)
    totals = {name: values * step**ndim for name, values in columns.items() if name.startswith(("pixels", "sum_"))}
    return _moved(columns | totals, [span.start for span in box], like.spacing)


def _moved(columns: Columns, corner: list[int], spacing: Sequence[float]) -> Columns:
    axes = zip("zyx"[-len(corner) :], corner, spacing, strict=True)
    return columns | {name: columns[name] + start * step for name, start, step in axes}
