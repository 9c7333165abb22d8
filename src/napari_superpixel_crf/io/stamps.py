"""Fingerprints of what a result depends on, by which an interrupted run knows what it may reuse."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .records import software
from .scenes import files_of


def digest(*parts: Any) -> str:
    """A fingerprint of plain values and of this release."""
    return hashlib.sha256(json.dumps([software(), *parts], default=str).encode()).hexdigest()


def model_stamp(model: Any) -> str:
    """A fingerprint of the file that the model saves."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return hashlib.sha256(path.read_bytes()).hexdigest()


def input_stamp(path: Path | None) -> Any:
    """Changes with the image's files. The time of last status change shows even a copy that kept size and date."""
    if path is None:
        return None
    stats = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file in files_of(path) for name, s in _stats(file)]
    return [path.absolute(), stats]


def output_stamp(path: Path) -> str | None:
    """Survives a rename."""
    stats = [(name, status.st_size, status.st_mtime_ns) for name, status in _stats(path)]
    return digest(stats) if os.path.lexists(path) else None


def content_stamp(path: Path) -> str:
    """A fingerprint of the bytes of a file or folder, which survives a copy. What cannot be read is left out."""
    stamp = hashlib.sha256()
    for name, _ in _stats(path):
        with suppress(OSError), (path / name).open("rb") as file:
            stamp.update(hashlib.file_digest(file, "sha256").digest())
    return stamp.hexdigest()


def _stats(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    inside = sorted(Path(parent, name) for parent, _, names in os.walk(path) for name in names if name != ".DS_Store")
    for file in inside or [path]:
        with suppress(OSError):  # the job that reads it says what is wrong
            yield file.relative_to(path), file.stat()
