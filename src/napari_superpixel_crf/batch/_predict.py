"""Applying a model to many files, and gathering their tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .._progress import Progress, part, silent
from ..cluster import SERIAL, Pool
from ..crf.localizer import Localizer
from ..crf.result import Result
from ..errors import InputError
from ..image import Image
from ..io._folders import Listing, list_files
from ..io._tables import Table, write_table
from ..io.exports import export, object_table
from ..io.images import read_frames
from ..io.lazy import LazyImage, fits_in_memory, most_at_once, needs_tiles, open_frames, try_open
from ..io.pyramids import write_pyramid
from ..io.records import digest, input_stamp
from ..labels import PaintClass, classes_by_value
from ..project import Entry, Project
from ..project._content import array_stamp, as_declared
from ._loop import Run
from ._outputs import (
    COUNTS_NAME,
    KINDS,
    SKIPPED_NAME,
    TABLE_NAME,
    count_rows,
    label_paths,
    left_over_frames,
    object_rows,
    output_names,
    packed,
    pyramid_format,
    skipped_rows,
    titles,
)
from ._resume import Job, Ledger, Saved, Work

_RECORDS = ".resume"
_NO_PROJECT = Project()


@dataclass(frozen=True)
class Report:
    """What `predict_files` did, by each image's path. A scene has a path of its own.

    Attributes
    ----------
    counts
        The number of objects in each image that was done, over all its frames.
    failures
        The reason for each image that was not done.
    notices
        What `Result.notices` said about an image, if anything.
    reused
        The images that an earlier run had done.
    skipped
        The reason for each file that was not taken for an image.
    """

    counts: dict[Path, int] = field(default_factory=dict)
    failures: dict[Path, str] = field(default_factory=dict)
    notices: dict[Path, tuple[str, ...]] = field(default_factory=dict)
    reused: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)


def predict_files(
    model: Localizer,
    images: Sequence[Path] | Listing,
    folder: Path,
    axes: str | None = None,
    progress: Progress = silent,
    project: Project = _NO_PROJECT,
    *,
    units: Sequence[str] | None = None,
    file_format: str = "tiff",
    pool: Pool = SERIAL,
    tiles: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    **switches: bool,
) -> Report:
    """Write each image's mask and numbered objects to `folder`, with a table of all objects and one of counts.

    It goes on past an image that fails. If it is cancelled, the tables hold the images that were finished.
    A third table names the files that failed or were passed over, if there are any.

    Parameters
    ----------
    model
        A fitted model.
    images
        Image files or study folders. Each scene of a file is an image, under a path of its own.
    folder
        Where the results go. It is made if it is missing.
    axes
        A letter of T, Z, Y, X and C for each axis that is longer than 1, as for `read_image`.
    progress
        Called with the share of the work that is done and the current step. It cancels by raising `Cancelled`.
    project
        Names the classes, and gives its own images their axes, strokes and edits.
    units
        The unit of each channel, such as ``("HU", "SUV")``, for files that do not say. No value is changed.
    file_format
        ``"tiff"``, ``"ome-tiff"``, ``"ome-zarr"``, ``"nifti"`` or ``"nrrd"``. Tiles give OME-Zarr or else OME-TIFF.
    pool
        From `cluster.open_pool`. By default one image is done at a time.
    tiles
        Predict every image in tiles, and not only those too large for memory.
    resume
        Record each finished image in `folder`, and reuse those recorded for the same model, options and input.
    overwrite
        Replace earlier results that are in the way.
    **switches
        Those of `Localizer.predict`, such as ``contrast=False``.

    Returns
    -------
    Report
        The counts, and what failed or was passed over.

    Raises
    ------
    InTheWayError
        Before any work is done, if an earlier result is in the way and `overwrite` is off.
    InputError
        If an input or any other file would be replaced, or `folder` cannot be written to.
    """
    progress(0, "Checking the files")
    listing = images if isinstance(images, Listing) else list_files(list(images))
    folder = folder.absolute()
    recipe = _Recipe(model, project.classes, units, file_format, switches)
    ledger = Ledger(folder / _RECORDS if resume else None, overwrite)
    stamp = digest(ledger.model_digest(model), project.classes, units, file_format, sorted(switches.items()))
    entries = [replace(entry, axes=entry.axes or axes) for entry in project.entries_for(listing.images)]
    jobs = _plan(listing.images, entries, folder, recipe, stamp, tiles, progress)
    run = ledger.resume(jobs, listing.images)
    reused = list(run.results)

    tables = _table_jobs(folder, recipe, stamp)
    stamps = {job.stamp for job in jobs.values()}
    for table in tables:  # it may give way to one that holds all its rows
        ledger.check_free(table, lambda saved: stamps.issuperset(saved["keys"]))
    skips = Job(SKIPPED_NAME, "", [folder / SKIPPED_NAME])  # one stamp for every run, as each replaces it
    ledger.check_free(skips)

    tiled = {path: job for path, job in jobs.items() if job.item.in_tiles and path not in run.results}
    whole = {path: job for path, job in jobs.items() if path not in tiled}
    turn = 1 - len(tiled) / max(len(jobs), 1)
    limit = most_at_once((path, job.item.entry.axes) for path, job in whole.items() if path not in run.results)
    try:
        ledger.run(_predict_whole, whole, part(progress, 0, turn), run, shared=[recipe], pool=pool, limit=limit)
        ledger.run(_predict_tiled, tiled, part(progress, turn, 1), run, shared=[recipe, pool, folder])
    finally:
        finished = {job: run.results[path] for path, job in jobs.items() if path in run.results}
        _save(ledger, partial(_write_rows, finished), tables if finished else [])
    results = {path: run.results[path] for path in jobs if path in run.results}
    report = Report(
        counts={path: sum(len(rows["id"]) for rows in saved["tables"]) for path, saved in results.items()},
        failures={path: run.failures[path] for path in jobs if path in run.failures},
        notices={path: tuple(saved["notices"]) for path, saved in results.items() if saved["notices"]},
        reused=reused,
        skipped=dict(listing.skipped),
    )
    _save(ledger, partial(_write_skipped, report), [skips])
    return report


def predict_frames(
    model: Localizer, entry: Entry, progress: Progress = silent, **switches: bool
) -> Iterator[tuple[int | None, Image, Result]]:
    """Predict each frame of a project's image, with its strokes binding and its corrections made.

    Parameters
    ----------
    model
        A fitted model.
    entry
        The image, with any strokes and edits.
    progress
        Called with the share of the work that is done and the current step. It cancels by raising `Cancelled`.
    **switches
        Those of `Localizer.predict`, such as ``contrast=False``.

    Yields
    ------
    frame : int or None
        The time point, from 0. It is None for an image that is no time series.
    image : Image
        That frame.
    result : Result
        Its objects.

    Raises
    ------
    InputError
        If the image cannot be read, or does not suit the model.
    """
    frames = entry.read()
    for frame, image in enumerate(frames):
        marks = entry.marks.get(frame)
        share = part(progress, frame / len(frames), (frame + 1) / len(frames))
        result = model.predict(image, marks.strokes if marks else None, progress=share, **switches)
        if marks:
            result = marks.apply(result, image, model.object_classes)
        yield frame if len(frames) > 1 else None, image, result


@dataclass(frozen=True)
class _Recipe:
    """What all the files of a batch have in common. `switches` are those of `Localizer.predict`."""

    model: Localizer
    classes: Sequence[PaintClass]
    units: Sequence[str] | None
    file_format: str
    switches: Mapping[str, bool]


class _Source(NamedTuple):
    path: Path
    entry: Entry
    in_tiles: bool


def _plan(
    paths: Sequence[Path],
    entries: Sequence[Entry],
    folder: Path,
    recipe: _Recipe,
    stamp: str,
    tiles: bool,
    progress: Progress,
) -> dict[Path, Job]:
    """A job for each image, from its header alone. `stamp` stands for the recipe."""
    jobs = {}
    for path, entry, name, title in zip(paths, entries, output_names(paths), titles(paths), strict=True):
        progress(0, "Checking the files")
        lazy = try_open(path, entry.axes)
        in_tiles = tiles or (lazy is not None and not entry.marks and _is_for_tiles(lazy, recipe.model))
        n_frames = len(entry.pixels) or (lazy.n_frames if lazy else 1)
        file_format = pyramid_format(recipe.file_format) if in_tiles else recipe.file_format
        outputs = label_paths(folder, name, file_format, n_frames)
        outputs += left_over_frames(folder, name, file_format, n_frames)
        own_stamp = digest(stamp, in_tiles, input_stamp(path), _entry_stamp(entry))
        jobs[path] = Job(title, own_stamp, outputs, _Source(path.absolute(), entry, in_tiles))
    return jobs


def _is_for_tiles(lazy: LazyImage, model: Localizer) -> bool:
    """Settings that cannot run in tiles still get their chance on anything that can be read whole."""
    if not needs_tiles(lazy):
        return False
    from ..slides import is_tileable  # slow to import, with Zarr

    return is_tileable(model) or not fits_in_memory(lazy)


def _entry_stamp(entry: Entry) -> list[Any]:
    marks = [
        (frame, own.stamp(), own.numbering is not None and array_stamp(own.numbering))
        for frame, own in entry.marks.items()
    ]
    return [entry.axes, entry.units, marks, [array_stamp(image.data) for image in entry.pixels], entry.pixel_size]


def _predict_whole(source: _Source, outputs: Sequence[Path], progress: Progress, recipe: _Recipe) -> Saved:
    """Fill the `label_paths` in `outputs`, and return each frame's rows and the notices."""
    path, entry, _ = source
    entry = replace(entry, pixels=entry.pixels or tuple(read_frames(path, entry.axes, recipe.units)))
    tables = []
    notices = list[str]()
    for frame, image, result in predict_frames(recipe.model, entry, progress, **recipe.switches):
        for kind, target in zip(KINDS, _targets(outputs, frame), strict=True):
            if recipe.file_format == pyramid_format(recipe.file_format):
                record = {"settings": result.settings.model_dump()}
                write_pyramid(target, getattr(result, kind), image.spacing, image.spacing_unit, record)
            else:
                export(kind, target, image, result)
        tables.append(packed(object_table(image, result, recipe.classes), frame))
        notices += result.notices
    return {"tables": tables, "notices": list(dict.fromkeys(notices))}


