"""The painted cells of the training images."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...image import Array
from ...regions._filters import nearest_cells
from .features import CELL
from .view import View

_MOST_PIXELS = 200_000  # of one image's strokes
_MOST_CELLS = 3000  # of one class in one image
_UNPAINTED = 400  # cells of each image
_EVENNESS = 0.7  # 1 would give every image the same say in a class, however little of it is painted


@dataclass(frozen=True)
class Examples:
    """Painted cells: their (n, features) `rows`, and each one's index into the class `values`, weight and contrast.

    `others` are rows of any cells, and `drift` changes that mean nothing. `reaches` and `n_local` are the features'.
    """

    rows: Array
    classes: Array
    weights: Array
    contrast: Array
    values: list[int]
    others: Array
    reaches: Array
    n_local: int
    drift: Array
    n_channels: int

    @classmethod
    def of(cls, painted: Iterable[tuple[View, Array]]) -> Examples:
        """From each view with the strokes on the user's image. One view is held at a time."""
        parts: list[tuple[Array, ...]] = []
        for view, strokes in painted:
            view.prepare()
            pixels = np.flatnonzero(strokes != 0)
            where = view.places(pixels, strokes.shape)
            if not parts:
                shared = view.features().reaches, view.features().n_local, view.drift(where), view.image.n_channels
            parts.append(_cells(view, where, strokes.take(pixels)))
        if len({value for part in parts for value in np.unique(part[1])}) < 2:
            raise InputError("Fewer than two classes are painted; paint a region of each of at least two.")
        rows, numbers, weights, contrast, others = map(np.concatenate, zip(*parts, strict=True))
        values, classes = np.unique(numbers, return_inverse=True)
        weights /= np.bincount(classes, weights)[classes]
        return cls(rows, classes, weights, contrast, values.tolist(), others, *shared)


def _cells(view: View, where: Array, numbers: Array) -> tuple[Array, ...]:
    """One image's part of the `Examples`, from flat indices into the view and the number that is painted at each."""
    table = view.features().table
    kept = []
    for value in np.flatnonzero(np.bincount(numbers)):
        own = np.flatnonzero(numbers == value)
        own = own[:: (1 + len(own) // _MOST_PIXELS) | 1]
        cells, firsts = np.unique(nearest_cells(where[own], view.octaves.shape, view.octaves.steps(CELL)), True)
        kept.append(np.array([own[firsts], cells])[:, :: 1 + len(cells) // _MOST_CELLS])
    chosen, cells = np.hstack(kept)
    numbers = numbers[chosen]
    regions = view.regions()
    others = table[:, np.random.default_rng(0).integers(table.shape[1], size=_UNPAINTED)].T
    weights = np.bincount(numbers)[numbers] ** -_EVENNESS
    return table[:, cells].T, numbers, weights, regions.contrast[regions.at(where[chosen])], others
