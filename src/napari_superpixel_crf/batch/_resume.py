"""Running a job for each file so that the run can be stopped at any moment, and resumed.

A job writes into a hidden folder. Its record is saved next, and only then do its files take their names, so that a
file under a final name is always whole and accounted for.
"""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .._archive import read_archive, write_archive
from .._progress import Progress
from ..errors import InputError
from ..io.records import content_stamp, digest, is_own_output, model_stamp, output_stamp
from ._loop import Key, Run, run_each
from ._overwrite import Origin, check_outputs

Saved = dict[str, Any]
"""A job's result as its record keeps it: what `write_archive` can hold."""
Work = Callable[..., Saved]
"""Takes a job's `item`, the paths to write its outputs to, a progress callback, and the shared values."""

_KIND = "batch record"
_FORMAT = 2
_STAGING = ".unfinished"


@dataclass(frozen=True, eq=False)
class Job:
    """`stamp` stands for all that the result depends on. `outputs` are the absolute paths that the job answers for.

    An earlier result under one of them goes when the job is done, also if the job leaves that path empty.
    """

    name: str
    stamp: str
    outputs: Sequence[Path]
    item: Any = None


class Ledger:
    """The finished jobs of a run, recorded in `folder`. With no folder, nothing is recorded or reused."""

    def __init__(self, folder: Path | None = None, overwrite: bool = False) -> None:
        self._folder = folder
        self._overwrite = overwrite

    def model_digest(self, model: Any) -> str | None:
        """The model's stamp, if there are records to tell apart."""
        return model_stamp(model) if self._folder else None

    def resume(self, jobs: Mapping[Key, Job], inputs: Sequence[Path]) -> Run[Saved]:
        """The run so far: the jobs that are done and whose files are as they left them. The rest must be free to go."""
        run: Run[Saved] = Run()
        origins: dict[Path, Origin] = {}
        for key, job in jobs.items():
            record = self._last_record(job)
            is_same = record.get("key") == job.stamp
            written = {name: stamp for name, (stamp, _) in record.get("files", {}).items()}
            found = {self._name(path): output_stamp(path) for path in job.outputs if os.path.lexists(path)}
            if is_same and found == written:
                run.results[key] = record["answer"]
            origins |= self._origins(job, record, is_same)
        check_outputs((path for job in jobs.values() for path in job.outputs), inputs, self._overwrite, origins)
        return run

    def check_free(self, job: Job, accepts: Callable[[Saved], bool] = lambda _: True) -> None:
        """Refuse a job that runs every time, unless it wrote its outputs itself with a result that it `accepts`."""
        record = self._last_record(job)
        is_same = record.get("key") == job.stamp and accepts(record["answer"])
        check_outputs(job.outputs, (), self._overwrite, self._origins(job, record, is_same))

    def run(
        self, work: Work, jobs: Mapping[Key, Job], progress: Progress, resume: Run[Saved], **options: Any
    ) -> Run[Saved]:
        """`run_each` with these `options`, for work that writes files. A job that fails leaves and replaces none."""
        stage: Callable[..., Any] = partial(_stage, work)  # `_commit` makes the result of what it returns
        with _staging([job for key, job in jobs.items() if key not in resume.results]):
            return run_each(
                stage,
                jobs,
                progress,
                name=lambda key: jobs[key].name,
                commit=lambda key, staged: self._commit(jobs[key], *staged),
                resume=resume,
                **options,
            )

    def forget(self) -> None:
        """Remove the records."""
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _origins(self, job: Job, record: Mapping[str, Any], is_same: bool) -> dict[Path, Origin]:
        """Where each existing output came from. `is_same` says that `record` is of this very job."""
        origins = {}
        for path in filter(os.path.lexists, job.outputs):
            stamp, content = record.get("files", {}).get(self._name(path), (None, None))
            if stamp == output_stamp(path):
                origins[path] = Origin.SAME_JOB if is_same else Origin.EARLIER_RUN
            elif content:
                origins[path] = Origin.EARLIER_RUN if content == content_stamp(path) else Origin.CHANGED
            else:
                origins[path] = Origin.EARLIER_RUN if is_own_output(path) else Origin.FOREIGN
        return origins

    def _commit(self, job: Job, staged: Sequence[Path], result: Saved) -> Saved:
        try:
            for path, new in zip(job.outputs, staged, strict=True):
                if os.path.lexists(path):
                    path.rename(new.with_name(uuid.uuid4().hex))  # it goes with the hidden folder
            if self._folder:
                made = {self._name(path): new for path, new in zip(job.outputs, staged, strict=True) if new.exists()}
                files = {name: (output_stamp(new), content_stamp(new)) for name, new in made.items()}
                record = {"key": job.stamp, "files": files, "answer": result}
                write_archive(self._folder / _record_name(job), _KIND, _FORMAT, record)
            for path, new in zip(job.outputs, staged, strict=True):
                if new.exists():
                    new.rename(path)
        except OSError as error:
            raise InputError(f"Cannot write {path} ({error.strerror}); close it, or choose another folder.") from error
        return result

    def _name(self, path: Path) -> str:
        """What a record calls an output, whatever the folder of results is named by then."""
        home = (self._folder or path).parent
        return (path.relative_to(home) if path.is_relative_to(home) else path).as_posix()

    def _last_record(self, job: Job) -> dict[str, Any]:
        with suppress(InputError):  # with no readable record, the job has not been done
            return read_archive(self._folder / _record_name(job), _KIND, _FORMAT) if self._folder else {}
        return {}


def _record_name(job: Job) -> str:
    """The same in every release, or after an upgrade no record would tell of the user's edits to a result."""
    return digest(job.name, release="0.1.0")


def _stage(work: Work, job: Job, progress: Progress, *shared: Any) -> tuple[list[Path], Saved]:
    """Each attempt has a folder of its own, since a worker that was given up for dead may still be writing."""
    attempt = uuid.uuid4().hex
    staged = [path.parent / _STAGING / attempt / path.name for path in job.outputs]
    for folder in {path.parent for path in staged}:
        try:
            folder.mkdir()
        except FileNotFoundError:
            raise InputError(f"A worker cannot see {folder.parents[1]}; use a folder that all workers share.") from None
    return staged, work(job.item, staged, progress, *shared)


@contextmanager
def _staging(jobs: Sequence[Job]) -> Iterator[None]:
    """Make the hidden folders, and afterwards remove them with whatever a killed run left there."""
    folders = {path.parent / _STAGING for job in jobs for path in job.outputs}
    new_parents = {folder.parent for folder in folders if not folder.parent.exists()}
    try:
        for folder in folders:
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                cure = "choose another name or folder"
                raise InputError(f"Cannot write in {folder.parent} ({error.strerror}); {cure}.") from error
        yield
    finally:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        for parent in new_parents:
            with suppress(OSError):  # it goes only if no job has filled it
                parent.rmdir()
