"""The start of a command that makes masks."""

import atexit
import gc
from functools import cache
from importlib import import_module


@cache
def load_core() -> None:
    """Import the core, while other processes compile its kernels if the install is new."""
    gc.disable()  # modules hold no garbage, but searching them for it takes a fifth of a short command
    try:
        import_module(".._compiling.helpers", __package__).start_beside()
        import_module("..crf.localizer", __package__)
    finally:
        gc.freeze()
        gc.enable()
    atexit.register(gc.freeze)
