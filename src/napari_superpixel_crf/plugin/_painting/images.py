"""The project's images: adding them, and stepping through them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..._progress import Progress
from ...batch import SKIPPED_NAME, InTheWayError, Report
from ...errors import InputError
from ...io._folders import find_images
from .._jobs import command
from .._view import world_at
from .live import AnyLoop
from .open_entry import OpenEntry
from .snapshots import EntrySnapshot, attach


class Rank(NamedTuple):
    """An image's least certain frame."""

    uncertainty: float
    frame: int


class ProjectImages:
    """Commands on the list of images. Bad input to any of them becomes the message."""

    _skipped_name = SKIPPED_NAME

    def __init__(self, loop: AnyLoop) -> None:
        self.loop = loop
        self.jobs = loop.jobs
        self.project = loop.project
        self.waiting = self.project.waiting
        self.ranks: dict[OpenEntry, Rank] = {}
        self.axes: str | None = None
        """The axes of files that are added or applied to, where the files do not say."""
        self._wanted: tuple[OpenEntry, int] | None = None
        for event in (loop.events.entries, loop.events.entry):
            event.connect(self.claim_waiting)
        loop.events.entry.connect(self._show_wanted_frame)

    @property
    def entries(self) -> list[OpenEntry]:
        """The least certain first, once they are ranked."""
        unranked = Rank(-1, 0)
        return sorted(self.project.entries, key=lambda open_entry: -self.ranks.get(open_entry, unranked).uncertainty)

    @property
    def ranks_are_stale(self) -> bool:
        """Whether strokes or options have changed since the images were ranked."""
        return False

    @command
    def add_layers(self) -> None:
        """Add every image layer. The channels of one image count once."""
        for layer in self.loop.workspace.images:
            self.project.entry_of(layer)
        self.loop.refresh()

    def add_folder(self, folder: Path) -> None:
        """Add the folder's images, and go to the first that is new to the project."""
        axes = self.axes

        def add(paths: list[Path]) -> None:
            known = set(self.project.entries)
            entries = [self.project.add(path, axes=axes) for path in paths]
            for open_entry in entries:
                open_entry.file_axes = axes or open_entry.file_axes
            self.jobs.say(f"The project has {len(self.project.entries)} image(s).")
            self.loop.refresh()
            new = [open_entry for open_entry in entries if open_entry not in known]
            if new or self.loop.entry is None:
                self.open((new or entries)[0])

        self.jobs.run(("add", folder), lambda _: find_images(folder), add)

    @command
    def remove(self, open_entry: OpenEntry) -> None:
        """Take a file out of the project. Its marks are set aside."""
        if open_entry.image is not None and not open_entry.borrowed:
            raise InputError(f"{open_entry.name} is open as a layer; delete the layer to take it out of the project.")
        if (entry := EntrySnapshot(open_entry, in_use=False).entry()).marks:
            self.waiting.append(entry)
        self.project.remove(open_entry)
        self.loop.refresh()

    def open(self, open_entry: OpenEntry, frame: int = 0) -> None:
        """Work on this image, at this frame if it is a time series."""
        self._wanted = open_entry, frame
        self.loop.open(open_entry)

    @command
    def step(self, by: int) -> None:
        """Go to the next image, or with -1 to the one before."""
        if entries := self.entries:
            current = self.loop.entry
            open_entry = entries[(entries.index(current) + by) % len(entries) if current in entries else 0]
            self.open(open_entry, self.ranks[open_entry].frame if open_entry in self.ranks else open_entry.time)

    def apply(
        self, source: Path, output: Path, overwrite: bool = False, on_clash: Callable[[], object] = lambda: None
    ) -> None:
        """Write what the command line would for a folder, and resume as it does.

        Unless `overwrite`, earlier results in the way stop it before any work is done, and `on_clash` is called.
        """
        raise NotImplementedError

    def _run_on_folder(
        self, run: Callable[[Progress], Report], describe: Callable[[Report], str], on_clash: Callable[[], object]
    ) -> None:
        if self.jobs.is_pending("apply"):
            raise InputError("The model is being applied to a folder; wait for that, or press Cancel.")

        def work(progress: Progress) -> Report | str:
            try:
                return run(progress)
            except InTheWayError as error:
                return error.cause

        def receive(report: Report | str) -> None:
            if isinstance(report, str):
                self.jobs.say(report, failed=True)
                on_clash()
                return
            text = describe(report)
            if report.reused:
                text += f" Reused {len(report.reused)} from an earlier run."
            if report.skipped:
                text += f" Skipped {len(report.skipped)} file(s), which {self._skipped_name} names."
            for path, reason in list(report.failures.items())[:1]:
                text += f" Failed on {len(report.failures)}, first {path.name}: {reason}"
            self.jobs.say(text, failed=bool(report.failures))

        self.jobs.run("apply", work, receive, outlives_dock=True)

    @command
    def claim_waiting(self) -> None:
        """Give waiting marks to an unpainted image of their file, or to a layer of their name and shape."""
        for entry in list(self.waiting):
            for open_entry in self.project.entries:
                is_own = entry.path is not None and open_entry.path == entry.path
                is_own |= open_entry.name == entry.name and replace(entry, pixels=()).is_missing
                if is_own and entry.marks and open_entry.image is not None and attach(open_entry, entry):
                    self.waiting.remove(entry)
                    self.loop.update()
                    break

    def _show_wanted_frame(self) -> None:
        if self._wanted is not None and self._wanted[0] is self.loop.entry:
            open_entry, frame = self._wanted
            self._wanted = None
            if open_entry.image is not None and "T" in open_entry.axes:
                point = [frame * (axis == "T") for axis in open_entry.axes]
                axis = open_entry.axes.index("T") - len(point)
                viewer = self.loop.viewer
                viewer.dims.set_point(axis, world_at(viewer, open_entry.image, point)[axis])
