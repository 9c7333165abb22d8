"""Work on many images: ranking them, applying the model to a folder, and their masks."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..._progress import Progress, part
from ...batch import COUNTS_NAME, InTheWayError, Report, Run, predict_files, predict_frames, run_each
from ...cluster import open_pool
from ...errors import InputError
from ...io._folders import list_folder, pair_with_labels
from ...io.lazy import open_lazily
from ...io.masks import read_annotation
from ...io.scenes import first_scene
from ...objects.locks import Locks
from ...project import Project, export_finished
from ...project._pairs import Layout
from ...uncertainty import image_uncertainty
from .._jobs import command
from .._painting.images import ProjectImages, Rank
from .._painting.open_entry import OpenEntry
from .._painting.snapshots import EntrySnapshot
from .analysis import Options
from .label_files import imported_from
from .live import LiveLoop


class LocalizeImages(ProjectImages):
    """With the commands that need a `Localizer`."""

    loop: LiveLoop

    def __init__(self, loop: LiveLoop) -> None:
        super().__init__(loop)
        self._ranked_on: tuple[Options, list[object]] = loop.options, []

    @property
    def ranks_are_stale(self) -> bool:
        """Whether strokes or options have changed since the images were ranked."""
        if not self.ranks:
            return False
        old_options, old = self._ranked_on
        options, new = self._basis()
        return options != old_options or list(map(id, new)) != list(map(id, old))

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
        """With the project's strokes and edits."""
        if self.loop.options.within:
            raise InputError(
                'One tissue map does not suit a folder; set "Only within" to Everywhere, or use predict --within.'
            )
        request = self.loop.request()
        snapshots = list(map(EntrySnapshot, self.project.entries))
        axes = self.axes

        def work(progress: Progress) -> Report:
            listing = list_folder(source)
            entries = tuple(one.entry(with_pixels=False) for one in snapshots)
            options = request.options
            project = Project(entries, options.classes, assay=options.assay, pixel_size=options.pixel_size)
            model = request.fitted(part(progress, 0, 0.05)).model
            rest = part(progress, 0.05, 1)
            choices: dict[str, Any] = {"resume": True, "overwrite": overwrite, **request.options.switches}
            with open_pool() as pool:
                return predict_files(model, listing, output, axes, rest, project, pool=pool, **choices)

        def describe(report: Report) -> str:
            found = f"Found {sum(report.counts.values()):,} object(s) in {len(report.counts)} image(s)"
            return f"{found}. Each image's count is in {output / COUNTS_NAME}." if report.counts else f"{found}."

        self._run_on_folder(work, describe, on_clash)

    @command
    def export_finished(
        self, folder: Path, layout: Layout, overwrite: bool = False, on_clash: Callable[[], object] = lambda: None
    ) -> None:
        """Write the finished images with their labels. Unless `overwrite`, files in the way call `on_clash`."""
        snapshots = list(map(EntrySnapshot, self.project.entries))

        def work(progress: Progress) -> int | InTheWayError:
            project = Project(tuple(one.entry() for one in snapshots))
            try:
                return len(export_finished(project, folder, layout, overwrite, progress))
            except InTheWayError as error:
                return error

        def receive(answer: int | InTheWayError) -> None:
            if isinstance(answer, InTheWayError):
                self.jobs.say(answer.cause, failed=True)
                on_clash()
            else:
                self.jobs.say(f"Saved {answer} finished image(s) with their labels in {folder}.")

        self.jobs.run(("pairs", folder), work, receive, "Saving the finished images", outlives_dock=True)

    @command
    def import_masks(self, folder: Path) -> None:
        """Give each image that has a label file in this folder those objects to proofread. Finished images stay."""
        entries = {own.path: own for own in self.project.entries if own.path and not own.is_series}
        entries = {path: own for path, own in entries.items() if not own.corrections.locks.done}
        if not entries:
            raise InputError("The project has no unfinished image from a file; add a folder of images first.")
        axes = {path: own.file_axes for path, own in entries.items()}

        def read(pair: tuple[Path, Path], _: Progress) -> Locks:
            image = open_lazily(first_scene(pair[0]), axes[pair[0]])
            labels = read_annotation(pair[1], "instances", image.shape, image.header.geometry).objects()
            return imported_from(pair[1], labels)

        def work(progress: Progress) -> Run[Locks]:
            pairs = pair_with_labels(list(entries), folder, "instances")
            return run_each(read, {path: (path, own) for path, own in pairs.items()}, progress, name=lambda p: p.name)

        def receive(run: Run[Locks]) -> None:
            failures = list(run.failures.values())
            for path, new in run.results.items():
                entry = entries[path]
                try:
                    if entry.read_strokes() is None:
                        entry.write_strokes(np.zeros(new.shape, np.uint8))
                    entry.lock(entry.with_imported(new, f"The mask of {entry.name}"), ())
                except InputError as error:
                    failures.append(str(error))
            self.loop.input_changed()
            self.loop.events.edits.emit()
            done = len(run.results) + len(run.failures) - len(failures)
            self.jobs.say(" ".join([f"Imported the masks of {done} image(s).", *failures[:1]]), failed=bool(failures))

        self.jobs.run("import", work, receive, "Reading the masks")

    def _basis(self) -> tuple[Options, list[object]]:
        """What the ranks depend on. Strokes and locks stay the same objects until they change."""
        marks = [painted.marks for painted in self.project.painted_frames()]
        return replace(self.loop.options, superpixels=False), [
            part for own in marks for part in (own.strokes, own.locks)
        ]
