"""Background work, delayed calls and the message: the ground of every dock."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import Any, Concatenate, NamedTuple, ParamSpec, Protocol, TypeVar

from psygnal import Signal

from .._progress import Progress
from ..errors import Cancelled, InputError

Answer = TypeVar("Answer")
Arguments = ParamSpec("Arguments")


class Report(NamedTuple):
    """How far a job is."""

    done: float
    step: str


@dataclass(eq=False)
class _Job:
    lane: Hashable
    receive: Callable[[Any], object]
    cancellable: bool
    outlives_dock: bool
    started: float = field(default_factory=time.monotonic)
    is_stale: bool = False
    progress: tuple[float, str] | None = None
    future: Future[Any] = field(default_factory=Future)


class Jobs:
    """Runs the jobs of one lane in order, and different lanes side by side.

    A new job makes its lane's older ones stale. A stale job never starts, or stops at its next progress report, and
    its answer is dropped. Answers and delayed calls come on the thread that calls `tick`.
    """

    changed = Signal()
    """There is something new to show."""
    woken = Signal()
    """From any thread: `next_tick` may have come nearer."""
    progressed = Signal()
    """From a job's thread."""

    def __init__(self, message: str = "") -> None:
        self.message = message
        self.error: InputError | None = None
        """The failure that the message tells of."""
        self._threads: dict[Hashable, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1, "dock-job"))
        self._jobs: list[_Job] = []
        self._noted: list[Callable[[], object]] = []
        self._delayed: dict[Hashable, tuple[float, Callable[[], object]]] = {}

    @property
    def failed(self) -> bool:
        return self.error is not None

    @property
    def is_working(self) -> bool:
        """Whether an answer is still to come."""
        return any(not job.is_stale for job in self._jobs)

    @property
    def seconds_at_work(self) -> float:
        """For how long the oldest answer that is still to come has been awaited."""
        return max((time.monotonic() - job.started for job in self._jobs if not job.is_stale), default=0)

    @property
    def busy(self) -> bool:
        """Whether `tick` still has something to do, now or later."""
        return self.is_working or bool(self._noted or self._delayed)

    @property
    def has_notes(self) -> bool:
        """Whether a call from `soon` waits."""
        return bool(self._noted)

    @property
    def next_tick(self) -> float | None:
        """The seconds until `tick` has something to do, or None if only `woken` can change that."""
        if self._noted or any(job.future.done() for job in self._jobs):
            return 0
        return min((max(moment - time.monotonic(), 0) for moment, _ in self._delayed.values()), default=None)

    @property
    def report(self) -> Report | None:
        """That of the newest job that names its step."""
        for job in reversed(self._jobs):
            if not job.is_stale and (progress := job.progress):
                return Report(*progress)
        return None

    def is_pending(self, key: Hashable) -> bool:
        """Whether this lane has an answer to come, or a call waits under this key."""
        return key in self._delayed or any(job.lane == key and not job.is_stale for job in self._jobs)

    def tick(self) -> None:
        """Take one step without waiting for anything, so that the window can take input before the next."""
        due = [key for key, (moment, _) in self._delayed.items() if moment <= time.monotonic()]
        if self._noted:
            noted = self._noted
            self._noted = []
            for call in noted:
                with self.reporting():
                    call()
        elif job := next((job for job in self._jobs if job.future.done()), None):
            self._deliver(job)
        elif due:
            with self.reporting():
                self._delayed.pop(due[0])[1]()

    def run(
        self,
        lane: Hashable,
        work: Callable[[Progress], Answer],
        receive: Callable[[Answer], object],
        step: str = "",
        cancellable: bool = True,
        outlives_dock: bool = False,
    ) -> None:
        """Do `work` in the background, in place of the lane's earlier job. A `step` is on show from its start."""
        self.drop(lane)
        job = _Job(lane, receive, cancellable, outlives_dock)

        def report(done: float, step: str) -> None:
            if job.is_stale:
                raise Cancelled
            job.progress = (done, step) if step else None
            if step:
                self.progressed.emit()

        def begin() -> Answer:
            report(0.0, step)
            return work(report)

        if not threading.main_thread().is_alive():
            # A script's dock is closed as Python exits, when no thread can start, and its last autosave is still due.
            if not cancellable:
                begin()
            return
        job.future = self._threads[lane].submit(begin)
        self._jobs.append(job)
        job.future.add_done_callback(lambda _: self.woken.emit())
        if step:
            self.say(f"{step}…")
        self.changed.emit()

    def write(self, path: Path, write: Callable[[Progress], object], cancellable: bool = False) -> None:
        """Write a file in the background, also if the dock closes meanwhile."""
        self.run(path, write, lambda _: self.say(f"Saved {path}."), cancellable=cancellable, outlives_dock=True)

    def soon(self, call: Callable[[], object]) -> None:
        """Make a call once at the next tick, before any answer comes.

        napari's events go through here, so that a burst of them costs one update, and no layer is added or removed in
        the middle of one of napari's own changes.
        """
        if call not in self._noted:
            self._noted.append(call)
            self.woken.emit()

    def later(self, key: Hashable, seconds: float, call: Callable[[], object]) -> None:
        """Make a call after a delay, in place of the one that waits under this key."""
        self._delayed[key] = (time.monotonic() + seconds, call)
        self.woken.emit()

    def in_steps(self, key: Hashable, steps: Iterator[object]) -> None:
        """Advance a generator by one step at each tick, in place of what waits under this key."""

        def step() -> None:
            for _ in islice(steps, 1):
                self.in_steps(key, steps)

        self.later(key, 0, step)

    def drop(self, *keys: Hashable) -> None:
        """Make the jobs in these lanes stale, and forget the calls that wait under these keys."""
        for job in self._jobs:
            job.is_stale |= job.lane in keys
        for key in keys:
            self._delayed.pop(key, None)

    def cancel(self) -> None:
        """Make every cancellable job stale."""
        for job in self._jobs:
            job.is_stale |= job.cancellable
        self.say("Cancelled.")

    def close(self) -> None:
        """Drop all that only a dock would show."""
        for job in self._jobs:
            job.is_stale |= job.cancellable and not job.outlives_dock
        self._noted.clear()
        self._delayed.clear()

    def say(self, message: str, failed: bool = False) -> None:
        self.message = message
        self.error = InputError(message) if failed else None
        self.changed.emit()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn bad input into the message. Any other error is a fault, and goes on to napari."""
        try:
            yield
        except InputError as error:
            self.message = str(error)
            self.error = error.with_traceback(None)  # whose frames would keep arrays alive
        except MemoryError:
            self.say("There is not enough memory for this image; crop it, or close other programs.", failed=True)
        finally:
            self.changed.emit()

    def _deliver(self, job: _Job) -> None:
        self._jobs.remove(job)
        if all(other.lane != job.lane for other in self._jobs):
            self._threads.pop(job.lane).shutdown(wait=False)
        if not job.is_stale:
            with self.reporting():
                job.receive(job.future.result())


class _HasJobs(Protocol):
    jobs: Jobs


Owner = TypeVar("Owner", bound=_HasJobs)


def command(method: Callable[Concatenate[Owner, Arguments], object]) -> Callable[Concatenate[Owner, Arguments], None]:
    """Mark what a user can ask for: bad input becomes the message, and the panels refresh afterwards."""

    @wraps(method)
    def reported(self: Owner, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> None:
        with self.jobs.reporting():
            method(self, *arguments, **named)

    return reported
