"""Running one function on many items: on Dask's threads in this process, which opens no port, or on a cluster."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from .errors import Cancelled, InputError
from .threads import N_THREADS

if TYPE_CHECKING:
    from distributed import Client

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Outcomes = Generator[tuple[Item, Answer | InputError], None, None]

_MOST_LOCAL_ITEMS = 4  # each takes memory, and its kernels spread over the other cores anyway
_CONNECT_SECONDS = 3
_WORKER_SECONDS = 15


def attempt(function: Callable[..., Answer], *arguments: Any) -> Answer | InputError:
    """The function's answer, or whatever went wrong as an `InputError`. Only `Cancelled` is raised."""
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


class Pool:
    """Works on up to `width` items at once, in this process. With one at a time, it uses the caller's thread."""

    def __init__(self, width: int = 1) -> None:
        self.width = width

    def share(self, value: Any) -> Any:
        """A stand-in for `value` to pass to `map`, so that it travels to each worker only once."""
        return value

    def is_serial(self, count: int, limit: int | None = None) -> bool:
        """Whether `map` would do `count` items in the caller's thread, where they can report progress."""
        return min(self.width, count, limit or count) <= 1

    def map(
        self, function: Callable[..., Answer], items: Iterable[Item], *shared: Any, limit: int | None = None
    ) -> Outcomes[Item, Answer]:
        """Yield each item with the `attempt` of `function(item, *shared)`, as they finish.

        Work starts only as answers are taken, and stops when the generator is closed. `limit` is the number of items
        that this machine has memory for. A cluster runs an item again if its worker dies, so that must do no harm.
        """
        listed = list(items)
        if self.is_serial(len(listed), limit):
            yield from ((item, attempt(function, item, *shared)) for item in listed)
        else:
            yield from _on_threads(function, listed, shared, min(self.width, limit or self.width))


SERIAL = Pool()


def _on_threads(
    function: Callable[..., Answer], items: Sequence[Item], shared: Sequence[Any], width: int
) -> Outcomes[Item, Answer]:
    import dask.threaded

    waiting = iter(items)
    finished: queue.SimpleQueue[tuple[Item, Answer | InputError] | None] = queue.SimpleQueue()
    room, abandoned = threading.Semaphore(width), threading.Event()

    def task() -> None:
        room.acquire()
        if abandoned.is_set():
            raise Cancelled
        item = next(waiting)  # in the caller's order, whichever task Dask starts first
        finished.put((item, attempt(function, item, *shared)))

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


class _Cluster(Pool):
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
        from distributed import KilledWorker, as_completed

        waiting, running, finished = iter(items), {}, as_completed(loop=self._client.loop)

        def start(count: int) -> None:
            for item in islice(waiting, count):
                future = self._client.submit(partial(attempt, function, item), *shared, pure=False)
                running[future] = item
                finished.add(future)

        try:
            start(2 * self.width)  # one at work on each thread, and one on its way
            for future in finished:
                try:
                    answer = future.result()
                except KilledWorker:
                    answer = InputError("Every worker that tried it died; give the workers more memory, or use tiles.")
                yield running.pop(future), answer
                start(1)
        except (CancelledError, OSError) as error:
            raise InputError(f"The Dask scheduler at {self._address} was lost; start it and run this again.") from error
        except (ImportError, RuntimeError) as error:
            raise InputError(
                f"The cluster at {self._address} cannot run the work ({error}); "
                "install this release of napari-superpixel-crf for its scheduler and every worker."
            ) from error
        finally:
            for future in running:
                future.release()


def _same(value: Item) -> Item:
    return value


@contextmanager
def open_pool(scheduler: str | None = None) -> Iterator[Pool]:
    """This machine's threads, or the workers of the Dask scheduler at an address such as ``tcp://host:8786``."""
    if scheduler is None:
        yield Pool(min(N_THREADS, _MOST_LOCAL_ITEMS))
        return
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
