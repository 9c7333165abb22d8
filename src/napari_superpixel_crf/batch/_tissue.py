"""Mapping the tissue of many files, and gathering their areas."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._progress import Progress, part, silent
from ..cluster import SERIAL, Pool
from ..errors import InputError
from ..geometry import PixelSize
from ..image import Image
from ..io._folders import Listing, list_files
from ..io._pixel_sizes import size_of, sized
from ..io._tables import Table
from ..io.lazy import LazyImage, needs_tiles, open_lazily, try_open
from ..io.records import digest, input_stamp
from ..io.tissue import TISSUE_EXPORTS, area_table, export_tissue
from ..objects.measure import Columns
from ..slides import map_slide, tissue_paths
from ..spcm.classifier import TextureClassifier
from ._batch import Batch, Report
from ._outputs import UNMAPPED_NAME, output_names, packed, titles, unpacked
from ._resume import Job, Ledger, Saved

AREAS_NAME = "areas.csv"
# Apart from that of `predict_files`, so that both may use one folder.
_RECORDS = ".resume-tissue"
_KINDS = ("labels", "confidence", "geojson")  # in the order of `tissue_paths`


def map_files(
    model: TextureClassifier,
    images: Sequence[Path] | Listing,
    folder: Path,
    axes: str | None = None,
    progress: Progress = silent,
    *,
    pixel_size: PixelSize | None = None,
    fmt: str = "tiff",
    pool: Pool = SERIAL,
    tiles: bool = False,
    resume: bool = False,
    overwrite: bool = False,
) -> Report:
    """Write each image's tissue map, confidence and outlines to `folder`, with one table of all areas.

    It goes on past an image that fails. If it is cancelled, the table holds the images that were finished.

    Parameters
    ----------
    model
        A trained classifier.
    images
        Image files. Each scene of a file is an image, under a path of its own.
    folder
        Where the results go. It is made if it is missing.
    axes
        A letter of Z, Y, X and C for each axis that is longer than 1, as for `read_image`.
    progress
        Called with the share of the work that is done and the current step. It cancels by raising `Cancelled`.
    pixel_size
        For every image, whatever its file says.
    fmt
        That of the pyramids of images in tiles: ``"tiff"`` for OME-TIFF, or ``"zarr"`` for OME-Zarr.
    pool
        From `cluster.open_pool`. By default one image is done at a time.
    tiles
        Map every image in tiles, and not only those too large for memory.
    resume
        Record each finished image in `folder`, and reuse those recorded for the same model, options and input.
    overwrite
        Replace earlier results that are in the way.

    Returns
    -------
    Report
        The areas, and what failed or was passed over.

    Raises
    ------
    InTheWayError
        Before any work is done, if an earlier result is in the way and `overwrite` is off.
    InputError
        If an input or any other file would be replaced, or `folder` cannot be written to.
    """
    listing = images if isinstance(images, Listing) else list_files(list(images))
    folder = folder.absolute()
    ledger = Ledger(folder / _RECORDS if resume else None, overwrite)
    stamp = digest(ledger.model_digest(model), axes, pixel_size, fmt)
    jobs = {}
    for path, name, title in zip(listing.images, output_names(listing.images), titles(listing.images), strict=True):
        progress(0, "Checking the files")
        lazy = try_open(path, axes)
        in_tiles = tiles or (lazy is not None and lazy.ndim == 2 and needs_tiles(lazy))
        whole = [folder / f"{name}{TISSUE_EXPORTS[kind].ending}" for kind in _KINDS]
        outputs = tissue_paths(folder, name, fmt) if in_tiles else whole
        source = _Source(path.absolute(), axes, pixel_size, fmt, in_tiles)
        jobs[path] = Job(title, digest(stamp, in_tiles, input_stamp(path)), outputs, source)
    batch = Batch(ledger, folder, stamp, {AREAS_NAME: _area_rows}, UNMAPPED_NAME)
    results, report = batch.run(jobs, listing, _map_whole, _map_tiled, model, pool, progress)
    return replace(report, areas={path: unpacked(saved["areas"]) for path, saved in results.items()})


def open_still(path: Path, axes: str | None, pixel_size: PixelSize | None) -> LazyImage:
    """An image that is no time series, with any size that the user has stated."""
    lazy = open_lazily(path, axes)
    if lazy.n_frames > 1:
        raise InputError(f"{path} is a time series of {lazy.n_frames} frames; save each frame as a file of its own.")
    return lazy.with_pixel_size(size_of(sized(lazy.header, pixel_size)))


class _Source(NamedTuple):
    path: Path
    axes: str | None
    pixel_size: PixelSize | None
    fmt: str
    in_tiles: bool


def _map_whole(source: _Source, outputs: Sequence[Path], progress: Progress, model: TextureClassifier) -> Saved:
    image = open_still(source.path, source.axes, source.pixel_size).read()
    found = model.tissue_map(image, progress=part(progress, 0, 0.8))
    for kind, target in zip(_KINDS, outputs, strict=True):
        export_tissue(kind, target, image, found, model.legend)
    notices = list(found.notices)
    if model.resolution and not image.spacing_mm:
        notices.append(f"It has no pixel size, and was mapped as if that were the model's {model.resolution:.4g} µm.")
    return _saved(area_table(found.labels, image, model.legend), image, notices)


def _map_tiled(
    source: _Source, outputs: Sequence[Path], progress: Progress, model: TextureClassifier, pool: Pool, folder: Path
) -> Saved:
    """Finished tiles wait in `folder` for the next run."""
    lazy = open_still(source.path, source.axes, source.pixel_size)
    hidden = f".{digest(source.path)[:16]}"
    areas = map_slide(model, lazy, folder, hidden, pool, source.fmt, progress)
    for file, target in zip(tissue_paths(folder, hidden, source.fmt), outputs, strict=True):
        file.rename(target)
    return _saved(areas, lazy.header, [])


def _saved(areas: Columns, image: Image, notices: list[str]) -> Saved:
    return {"areas": packed(areas, None), "notices": notices, "steps": image.spacing, "unit": image.spacing_unit}


def _area_rows(results: Mapping[str, Saved]) -> list[Table]:
    tables = {title: unpacked(saved["areas"]) for title, saved in results.items()}
    return [{"image": np.full(len(own["class"]), title, object)} | own for title, own in tables.items()]
