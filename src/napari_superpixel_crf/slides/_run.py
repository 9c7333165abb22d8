"""A slide from its file to its mask, objects and table."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec

from .._files import scratch_folder
from .._progress import Progress, part, silent
from ..cluster import Pool
from ..crf.localizer import Localizer
from ..errors import InputError
from ..image import Array
from ..io.lazy import LazyImage
from ..io.pyramids import TIFF_ENDINGS, TILE, ZARR_ENDING, write_pyramid
from ..labels import DEFAULT_CLASSES, PaintClass
from ..objects.measure import Columns
from ._stitch import slide_table, stitch
from ._tiles import (
    SURVEY_PIXELS,
    Job,
    TileStore,
    cut_tiles,
    pixels_at_once,
    pixels_in,
    predict_tile,
    survey_sample,
    tile_size,
)

FORMATS = {"tiff": TIFF_ENDINGS[0], "zarr": ZARR_ENDING}


def slide_paths(folder: Path, stem: str, fmt: str = "tiff") -> tuple[Path, Path]:
    """The mask and the numbered objects that `predict_slide` writes."""
    if fmt not in FORMATS:
        raise InputError(f"An image in tiles cannot be written as {fmt}; choose {' or '.join(FORMATS)}.")
    return folder / f"{stem}_mask{FORMATS[fmt]}", folder / f"{stem}_objects{FORMATS[fmt]}"


def is_tileable(model: Localizer) -> bool:
    """Whether the reach of its settings is bounded."""
    settings = model.settings
    return "pet-ct" not in (settings.superpixels, settings.features) and settings.search_area == "everywhere"


def check_tileable(model: Localizer) -> None:
    if not is_tileable(model):
        raise InputError(
            'The "pet-ct" settings need the whole thorax at once and cannot run in tiles; '
            'crop the scan so that it fits in memory, or train with the preset "auto".'
        )


def predict_slide(
    model: Localizer,
    lazy: LazyImage,
    folder: Path,
    stem: str,
    pool: Pool,
    fmt: str = "tiff",
    progress: Progress = silent,
    *,
    classes: Sequence[PaintClass] = DEFAULT_CLASSES,
    tile_pixels: int | None = None,
    **switches: bool,
) -> Columns:
    """Find the objects tile by tile, replace the files of `slide_paths`, and return the table of objects.

    Finished tiles wait in a hidden folder beside the output, so a run that was cancelled or killed goes on from there.
    `fmt` is a key of `FORMATS`, `classes` name the class numbers, and `switches` are those of `Localizer.predict`.
    `tile_pixels` sets the size of a tile with its margin.
    """
    check_tileable(model)
    mask_path, objects_path = slide_paths(folder, stem, fmt)
    ndim = len(lazy.shape)
    steps, margins = (lengths[-ndim:] for lengths in model.tile_grid(lazy.header))
    progress(0.0, "Surveying the slide")
    room = pixels_at_once(lazy.n_channels)
    job = Job(model, lazy, model.survey(survey_sample(lazy, min(SURVEY_PIXELS, room // 2))), switches)
    tiles = cut_tiles(lazy.shape, steps, margins, tile_pixels or tile_size(margins, room))
    at_once = max(1, room // max(pixels_in(tile.box) for tile in tiles))

    store = TileStore(folder / f".{stem}.tiles", job, tiles)
    missing = [tile for tile in tiles if not store.has(tile)]
    done = len(tiles) - len(missing)
    progress(0.05 + 0.75 * done / len(tiles), f"{done} of {len(tiles)} tiles are done")
    with closing(pool.map(predict_tile, missing, pool.share(job), limit=at_once)) as outcomes:
        for tile, content in outcomes:
            if isinstance(content, InputError):
                raise content
            store.put(tile, content)
            done += 1
            progress(0.05 + 0.75 * done / len(tiles), f"{done} of {len(tiles)} tiles are done")

    with scratch_folder(store.folder) as scratch:
        chunks, quick = (1, TILE, 4 * TILE)[-ndim:], BloscCodec(cname="lz4", shuffle="noshuffle")
        objects = zarr.create_array(scratch, shape=lazy.shape, chunks=chunks, dtype=np.uint32, compressors=quick)
        found = stitch(tiles, store.get, objects, part(progress, 0.8, 0.85))
        table = slide_table(objects, found, lazy, classes, part(progress, 0.85, 0.9))
        record = {"preset": model.preset, "settings": model.settings.model_dump(), "switches": switches}
        progress(0.9, "Writing the objects")
        write_pyramid(objects_path, objects, lazy.spacing, lazy.spacing_unit, record)
        progress(0.95, "Writing the mask")
        write_pyramid(mask_path, _Mask(objects), lazy.spacing, lazy.spacing_unit, record)
    store.remove()
    return table


class _Mask:
    """Numbered objects, seen as 0 and 1."""

    def __init__(self, objects: Any) -> None:
        self._objects, self.shape = objects, objects.shape

    def __getitem__(self, box: Any) -> Array:
        return np.asarray(self._objects[box] > 0)
