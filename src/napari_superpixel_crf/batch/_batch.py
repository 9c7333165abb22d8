"""What every run of a model over files does: whole images side by side, slides in turn, and then the tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from .._progress import Progress, part, silent
from ..cluster import Pool
from ..errors import InputError
from ..geometry import PixelSize
from ..io._folders import Listing
from ..io._tables import Table, write_table
from ..io.lazy import most_at_once
from ..objects.measure import Columns
from ._loop import Run
from ._outputs import skipped_rows
from ._resume import Job, Ledger, Saved, Work

Rows = Callable[[Mapping[str, Saved]], list[Table]]
"""Makes a table's rows from each image's result, by its title."""


@dataclass(frozen=True)
class Report:
    """What `predict_files` or `map_files` did, by each image's path. A scene has a path of its own.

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
    pixel_sizes
        The size that each image was measured with. Its unit is None if there was none.
    areas
        From `map_files`, which leaves `counts` empty: each image's `io.tissue.area_table`.
    """

    counts: dict[Path, int] = field(default_factory=dict)
    failures: dict[Path, str] = field(default_factory=dict)
    notices: dict[Path, tuple[str, ...]] = field(default_factory=dict)
    reused: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)
    pixel_sizes: dict[Path, PixelSize] = field(default_factory=dict)
    areas: dict[Path, Columns] = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    """`stamp` stands for the model and the options. `tables` and `skipped_name` are files in `folder`."""

    ledger: Ledger
    folder: Path
    stamp: str
    tables: Mapping[str, Rows]
    skipped_name: str

    def run(
        self,
        jobs: Mapping[Path, Job],
        listing: Listing,
        whole_work: Work,
        tiled_work: Work,
        recipe: Any,
        pool: Pool,
        progress: Progress,
        reserved: int = 0,
    ) -> tuple[dict[Path, Saved], Report]:
        """Each job's item has `axes` and `in_tiles`, and its result has `notices`, `steps` and `unit`.

        Both kinds of work share the `recipe`. That in tiles also gets the pool and the folder.
        """
        ledger, folder = self.ledger, self.folder
        run = ledger.resume(jobs, listing.images)
        reused = list(run.results)

        tables = [Job(name, self.stamp, [folder / name], rows) for name, rows in self.tables.items()]
        stamps = {job.stamp for job in jobs.values()}
        for table in tables:  # it may give way to one that holds all its rows
            ledger.check_free(table, lambda saved: stamps.issuperset(saved["keys"]))
        skips = Job(self.skipped_name, "", [folder / self.skipped_name])  # one stamp for every run, as each replaces it
        ledger.check_free(skips)

        tiled = {path: job for path, job in jobs.items() if job.item.in_tiles and path not in run.results}
        whole = {path: job for path, job in jobs.items() if path not in tiled}
        turn = 1 - len(tiled) / max(len(jobs), 1)
        limit = most_at_once(
            [(path, job.item.axes) for path, job in whole.items() if path not in run.results], reserved
        )
        try:
            ledger.run(whole_work, whole, part(progress, 0, turn), run, shared=[recipe], pool=pool, limit=limit)
            ledger.run(tiled_work, tiled, part(progress, turn, 1), run, shared=[recipe, pool, folder])
        finally:
            finished = {job: run.results[path] for path, job in jobs.items() if path in run.results}
            _save(ledger, partial(_write_rows, finished), tables if finished else [])
        results = {path: run.results[path] for path in jobs if path in run.results}
        report = Report(
            failures={path: run.failures[path] for path in jobs if path in run.failures},
            notices={path: tuple(saved["notices"]) for path, saved in results.items() if saved["notices"]},
            reused=reused,
            skipped=dict(listing.skipped),
            pixel_sizes={path: PixelSize(tuple(saved["steps"]), saved["unit"]) for path, saved in results.items()},
        )
        _save(ledger, partial(_write_skipped, report), [skips])
        return results, report


def _save(ledger: Ledger, write: Work, tables: Sequence[Job]) -> None:
    run = ledger.run(write, {table.name: table for table in tables}, silent, Run())
    if run.failures:
        raise InputError(next(iter(run.failures.values())))


def _write_rows(
    results: Mapping[Job, Saved],
    rows: Rows,
    outputs: Sequence[Path],
    _: Progress,
) -> Saved:
    write_table(outputs[0], *rows({job.name: saved for job, saved in results.items()}))
    return {"keys": [job.stamp for job in results]}


def _write_skipped(report: Report, _: None, outputs: Sequence[Path], __: Progress) -> Saved:
    if report.skipped or report.failures:
        write_table(outputs[0], *skipped_rows(report.skipped, report.failures))
    return {}
