"""The study's images: adding them, stepping through them, and applying the model to a folder."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from .._progress import Progress, part
from ..batch import SKIPPED_NAME, InTheWayError, Report, predict_files, predict_frames
from ..cluster import open_pool
from ..crf.localizer import Localizer
from ..errors import InputError
from ..image import Array
from ..io._folders import find_images, list_folder
from ..project import Project
from ..uncertainty import image_uncertainty
from .analysis import Options, Request
from .controller import Controller
from .document import Document
from .study_entries import Capture, attach
from .view import world_at


class Doubt(NamedTuple):
    """An image's least certain frame."""

    uncertainty: float
    frame: int


class Study:
    """Commands on the list of images. Bad input to any of them becomes the controller's message."""

    def __init__(self, controller: Controller) -> None:
        self.controller, self.library = controller, controller.library
        self.waiting = self.library.waiting
        self.doubts: dict[Document, Doubt] = {}
        self._ranked_on: tuple[Options, list[Array]] = controller.options, []
        self.axes: str | None = None
        """The axes of files that are added or applied to, where the files do not say."""
        self._wanted: tuple[Document, int] | None = None
        for event in (controller.events.documents, controller.events.document):
            event.connect(self.claim_waiting)
        controller.events.document.connect(self._show_wanted_frame)

    @property
    def documents(self) -> list[Document]:
        """The least certain first, once they are ranked."""
        unranked = Doubt(-1, 0)
        return sorted(self.library.documents, key=lambda document: -self.doubts.get(document, unranked).uncertainty)

    @property
    def doubts_are_stale(self) -> bool:
        """Whether strokes or options have changed since the images were ranked."""
        if not self.doubts:
            return False
        (old_options, old), (options, new) = self._ranked_on, self._basis()
        return options != old_options or list(map(id, new)) != list(map(id, old))

    def add_layers(self) -> None:
        """Add every image layer. The channels of one image count once."""
        for layer in self.controller.images:
            self.library.document(layer)
        self.controller.refresh()

    def add_folder(self, folder: Path) -> None:
        """Add the folder's images, and go to the first that is new to the study."""
        axes = self.axes

        def add(paths: list[Path]) -> None:
            known = set(self.library.documents)
            documents = [self.library.add(path, axes=axes) for path in paths]
            for document in documents:
                document.file_axes = axes or document.file_axes
            self.controller.say(f"The study has {len(self.library.documents)} image(s).")
            self.controller.refresh()
            new = [document for document in documents if document not in known]
            if new or self.controller.document is None:
                self.open((new or documents)[0])

        self.controller.run(("add", folder), lambda _: find_images(folder), add)

    def remove(self, document: Document) -> None:
        """Take a file out of the study. Its marks are set aside."""
        with self.controller.reporting():
            if document.image is not None and not document.borrowed:
                raise InputError(f"{document.name} is open as a layer; delete the layer to take it out of the study.")
            if (entry := Capture(document, in_use=False).entry()).marks:
                self.waiting.append(entry)
            self.library.remove(document)
            self.controller.refresh()

    def open(self, document: Document, frame: int = 0) -> None:
        """Work on this image, at this frame if it is a time series."""
        self._wanted = document, frame
        self.controller.open(document)

    def step(self, by: int) -> None:
        """Go to the next image, or with -1 to the one before."""
        if documents := self.documents:
            current = self.controller.document
            document = documents[(documents.index(current) + by) % len(documents) if current in documents else 0]
            self.open(document, self.doubts[document].frame if document in self.doubts else document.time)

    def rank(self) -> None:
        """Run the model on every image, order them by its uncertainty, and go to the first."""
        with self.controller.reporting():
            request, captures = self.controller.request(), list(map(Capture, self.library.documents))
            basis = self._basis()

            def work(progress: Progress) -> dict[Document, Doubt]:
                model, doubts = _model(request, part(progress, 0, 0.1)), {}
                for index, capture in enumerate(captures):
                    share = part(progress, *(0.1 + 0.9 * (index + end) / len(captures) for end in (0, 1)))
                    with suppress(InputError):  # it stays unranked, and the message counts it
                        found = predict_frames(model, capture.entry(), share, **request.options.switches)
                        doubts[capture.document] = max(Doubt(image_uncertainty(r), t or 0) for t, _, r in found)
                return doubts

            def receive(doubts: dict[Document, Doubt]) -> None:
                self.doubts, self._ranked_on = doubts, basis
                self.controller.say(f"Ranked {len(doubts)} of {len(captures)} image(s), the least certain first.")
                if (first := next(iter(self.documents), None)) in doubts:
                    self.open(first, doubts[first].frame)

            self.controller.run("rank", work, receive)

    def apply(
        self, source: Path, output: Path, overwrite: bool = False, on_clash: Callable[[], object] = lambda: None
    ) -> None:
        """Write what `superpixel-crf predict` would, with the study's strokes and edits, and resume as it does.

        Unless `overwrite`, earlier results in the way stop it before any work is done, and `on_clash` is called.
        """
        with self.controller.reporting():
            if self.controller.runner.is_running("apply"):
                raise InputError("The model is being applied to a folder; wait for that, or press Cancel.")
            request, captures, axes = self.controller.request(), list(map(Capture, self.library.documents)), self.axes

            def work(progress: Progress) -> Report | str:
                listing = list_folder(source)
                project = Project(tuple(one.entry(with_pixels=False) for one in captures), request.options.classes)
                model, rest = _model(request, part(progress, 0, 0.05)), part(progress, 0.05, 1)
                choices: dict[str, Any] = {"resume": True, "overwrite": overwrite, **request.options.switches}
                try:
                    with open_pool() as pool:
                        return predict_files(model, listing, output, axes, rest, project, pool=pool, **choices)
                except InTheWayError as error:
                    return str(error).replace(", or pass --overwrite to replace it", "")

            def receive(report: Report | str) -> None:
                if isinstance(report, str):
                    self.controller.say(report, failed=True)
                    on_clash()
                    return
                text = f"Found {sum(report.counts.values()):,} object(s) in {len(report.counts)} image(s): {output}."
                if report.reused:
                    text += f" Reused {len(report.reused)} from an earlier run."
                if report.skipped:
                    text += f" Skipped {len(report.skipped)} file(s), which {SKIPPED_NAME} names."
                for path, reason in list(report.failures.items())[:1]:
                    text += f" Failed on {len(report.failures)}, first {path.name}: {reason}"
                self.controller.say(text, failed=bool(report.failures))

            self.controller.run("apply", work, receive)

    def claim_waiting(self) -> None:
        """Give waiting marks to an unpainted image of their file, or to a layer of their name and shape."""
        for entry in list(self.waiting):
            for document in self.library.documents:
                is_own = entry.path is not None and document.path == entry.path
                is_own |= document.name == entry.name and replace(entry, pixels=()).is_missing
                if is_own and entry.marks and document.image is not None and attach(document, entry):
                    self.waiting.remove(entry)
                    self.controller.update()
                    break

    def _basis(self) -> tuple[Options, list[Array]]:
        """What the model's doubts depend on. Strokes stay the same array until they change."""
        strokes = [example.strokes for document in self.library.documents for example in document.examples()]
        return replace(self.controller.options, superpixels=False), strokes

    def _show_wanted_frame(self) -> None:
        if self._wanted is not None and self._wanted[0] is self.controller.document:
            (document, frame), self._wanted = self._wanted, None
            if document.image is not None and "T" in document.axes:
                point = [frame * (axis == "T") for axis in document.axes]
                axis = document.axes.index("T") - len(point)
                viewer = self.controller.viewer
                viewer.dims.set_point(axis, world_at(viewer, document.image, point)[axis])


def _model(request: Request, progress: Progress) -> Localizer:
    model = request.run(progress).model
    if not model.is_fitted:
        raise InputError("There is no model yet; paint background and object, or load a model.")
    return model
