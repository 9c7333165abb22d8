"""The study's images: adding them, stepping through them, and applying the model to a folder."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from weakref import WeakKeyDictionary

from ..batch import Report, predict_files, predict_frames
from ..cluster import open_pool
from ..crf.localizer import Localizer
from ..errors import InputError
from ..io.folders import find_images, list_images
from ..progress import Progress, part
from ..project import Entry, Project
from ..uncertainty import image_uncertainty
from .analysis import Request
from .controller import Controller
from .document import Document
from .library import Library
from .study_entries import Capture, attach


class Doubt(NamedTuple):
    """An image's least certain frame."""

    uncertainty: float
    frame: int


class Study:
    """Commands on the list of images. Bad input to any of them becomes the controller's message."""

    _waiting: ClassVar[WeakKeyDictionary[Library, list[Entry]]] = WeakKeyDictionary()

    def __init__(self, controller: Controller) -> None:
        self.controller, self.library = controller, controller.library
        self.waiting = self._waiting.setdefault(self.library, [])
        """Entries with no document: the image is missing or was removed. They outlive the dock."""
        self.doubts: dict[Document, Doubt] = {}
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

    def add_layers(self) -> None:
        """Add every image layer. The channels of one image count once."""
        for layer in self.controller.images:
            self.library.document(layer)
        self.controller.refresh()

    def add_folder(self, folder: Path) -> None:
        axes = self.axes

        def add(paths: list[Path]) -> None:
            documents = [self.library.add(path, axes=axes) for path in paths]
            for document in documents:
                document.file_axes = axes or document.file_axes
            self.controller.say(f"The study has {len(self.library.documents)} image(s).")
            self.controller.refresh()
            if self.controller.document is None:
                self.open(documents[0])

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

            def work(progress: Progress) -> dict[Document, Doubt]:
                model, doubts = _model(request, part(progress, 0, 0.1)), {}
                for index, capture in enumerate(captures):
                    share = part(progress, *(0.1 + 0.9 * (index + end) / len(captures) for end in (0, 1)))
                    with suppress(InputError):  # it stays unranked, and the message counts it
                        found = predict_frames(model, capture.entry(), share, **request.options.switches)
                        doubts[capture.document] = max(Doubt(image_uncertainty(r), t or 0) for t, _, r in found)
                return doubts

            def receive(doubts: dict[Document, Doubt]) -> None:
                self.doubts = doubts
                self.controller.say(f"Ranked {len(doubts)} of {len(captures)} image(s), the least certain first.")
                if (first := next(iter(self.documents), None)) in doubts:
                    self.open(first, doubts[first].frame)

            self.controller.run("rank", work, receive)

    def apply(self, source: Path, output: Path) -> None:
        """Write what `superpixel-crf predict` would, with the study's strokes and edits, and resume as it does."""
        with self.controller.reporting():
            if self.controller.runner.is_running("apply"):
                raise InputError("The model is being applied to a folder; wait for that, or press Cancel.")
            request, captures, axes = self.controller.request(), list(map(Capture, self.library.documents)), self.axes

            def work(progress: Progress) -> Report:
                paths = list_images(source)
                project = Project(tuple(one.entry(with_pixels=False) for one in captures), request.options.classes)
                model, rest = _model(request, part(progress, 0, 0.05)), part(progress, 0.05, 1)
                switches: dict[str, Any] = request.options.switches
                try:
                    with open_pool() as pool:
                        return predict_files(
                            model, paths, output, axes, rest, project, pool=pool, resume=True, **switches
                        )
                except InputError as error:  # the dock replaces no file, and has no such option to offer
                    raise InputError(str(error).replace(", or pass --overwrite to replace it", "")) from error

            def receive(report: Report) -> None:
                text = f"Found {sum(report.counts.values()):,} object(s) in {len(report.counts)} image(s): {output}."
                if report.reused:
                    text += f" Reused {len(report.reused)} from an earlier run."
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

    def _show_wanted_frame(self) -> None:
        if self._wanted is not None and self._wanted[0] is self.controller.document:
            (document, frame), self._wanted = self._wanted, None
            if document.image is not None and "T" in document.axes:
                point = [frame * (axis == "T") for axis in document.axes]
                axis = document.axes.index("T") - len(point)
                self.controller.viewer.dims.set_point(axis, document.image.data_to_world(point)[axis])


def _model(request: Request, progress: Progress) -> Localizer:
    model = request.run(progress).model
    if not model.is_fitted:
        raise InputError("There is no model yet; paint background and object, or load a model.")
    return model
