"""Running one function on many items: on Dask's threads in this process, which opens no port, or on a cluster."""

import asyncio
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from ._parallel import N_THREADS
from .errors import Cancelled, InputError

if TYPE_CHECKING:
    from distributed import Client


__all__ = ["SERIAL", "Pool", "open_pool"]

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Outcomes = Generator[tuple[_Item, _Result | InputError], None, None]

_MOST_LOCAL_ITEMS = 4  # each takes memory, and its kernels spread over the other cores anyway
_CONNECT_SECONDS = 3
_WORKER_SECONDS = 15
_LOOK_SECONDS = 0.5  # between looks at which workers there are

_DIED: Any = object()
_CLUSTER_ERRORS = CancelledError, OSError, ImportError, RuntimeError


def open_pool(scheduler: str | None = None) -> AbstractContextManager["Pool"]:
    """Open a pool of this machine's threads, or of a Dask cluster's workers.

    Parameters
    ----------
    scheduler
        The address of a Dask scheduler, such as ``tcp://host:8786``. Without one, no port is opened.

    Returns
    -------
    AbstractContextManager[Pool]
        Gives the pool in a ``with`` block, and disconnects afterwards.

    Raises
    ------
    InputError
        On entering the block, if no scheduler answers or it has no workers.
    """
    return nullcontext(Pool(min(N_THREADS, _MOST_LOCAL_ITEMS))) if scheduler is None else _connect(scheduler)


class Pool:
    """Works on up to `width` items at once, in this process. With one at a time, it uses the caller's thread.

    Parameters
    ----------
    width
        The most items at a time.
    """

    def __init__(self, width: int = 1) -> None:
        self.width = width

    def share(self, value: Any) -> Any:
        """Send a value to each worker only once.

        Parameters
        ----------
        value
            What all items need, such as a model.

        Returns
        -------
        Any
            A stand-in to pass to `map` among its `shared` arguments.
        """
        return value

    def require(self, check: Callable[[], object]) -> None:
        """Run a check once wherever items will be worked on.

        Parameters
        ----------
        check
            It raises `InputError` if something is missing there.

        Raises
        ------
        InputError
            If the check fails. On a cluster it names the worker.
        """
        check()

    def is_serial(self, count: int, limit: int | None = None) -> bool:
        """Tell whether `map` would work in the caller's thread, where items can report progress.

        Parameters
        ----------
        count
            The number of items.
        limit
            As for `map`.

        Returns
        -------
        bool
            True if they would be done there, one by one.
        """
        return min(self.width, count, limit or count) <= 1

    def map(
        self, function: Callable[..., _Result], items: Iterable[_Item], *shared: Any, limit: int | None = None
    ) -> _Outcomes[_Item, _Result]:
        """Call a function on each item.

        Work starts only as results are taken, and stops when the generator is closed.

        Parameters
        ----------
        function
            Called as ``function(item, *shared)``. A cluster runs an item again if its worker dies, so that must do no
            harm.
        items
            What to work on.
        *shared
            Further arguments, best from `share`.
        limit
            The number of items that this machine has memory for at a time.

        Yields
        ------
        tuple
            Each item as it finishes, with its result, or with whatever went wrong as an `InputError`.

        Raises
        ------
        Cancelled
            If `function` raises it.
        InputError
            If the cluster is lost, or cannot run this release.
        """
        listed = list(items)
        if self.is_serial(len(listed), limit):
            yield from ((item, _attempt(function, item, *shared)) for item in listed)
        else:
            yield from _on_threads(function, listed, shared, min(self.width, limit or self.width))


SERIAL = Pool()
"""Does one item at a time, in the caller's thread."""


def _attempt(function: Callable[..., _Result], *arguments: Any) -> _Result | InputError:
    """The function's result, or whatever went wrong as an `InputError`. Only `Cancelled` is raised."""
    try:
        return function(*arguments)
    except Cancelled:
        raise
    except InputError as error:
        return InputError(str(error))  # without the traceback, which would keep the item's arrays alive
    except MemoryError:
        return InputError("The memory ran out; close other programs, or use a smaller image or tiles.")
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        return InputError(f"An unexpected error occurred ({cause}); check the input, and report it if that is sound.")


