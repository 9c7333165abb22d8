"""Applying a model to many files, and gathering their tables."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._progress import Progress, part, silent
from ..cluster import SERIAL, Pool
from ..crf.localizer import Localizer
from ..errors import InputError
from ..io._folders import Listing, list_files
from ..io._sizes import most_at_once, needs_tiles, read_header
from ..io._tables import Table, write_table
from ..io.lazy import LazyImage, fits_in_memory
from ..io.records import digest, input_stamp
from ..labels import classes_by_value
from ..project import Entry, Project
from ._one_file import (
    Recipe,
    label_paths,
    left_over_frames,
    output_names,
    predict_tiled,
    predict_whole,
    pyramid_format,
    series_folders,
    titles,
    unpacked,
)
from ._resume import Answer, Job, Ledger, Work

TABLE_NAME = "objects.csv"
COUNTS_NAME = "counts.csv"
SKIPPED_NAME = "skipped.csv"
_RECORDS = ".resume"
_NO_PROJECT = Project()


@dataclass(frozen=True)
class Report:
    """The number of objects in each image that was done, and the reason for each that was not.

    `notices` holds what `Result.notices` said about an image, and `reused` the images that an earlier run had done.
    `skipped` gives the reason for each file that was not taken for an image.
    """

    counts: dict[Path, int] = field(default_factory=dict)
    failures: dict[Path, str] = field(default_factory=dict)
    notices: dict[Path, tuple[str, ...]] = field(default_factory=dict)
    reused: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)


def output_paths(images: Sequence[Path], folder: Path, file_format: str = "tiff") -> list[Path]:
    """Every file that `predict_files` may write for images that fit in memory, and for time series every folder."""
    names = output_names(list_files(list(images)).images)
    labels = [path for name in names for path in label_paths(folder, name, file_format) + series_folders(folder, name)]
    return [*labels, folder / TABLE_NAME, folder / COUNTS_NAME, folder / SKIPPED_NAME]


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
    images
        Files, or what `io.listing.list_folder` found. Each scene of a file is an image, under a path of its own.
    project
        Names the classes, and gives its own images their axes, strokes and edits.
    units
        As for `read_image`.
    file_format
        ``"tiff"``, ``"ome-tiff"``, ``"ome-zarr"``, ``"nifti"`` or ``"nrrd"``. Tiles give OME-Zarr or else OME-TIFF.
    pool
        From `cluster.open_pool`.
    tiles
        Predict every image in tiles, and not only those too large for memory.
    resume
        Record each finished image in `folder`, and reuse those recorded for the same model, options and input.
    overwrite
        Replace earlier results in the way, which are otherwise refused before any work is done. Other files always are.
    """
    progress(0, "Checking the files")
    listing = images if isinstance(images, Listing) else list_files(list(images))
    paths, folder = listing.images, folder.absolute()
    recipe = Recipe(model, project.classes, units, file_format, switches)
    ledger = Ledger(folder / _RECORDS if resume else None, overwrite)
    options = digest(ledger.model_digest(model), project.classes, units, file_format, sorted(switches.items()))
    jobs, whole, tiled = {}, list[Job](), list[Job]()
    entries = project.entries_for(paths)
    for path, entry, name, title in zip(paths, entries, output_names(paths), titles(paths), strict=True):
        progress(0, "Checking the files")
        entry = replace(entry, axes=entry.axes or axes)
        header = read_header(path, entry.axes)
        in_tiles = tiles or (header is not None and not entry.marks and _is_for_tiles(header, model))
        n_frames = len(entry.pixels) or (header.n_frames if header else 1)
        naming = folder, name, pyramid_format(file_format) if in_tiles else file_format, n_frames
        outputs = label_paths(*naming) + left_over_frames(*naming)
        key = digest(options, in_tiles, input_stamp(path), _entry_stamp(entry))
        jobs[path] = Job(title, key, outputs, (path.absolute(), entry))
        (tiled if in_tiles else whole).append(jobs[path])

    outcomes: dict[Job, Answer | InputError] = dict(ledger.resume(list(jobs.values()), paths))
    report = Report(reused=[path for path, job in jobs.items() if job in outcomes], skipped=dict(listing.skipped))
    known, keys = classes_by_value(model.object_classes, project.classes), {job.key for job in jobs.values()}
    counts = partial(count_rows, class_names=[known[value].name for value in model.object_classes])
    tables = [
        Job(name, options, [folder / name], rows) for name, rows in ((TABLE_NAME, object_rows), (COUNTS_NAME, counts))
    ]
    for table in tables:  # it may give way to one that holds all its rows
        ledger.check_free(table, lambda answer: keys.issuperset(answer["keys"]))
    skips = Job(SKIPPED_NAME, "", [folder / SKIPPED_NAME])  # one key for every run, as each replaces it
    ledger.check_free(skips)
    whole, tiled = ([job for job in group if job not in outcomes] for group in (whole, tiled))
    start, turn = len(outcomes) / max(len(jobs), 1), 1 - len(tiled) / max(len(jobs), 1)
    limit = most_at_once((job.item[0], job.item[1].axes) for job in whole)
    try:
        outcomes.update(ledger.run(predict_whole, whole, pool, part(progress, start, turn), recipe, limit=limit))
        outcomes.update(ledger.run(predict_tiled, tiled, SERIAL, part(progress, turn, 1), recipe, pool, folder))
    finally:
        answers = {job: found for job in jobs.values() if isinstance(found := outcomes.get(job), dict)}
        _save(ledger, partial(_write_rows, answers), tables if answers else [])
    for path, job in jobs.items():
        if isinstance(outcome := outcomes[job], InputError):
            report.failures[path] = str(outcome)
        else:
            report.counts[path] = sum(len(rows["id"]) for rows in outcome["tables"])
            if outcome["notices"]:
                report.notices[path] = tuple(outcome["notices"])
    _save(ledger, partial(_write_skipped, report), [skips])
    return report


