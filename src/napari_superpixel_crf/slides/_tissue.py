"""A slide from its file to its tissue map, outlines and areas."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._files import scratch_folder
from .._parallel import together
from .._progress import Progress, part, silent
from ..cluster import Pool
from ..errors import InputError
from ..io._memory import granted
from ..io.lazy import LazyImage
from ..io.pyramids import pyramid_ending, write_pyramid
from ..io.tissue import areas_of_counts, class_counts, class_outlines, legend_record, outline_step, write_outlines
from ..objects.measure import Columns
from ..spcm.classifier import TextureClassifier
from ._store import TileStore, packed, scratch_array
from ._survey import survey_sample
from ._tiles import Tile, cut_tiles, inside, pixels_in, tile_size

_BYTES_AT_ONCE = 1_100_000_000  # in all the tiles that one machine works on
_BYTES_PER_PIXEL = 24
_BYTES_PER_CHANNEL = 5
_SURVEY_PIXELS = 2**20
_SURVEY_PATCHES = 64


def map_slide(
    model: TextureClassifier,
    lazy: LazyImage,
    folder: Path,
    stem: str,
    pool: Pool,
    fmt: str = "tiff",
    progress: Progress = silent,
    *,
    tile_pixels: int | None = None,
) -> Columns:
    """Map the tissue of a 2D image of any size tile by tile, and replace the files of `tissue_paths`.

    The pyramids are at the model's resolution, and the outlines in the slide's own pixels. Finished tiles wait in a
    hidden folder beside the output, so a run that was cancelled or killed goes on from there.

    Parameters
    ----------
    model
        A trained classifier.
    lazy
        The slide, from `io.lazy.open_lazily`. Workers must see its file at the same path.
    folder
        Where the results go.
    stem
        How their names start.
    pool
        From `cluster.open_pool`.
    fmt
        ``"tiff"`` for OME-TIFF, or ``"zarr"`` for OME-Zarr.
    progress
        Called with the share of the work that is done and the current step. It cancels by raising `Cancelled`.
    tile_pixels
        The number of pixels in a tile with its margin. By default it follows from the memory.

    Returns
    -------
    Columns
        The columns of `io.tissue.area_table`. Its pixels are those of the map.

    Raises
    ------
    InputError
        If the image is a volume, it lacks the pixel size that the model needs or does not suit the model, a tile
        fails, or the files cannot be written.
    """
    labels_path, confidence_path, outlines_path = tissue_paths(folder, stem, fmt)
    if lazy.ndim != 2:
        raise InputError(f"{lazy.name} is a volume, which cannot be mapped in tiles; crop it to fit in memory.")
    view = lazy.at_resolution(model.resolution)
    steps, margins = (lengths[-2:] for lengths in model.tile_grid(view.header))
    progress(0.0, "Surveying the slide")
    survey = model.survey(survey_sample(view, _SURVEY_PIXELS, _SURVEY_PATCHES))
    room = granted(_BYTES_AT_ONCE) // (_BYTES_PER_PIXEL + _BYTES_PER_CHANNEL * view.n_channels)
    tiles = cut_tiles(view.shape, steps, margins, tile_pixels or tile_size(margins, room))
    at_once = max(1, room // max(pixels_in(tile.box) for tile in tiles))
    store = TileStore(folder / f".{stem}_tissue.tiles", model, lazy, tiles, repr(survey))
    store.fill(_map_tile, _Context(model, view, survey), pool, at_once, part(progress, 0.02, 0.85))

    with scratch_folder(store.folder) as scratch:
        labels, confidence = (scratch_array(scratch / name, view.shape, np.uint8) for name in ("labels", "confidence"))
        step = outline_step(view.shape)
        firsts = [min(step // 2, length - 1) for length in view.shape]
        rows, columns = (range(first, length, step) for first, length in zip(firsts, view.shape, strict=True))
        thinned = np.zeros((len(rows), len(columns)), np.uint8)
        counts = []
        for done, tile in enumerate(tiles):
            progress(0.85 + 0.05 * done / len(tiles), "Joining the tiles")
            own, confidence[tile.core], own_counts = store.get(tile, "labels", "confidence", "counts")
            labels[tile.core] = own
            counts.append(own_counts)
            (top, y), (left, x) = (divmod(at - span.start, step) for at, span in zip(firsts, tile.core, strict=True))
            piece = own[y::step, x::step]
            thinned[-top:, -left:][: piece.shape[0], : piece.shape[1]] = piece
        progress(0.9, "Writing the maps and outlines")
        size = view.spacing, view.spacing_unit
        downsample = step * np.divide(view.spacing, lazy.spacing)
        together(
            lambda: write_pyramid(labels_path, labels, *size, legend_record(model.legend)),
            lambda: write_outlines(outlines_path, class_outlines(thinned, model.legend, lazy.shape, downsample)),
            lambda: write_pyramid(confidence_path, confidence, *size, content="confidence in percent"),
        )
    store.remove()
    return areas_of_counts(np.sum(counts, axis=0), view.header, model.legend)


def tissue_paths(folder: Path, stem: str, fmt: str = "tiff") -> tuple[Path, Path, Path]:
    """Name the files that `map_slide` writes.

    Parameters
    ----------
    folder
        Where the results go.
    stem
        How their names start.
    fmt
        ``"tiff"`` for OME-TIFF, or ``"zarr"`` for OME-Zarr.

    Returns
    -------
    tuple of Path
        The pyramid of class numbers, that of the confidence in percent, and the GeoJSON for QuPath.

    Raises
    ------
    InputError
        If `fmt` is neither.
    """
    ending = pyramid_ending(fmt)
    return folder / f"{stem}_tissue{ending}", folder / f"{stem}_confidence{ending}", folder / f"{stem}_tissue.geojson"


@dataclass(frozen=True)
class _Context:
    model: TextureClassifier
    view: LazyImage
    survey: Any


def _map_tile(tile: Tile, context: _Context) -> bytes:
    found = context.model.map_tile(context.view.read(tile.box), context.survey)
    core = inside(tile.core, tile.box)
    labels = np.ascontiguousarray(found.labels[core], np.uint8)
    percent = 100 * found.confidence[core]
    return packed(labels=labels, confidence=np.rint(percent, out=percent).astype(np.uint8), counts=class_counts(labels))
