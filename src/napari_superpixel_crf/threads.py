"""Compiled kernels and the thread pool that runs them.

Kernels release the GIL and run on a plain pool, because numba's own `parallel=True` aborts with two concurrent callers.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar, cast

import numba
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Function = TypeVar("Function", bound=Callable[..., Any])

N_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
# Everything but "no NaN" and "no infinity", which would make the compiler drop the checks for them.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Function) -> Function:
    """Compile a function on first use, without the GIL. It is cached beside its source, or else in the user's cache."""
    options: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither place can be written to, so each process compiles for itself
        return cast(Function, numba.njit(**options)(function))


def _start_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(max(N_THREADS - 1, 1), "superpixel-crf")


_pool: ThreadPoolExecutor
_start_pool()
if hasattr(os, "register_at_fork"):  # a forked child inherits the pool but not its threads
    os.register_at_fork(after_in_child=_start_pool)


def thread_map(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """Apply `function` to each item, and return the answers in order.

    The caller works too, and idle threads join it. So calls may nest, and a busy pool delays nobody.
    """
    items = list(items)
    if len(items) < 2 or N_THREADS < 2:
        return [function(item) for item in items]
    answers: dict[int, Answer] = {}
    waiting = deque(enumerate(items))

    def work() -> None:
        try:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                answers[index] = function(item)
        finally:
            waiting.clear()  # after an error, the others stop too

    helpers = [_pool.submit(work) for _ in range(min(N_THREADS, len(items)) - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [answers[index] for index in range(len(items))]


def together(*jobs: Callable[[], Any]) -> list[Any]:
    """Run independent jobs side by side."""
    return thread_map(lambda job: job(), jobs)


def over_spans(function: Callable[[int, int], Answer], length: int, span: int) -> list[Answer]:
    """Call `function(start, stop)` on consecutive spans of `range(length)`.

    The spans do not depend on the number of threads, so neither do the answers.
    """
    span = max(span, 1)
    return thread_map(lambda start: function(start, min(start + span, length)), range(0, length, span))


_libraries = cache(ThreadpoolController)
_blas_lock, _blas_limit, _blas_users = threading.Lock(), ExitStack(), 0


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
