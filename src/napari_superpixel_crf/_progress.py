"""Progress reports. A callback cancels the work by raising `errors.Cancelled`."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the share of the work that is done, from 0 to 1, and the name of the current step."""


def silent(done: float, step: str) -> None:
    """Report nothing."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """A callback for a sub-task that spans `start` to `end` of the whole."""
    return lambda done, step: progress(start + done * (end - start), step)
