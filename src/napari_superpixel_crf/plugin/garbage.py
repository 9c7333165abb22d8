"""Keeping Python's garbage collector from stalling the brush.

A full collection holds every thread for 0.2 s or more, nearly all of it spent on the objects of napari and its
libraries, which never die. So they are frozen, which hides them from it. A frozen layer could never be freed, though,
so whoever lets go of one calls `look_again`.
"""

import gc

_OLDEST = 2


def set_aside() -> None:
    """Leave everything that exists now out of later collections."""
    gc.freeze()


def set_more_aside() -> None:
    """The same, unless a collection is due to look at everything."""
    if gc.get_freeze_count():
        set_aside()


def look_again() -> None:
    """Let the next full collection see everything, and set aside what survives it."""
    gc.unfreeze()
    if _after_collection not in gc.callbacks:
        gc.callbacks.append(_after_collection)


def restore() -> None:
    """Collect as Python does by itself."""
    gc.unfreeze()
    if _after_collection in gc.callbacks:
        gc.callbacks.remove(_after_collection)


def _after_collection(phase: str, details: dict[str, int]) -> None:
    if phase == "stop" and details["generation"] == _OLDEST:
        gc.callbacks.remove(_after_collection)
        set_aside()