def _on_threads(
    function: Callable[..., _Result], items: Sequence[_Item], shared: Sequence[Any], width: int
) -> _Outcomes[_Item, _Result]:
    import dask.threaded

    waiting = iter(items)
    finished: queue.SimpleQueue[tuple[_Item, _Result | InputError] | None] = queue.SimpleQueue()
    room = threading.Semaphore(width)
    abandoned = threading.Event()

    def task() -> None:
        room.acquire()
        if abandoned.is_set():
            raise Cancelled
        item = next(waiting)  # in the caller's order, whichever task Dask starts first
        finished.put((item, _attempt(function, item, *shared)))

    graph = {f"item-{index}": (task,) for index in range(len(items))}
    with ThreadPoolExecutor(width, "dask-item") as workers, ThreadPoolExecutor(1, "dask-scheduler") as scheduler:
        run = scheduler.submit(dask.threaded.get, graph, list(graph), pool=workers)
        run.add_done_callback(lambda _: finished.put(None))
        try:
            while outcome := finished.get():
                yield outcome
                room.release()
            run.result()
        finally:
            abandoned.set()
            room.release(len(items))


@contextmanager
def _connect(scheduler: str) -> Iterator[Pool]:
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


class _Assignment(NamedTuple):
    """An item on one worker. A suspect was on a worker that died, and now has one to itself."""

    item: Any
    is_suspect: bool
    worker: str
    task: Any


class _Cluster(Pool):
    """Each item is tied to a worker. Left to Dask, one that kills its worker would take its neighbours to the next."""

    def __init__(self, client: "Client", address: str) -> None:
        super().__init__(max(1, sum(client.nthreads().values())))
        self._client = client
        self._address = address

    def share(self, value: Any) -> Any:
        # A task can be run again when the worker that holds its value dies; scattered data would be lost.
        return self._client.submit(partial(_same, value), pure=False)

    def require(self, check: Callable[[], object]) -> None:
        try:
            outcomes = self._client.run(_attempt, check)
        except _CLUSTER_ERRORS as error:
            raise self._explained(error) from error
        failures = {worker: own for worker, own in sorted(outcomes.items()) if isinstance(own, InputError)}
        if failures:
            worker, cause = next(iter(failures.items()))
            raise InputError(f"On {len(failures)} of {len(outcomes)} Dask worker(s), such as {worker}: {cause}")

    def is_serial(self, count: int, limit: int | None = None) -> bool:
        return False

    def map(
        self, function: Callable[..., _Result], items: Iterable[_Item], *shared: Any, limit: int | None = None
    ) -> _Outcomes[_Item, _Result]:
        waiting = deque(items)
        suspects = deque[_Item]()
        running: dict[Future[Any], _Assignment] = {}

        loop = cast(Any, self._client.loop).asyncio_loop

        def start(item: _Item, is_suspect: bool, worker: str) -> None:
            task = self._client.submit(partial(_attempt, function, item), *shared, workers=[worker], pure=False)
            fetch = asyncio.run_coroutine_threadsafe(_result_of(task), loop)
            running[fetch] = _Assignment(item, is_suspect, worker, task)

        try:
            while waiting or suspects or running:
                workers = self._workers()
                for fetch, own in list(running.items()):
                    if not fetch.done() and own.worker in workers:
                        continue
                    result = fetch.result() if fetch.done() else _DIED
                    _drop(fetch, running.pop(fetch))
                    if result is not _DIED:
                        yield own.item, result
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
        except _CLUSTER_ERRORS as error:
            raise self._explained(error) from error
        finally:
            for fetch, own in running.items():
                _drop(fetch, own)

    def _explained(self, error: BaseException) -> InputError:
        if isinstance(error, CancelledError | OSError):
            return InputError(f"The Dask scheduler at {self._address} was lost; start it and run this again.")
        return InputError(
            f"The cluster at {self._address} cannot run the work ({error}); "
            "install this release of napari-superpixel-crf for its scheduler and every worker."
        )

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


async def _result_of(task: Any) -> Any:
    """Waited for on the client's loop, since a result that dies with its worker would block the caller for good."""
    from distributed import KilledWorker

    try:
        return await task
    except KilledWorker:  # a worker that came back under its old address
        return _DIED


def _drop(fetch: "Future[Any]", own: _Assignment) -> None:
    fetch.cancel()
    own.task.release()


def _same(value: _Item) -> _Item:
    return value