def _predict_tiled(
    source: _Source, outputs: Sequence[Path], progress: Progress, recipe: _Recipe, pool: Pool, folder: Path
) -> Saved:
    """Like `_predict_whole`, with the tiles on `pool`. Finished tiles wait in `folder` for the next run."""
    from ..slides import predict_slide, slide_paths

    path, entry, _ = source
    if entry.marks:
        raise InputError("Tiles do not take a project's strokes; leave out --project or --tiles.")
    frames = [lazy.with_units(recipe.units) for lazy in open_frames(path, entry.axes)]
    tables = []
    frames = [lazy.with_units(as_declared(lazy.header, entry.units).channel_units) for lazy in frames]
    container = pyramid_format(recipe.file_format).removeprefix("ome-")
    options: dict[str, Any] = {"classes": recipe.classes, **recipe.switches}
    for index, lazy in enumerate(frames):
        frame = index if len(frames) > 1 else None
        hidden = f".{digest(path)[:16]}-{index}"
        share = part(progress, index / len(frames), (index + 1) / len(frames))
        columns = predict_slide(recipe.model, lazy, folder, hidden, pool, container, share, **options)
        tables.append(packed(columns, frame))
        for file, target in zip(slide_paths(folder, hidden, container), _targets(outputs, frame), strict=True):
            file.rename(target)
    return {"tables": tables, "notices": []}


