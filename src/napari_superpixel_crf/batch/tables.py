"""The tables of a batch, from the answers of its images by name."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ..io.tables import Table
from .ledger import Answer
from .one_file import unpacked


def object_rows(answers: Mapping[str, Answer]) -> list[Table]:
    """A row for each object."""
    frames = [(name, unpacked(rows)) for name, answer in answers.items() for rows in answer["tables"]]
    return [{"image": np.full(len(own["id"]), name, object)} | own for name, own in frames]


def skipped_rows(skipped: Mapping[Path, str], failures: Mapping[Path, str]) -> list[Table]:
    """A row for each file or scene that the other tables lack."""
    return [
        {"file": [path.name], "outcome": [outcome], "reason": [reason]}
        for outcome, reasons in (("failed", failures), ("skipped", skipped))
        for path, reason in reasons.items()
    ]


def count_rows(answers: Mapping[str, Answer], class_names: Sequence[str]) -> list[Table]:
    """A row for each image or frame. Several object classes also get a column each."""
    has_series = any(len(answer["tables"]) > 1 for answer in answers.values())
    rows: list[Table] = []
    for name, answer in answers.items():
        for frame, packed in enumerate(answer["tables"]):
            classes = unpacked(packed)["class"]
            row: dict[str, list[str | int]] = {"image": [name]}
            if has_series:
                row["frame"] = [frame if len(answer["tables"]) > 1 else ""]
            row["objects"] = [len(classes)]
            if len(class_names) > 1:
                row |= {f"objects_{kind}": [int(np.count_nonzero(classes == kind))] for kind in class_names}
            rows.append(row)
    return rows
