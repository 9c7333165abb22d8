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
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

import numba
from numba.core import event

from .._progress import Progress
from .cache import files_of, is_kept
from .listed import PACKAGE, kernel_named, module_of, name_of, signatures

_N_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_MOST_HELPERS = 4  # each takes a second to start, and its own memory
_LOOK_SECONDS = 0.05
_STEP = "Compiling, once after an install"


class _Helpers:
    """They start at most once in a process, and end with their work or with it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[str, None] = {}
        self._feeders: list[threading.Thread] = []
        self._processes: list[subprocess.Popen[bytes]] = []

    def start(self, count: int) -> None:
        with self._lock:
            if self._feeders or not _may_start():
                return
            self._waiting = dict.fromkeys(signatures())
            with suppress(OSError, RuntimeError):  # the system allows no more processes or threads
                for _ in range(min(count, _MOST_HELPERS)):
                    self._processes.append(process := _new_process())
                    feeder = threading.Thread(target=self._feed, args=(process,), name="compiling", daemon=True)
                    feeder.start()
                    self._feeders.append(feeder)

    def leave_out(self, name: str) -> None:
        self._waiting.pop(name, None)

    def wait(self, progress: Progress) -> None:
        for feeder in self._feeders:
            while feeder.is_alive():
                progress(1 - len(self._waiting) / len(signatures()), _STEP)
                feeder.join(_LOOK_SECONDS)

    def stop(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()

    def _feed(self, process: "subprocess.Popen[bytes]") -> None:
        names, answers = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        with suppress(KeyError, OSError), process:  # the list is done, or the helper is gone
            try:
                while names.write(f"{self._waiting.popitem()[0]}\n".encode()) and answers.readline():
                    pass
            finally:
                process.kill()


_helpers = _Helpers()


def start(alone: bool = False) -> None:
    """Start the helpers if the cache looks new. With `alone` they take every core, and the caller should `wait`."""
    *others, last = signatures()  # a command that only predicts may never compile all of the others
    kernels = map(kernel_named, [last, *(name for name in others if alone and module_of(name) in sys.modules)])
    if any(is_kept(kernel) and not files_of(kernel, "nbi") for kernel in kernels):
        _helpers.start(_N_THREADS if alone else _N_THREADS - 1)


def wait(progress: Progress) -> None:
    """Until no helper is at work."""
    _helpers.wait(progress)


class _Compiling(event.Listener):
    """Hears of each kernel that was not in the cache. Numba compiles one at a time, and those it calls within it."""

    _paused_for: Any = None

    def on_start(self, event: event.Event) -> None:
        kernel = event.data["dispatcher"]
        if not str(kernel.__module__).startswith(PACKAGE):
            return
        if (name := name_of(kernel)) in signatures() and is_kept(kernel):
            if repr(tuple(event.data["args"])) in signatures()[name]:
                _helpers.start(_N_THREADS - 1)
            _helpers.leave_out(name)
        if gc.isenabled():  # it would take a tenth of the time
            gc.disable()
            self._paused_for = kernel

    def on_end(self, event: event.Event) -> None:
        if event.data["dispatcher"] is self._paused_for:
            self._paused_for = None
            gc.enable()


def _may_start() -> bool:
    """Not from a program that only embeds Python, nor from a worker, whose fellows have the other cores."""
    is_python = Path(sys.executable or "").name.lower().startswith("python") and not getattr(sys, "frozen", False)
    return is_python and multiprocessing.parent_process() is None


def _new_process() -> "subprocess.Popen[bytes]":
    """Not by `multiprocessing`, which would run the user's script again."""
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        "NUMBA_CACHE_DIR": numba.config.CACHE_DIR,  # type: ignore[attr-defined]
        "NUMBA_NUM_THREADS": "1",  # so it starts no helpers of its own
        "OPENBLAS_NUM_THREADS": "1",
        "NUMBA_DISABLE_ERROR_MESSAGE_HIGHLIGHTING": "1",  # numba colours thousands of errors that it catches itself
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


def listen() -> None:
    """From now on, start the helpers when a listed kernel has to be compiled."""
    event.register("numba:compile", _Compiling())
    atexit.register(_helpers.stop)
