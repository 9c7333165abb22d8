"""The start of a command that makes masks."""

import atexit
import gc
import sys
from importlib import import_module
from importlib.util import resolve_name

_CORE = resolve_name("..crf.localizer", __package__)


def load_core() -> None:
    """Import the core, while other processes compile its kernels if the install is new."""
    if _CORE in sys.modules:  # the command is called by a program, whose garbage is its own
        return
    gc.disable()  # modules hold none, but are searched for it again and again, and once more at the exit
    try:
        from .._compiling import helpers

        helpers.start_beside()
        import_module(_CORE)
    finally:
        gc.freeze()
        gc.enable()
    atexit.register(gc.freeze)
