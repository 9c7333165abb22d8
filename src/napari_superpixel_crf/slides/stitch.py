"""Giving an object one id in all the tiles that hold a part of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array, csgraph

from ..image import Array
from ..progress import Progress
from .grid import Tile, inside, shared

ReadTile = Callable[[Tile], tuple[Array, Array]]


@dataclass(frozen=True)
class Found:
    """A row for each object, in order of id from 1: its class, and the ends of its bounding box."""

    classes: Array
    starts: Array
    stops: Array


def stitch(tiles: list[Tile], read: ReadTile, target: Any, progress: Progress) -> Found:
    """Write the slide's numbered objects into the array `target`. `tiles` are in reading order."""
    by_place = {tile.place: tile for tile in tiles}
    firsts, total, parts, links = {}, 0, [], [np.zeros((2, 0), np.int64)]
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
                band = objects[inside(shared(tile.rim, other.rim), tile.rim)]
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


def _merge(classes: Array, starts: Array, stops: Array, links: Array) -> tuple[Array, Found]:
    """The id of every part, or 0 for one in no core, and the objects."""
    first, second = links[:, classes[links[0]] == classes[links[1]]]
    graph = coo_array((np.ones(len(first), bool), (first, second)), (len(classes),) * 2)
    groups = csgraph.connected_components(graph, directed=False)[1]
    real = stops[:, 0] > 0
    _, leaders, rows = np.unique(groups[real], return_index=True, return_inverse=True)
    ids = np.zeros(len(classes), np.uint32)
    ids[real] = rows + 1
    found = Found(classes[real][leaders], starts[real][leaders], stops[real][leaders])
    np.minimum.at(found.starts, rows, starts[real])
    np.maximum.at(found.stops, rows, stops[real])
    return ids, found
