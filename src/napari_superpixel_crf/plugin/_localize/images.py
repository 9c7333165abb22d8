"""The project's images: adding them, stepping through them, and applying the model to a folder."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..._progress import Progress, part
from ...batch import SKIPPED_NAME, InTheWayError, Report, predict_files, predict_frames, run_each
from ...cluster import open_pool
from ...errors import InputError
from ...image import Array
from ...io._folders import find_images, list_folder
from ...project import Project
from ...uncertainty import image_uncertainty
from .._jobs import command
from .._view import world_at
from .analysis import Options
from .live import LiveLoop
from .open_project import OpenEntry
from .snapshots import EntrySnapshot, attach


class Rank(NamedTuple):
    """An image's least certain frame."""

    uncertainty: float
    frame: int


class ProjectImages:
    """Commands on the list of images. Bad input to any of them becomes the message."""

    def __init__(self, loop: LiveLoop) -> None:
        self.loop = loop
        self.jobs = loop.jobs
        self.project = loop.project
        self.waiting = self.project.waiting
        self.ranks: dict[OpenEntry, Rank] = {}
        self._ranked_on: tuple[Options, list[Array]] = loop.options, []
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
        if not self.ranks:
            return False
        old_options, old = self._ranked_on
        options, new = self._basis()
        return options != old_options or list(map(id, new)) != list(map(id, old))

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

    @command
    def rank(self) -> None:
        """Run the model on every image, order them by its uncertainty, and go to the first."""
        request = self.loop.request()
        snapshots = {entry: EntrySnapshot(entry) for entry in self.project.entries}
        basis = self._basis()

        def work(progress: Progress) -> dict[OpenEntry, Rank]:
            model = request.fitted(part(progress, 0, 0.1)).model

            def least_certain(snapshot: EntrySnapshot, share: Progress) -> Rank:
                found = predict_frames(model, snapshot.entry(), share, **request.options.switches)
                return max(Rank(image_uncertainty(result), time or 0) for time, _, result in found)

            # One that fails stays unranked, and the message counts it.
            return run_each(least_certain, snapshots, part(progress, 0.1, 1), name=lambda entry: entry.name).results

        def receive(ranks: dict[OpenEntry, Rank]) -> None:
            self.ranks = ranks
            self._ranked_on = basis
            self.jobs.say(f"Ranked {len(ranks)} of {len(snapshots)} image(s), the least certain first.")
            if (first := next(iter(self.entries), None)) in ranks:
                self.open(first, ranks[first].frame)

        self.jobs.run("rank", work, receive)

    @command
    def apply(
        self, source: Path, output: Path, overwrite: bool = False, on_clash: Callable[[], object] = lambda: None
    ) -> None:
        """Write what `superpixel-crf predict` would, with the project's strokes and edits, and resume as it does.

        Unless `overwrite`, earlier results in the way stop it before any work is done, and `on_clash` is called.
        """
        if self.jobs.is_pending("apply"):
            raise InputError("The model is being applied to a folder; wait for that, or press Cancel.")
        request = self.loop.request()
        snapshots = list(map(EntrySnapshot, self.project.entries))
        axes = self.axes

        def work(progress: Progress) -> Report | str:
            listing = list_folder(source)
            project = Project(tuple(one.entry(with_pixels=False) for one in snapshots), request.options.classes)
            model = request.fitted(part(progress, 0, 0.05)).model
            rest = part(progress, 0.05, 1)
            choices: dict[str, Any] = {"resume": True, "overwrite": overwrite, **request.options.switches}
            try:
                with open_pool() as pool:
                    return predict_files(model, listing, output, axes, rest, project, pool=pool, **choices)
            except InTheWayError as error:
                return error.cause

        def receive(report: Report | str) -> None:
            if isinstance(report, str):
                self.jobs.say(report, failed=True)
                on_clash()
                return
            text = f"Found {sum(report.counts.values()):,} object(s) in {len(report.counts)} image(s): {output}."
            if report.reused:
                text += f" Reused {len(report.reused)} from an earlier run."
            if report.skipped:
                text += f" Skipped {len(report.skipped)} file(s), which {SKIPPED_NAME} names."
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

    def _basis(self) -> tuple[Options, list[Array]]:
        """What the ranks depend on. Strokes stay the same array until they change."""
        strokes = [painted.strokes for open_entry in self.project.entries for painted in open_entry.painted_frames()]
        return replace(self.loop.options, superpixels=False), strokes

    def _show_wanted_frame(self) -> None:
        if self._wanted is not None and self._wanted[0] is self.loop.entry:
            open_entry, frame = self._wanted
            self._wanted = None
            if open_entry.image is not None and "T" in open_entry.axes:
                point = [frame * (axis == "T") for axis in open_entry.axes]
                axis = open_entry.axes.index("T") - len(point)
                viewer = self.loop.viewer
                viewer.dims.set_point(axis, world_at(viewer, open_entry.image, point)[axis])
