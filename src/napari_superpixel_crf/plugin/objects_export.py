"""Exporting what the dock shows."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..crf.edited import with_objects
from ..crf.result import Result
from ..io.exports import export
from .analysis import Outcome

if TYPE_CHECKING:
    from .controller import Controller


def edited_result(outcome: Outcome) -> Result:
    assert outcome.result is not None and outcome.objects is not None
    return with_objects(outcome.result, outcome.objects)


def export_result(controller: Controller, kind: str, path: Path) -> None:
    """Write one of `EXPORTS` in the background, for the frame on show and with its edits."""
    document = controller.document
    frame = document.time if document is not None and "T" in document.axes else None
    controller.write(path, lambda it: export(kind, path, it.image, edited_result(it), it.options.classes, frame))
