"""Other processes that fill the cache with the kernels of a first mask. Numba compiles on one core, and with the GIL.

They take the list from its end, while this process compiles what it needs from the start. Nothing depends on them:
a kernel that is not in the cache when it is called is compiled there and then.
"""

import atexit
import gc
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

import numba
from numba.core.event import Event, Listener, register

from .._progress import Progress
from .cache import files_of, is_kept
from .listed import PACKAGE, is_ours, module_of, name_of, named, signatures

_config: Any = numba.config
_MOST_HELPERS = 4  # each takes a second to start, and its own memory
_LOOK_SECONDS = 0.05
_STEP = "Compiling, once after an install"


class _Helpers:
    """They start at most once in a process, and end with their work or with it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._tasks: dict[threading.Thread, str | None] = {}
        self.waiting: dict[str, None] = {}

    def start(self, count: int, *last: str) -> None:
        with self._lock:
            if self._processes or count < 1 or not _may_start():
                return
            self.waiting = dict.fromkeys([*last, *signatures()])
            with suppress(OSError, RuntimeError):  # the system allows no more processes or threads
                for _ in range(min(count, _MOST_HELPERS)):
                    self._processes.append(process := _new_process())
                    feeder = threading.Thread(target=self._feed, args=(process,), name="compiling", daemon=True)
                    self._tasks[feeder] = None
                    feeder.start()

    def tasks(self) -> list[str | None]:
        """What each living helper is at, or None before it has taken anything."""
        return [task for feeder, task in self._tasks.copy().items() if feeder.is_alive()]

    def stop(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()

    def _feed(self, process: "subprocess.Popen[bytes]") -> None:
        names, answers = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        with process, suppress(KeyError, OSError):  # the list is done, or the helper is gone
            try:
                while True:
                    self._tasks[threading.current_thread()] = name = self.waiting.popitem()[0]
                    names.write(f"{name}\n".encode())
                    if not answers.readline():
                        return
            finally:
                process.kill()  # a forked child may hold its input open


_helpers = _Helpers()


def start_beside() -> None:
    """If the cache looks new, start helpers on the other cores. This imports the module of only one kernel."""
    *_, last = signatures()  # which a helper takes first; a short command may never finish the others
    if _is_missing(last):
        _helpers.start(_config.NUMBA_NUM_THREADS - 1)


def start_instead(afterwards: Callable[[], None], sign: Any) -> None:
    """If the cache looks new, start helpers on every core, for a caller that will `wait`.

    One of them ends with `afterwards`, which compiles the kernel `sign` last, as a sign that it has run.
    """
    imported = [name for name in signatures() if module_of(name) in sys.modules]
    if any(map(_is_missing, [name_of(sign), *imported])):
        _helpers.start(_config.NUMBA_NUM_THREADS, name_of(afterwards))


def are_busy() -> bool:
    return bool(_helpers.tasks())


def wait(progress: Progress, to_the_end: bool = False) -> None:
    """Until the helpers have done the listed kernels, or `to_the_end`."""
    while any(to_the_end or task is None or task in signatures() for task in _helpers.tasks()):
        progress(1 - len(_helpers.waiting) / (len(signatures()) + 1), _STEP)
        time.sleep(_LOOK_SECONDS)


def listen() -> None:
    """From now on, start the helpers when a listed kernel has to be compiled."""
    register("numba:compile", _Compiling())
    atexit.register(_helpers.stop)


class _Compiling(Listener):
    """Hears of each kernel that was not in the cache. Numba compiles one at a time, and those it calls within it."""

    _paused_for: Any = None

    def on_start(self, event: Event) -> None:
        if not is_ours(kernel := event.data["dispatcher"]):
            return
        if repr(tuple(event.data["args"])) in signatures().get(name_of(kernel), ()) and is_kept(kernel):
            _helpers.start(_config.NUMBA_NUM_THREADS - 1)
        _helpers.waiting.pop(name_of(kernel), None)  # two processes should not write one kernel's index
        if gc.isenabled():  # it would take a tenth of the time
            gc.disable()
            self._paused_for = kernel

    def on_end(self, event: Event) -> None:
        if event.data["dispatcher"] is self._paused_for:
            self._paused_for = None
            gc.enable()


def _is_missing(name: str) -> bool:
    return is_kept(kernel := named(name)) and not files_of(kernel, "nbi")


def _may_start() -> bool:
    """Not from a program that only embeds Python, nor from a worker, whose fellows have the other cores."""
    is_python = Path(sys.executable or "").name.lower().startswith("python") and not getattr(sys, "frozen", False)
    return is_python and multiprocessing.parent_process() is None


def _new_process() -> "subprocess.Popen[bytes]":
    """Not by `multiprocessing`, which would run the user's script again."""
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        "NUMBA_NUM_THREADS": "1",  # so it starts no helpers of its own
        "OPENBLAS_NUM_THREADS": "1",
    }
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{PACKAGE}._compiling"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | variables,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
