"""The one check of what may be replaced, for the command line, the docks and batches."""

import os
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from pathlib import Path

from ..errors import InputError
from ..io.scenes import file_of


class Origin(Enum):
    """Where an existing file came from, as a batch's ledger can tell."""

    SAME_JOB = auto()
    EARLIER_RUN = auto()
    CHANGED = auto()
    FOREIGN = auto()


_NEVER_REPLACED = {
    Origin.CHANGED: "has been changed since it was written",
    Origin.FOREIGN: "is no result of this program",
}
_EARLIER = "exists from an earlier run with another model, or other strokes, options or images; choose a new folder"


class InTheWayError(InputError):
    """A file would be replaced. The same call with ``overwrite=True`` goes ahead.

    Parameters
    ----------
    path
        The file or folder in the way.
    reason
        The words that follow the path in the message, without a full stop.

    Attributes
    ----------
    path
        The file or folder in the way.
    cause
        One sentence for a window. Unlike the error's own message, it names no option of the command line.
    """

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.cause = f"{path} {reason}."
        self._message = f"{path} {reason}, or pass --overwrite to replace it."

    def __str__(self) -> str:
        return self._message


def check_outputs(
    outputs: Iterable[Path | None],
    inputs: Iterable[Path | None] = (),
    overwrite: bool = False,
    origins: Mapping[Path, Origin] | None = None,
) -> None:
    """Refuse outputs that would replace something, before any work is done.

    Parameters
    ----------
    outputs
        The files and folders that are to be written. None stands for one that was not asked for.
    inputs
        The files, folders and scenes that are to be read. None is ignored.
    overwrite
        Whether the user has agreed to replace the outputs.
    origins
        What a batch's ledger knows of those that exist. A job's own unchanged file is never in the way.

    Raises
    ------
    InTheWayError
        If an output exists, and `overwrite` would let it be replaced.
    InputError
        Even with `overwrite`, if an output is also an input, or `origins` shows it to be the user's own work.
    """
    read = {os.path.realpath(file_of(path)) for path in inputs if path}
    for path in filter(None, outputs):
        if os.path.realpath(path) in read:
            raise InputError(f"{path} is also an input; choose another place for the result.")
        origin = (origins or {}).get(path)
        if origin in _NEVER_REPLACED:
            cure = "move it away, or choose a new folder"
            raise InputError(f"{path} {_NEVER_REPLACED[origin]}, and would be lost; {cure}.")
        if os.path.lexists(path) and not overwrite and origin is not Origin.SAME_JOB:
            raise InTheWayError(path, _EARLIER if origin else "exists; choose another place")
