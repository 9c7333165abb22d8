"""A pool of Dask's threads in this process."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from ..errors import Cancelled, InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Outcomes = Generator[tuple[Item, Answer | InputError], None, None]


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
