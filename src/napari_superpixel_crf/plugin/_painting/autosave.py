"""Copies of unsaved work in the user's private data folder. Nothing here touches a layer."""

import os
import re
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar
from weakref import WeakSet

import psutil

from ...errors import InputError
from ...project import SUFFIX, Entry, Project, load_project, save_project
from ...project._content import Kind
from .._workspace import autosave_folder

KEEP_NEWEST = 10
KEEP_SECONDS = 30 * 24 * 3600
_DISCARDED = ".discarded"
_NAME = re.compile(r"(?P<pid>\d+)-(?P<started>\d+)-[0-9a-f]{32}(?P<ending>.*)")
_CLOCK_DRIFT = 5  # seconds by which two readings of a process's start may differ


@dataclass(frozen=True)
class Offer:
    """Work that a window left unsaved."""

    path: Path
    modified: float
    names: tuple[str, ...]


class Autosave:
    """One dock's file. Its name says which process writes it, so that no other window takes it for abandoned."""

    _live: ClassVar[WeakSet["Autosave"]] = WeakSet()

    def __init__(self, kind: Kind = "objects") -> None:
        self._kind = kind
        self._ending = SUFFIX if kind == "objects" else f"-{kind}{SUFFIX}"
        self.folder = autosave_folder()
        self.path = self._new_path()
        self._lock = threading.Lock()
        self._revision = 0
        self._saved: object = None
        self._saved_paths: set[Path] = set()
        self.is_unsaved = False
        """Whether the last work that `write` was given has anything that its project file lacks."""
        self._live.add(self)

    def write(self, project: Project, revision: int) -> None:
        """Keep this work, unless a project file or a later revision holds it. Pixels are left out, to be quick."""
        with self._lock:
            if revision < self._revision:
                return
            self._revision = revision
            has_work = bool(project.model or project.classifier) or any(map(_has_work, project.entries))
            is_saved = _fingerprint(project) == self._saved
            self.is_unsaved = has_work if self._saved is None else not is_saved or _paths(project) != self._saved_paths
            try:
                if not has_work or is_saved:
                    self.path.unlink(missing_ok=True)
                else:
                    self.folder.mkdir(0o700, parents=True, exist_ok=True)
                    entries = tuple(replace(entry, pixels=()) for entry in project.entries)
                    save_project(replace(project, entries=entries), self.path)
            except (OSError, InputError) as error:
                reason = getattr(error.__cause__ or error, "strerror", None) or error
                raise InputError(f"Autosave failed ({reason}); free some space, or save the project.") from error

    def note_saved(self, project: Project) -> None:
        """A project file holds this work."""
        self._saved = _fingerprint(project)
        self._saved_paths = _paths(project)

    def start_over(self, revision: int, adopt: Path | None = None) -> None:
        """Leave the file to be offered back, and go on in a new one, which may take over an offered file."""
        with self._lock:
            self.path = self._new_path()
            self._revision = revision
            self._saved = None
            if adopt:
                with suppress(OSError):  # another window was quicker
                    adopt.rename(self.path)

    def offers(self) -> list[Offer]:
        """Prune the folder, and list what is left of closed windows, the newest first."""
        offers: list[Offer] = []
        for modified, path in sorted(self._files(), reverse=True):
            is_old = time.time() - modified > KEEP_SECONDS
            with suppress(OSError, InputError):  # taken by another window, or written by a newer release
                if is_old and (path.suffix == _DISCARDED or path.name.startswith(".partial-")):
                    path.unlink()
                elif self._is_abandoned(path):
                    if is_old and len(offers) >= KEEP_NEWEST:
                        path.unlink()
                    else:
                        names = tuple(
                            entry.name for entry in load_project(path, self._kind).entries if _has_work(entry)
                        )
                        offers.append(Offer(path, modified, names))
        return offers

    def discard(self, offer: Offer) -> None:
        """Stop offering it. The file stays until it is old, in case the click was a slip."""
        with suppress(OSError):
            offer.path.rename(offer.path.with_name(offer.path.name + _DISCARDED)).touch()

    def _files(self) -> list[tuple[float, Path]]:
        files = []
        for path in self.folder.glob("*"):
            with suppress(OSError):
                files.append((path.stat().st_mtime, path))
        return files

    def _new_path(self) -> Path:
        return self.folder / f"{os.getpid()}-{psutil.Process().create_time():.0f}-{uuid.uuid4().hex}{self._ending}"

    def _is_abandoned(self, path: Path) -> bool:
        if not (name := _NAME.fullmatch(path.name)) or name["ending"] != self._ending:
            return False
        if int(name["pid"]) == os.getpid():
            return all(other.path != path for other in list(self._live))
        try:
            writer = psutil.Process(int(name["pid"]))
            # The system gives a dead process's number to new ones.
            is_another = abs(writer.create_time() - int(name["started"])) > _CLOCK_DRIFT
            return is_another or writer.status() == psutil.STATUS_ZOMBIE
        except psutil.Error:
            return True


def _has_work(entry: Entry) -> bool:
    return bool(entry.marks or entry.suv)


def _paths(project: Project) -> set[Path]:
    return {entry.path for entry in project.entries if entry.path and entry.in_use}


def _fingerprint(project: Project) -> object:
    """Equal for equal work, whichever image is on show."""
    marks = {
        (entry.path or entry.name, entry.in_use, frame, own.stamp())
        for entry in project.entries
        for frame, own in entry.marks.items()
    }
    sizes = {(entry.path or entry.name, entry.pixel_size) for entry in project.entries if entry.pixel_size}
    scans = {(one.path or one.name, one.units, one.suv) for one in project.entries if one.units or one.suv}
    model = (project.model, project.contrast, project.interest, project.preset, project.settings)
    return (
        marks,
        sizes,
        scans,
        model,
        project.classes,
        project.assay,
        project.pixel_size,
        project.classifier,
        project.resolution,
        project.within,
    )
