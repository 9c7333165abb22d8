"""Numba's cache of compiled kernels on disk."""

import os
import stat
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

_config: Any = numba.config


def cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """A kernel that is kept beside its source, or else in the user's cache, or else among the temporary files."""
    chosen = _config.CACHE_DIR
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither of numba's own places can be written to
        try:
            _config.CACHE_DIR = _temporary_folder()
            return numba.njit(cache=True, **options)(function)
        except (OSError, RuntimeError):  # so each process compiles for itself
            return numba.njit(**options)(function)
        finally:
            _config.CACHE_DIR = chosen


def is_kept(kernel: Any) -> bool:
    """Whether another process could hand over this kernel. With the compiler off, it is a plain function."""
    return hasattr(kernel, "stats") and kernel.stats.cache_path is not None


def files_of(kernel: Any, ending: str) -> list[Path]:
    """A kernel's index ("nbi") or its code ("nbc") for this Python, which may be that of an earlier source."""
    code = kernel.py_func.__code__
    python = f"py{sys.version_info.major}{sys.version_info.minor}"
    pattern = f"{Path(code.co_filename).stem}.{code.co_name}-{code.co_firstlineno}.{python}*.{ending}"
    return list(Path(kernel.stats.cache_path).glob(pattern))


def _temporary_folder() -> str:
    """Numba runs what it finds there, so the folder must be this user's alone. On Windows its parent is."""
    user = os.getuid() if hasattr(os, "getuid") else None
    folder = Path(tempfile.gettempdir(), f"superpixel-crf-kernels-{user}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    if user is not None and (found.st_uid != user or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077):
        raise PermissionError(folder)
    return str(folder)
