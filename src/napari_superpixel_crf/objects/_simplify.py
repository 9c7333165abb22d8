"""Outlines with fewer corners, which still neither cross nor touch one another."""

from collections.abc import Sequence

import numpy as np

from .._parallel import kernel
from ..image import Array


def simplified(rings: Sequence[Array], tolerance: float) -> list[Array]:
    """Douglas-Peucker on the rings of `trace_outlines`: no dropped corner is over `tolerance` pixels from its ring.

    A shortcut that would pass over any other corner is refused, so holes stay inside and narrow necks stay open.
    """
    closed = [np.concatenate([ring, ring[:1]]) for ring in rings]
    stops = np.cumsum([len(ring) for ring in closed])
    points = np.rint(2 * np.concatenate(closed)).astype(np.int64)  # whole numbers, so that the tests are exact
    points -= points.min(axis=0)
    row = int(points[:, 1].max()) + 1
    keys = points @ np.array([row, 1])
    is_corner = np.ones(len(points), bool)
    is_corner[stops - 1] = False
    order = np.flatnonzero(is_corner)[np.argsort(keys[is_corner])]
    kept = np.zeros(len(points), bool)
    _mark_kept(points, stops, order, keys[order], row, 2.0 * tolerance, kept)
    return [_without_straight(ring[own[:-1]]) for ring, own in zip(rings, np.split(kept, stops[:-1]), strict=True)]


def _without_straight(ring: Array) -> Array:
    steps = np.diff(np.concatenate([ring[-1:], ring, ring[:1]]), axis=0)
    return ring[steps[:-1, 0] * steps[1:, 1] != steps[:-1, 1] * steps[1:, 0]]


@kernel
def _mark_kept(points: Array, stops: Array, order: Array, keys: Array, row: int, reach: float, kept: Array) -> None:
    """Each ring repeats its first corner. `order` lists the corners row by row, and `keys` are their flat places."""
    start = 0
    for stop in stops:
        third = (stop - start) // 3
        waiting = [(start, start + third), (start + third, stop - 1 - third), (stop - 1 - third, stop - 1)]
        while waiting:
            first, last = waiting.pop()
            kept[first] = True
            if last - first < 2:
                continue
            y, x = points[first, 0], points[first, 1]
            dy, dx = points[last, 0] - y, points[last, 1] - x
            squared = dy * dy + dx * dx
            # The box around these corners, along and across the shortcut, in units of 1 / its length.
            back, ahead, left, right = 0, squared, 0, 0
            farthest, worst = first + 1, 0.0
            for at in range(first + 1, last):
                along = (points[at, 0] - y) * dy + (points[at, 1] - x) * dx
                across = (points[at, 0] - y) * dx - (points[at, 1] - x) * dy
                back, ahead, left, right = min(back, along), max(ahead, along), min(left, across), max(right, across)
                distance = float(across) ** 2 + float(max(-along, along - squared, 0)) ** 2
                if distance > worst:
                    farthest, worst = at, distance
            is_free = worst <= reach * reach * squared
            pad = int(reach) + 1
            line = min(y, y + dy) - pad
            while is_free and line <= max(y, y + dy) + pad:
                index = np.searchsorted(keys, line * row + max(min(x, x + dx) - pad, 0))
                while index < len(keys) and keys[index] <= line * row + min(max(x, x + dx) + pad, row - 1):
                    at = order[index]
                    along = (points[at, 0] - y) * dy + (points[at, 1] - x) * dx
                    across = (points[at, 0] - y) * dx - (points[at, 1] - x) * dy
                    is_own = first <= at <= last or (at == start and last == stop - 1)
                    if not is_own and back <= along <= ahead and left <= across <= right:
                        is_free = False
                    index += 1
                line += 1
            if not is_free:
                waiting.append((first, farthest))
                waiting.append((farthest, last))
        start = stop
