"""Background work."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from .._progress import Progress
from ..errors import Cancelled

Answer = TypeVar("Answer")


@dataclass(eq=False)
class _Job:
    lane: Hashable
    generation: int
    receive: Callable[[Any], None]
    cancellable: bool
    future: Future[Any] | None = None
    progress: tuple[float, str] | None = None

    @property
    def is_done(self) -> bool:
        return self.future is not None and self.future.done()


class Runner:
    """Runs the jobs of one lane in order, and different lanes side by side.

    A newer generation in its lane makes a job stale. A stale job never starts, or stops at its next progress report,
    and its answer is dropped. The owner's thread collects the other answers with `deliver`.
    """

    def __init__(self) -> None:
        self._threads: dict[Hashable, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1, "dock-runner"))
        self._generations: Counter[Hashable] = Counter()
        self._jobs: list[_Job] = []

    @property
    def busy(self) -> bool:
        """Whether an answer is still to be delivered."""
        return any(self._is_current(job) for job in self._jobs)

    @property
    def has_answer(self) -> bool:
        return any(job.is_done for job in self._jobs)

    @property
    def progress(self) -> tuple[float, str] | None:
        """The last report of the newest job that is reporting."""
        return next((job.progress for job in self._jobs[::-1] if self._is_current(job) and job.progress), None)

    def is_running(self, lane: Hashable) -> bool:
        return any(job.lane == lane and self._is_current(job) for job in self._jobs)

    def submit(
        self,
        lane: Hashable,
        work: Callable[[Progress], Answer],
        receive: Callable[[Answer], None],
        cancellable: bool = True,
    ) -> None:
        """Queue `work` in place of the lane's earlier jobs."""
        self.drop(lane)
        job = _Job(lane, self._generations[lane], receive, cancellable)

        def report(done: float, step: str) -> None:
            if not self._is_current(job):
                raise Cancelled
            job.progress = (done, step) if step else None

        def run() -> Answer:
            report(0.0, "")
            return work(report)

        if not threading.main_thread().is_alive():
            # A script's dock is closed as Python exits, when no thread can start, and its last autosave is still due.
            if not cancellable:
                run()
            return
        job.future = self._threads[lane].submit(run)
        self._jobs.append(job)

    def drop(self, *lanes: Hashable) -> None:
        """Make the jobs in these lanes stale."""
        self._generations.update(lanes)

    def drop_all(self) -> None:
        """Make every cancellable job stale."""
        self.drop(*(job.lane for job in self._jobs if job.cancellable))

    def deliver(self) -> None:
        """Hand over the answers that are ready. A job's exception is raised here."""
        for job in [job for job in self._jobs if job.is_done]:
            self._jobs.remove(job)
            if all(other.lane != job.lane for other in self._jobs):
                self._threads.pop(job.lane).shutdown(wait=False)
            if job.future and self._is_current(job):
                job.receive(job.future.result())

    def _is_current(self, job: _Job) -> bool:
        return job.generation == self._generations[job.lane]
