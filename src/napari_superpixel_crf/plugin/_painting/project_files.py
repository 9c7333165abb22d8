"""Keeping the project: its file, and autosave."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from psygnal import Signal

from ..._progress import Progress
from ...errors import InputError
from ...project import Entry, Project, load_project, save_project
from .._jobs import command
from .._layer_data import LayerData, series_layer_data
from .._source import whole_name
from .._view import add_images
from . import live
from .autosave import Autosave, Offer
from .images import ProjectImages
from .open_entry import OpenEntry
from .snapshots import EntrySnapshot, attach


@dataclass
class _Kept:
    """What outlives the dock."""

    autosave: Autosave
    path: Path | None = None
    revision: int = 0


class _ProjectSnapshot(NamedTuple):
    snapshots: list[EntrySnapshot]
    rest: Project

    def project(self, with_pixels: bool = True) -> Project:
        entries = [*(snapshot.entry(with_pixels) for snapshot in self.snapshots), *self.rest.entries]
        shown = None if self.rest.shown is None else entries[self.rest.shown]
        kept = [entry for entry in entries if entry.marks or (entry.in_use and (entry.path or entry.pixels))]
        return replace(self.rest, entries=tuple(kept), shown=kept.index(shown) if shown in kept else None)


class _Arrival(NamedTuple):
    """An entry that has been checked in the background, and where it is to go."""

    entry: Entry
    is_readable: bool = False
    n_frames: int = 1
    """Counted only where there are marks."""
    twin: OpenEntry | None = None
    """An open image that is the same as the entry's own pixels."""
    layer_data: Sequence[LayerData] = ()