def _is_for_tiles(header: LazyImage, model: Localizer) -> bool:
    """Settings that cannot run in tiles still get their chance on anything that can be read whole."""
    if not needs_tiles(header):
        return False
    from ..slides import is_tileable

    return is_tileable(model) or not fits_in_memory(header)


def _save(ledger: Ledger, write: Work, tables: Sequence[Job]) -> None:
    for _, outcome in list(ledger.run(write, tables, SERIAL, silent)):
        if isinstance(outcome, InputError):
            raise outcome


def _write_rows(
    answers: Mapping[Job, Answer],
    rows: Callable[[Mapping[str, Answer]], list[Table]],
    outputs: Sequence[Path],
    _: Progress,
) -> Answer:
    write_table(outputs[0], *rows({job.name: answer for job, answer in answers.items()}))
    return {"keys": [job.key for job in answers]}


def _write_skipped(report: Report, _: None, outputs: Sequence[Path], __: Progress) -> Answer:
    if report.skipped or report.failures:
        write_table(outputs[0], *skipped_rows(report.skipped, report.failures))
    return {}


def _entry_stamp(entry: Entry) -> list[Any]:
    arrays = [*(marks.strokes for marks in entry.marks.values()), *(image.data for image in entry.pixels)]
    contents = [(array.shape, hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()) for array in arrays]
    return [entry.axes, entry.units, [(frame, marks.edits.steps) for frame, marks in entry.marks.items()], contents]


def object_rows(answers: Mapping[str, Answer]) -> list[Table]:
    """A row for each object."""
    frames = [(name, unpacked(rows)) for name, answer in answers.items() for rows in answer["tables"]]
    return [{"image": np.full(len(own["id"]), name, object)} | own for name, own in frames]


def skipped_rows(skipped: Mapping[Path, str], failures: Mapping[Path, str]) -> list[Table]:
    """A row for each file or scene that the other tables lack."""
    return [
        {"file": [path.name], "outcome": [outcome], "reason": [reason]}
        for outcome, reasons in (("failed", failures), ("skipped", skipped))
        for path, reason in reasons.items()
    ]


def count_rows(answers: Mapping[str, Answer], class_names: Sequence[str]) -> list[Table]:
    """A row for each image or frame. Several object classes also get a column each."""
    has_series = any(len(answer["tables"]) > 1 for answer in answers.values())
    rows: list[Table] = []
    for name, answer in answers.items():
        for frame, packed in enumerate(answer["tables"]):
            classes = unpacked(packed)["class"]
            row: dict[str, list[str | int]] = {"image": [name]}
            if has_series:
                row["frame"] = [frame if len(answer["tables"]) > 1 else ""]
            row["objects"] = [len(classes)]
            if len(class_names) > 1:
                row |= {f"objects_{kind}": [int(np.count_nonzero(classes == kind))] for kind in class_names}
            rows.append(row)
    return rows
