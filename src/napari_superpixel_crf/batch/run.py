"""Applying a model to many files."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ..classes import classes_by_value
from ..cluster import SERIAL, Pool
from ..crf.localizer import Localizer
from ..errors import InputError
from ..io.folders import stem
from ..io.sizes import is_slide, most_at_once
from ..io.stamps import digest, input_stamp
from ..io.tables import Table, write_table
from ..progress import Progress, part, silent
from ..project import Entry, Project
from .ledger import Answer, Job, Ledger
from .one_file import Recipe, label_paths, predict_tiled, predict_whole, pyramid_format
from .tables import count_rows, object_rows

TABLE_NAME, COUNTS_NAME = "objects.csv", "counts.csv"
_RECORDS = ".resume"
_NO_PROJECT = Project()


@dataclass(frozen=True)
class Report:
    """The number of objects in each image that was done, and the reason for each that was not.

    `notices` holds what `Result.notices` said about an image, and `reused` the images that an earlier run had done.
    """

    counts: dict[Path, int] = field(default_factory=dict)
    failures: dict[Path, str] = field(default_factory=dict)
    notices: dict[Path, tuple[str, ...]] = field(default_factory=dict)
    reused: list[Path] = field(default_factory=list)


def output_paths(images: Sequence[Path], folder: Path, file_format: str = "tiff") -> list[Path]:
    """Every file that `predict_files` may write for images that fit in memory, and for time series every folder."""
    labels = [path for name in _output_names(images) for path in label_paths(folder, name, file_format)]
    return [*labels, folder / TABLE_NAME, folder / COUNTS_NAME]


def predict_files(
    model: Localizer,
    images: Sequence[Path],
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

    Parameters
    ----------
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
        Replace other files in the way, which are otherwise refused before any work is done.
    """
    images, folder = list(dict.fromkeys(images)), folder.absolute()
    recipe = Recipe(model, project.classes, units, file_format, switches)
    ledger = Ledger(folder / _RECORDS if resume else None, overwrite)
    options = digest(ledger.model_digest(model), project.classes, units, file_format, sorted(switches.items()))
    jobs, whole, tiled = {}, list[Job](), list[Job]()
    entries = project.entries_for(images)
    for path, entry, name, title in zip(images, entries, _output_names(images), _titles(images), strict=True):
        progress(0, "Checking the files")
        entry = replace(entry, axes=entry.axes or axes)
        in_tiles = tiles or (not entry.marks and is_slide(path, entry.axes))
        outputs = label_paths(folder, name, pyramid_format(file_format) if in_tiles else file_format)
        key = digest(options, in_tiles, input_stamp(path), _entry_stamp(entry))
        jobs[path] = Job(title, key, outputs, (path.absolute(), entry))
        (tiled if in_tiles else whole).append(jobs[path])

    outcomes: dict[Job, Answer | InputError] = dict(ledger.resume(list(jobs.values()), images))
    report = Report(reused=[path for path, job in jobs.items() if job in outcomes])
    known, keys = classes_by_value(model.object_classes, project.classes), {job.key for job in jobs.values()}
    counts = partial(count_rows, class_names=[known[value].name for value in model.object_classes])
    tables = [
        Job(name, options, [folder / name], rows) for name, rows in ((TABLE_NAME, object_rows), (COUNTS_NAME, counts))
    ]
    for table in tables:  # it may give way to one that holds all its rows
        ledger.check_free(table, lambda answer: keys.issuperset(answer["keys"]))
    whole, tiled = ([job for job in group if job not in outcomes] for group in (whole, tiled))
    start, turn = len(outcomes) / max(len(jobs), 1), 1 - len(tiled) / max(len(jobs), 1)
    limit = most_at_once((job.item[0], job.item[1].axes) for job in whole)
    try:
        outcomes.update(ledger.run(predict_whole, whole, pool, part(progress, start, turn), recipe, limit=limit))
        outcomes.update(ledger.run(predict_tiled, tiled, SERIAL, part(progress, turn, 1), recipe, pool, folder))
    finally:
        _save_tables(ledger, tables, {j: found for j in jobs.values() if isinstance(found := outcomes.get(j), dict)})
    for path, job in jobs.items():
        if isinstance(outcome := outcomes[job], InputError):
            report.failures[path] = str(outcome)
        else:
            report.counts[path] = sum(len(rows["id"]) for rows in outcome["tables"])
            if outcome["notices"]:
                report.notices[path] = tuple(outcome["notices"])
    return report


def _save_tables(ledger: Ledger, tables: Sequence[Job], answers: Mapping[Job, Answer]) -> None:
    def write(rows: Callable[[Mapping[str, Answer]], list[Table]], outputs: Sequence[Path], _: Progress) -> Answer:
        write_table(outputs[0], *rows({job.name: answer for job, answer in answers.items()}))
        return {"keys": [job.key for job in answers]}

    for _, outcome in list(ledger.run(write, tables if answers else [], SERIAL, silent)):
        if isinstance(outcome, InputError):
            raise outcome


def _titles(images: Sequence[Path]) -> list[str]:
    """What the table calls each image: its name, or its path where the name is not its alone."""
    names = [stem(path) if path.is_dir() else path.name for path in images]
    uses = Counter(names)
    return [name if uses[name] == 1 else str(path) for name, path in zip(names, images, strict=True)]


def _output_names(images: Sequence[Path]) -> list[str]:
    """Each image's stem. Images that share one, whatever its case, get their extension too, and then a number."""
    uses = Counter(stem(path).casefold() for path in images)
    taken, names = {name for name, times in uses.items() if times == 1}, []
    for path in images:
        name = stem(path)
        if uses[name.casefold()] > 1:
            longer = (path.name.replace(".", "_") + (f"_{number}" if number > 1 else "") for number in count(1))
            name = next(choice for choice in longer if choice.casefold() not in taken)
            taken.add(name.casefold())
        names.append(name)
    return names


def _entry_stamp(entry: Entry) -> list[Any]:
    arrays = [*(marks.strokes for marks in entry.marks.values()), *(image.data for image in entry.pixels)]
    contents = [(array.shape, hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()) for array in arrays]
    return [entry.axes, entry.units, [(frame, marks.edits.steps) for frame, marks in entry.marks.items()], contents]