class ProjectFiles:
    """Autosaves after every change. All reading and writing is done in the background."""

    saving = Signal()
    """The last moment for a change to get into the file."""

    def __init__(self, images: ProjectImages, autosave: bool) -> None:
        self.images = images
        self._loop = images.loop
        self.jobs = images.jobs
        kind = self._loop.work.kind
        self._kept = self._loop.workspace.kept((kind, _Kept), lambda: _Kept(Autosave(kind)))
        self.offers: list[Offer] = []
        self.warning = ""
        """Why the last autosave failed, until one succeeds."""
        if autosave:
            events = self._loop.events
            for signal in (events.edits, events.options, events.entries, self._loop.workspace.closing):
                signal.connect(self.autosave)
            events.strokes.connect(self._autosave_soon)
            events.paused.connect(self._autosave_screen)
            self._look_for_offers()

    @property
    def path(self) -> Path | None:
        """The project file that was last opened or saved."""
        return self._kept.path

    @property
    def is_unsaved(self) -> bool:
        """Whether there are changes to save, as of the last autosave."""
        return self._kept.autosave.is_unsaved

    def autosave(self) -> None:
        self._kept.revision += 1
        snapshot = self._snapshot()
        revision = self._kept.revision
        autosave = self._kept.autosave

        def work(_: Progress) -> str:
            try:
                autosave.write(snapshot.project(with_pixels=False), revision)
            except InputError as error:
                return str(error)
            return ""

        self.jobs.run("autosave", work, lambda warning: setattr(self, "warning", warning), cancellable=False)

    def _autosave_soon(self) -> None:
        """A stroke's mask goes first. Further strokes do not put the save off."""
        self._kept.revision += 1  # now, or a project that is being opened would replace the stroke
        if not self.jobs.is_pending("autosave due"):
            self.jobs.later("autosave due", live.PAUSE / 2, self.autosave)

    def _autosave_screen(self) -> None:
        """The ids, the scores and the image on show come with a result. They alone are no unsaved work."""
        if self.is_unsaved:
            self.autosave()

    def save(self, path: Path) -> None:
        self.saving.emit()
        snapshot = self._snapshot()
        autosave = self._kept.autosave

        def work(progress: Progress) -> list[Entry]:
            progress(0.0, "Saving the project")
            left_out = save_project(project := snapshot.project(), path)
            autosave.note_saved(project)
            return left_out

        def receive(left_out: list[Entry]) -> None:
            self._kept.path = path
            text = f"Saved {path}."
            if left_out:
                text += f" It has the strokes of {left_out[0].name} but no room for its pixels; save that layer too."
            self.jobs.say(text, failed=bool(left_out))
            self.autosave()

        self.jobs.run(("project", path), work, receive, cancellable=False)

    def new(self) -> None:
        """Start again with no files and no strokes, and with the first classes and settings."""
        self.open(None)

    def open(self, path: Path | None, recovered: bool = False) -> None:
        """Take this project, or a new one, in place of the open one. Unsaved work is offered back."""
        snapshot = self._snapshot()
        revision = self._kept.revision
        autosave = self._kept.autosave
        blank = self._loop.work.new_project()

        def work(progress: Progress) -> tuple[Project, list[_Arrival]]:
            project = blank if path is None else load_project(path, blank.kind)
            arrivals = _check(project.entries, snapshot.snapshots, progress)
            autosave.write(snapshot.project(with_pixels=False), revision)
            return project, arrivals

        def receive(answer: tuple[Project, list[_Arrival]]) -> None:
            if revision != self._kept.revision:  # painted in the meantime
                self.open(path, recovered)
                return
            project, arrivals = answer
            self._kept.revision += 1
            autosave.start_over(self._kept.revision, adopt=path if recovered else None)
            if path is not None and not recovered:
                autosave.note_saved(project)
            self._kept.path = None if recovered else path
            self._clear()
            self._loop.reset_brush()
            self._loop.project.scores = list(project.scores)
            self._loop.set_options(self._loop.options.of(project))
            self._admit(arrivals, project)
            self._look_for_offers()

        self.jobs.run("project", work, receive)

    def restore(self, offer: Offer) -> None:
        self.open(offer.path, recovered=True)

    @command
    def discard(self, offer: Offer) -> None:
        self._kept.autosave.discard(offer)
        self.offers.remove(offer)

    def relink(self, folder: Path) -> None:
        """Look in and below this folder for the images that have moved."""
        snapshot = self._snapshot()

        def work(progress: Progress) -> tuple[dict[OpenEntry, Path | None], list[_Arrival]]:
            progress(0.0, "Looking for the images")
            own = [replace(one.entry(with_pixels=False), path=one.open_entry.path) for one in snapshot.snapshots]
            moved = Project((*own, *snapshot.rest.entries)).relinked(folder).entries
            paths = {one.open_entry: entry.path for one, entry in zip(snapshot.snapshots, moved, strict=False)}
            return paths, _check(moved[len(own) :], snapshot.snapshots, progress)

        def receive(answer: tuple[dict[OpenEntry, Path | None], list[_Arrival]]) -> None:
            if tuple(self.images.waiting) != snapshot.rest.entries:
                self.relink(folder)
                return
            for open_entry, path in answer[0].items():
                if path is not None and path != open_entry.path:
                    open_entry.path = path.resolve()
                    open_entry.forget_frames()
            self.images.waiting.clear()
            self._admit(answer[1])

        self.jobs.run("project", work, receive)

    def bring_back(self, entry: Entry) -> None:
        """Try again to put a waiting entry in the project."""
        snapshots = self._snapshot().snapshots

        def work(progress: Progress) -> list[_Arrival]:
            entry.read()  # says what is wrong
            return _check([replace(entry, in_use=True)], snapshots, progress)

        def receive(arrivals: list[_Arrival]) -> None:
            if entry in self.images.waiting:
                self.images.waiting.remove(entry)
                self._admit(arrivals)

        self.jobs.run("project", work, receive)

    @command
    def forget(self, entry: Entry) -> None:
        """Drop a waiting entry, and its marks with it."""
        self.images.waiting.remove(entry)
        self.autosave()

    def _snapshot(self) -> _ProjectSnapshot:
        project = self._loop.project
        options = self._loop.options
        snapshots = [
            *map(EntrySnapshot, project.entries),
            *(EntrySnapshot(one, in_use=False) for one in project.shelf.values()),
        ]
        rest = Project(
            tuple(self.images.waiting),
            kind=self._loop.work.kind,
            shown=project.entries.index(self._loop.entry) if self._loop.entry in project.entries else None,
            scores=tuple(project.scores),
            visible=self._visibility(),
            **options.for_project(),
        )
        return _ProjectSnapshot(snapshots, rest)

    def _visibility(self) -> dict[str, bool]:
        """A comparison hides both the mask and the objects, but is not saved."""
        visible = self._loop.entry.layers.visibility() if self._loop.entry else {}
        own = {str(role): shown for role, shown in visible.items() if role in self._loop.saved_roles}
        return own if any(own.values()) else {}

    def _look_for_offers(self) -> None:
        autosave = self._kept.autosave
        self.jobs.run(
            "offers", lambda _: autosave.offers(), lambda found: setattr(self, "offers", found), cancellable=False
        )

    def _clear(self) -> None:
        """Empty the project. The user's image layers stay, unpainted."""
        project = self._loop.project
        for open_entry in list(project.entries):
            if open_entry.image is None or open_entry.borrowed:
                project.remove(open_entry)
            elif (strokes := open_entry.read_strokes()) is not None:
                open_entry.write_strokes(np.zeros_like(strokes))
                open_entry.corrections_by_time = {}
                open_entry.declare(open_entry.units, None)
        project.shelf.clear()
        self.images.waiting.clear()
        self.images.ranks = {}

    def _admit(self, arrivals: list[_Arrival], opened: Project | None = None) -> None:
        images = self.images
        admitted = []
        for arrival in arrivals:
            entry = arrival.entry
            open_entry = self._open_entry_for(arrival) if arrival.is_readable else None
            if open_entry is not None and (not entry.marks or attach(open_entry, entry, arrival.n_frames)):
                open_entry.declare(entry.units, entry.suv if open_entry.path else None)
                if entry.pixel_size:
                    open_entry.declare_pixel_size(entry.pixel_size)
                admitted.append((open_entry, entry))
            else:
                images.waiting.append(entry)
        images.claim_waiting()
        self._loop.update()
        shown = None if opened is None or opened.shown is None else opened.entries[opened.shown]
        if admitted and (opened or self._loop.entry is None):
            open_entry, entry = max(admitted, key=lambda pair: (pair[1] is shown, bool(pair[1].marks)))
            if opened and entry is shown:
                open_entry.layers.restore_visibility(opened.visible)
            images.open(open_entry, entry.frame)
        self.autosave()

    def _open_entry_for(self, arrival: _Arrival) -> OpenEntry:
        project = self._loop.project
        entry = arrival.entry
        if arrival.twin is not None and arrival.twin in project.entries:
            return arrival.twin
        if arrival.layer_data:
            return project.entry_of(add_images(self._loop.viewer, arrival.layer_data)[0])
        assert entry.path is not None  # it is readable, and has no pixels of its own
        open_entry = project.add(entry.path, axes=entry.axes)
        open_entry.file_axes = entry.axes
        return open_entry


def _check(entries: Sequence[Entry], snapshots: list[EntrySnapshot], progress: Progress) -> list[_Arrival]:
    """Read what is needed to place each entry. Files with no marks are not opened."""
    arrivals = []
    for index, entry in enumerate(entries):
        progress(index / len(entries), entry.name)
        arrival = _Arrival(entry)
        with suppress(InputError):  # it waits in the list, where a click says why
            if entry.in_use and entry.pixels:
                frames = entry.read()
                twins = (
                    one.open_entry for one in snapshots if one.open_entry.name == entry.name and one.shows(frames[0])
                )
                shown = series_layer_data(frames, whole_name(entry.name, frames[0].n_channels))
                arrival = _Arrival(entry, True, len(frames), next(twins, None), shown)
            elif entry.in_use and not entry.is_missing:
                arrival = _Arrival(entry, True, len(entry.read()) if entry.marks else 1)
        arrivals.append(arrival)
    return arrivals
