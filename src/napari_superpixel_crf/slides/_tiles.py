"""A slide's tiles: their grid, the work on one, and their store on disk."""

import io
import math
import shutil
import uuid
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from .._files import atomic_path
from ..crf._prepared import PreparedImage, WholeImage
from ..crf.localizer import Localizer
from ..image import Array, Box
from ..io._memory import granted, working_bytes
from ..io.lazy import LazyImage
from ..io.records import digest, input_stamp, model_stamp
from ..objects.measure import object_classes

_PIXELS_AT_ONCE = 9_000_000
"""In all the tiles that one machine works on, for up to three channels, unless one tile's margin needs more."""
_MARGINS_ACROSS = 20


@dataclass(frozen=True)
class Tile:
    """A tile answers for its `core`, is compared with its neighbours up to its `rim`, and sees all of its `box`."""

    place: tuple[int, ...]
    core: Box
    rim: Box
    box: Box


def pixels_at_once(n_channels: int, reserved: int = 0) -> int:
    """`_PIXELS_AT_ONCE`, or fewer with more channels or little memory."""
    return granted(working_bytes(_PIXELS_AT_ONCE, min(n_channels, 3)), reserved) // working_bytes(1, n_channels)


def tile_size(margins: Sequence[int], room: int) -> int:
    """The pixels of a tile with its margin: half of `room`, or up to all of it if the margins would waste much."""
    return min(max(room // 2, math.prod(_MARGINS_ACROSS * margin for margin in margins)), room)


def pixels_in(box: Box) -> int:
    return math.prod(span.stop - span.start for span in box)


def cut_tiles(shape: Sequence[int], steps: Sequence[int], margins: Sequence[int], pixels: int) -> list[Tile]:
    """Few and equal tiles, whose cores cover `shape` once and start at multiples of `steps`."""
    counts = [1] * len(shape)

    def width(axis: int) -> float:
        return min(shape[axis], shape[axis] / counts[axis] + min(counts[axis] - 1, 2) * margins[axis])

    while math.prod(map(width, range(len(shape)))) > pixels:
        axis = max(range(len(shape)), key=lambda axis: shape[axis] / (counts[axis] + 1) / margins[axis])
        if shape[axis] / (counts[axis] + 1) < margins[axis]:  # nearly all the work would go into margins
            break
        counts[axis] += 1
    spans = [
        [slice(*ends) for ends in pairwise([*(length * k // count // step * step for k in range(count)), length])]
        for length, count, step in zip(shape, counts, steps, strict=True)
    ]
    return [
        Tile(place, core, grown(core, [2 * step for step in steps], shape), grown(core, margins, shape))
        for place, core in zip(product(*map(range, counts)), product(*spans), strict=True)
    ]


def grown(box: Box, margins: Sequence[int], shape: Sequence[int]) -> Box:
    """`box` with these margins, as far as they lie within `shape`."""
    return tuple(
        slice(max(span.start - margin, 0), min(span.stop + margin, length))
        for span, margin, length in zip(box, margins, shape, strict=True)
    )


def inside(box: Box, outer: Box) -> Box:
    """`box` as an index into the pixels of `outer`."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))


def intersection(first: Box, second: Box) -> Box:
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))


def blocks(box: Box, sides: Sequence[int]) -> list[Box]:
    """`box` in pieces of at most these sides, in reading order."""
    spans = (
        [slice(start, min(start + side, span.stop)) for start in range(span.start, span.stop, side)]
        for span, side in zip(box, sides, strict=True)
    )
    return list(product(*spans))


@dataclass(frozen=True)
class SlideContext:
    """What all tiles of a slide share."""

    model: Localizer
    lazy: LazyImage
    whole: WholeImage
    switches: dict[str, bool]


def predict_tile(tile: Tile, context: SlideContext) -> bytes:
    """An .npz file with the tile's own `objects` up to its rim, and the `classes` of their numbers.

    With several object classes it also has the `class_map` of its core.
    """
    origin = (0, *(span.start for span in tile.box))[-3:]
    prepared = PreparedImage(context.lazy.read(tile.box), context.whole, origin)
    result = context.model.predict(prepared, **context.switches)  # type: ignore[arg-type]
    rim = inside(tile.rim, tile.box)
    objects = result.objects[rim].astype(np.min_scalar_type(int(result.objects.max())))
    arrays = {"objects": objects, "classes": object_classes(objects, result.classes[rim])}
    if len(context.model.object_classes) > 1:
        arrays["class_map"] = result.classes[inside(tile.core, tile.box)]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:  # numpy's level is slow
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)
    return buffer.getvalue()


class TileStore:
    """A folder of tiles. Those of another model, file, grid or release are removed when it is opened."""

    def __init__(self, folder: Path, context: SlideContext, tiles: list[Tile]) -> None:
        self.folder = folder
        facts = (
            model_stamp(context.model),
            sorted(context.switches.items()),
            _source(context.lazy),
            repr(context.whole.values),
            tiles,
        )
        self._own = folder / digest(*facts)[:32]
        for other in folder.glob("*"):
            if other.is_dir() and other != self._own:
                shutil.rmtree(other)

    def has(self, tile: Tile) -> bool:
        try:
            with zipfile.ZipFile(self._path(tile)) as archive:
                return archive.testzip() is None
        except Exception:  # missing or damaged in any way: the tile is made again
            return False

    def put(self, tile: Tile, content: bytes) -> None:
        with atomic_path(self._path(tile)) as temporary:
            temporary.write_bytes(content)

    def get(self, tile: Tile) -> tuple[Array, Array]:
        """The `objects` and `classes` of `predict_tile`."""
        with np.load(self._path(tile)) as arrays:
            return arrays["objects"], arrays["classes"]

    def class_map(self, tile: Tile) -> Array:
        with np.load(self._path(tile)) as arrays:
            return arrays["class_map"]

    def remove(self) -> None:
        shutil.rmtree(self.folder)

    def _path(self, tile: Tile) -> Path:
        return self._own / f"{'-'.join(map(str, tile.place))}.npz"


def _source(lazy: LazyImage) -> object:
    """Pixels with no file are never known again."""
    if lazy.opened_as is None:
        return uuid.uuid4().hex
    path, axes, frame = lazy.opened_as
    return input_stamp(path.resolve()), axes, frame, lazy.header.channel_units, lazy.spacing, lazy.spacing_unit
