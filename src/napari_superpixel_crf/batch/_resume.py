"""Running a job for each file so that the run can be stopped at any moment, and resumed.

A job writes into a hidden folder. Its record is saved next, and only then do its files take their names, so that a
file under a final name is always whole and accounted for.
"""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .._archive import read_archive, write_archive
from .._progress import Progress, silent
from ..cluster import Pool
from ..errors import InputError
from ..io.records import content_stamp, digest, is_own_output, model_stamp, output_stamp

Answer = dict[str, Any]
"""What `write_archive` can hold."""
Work = Callable[..., Answer]
"""Takes a job's `item`, the paths to write its outputs to, a progress callback, and the shared values."""

_KIND, _FORMAT = "batch record", 2
_STAGING = ".unfinished"


class InTheWayError(InputError):
    """A file would be replaced. The same call with `overwrite` goes ahead."""


@dataclass(frozen=True, eq=False)
class Job:
    """`key` stands for all that the result depends on. `outputs` are the absolute paths that the job answers for.

    An earlier result under one of them goes when the job is done, also if the job leaves that path empty.
    """

    name: str
    key: str
    outputs: Sequence[Path]
    item: Any = None


class Ledger:
    """The finished jobs of a run, recorded in `folder`. With no folder, nothing is recorded or reused."""

    def __init__(self, folder: Path | None = None, overwrite: bool = False) -> None:
        self._folder, self._overwrite = folder, overwrite

    def model_digest(self, model: Any) -> str | None:
        """The model's stamp, if there are records to tell apart."""
        return model_stamp(model) if self._folder else None

    def check_free(self, job: Job, accepts: Callable[[Answer], bool] = lambda _: True) -> None:
        """Refuse a job whose outputs exist, unless this same job wrote them and nobody has changed them.

        With `overwrite`, any result of this program gives way. No other file ever does.
        """
        record = self._last_record(job)
        is_same = record.get("key") == job.key and accepts(record["answer"])
        for path in filter(os.path.lexists, job.outputs):
            stamp, content = record.get("files", {}).get(self._name(path), (None, None))
            is_untouched = stamp == output_stamp(path)
            if not (is_untouched or (content == content_stamp(path) if content else is_own_output(path))):
                cause = "has been changed since it was written" if content else "is no result of this program"
                raise InputError(f"{path} {cause}, and would be lost; move it away, or choose a new folder.")
            if not self._overwrite and not (is_same and is_untouched):
                raise InTheWayError(
                    f"{path} exists from an earlier run with another model, or other strokes, options or images; "
                    "choose a new folder, or pass --overwrite to replace it."
                )

    def resume(self, jobs: Sequence[Job], inputs: Sequence[Path]) -> dict[Job, Answer]:
        """The answers of the jobs that are done and whose files are as they left them. The rest pass `check_free`."""
        answers, read = {}, {path.resolve() for path in inputs}
        for job in jobs:
            if clash := next((path for path in job.outputs if path.resolve() in read), None):
                raise InputError(f"{clash} is also an input; choose another place for the results.")
            record = self._last_record(job)
            stamps = {name: stamp for name, (stamp, _) in record.get("files", {}).items()}
            found = {self._name(path): output_stamp(path) for path in job.outputs if os.path.lexists(path)}
            if record.get("key") == job.key and found == stamps:
                answers[job] = record["answer"]
            else:
                self.check_free(job)
        return answers

    def run(
        self,
        work: Work,
        jobs: Sequence[Job],
        pool: Pool,
        progress: Progress,
        *shared: Any,
        limit: int | None = None,
    ) -> Iterator[tuple[Job, Answer | InputError]]:
        """Do the jobs on the pool, and yield each as it ends. One that fails leaves no file, and replaces none."""
        if not jobs:
            return
        done = 0

        def tell(name: str, share: float, _: str) -> None:
            progress((done + share) / len(jobs), name)

        is_serial = pool.is_serial(len(jobs), limit)
        task = partial(_stage, work, tell if is_serial else None)
        with _staging(jobs), closing(pool.map(task, jobs, *map(pool.share, shared), limit=limit)) as outcomes:
            tell(jobs[0].name, 0, "")
            for job, outcome in outcomes:
                yield job, outcome if isinstance(outcome, InputError) else self._commit(job, *outcome)
                done += 1
                if not is_serial:
                    tell(f"{done} of {len(jobs)}: {job.name}", 0, "")

    def forget(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _commit(self, job: Job, staged: Sequence[Path], answer: Answer) -> Answer | InputError:
        try:
            for path, new in zip(job.outputs, staged, strict=True):
                if os.path.lexists(path):
                    path.rename(new.with_name(uuid.uuid4().hex))  # it goes with the hidden folder
            if self._folder:
                made = {self._name(path): new for path, new in zip(job.outputs, staged, strict=True) if new.exists()}
                files = {name: (output_stamp(new), content_stamp(new)) for name, new in made.items()}
                record = {"key": job.key, "files": files, "answer": answer}
                write_archive(self._folder / digest(job.name), _KIND, _FORMAT, record)
            for path, new in zip(job.outputs, staged, strict=True):
                if new.exists():
                    new.rename(path)
        except OSError as error:
            return InputError(f"Cannot write {path} ({error.strerror}); close it, or choose another folder.")
        return answer

    def _name(self, path: Path) -> str:
        """What a record calls an output, whatever the folder of results is named by then."""
        home = (self._folder or path).parent
        return (path.relative_to(home) if path.is_relative_to(home) else path).as_posix()

    def _last_record(self, job: Job) -> dict[str, Any]:
        with suppress(InputError):  # with no readable record, the job has not been done
            return read_archive(self._folder / digest(job.name), _KIND, _FORMAT) if self._folder else {}
        return {}


def _stage(
    work: Work, tell: Callable[[str, float, str], None] | None, job: Job, *shared: Any
) -> tuple[list[Path], Answer]:
    """Each attempt has a folder of its own, since a worker that was given up for dead may still be writing."""
    attempt = uuid.uuid4().hex
    staged = [path.parent / _STAGING / attempt / path.name for path in job.outputs]
    for folder in {path.parent for path in staged}:
        try:
            folder.mkdir()
        except FileNotFoundError:
            raise InputError(f"A worker cannot see {folder.parents[1]}; use a folder that all workers share.") from None
    progress = partial(tell, job.name) if tell else silent
    progress(0, "")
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
