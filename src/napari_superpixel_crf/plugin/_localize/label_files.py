"""Reading a label file for the image on show, and asking which of its structures are meant."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from ...errors import InputError
from ...image import Array
from ...io._medical.structures import SeveralStructuresError, structure_header
from ...io.masks import read_labels
from ...io.records import PRODUCT
from ...objects.locks import Locks
from ...objects.proofreading import imported
from .live import LiveLoop

Answer = TypeVar("Answer")
AskStructures = Callable[[Sequence[str], Callable[[Sequence[str]], object]], object]
"""Takes the names of a file's structures, and what to call with the chosen ones."""


def read_for_frame(
    loop: LiveLoop,
    lane: str,
    path: Path,
    rois: Sequence[str],
    ask: AskStructures | None,
    convert: Callable[[Array], Answer],
    receive: Callable[[Answer], object],
) -> None:
    """Read and convert in the background. Nothing is received once another frame is on show."""
    entry = loop.paintable()
    time = entry.time
    frame = entry.frame(time)

    def work(rois: Sequence[str], _: object) -> Answer | SeveralStructuresError:
        try:
            return convert(read_labels(path, frame.image().geometry, rois))
        except SeveralStructuresError as error:
            return error

    def deliver(answer: Answer | SeveralStructuresError) -> None:
        if entry is not loop.entry or time != entry.time:
            return
        if not isinstance(answer, SeveralStructuresError):
            receive(answer)
        elif ask is None:
            raise InputError(f"{path.name} holds several structures; choose among {', '.join(answer.names)}.")
        else:
            loop.jobs.say(f"{path.name} holds several structures.")
            ask(answer.names, start)

    def start(rois: Sequence[str]) -> None:
        loop.jobs.run(lane, partial(work, rois), deliver, "Reading the masks")

    start(rois)


def imported_from(path: Path, labels: Array) -> Locks:
    """In our own SEG or RTSTRUCT a structure is one lesion, even in pieces. Another program's may hold them all."""
    header = structure_header(path)
    return imported(labels, is_numbered=header is not None and header.get("Manufacturer") == PRODUCT)
