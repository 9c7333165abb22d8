"""Compiled kernels and the thread pool that runs them.

Kernels release the GIL and run on a plain pool, because numba's own `parallel=True` aborts with two concurrent callers.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from threadpoolctl import ThreadpoolController

from ._compiling import helpers
from ._compiling.cache import cached

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Function = TypeVar("Function", bound=Callable[..., Any])

N_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # Everything but "no NaN" and "no infinity", which would make the compiler drop the checks for them.
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,  # only a kernel that is passed to another as a pointer needs it
}
_MOST_PARTS = 16

# What a waiting caller hears: None for each finished item, and offers to help with nested calls.
_Inbox = SimpleQueue[Callable[[], None] | None]
_callers: ContextVar[tuple[_Inbox, ...]] = ContextVar("callers", default=())
_pool: ThreadPoolExecutor

_libraries = cache(ThreadpoolController)
_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


def kernel(function: Function) -> Function:
    """Compile a function on first use, and keep it on disk. It runs without the GIL."""
    return cast(Function, cached(function, _OPTIONS))


def kernel_array(array: ArrayLike, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """An array as kernels take it. Any other type, layout or write protection would compile them again."""
    return np.require(array, dtype, ["C", "W"])


def _start_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(max(N_THREADS - 1, 1), "superpixel-crf")


helpers.listen()
_start_pool()
if hasattr(os, "register_at_fork"):  # a forked child inherits the pool but not its threads
    os.register_at_fork(after_in_child=_start_pool)


def thread_map(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """Apply `function` to each item, and return the answers in order.

    The caller works too, and idle threads join it. So calls may nest, and a busy pool delays nobody. A caller that
    is left waiting helps with the calls nested in its own, but with no others: those might want a lock that it holds.
    """
    items = list(items)
    if len(items) < 2 or N_THREADS < 2:
        return [function(item) for item in items]
    waiting = deque((index, partial(function, item)) for index, item in enumerate(items))
    answers: dict[int, Answer] = {}
    errors: list[BaseException] = []
    inbox: _Inbox = SimpleQueue()
    callers = _callers.get()

    # Helpers start from the far end, so that in one pass after another each core keeps its own part in its cache.
    def work(take: Callable[[], tuple[int, Callable[[], Answer]]] = waiting.pop) -> None:
        token = _callers.set((*callers, inbox))
        while True:
            try:
                index, job = take()
            except IndexError:
                return _callers.reset(token)
            try:
                if not errors:
                    answers[index] = job()
            except BaseException as error:
                errors.append(error)
            del job  # it may hold large arrays
            inbox.put(None)

    for _ in range(min(N_THREADS, len(items)) - 1):
        _pool.submit(work)
    for caller in callers:
        caller.put(work)
    work(waiting.popleft)
    for _ in items:
        for offer in iter(inbox.get, None):
            cast(Callable[[], None], offer)()
    if errors:
        raise errors.pop(0)
    return [answers.pop(index) for index in range(len(items))]


def together(*jobs: Callable[[], Any]) -> list[Any]:
    """Run independent jobs side by side."""
    return thread_map(lambda job: job(), jobs)


def over_spans(function: Callable[[int, int], Answer], length: int, span: int) -> list[Answer]:
    """Call `function(start, stop)` on consecutive spans of `range(length)`.

    The spans do not depend on the number of threads, so neither do the answers.
    """
    span = max(span, 1)
    return thread_map(lambda start: function(start, min(start + span, length)), range(0, length, span))


def parts(length: int, least: int) -> list[tuple[int, int]]:
    """A few (start, stop) of at least `least`, for work whose every part has a cost of its own to merge."""
    span = max(least, -(-length // _MOST_PARTS), 1)
    return [(start, min(start + span, length)) for start in range(0, length, span)]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep matrix products on their caller's thread: BLAS threads would fight the pool, and spin when idle.

    The limit is the process's, so the first to enter sets it and the last to leave lifts it.
    """
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()
