"""Keeping the study: its project file, and autosave."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from .._progress import Progress
from ..errors import InputError
from ..project import Entry, Project, load_project, save_project
from .autosave import Autosave, Offer
from .channels import whole_name
from .document import Document
from .layer_data import LayerData, series_layer_data
from .library import Library
from .study import Study
from .study_entries import Capture, attach
from .view import add_images


@dataclass
class _Kept:
    """What outlives the dock."""

    autosave: Autosave = field(default_factory=Autosave)
    path: Path | None = None
    revision: int = 0


class _Snapshot(NamedTuple):
    captures: list[Capture]
    rest: Project

    def project(self, with_pixels: bool = True) -> Project:
        entries = [*(capture.entry(with_pixels) for capture in self.captures), *self.rest.entries]
        kept = [entry for entry in entries if entry.marks or (entry.in_use and (entry.path or entry.pixels))]
        return replace(self.rest, entries=tuple(kept))


class _Arrival(NamedTuple):
    """An entry that has been checked in the background, and where it is to go."""

    entry: Entry
    is_readable: bool = False
    n_frames: int = 1
    """Counted only where there are marks."""
    twin: Document | None = None
    """An open image that is the same as the entry's own pixels."""
    layer_data: Sequence[LayerData] = ()


class StudyFiles:
    """Autosaves after every change. All reading and writing is done in the background."""

    _kept_by_library: ClassVar[WeakKeyDictionary[Library, _Kept]] = WeakKeyDictionary()

    def __init__(self, study: Study) -> None:
        self.study, self.controller = study, study.controller
        self._kept = self._kept_by_library.setdefault(study.library, _Kept())
        self.offers: list[Offer] = []
        self.warning = ""
        """Why the last autosave failed, until one succeeds."""
        for name in ("strokes", "edits", "options", "documents", "closing"):
            self.controller.events[name].connect(self.autosave)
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
        snapshot, revision, autosave = self._snapshot(), self._kept.revision, self._kept.autosave

        def work(_: Progress) -> str:
            try:
                autosave.write(snapshot.project(with_pixels=False), revision)
            except InputError as error:
                return str(error)
            return ""

        self.controller.run("autosave", work, lambda warning: setattr(self, "warning", warning), cancellable=False)

    def save(self, path: Path) -> None:
        snapshot, autosave = self._snapshot(), self._kept.autosave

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
            self.controller.say(text, failed=bool(left_out))
            self.autosave()

        self.controller.run(("project", path), work, receive, cancellable=False)

    def new(self) -> None:
        """Start again with no files and no strokes, and with the first classes and settings."""
        self.open(None)

    def open(self, path: Path | None, recovered: bool = False) -> None:
        """Take this project, or an empty one, in place of the study. Unsaved work is written out, and offered back."""
        snapshot, revision, autosave = self._snapshot(), self._kept.revision, self._kept.autosave

        def work(progress: Progress) -> tuple[Project, list[_Arrival]]:
            project = Project() if path is None else load_project(path)
            arrivals = _check(project.entries, snapshot.captures, progress)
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
            self.controller.choose(
                classes=project.classes, preset=project.preset, settings=project.settings, fixed=None
            )
            self._admit(arrivals)
            self._look_for_offers()

        self.controller.run("project", work, receive)

    def restore(self, offer: Offer) -> None:
        self.open(offer.path, recovered=True)

    def discard(self, offer: Offer) -> None:
        self._kept.autosave.discard(offer)
        self.offers.remove(offer)
        self.controller.events.changed()

    def relink(self, folder: Path) -> None:
        """Look in and below this folder for the images that have moved."""
        snapshot = self._snapshot()

        def work(progress: Progress) -> tuple[dict[Document, Path | None], list[_Arrival]]:
            progress(0.0, "Looking for the images")
            own = [replace(one.entry(with_pixels=False), path=one.document.path) for one in snapshot.captures]
            moved = Project((*own, *snapshot.rest.entries)).relinked(folder).entries
            paths = {one.document: entry.path for one, entry in zip(snapshot.captures, moved, strict=False)}
            return paths, _check(moved[len(own) :], snapshot.captures, progress)

        def receive(answer: tuple[dict[Document, Path | None], list[_Arrival]]) -> None:
            if tuple(self.study.waiting) != snapshot.rest.entries:
                self.relink(folder)
                return
            for document, path in answer[0].items():
                if path is not None and path != document.path:
                    document.path = path.resolve()
                    document.forget_frames()
            self.study.waiting.clear()
            self._admit(answer[1], replacing=False)

        self.controller.run("project", work, receive)

    def bring_back(self, entry: Entry) -> None:
        """Try again to put a waiting entry in the study."""
        captures = self._snapshot().captures

        def work(progress: Progress) -> list[_Arrival]:
            entry.read()  # says what is wrong
            return _check([replace(entry, in_use=True)], captures, progress)

        def receive(arrivals: list[_Arrival]) -> None:
            if entry in self.study.waiting:
                self.study.waiting.remove(entry)
                self._admit(arrivals, replacing=False)

        self.controller.run("project", work, receive)

    def forget(self, entry: Entry) -> None:
        """Drop a waiting entry, and its marks with it."""
        self.study.waiting.remove(entry)
        self.autosave()

    def _snapshot(self) -> _Snapshot:
        library, options = self.study.library, self.controller.options
        captures = [*map(Capture, library.documents), *(Capture(one, in_use=False) for one in library.shelf.values())]
        return _Snapshot(
            captures, Project(tuple(self.study.waiting), options.classes, options.preset, options.settings)
        )

    def _look_for_offers(self) -> None:
        autosave = self._kept.autosave
        self.controller.run("offers", lambda _: autosave.offers(), lambda found: setattr(self, "offers", found), False)

    def _clear(self) -> None:
        """Empty the study. The user's image layers stay, unpainted."""
        library = self.study.library
        for document in list(library.documents):
            if document.image is None or document.borrowed:
                library.remove(document)
            elif (strokes := document.read_strokes()) is not None:
                document.write_strokes(np.zeros_like(strokes))
                document.edits_by_time = {}
        library.shelf.clear()
        self.study.waiting.clear()
        self.study.doubts = {}

    def _admit(self, arrivals: list[_Arrival], replacing: bool = True) -> None:
        study, admitted = self.study, []
        for arrival in arrivals:
            entry = arrival.entry
            document = self._document_for(arrival) if arrival.is_readable else None
            if document is not None and (not entry.marks or attach(document, entry, arrival.n_frames)):
                document.declare(entry.units)
                admitted.append((document, entry))
            else:
                study.waiting.append(entry)
        study.claim_waiting()
        self.controller.update()
        if admitted and (replacing or self.controller.document is None):
            document, entry = max(admitted, key=lambda pair: bool(pair[1].marks))
            study.open(document, entry.frame)
        self.autosave()

    def _document_for(self, arrival: _Arrival) -> Document:
        library, entry = self.study.library, arrival.entry
        if arrival.twin is not None and arrival.twin in library.documents:
            return arrival.twin
        if arrival.layer_data:
            return library.document(add_images(self.controller.viewer, arrival.layer_data)[0])
        assert entry.path is not None  # it is readable, and has no pixels of its own
        document = library.add(entry.path, axes=entry.axes)
        document.file_axes = entry.axes
        return document


def _check(entries: Sequence[Entry], captures: list[Capture], progress: Progress) -> list[_Arrival]:
    """Read what is needed to place each entry. Files with no marks are not opened."""
    arrivals = []
    for index, entry in enumerate(entries):
        progress(index / len(entries), entry.name)
        arrival = _Arrival(entry)
        with suppress(InputError):  # it waits in the list, where a click says why
            if entry.in_use and entry.pixels:
                frames = entry.read()
                twins = (one.document for one in captures if one.document.name == entry.name and one.shows(frames[0]))
                shown = series_layer_data(frames, whole_name(entry.name, frames[0].n_channels))
                arrival = _Arrival(entry, True, len(frames), next(twins, None), shown)
            elif entry.in_use and not entry.is_missing:
                arrival = _Arrival(entry, True, len(entry.read()) if entry.marks else 1)
        arrivals.append(arrival)
    return arrivals
