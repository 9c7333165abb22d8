"""Measuring a slide's objects, each from all of its pixels at once, a neighbourhood at a time."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..classes import PaintClass, classes_by_value
from ..image import Array, Box, Image
from ..io.exports import measurements
from ..io.lazy import LazyImage
from ..lesions.table import has_suv
from ..objects.measure import Columns
from ..progress import Progress
from .grid import blocks, pixels_in
from .stitch import Found

MEASURED_PIXELS = 6_000_000
"""An object with a larger bounding box is measured on a coarser grid."""
_CELL = {2: 2048, 3: 128}
_PEAK_REACH = 6.3  # mm; SUVpeak's sphere of 1 mL reaches this far out of a lesion


def slide_table(
    objects: Any, found: Found, lazy: LazyImage, classes: Sequence[PaintClass], progress: Progress
) -> Columns:
    """The columns of `io.exports.object_table`, for the numbered `objects` of a whole slide."""
    corner = lazy.read((slice(0, 1),) * len(lazy.shape))
    tables, groups = [measurements(np.zeros(corner.shape, np.uint32), corner)], list(_groups(found))
    for done, rows in enumerate(groups):
        progress(done / len(groups), "Measuring the objects")
        box = tuple(map(slice, found.starts[rows].min(axis=0).tolist(), found.stops[rows].max(axis=0).tolist()))
        large = pixels_in(box) > MEASURED_PIXELS and len(rows) == 1
        tables.append(_coarsely(objects, lazy, box, int(rows[0]) + 1) if large else _exactly(objects, lazy, box, rows))
    order = np.argsort(np.concatenate([table["id"] for table in tables]))
    columns = {name: np.concatenate([table[name] for table in tables])[order] for name in tables[0]}
    columns["touches_edge"] = ((found.starts == 0) | (found.stops == lazy.shape)).any(axis=1)
    known = classes_by_value(np.unique(found.classes).tolist(), classes)
    names = np.array([known[value].name for value in found.classes.tolist()], str)
    return {"id": columns["id"], "class": names} | columns


def _groups(found: Found) -> Iterator[Array]:
    """Rows to measure together: the small objects that start in one cell, and each large object alone."""
    cell = _CELL[found.starts.shape[1]]
    small = ((found.stops - found.starts) <= cell // 4).all(axis=1)
    yield from np.flatnonzero(~small)[:, np.newaxis]
    if small.any():
        cells = np.unique(found.starts[small] // cell, axis=0, return_inverse=True)[1].ravel()
        yield from np.split(np.flatnonzero(small)[np.argsort(cells, kind="stable")], np.cumsum(np.bincount(cells))[:-1])


def _exactly(objects: Any, lazy: LazyImage, box: Box, rows: Array) -> Columns:
    if has_suv(lazy.header) and (spacing := lazy.header.spacing_mm):
        margins = [math.ceil(_PEAK_REACH / step) for step in spacing]
        spans = zip(box, margins, lazy.shape, strict=True)
        box = tuple(slice(max(span.start - margin, 0), min(span.stop + margin, end)) for span, margin, end in spans)
    labels = np.array(objects[box])
    own = labels > 0
    labels[own] *= np.isin(labels[own], rows + 1)
    return _moved(measurements(labels, lazy.read(box)), [span.start for span in box], lazy.spacing)


def _coarsely(objects: Any, lazy: LazyImage, box: Box, number: int) -> Columns:
    """One object from every nth pixel along each axis, on a grid through one of its pixels."""
    ndim = len(box)
    step = math.ceil((pixels_in(box) / MEASURED_PIXELS) ** (1 / ndim))
    sides = [max(_CELL[ndim] // step, 1) * step] * ndim
    own = next(own for own in (objects[piece] == number for piece in blocks(box, sides)) if own.any())
    anchor = np.unravel_index(own.argmax(), own.shape)
    box = tuple(slice(span.start + int(at) % step, span.stop) for span, at in zip(box, anchor, strict=True))
    shape, every = [len(range(span.start, span.stop, step)) for span in box], (slice(None, None, step),) * ndim
    labels, pixels = np.zeros(shape, np.uint32), np.zeros((*shape, lazy.n_channels), lazy.dtype)
    for piece in blocks(box, sides):
        own = objects[piece][every] == number
        if own.any():
            corner = [(span.start - outer.start) // step for span, outer in zip(piece, box, strict=True)]
            place = tuple(slice(start, start + length) for start, length in zip(corner, own.shape, strict=True))
            like = lazy.read(piece)
            labels[place], pixels[place] = own * number, like.data[every]
    spacing = [step * length for length in like.spacing]
    coarse = Image(
        pixels, -1, spacing, like.channel_units, channel_names=like.channel_names, spacing_unit=like.spacing_unit
    )
    columns = measurements(labels, coarse)
    totals = {name: values * step**ndim for name, values in columns.items() if name.startswith(("pixels", "sum_"))}
    return _moved(columns | totals, [span.start for span in box], like.spacing)


def _moved(columns: Columns, corner: list[int], spacing: Sequence[float]) -> Columns:
    axes = zip("zyx"[-len(corner) :], corner, spacing, strict=True)
    return columns | {name: columns[name] + start * step for name, start, step in axes}
