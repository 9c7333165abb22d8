"""One background thread for all of a dock's work."""

from collections import Counter, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from ..errors import Cancelled
from ..progress import Progress

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class _Job:
    lane: Hashable
    generation: int
    future: Future[Any]
    receive: Callable[[Any], None]


class Runner:
    """Runs jobs in order, one at a time, so that they may share caches without locks.

    A job belongs to a lane, and a newer generation in that lane makes it stale. A stale job never starts, or stops at
    its next progress report, and its answer is dropped. The owner's thread collects the other answers with `deliver`.
    """

    def __init__(self) -> None:
        self.progress: tuple[float, str] | None = None
        """The running job's last report."""
        self._thread = ThreadPoolExecutor(1, "dock-runner")
        self._generations: Counter[Hashable] = Counter()
        self._jobs: deque[_Job] = deque()

    @property
    def busy(self) -> bool:
        """Whether an answer is still to be delivered."""
        return any(self._is_current(job) for job in self._jobs)

    def submit(self, lane: Hashable, work: Callable[[Progress], Answer], receive: Callable[[Answer], None]) -> None:
        """Queue `work` in place of the lane's earlier jobs."""
        self.drop(lane)
        generation = self._generations[lane]

        def report(done: float, step: str) -> None:
            if self._generations[lane] != generation:
                raise Cancelled
            self.progress = done, step

        def run() -> Answer:
            try:
                report(0.0, "")
                return work(report)
            finally:
                self.progress = None

        self._jobs.append(_Job(lane, generation, self._thread.submit(run), receive))

    def drop(self, *lanes: Hashable) -> None:
        """Make the jobs in these lanes stale."""
        self._generations.update(lanes)

    def drop_all(self) -> None:
        self.drop(*self._generations)

    def deliver(self) -> None:
        """Hand over the answers that are ready. A job's exception is raised here."""
        while self._jobs and self._jobs[0].future.done():
            job = self._jobs.popleft()
            if self._is_current(job):
                job.receive(job.future.result())

    def _is_current(self, job: _Job) -> bool:
        return job.generation == self._generations[job.lane]
