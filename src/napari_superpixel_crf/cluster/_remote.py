"""A pool of the workers of a Dask scheduler."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from ..errors import InputError
from ._local import Answer, Item, Outcomes, Pool, attempt

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 3
_WORKER_SECONDS = 15
_LOOK_SECONDS = 0.5  # between looks at which workers there are


class _Try(NamedTuple):
    """An item on one worker. A suspect was on a worker that died, and now has one to itself."""

    item: Any
    is_suspect: bool
    worker: str
    task: Any


class _Cluster(Pool):
    """Each item is tied to a worker. Left to Dask, one that kills its worker would take its neighbours to the next."""

    def __init__(self, client: "Client", address: str) -> None:
        super().__init__(max(1, sum(client.nthreads().values())))
        self._client, self._address = client, address

    def share(self, value: Any) -> Any:
        # A task can be run again when the worker that holds its value dies; scattered data would be lost.
        return self._client.submit(partial(_same, value), pure=False)

    def is_serial(self, count: int, limit: int | None = None) -> bool:
        return False

    def map(
        self, function: Callable[..., Answer], items: Iterable[Item], *shared: Any, limit: int | None = None
    ) -> Outcomes[Item, Answer]:
        waiting, suspects = deque(items), deque[Item]()
        running: dict[Future[Any], _Try] = {}

        loop = cast(Any, self._client.loop).asyncio_loop

        def start(item: Item, is_suspect: bool, worker: str) -> None:
            task = self._client.submit(partial(attempt, function, item), *shared, workers=[worker], pure=False)
            fetch = asyncio.run_coroutine_threadsafe(_answer_of(task), loop)
            running[fetch] = _Try(item, is_suspect, worker, task)

        try:
            while waiting or suspects or running:
                workers = self._workers()
                for fetch, own in list(running.items()):
                    if not fetch.done() and own.worker in workers:
                        continue
                    answer = fetch.result() if fetch.done() else _DIED
                    _drop(fetch, running.pop(fetch))
                    if answer is not _DIED:
                        yield own.item, answer
                    elif own.is_suspect:
                        yield own.item, InputError("It killed two workers; give them more memory, or use tiles.")
                    else:
                        suspects.append(own.item)
                for worker, n_threads in workers.items():
                    load = sum(own.worker == worker for own in running.values())
                    for _ in range(min(n_threads - load, len(waiting))):
                        start(waiting.popleft(), False, worker)
                        load += 1
                    if suspects and not load:
                        start(suspects.popleft(), True, worker)
                wait(running, _LOOK_SECONDS, FIRST_COMPLETED)
        except (CancelledError, OSError) as error:
            raise InputError(f"The Dask scheduler at {self._address} was lost; start it and run this again.") from error
        except (ImportError, RuntimeError) as error:
            raise InputError(
                f"The cluster at {self._address} cannot run the work ({error}); "
                "install this release of napari-superpixel-crf for its scheduler and every worker."
            ) from error
        finally:
            for fetch, own in running.items():
                _drop(fetch, own)

    def _workers(self) -> dict[str, int]:
        """The threads of each worker. With no worker left, one that is starting again is given time."""
        deadline = time.monotonic() + _WORKER_SECONDS
        while not (workers := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise InputError(
                    f"The Dask scheduler at {self._address} has no workers left; "
                    "start some with dask worker, and run this again to resume."
                )
            time.sleep(_LOOK_SECONDS)
        return dict(workers)


_DIED: Any = object()


async def _answer_of(task: Any) -> Any:
    """Waited for on the client's loop, since an answer that dies with its worker would block the caller for good."""
    from distributed import KilledWorker

    try:
        return await task
    except KilledWorker:  # a worker that came back under its old address
        return _DIED


def _drop(fetch: "Future[Any]", own: _Try) -> None:
    fetch.cancel()
    own.task.release()


def _same(value: Item) -> Item:
    return value


@contextmanager
def connect(scheduler: str) -> Iterator[Pool]:
    from distributed import Client

    if not scheduler.strip():
        raise InputError("The scheduler's address is empty; write it like tcp://host:8786, or leave it out.")
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}; check that it runs, and write its address like tcp://host:8786."
        ) from error
    try:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler at {scheduler} has no workers; start some with dask worker."
            ) from None
        yield _Cluster(client, scheduler)
    finally:
        client.close()