def _targets(outputs: Sequence[Path], frame: int | None) -> Sequence[Path]:
    start = len(KINDS) * (frame or 0)
    return outputs[start : start + len(KINDS)]


def _table_jobs(folder: Path, recipe: _Recipe, stamp: str) -> list[Job]:
    """The tables of objects and of counts. A job's item makes its rows."""
    values = recipe.model.object_classes
    known = classes_by_value(values, recipe.classes)
    makers = {
        TABLE_NAME: object_rows,
        COUNTS_NAME: partial(count_rows, class_names=[known[value].name for value in values]),
    }
    return [Job(name, stamp, [folder / name], rows) for name, rows in makers.items()]


def _save(ledger: Ledger, write: Work, tables: Sequence[Job]) -> None:
    run = ledger.run(write, {table.name: table for table in tables}, silent, Run())
    if run.failures:
        raise InputError(next(iter(run.failures.values())))


def _write_rows(
    results: Mapping[Job, Saved],
    rows: Callable[[Mapping[str, Saved]], list[Table]],
    outputs: Sequence[Path],
    _: Progress,
) -> Saved:
    write_table(outputs[0], *rows({job.name: saved for job, saved in results.items()}))
    return {"keys": [job.stamp for job in results]}


def _write_skipped(report: Report, _: None, outputs: Sequence[Path], __: Progress) -> Saved:
    if report.skipped or report.failures:
        write_table(outputs[0], *skipped_rows(report.skipped, report.failures))
    return {}
