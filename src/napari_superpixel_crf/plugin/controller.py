"""What the "Localize" dock does, with no Qt."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari import layers
from napari.components import ViewerModel
from napari.utils.events import EmitterGroup, EventEmitter

from ..crf.localizer import Localizer
from ..crf.settings import PRESETS
from ..errors import InputError
from ..image import Array
from ..io.masks import write_labels
from ..progress import Progress
from .analysis import Analysis, Options, Outcome, warm_up
from .conversion import GEOMETRY, image_loader
from .document import Document
from .library import Library
from .outline_view import OutlineView
from .runner import Runner

_NO_IMAGE = "Open an image to start."


class Controller:
    """Keeps the result layers of the chosen image in step with its strokes and the options.

    napari's events only leave a note. The owner calls `tick` for as long as `busy` holds, and that does the rest. So a
    burst of events costs one update, and no layer is added or removed in the middle of one of napari's own changes.

    `events.changed` fires whenever there is something new to show or to tick for.
    """

    _is_warm = False  # kernels load once for the whole process

    def __init__(self, viewer: ViewerModel) -> None:
        self.events = EmitterGroup(self, changed=None)
        self.viewer = viewer
        self.options = Options()
        self.document: Document | None = None
        self.outcome: Outcome | None = None
        self.message, self.failed = _NO_IMAGE, False
        self.runner = Runner()
        self.outlines = OutlineView(viewer, self.runner, self.events.changed)
        self._library = Library.of(viewer)
        self._analysis: Analysis | None = None
        self._requested: tuple[Array, Options] | None = None
        self._watched: list[tuple[EventEmitter, Callable[..., None]]] = []
        self._check_layers = self._check_strokes = False
        self._layers_changed()
        self.tick()

    @property
    def images(self) -> list[layers.Image]:
        return [layer for layer in self.viewer.layers if isinstance(layer, layers.Image)]

    @property
    def busy(self) -> bool:
        return self._check_layers or self._check_strokes or self.runner.busy or self.outlines.waiting

    def tick(self) -> None:
        """Act on what has happened since the last call, without waiting for anything."""
        with self._reporting():
            if self._check_layers:
                self._follow_layers()
            if self._check_strokes:
                self._check_strokes = False
                self._request()
            self.runner.deliver()
            self.outlines.tick()

    def close(self) -> None:
        """Stop following the viewer. The layers stay, and files that are being written are finished."""
        self._leave_image()
        self.runner.drop("warm-up")
        self.outlines.close()
        self._watch([])
        self._check_layers = self._check_strokes = False

    def select(self, image: layers.Image) -> None:
        """Work on this image, with its own strokes."""
        with self._reporting():
            if self.document is not None:
                self.document.hide()
            self._open(image)

    def paint(self, value: int) -> None:
        """Pick up the brush for a class, or the eraser for 0."""
        with self._reporting():
            document = self._ready()[0]
            document.take_brush("paint" if value else "erase")
            if value:
                document.strokes.selected_label = value

    def clear_strokes(self) -> None:
        """Erase all of this image's strokes, as one step that can be undone."""
        with self._reporting():
            document = self._ready()[0]
            document.take_brush()
            document.strokes.data_setitem(np.nonzero(document.read_strokes()), 0)

    def choose(self, **choices: Any) -> None:
        """Change fields of `options`."""
        with self._reporting():
            self.options = replace(self.options, **choices)
            self._check_strokes = True

    def choose_preset(self, preset: str) -> None:
        self.choose(preset=preset, settings=PRESETS[preset], fixed=None)

    def change_settings(self, **changes: Any) -> None:
        with self._reporting():
            fixed = self.options.fixed
            if fixed is not None:
                fixed = fixed.with_settings(fixed.settings.changed(**changes))
                if not fixed.is_fitted:
                    raise InputError('That setting needs new training; tick "Learn from strokes" first.')
            self.choose(settings=self.options.settings.changed(**changes), fixed=fixed)

    def set_learning(self, learning: bool) -> None:
        """Learn from the strokes, or keep the model that is on show for this image and any other."""
        with self._reporting():
            if learning:
                self.choose(fixed=None)
            elif self.outcome is not None and self.outcome.model.is_fitted:
                self.choose(fixed=self.outcome.model)
            else:
                raise InputError("There is no model to keep yet; paint background and object, or load a model.")

    def load_model(self, path: Path) -> None:
        """Apply a saved model as it is."""
        with self._reporting():
            self.choose(fixed=Localizer.load(path))

    def save_model(self, path: Path) -> None:
        self._write(path, lambda outcome: outcome.model.save(path))

    def export(self, role: str, path: Path) -> None:
        """Write the "mask" or the "objects" as a TIFF with the image's pixel size."""

        def write(outcome: Outcome) -> None:
            write_labels(path, getattr(outcome.result, role), outcome.image.spacing, outcome.image.spacing_unit)

        self._write(path, write)

    def cancel(self) -> None:
        self.runner.drop_all()
        with self._reporting():
            self._say("Cancelled. Paint on, or press Update.")

    def update(self) -> None:
        """Start again from the image's pixels, which a script may have changed in place."""
        self._image_changed()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Turn bad input into the message. Any other error is a fault, and goes on to napari."""
        try:
            yield
        except InputError as error:
            self._say(str(error), failed=True)
        except MemoryError:
            self._say("There is not enough memory for this image; crop it, or close other programs.", failed=True)
        finally:
            self.events.changed()

    def _say(self, message: str, failed: bool = False) -> None:
        self.message, self.failed = message, failed

    def _ready(self) -> tuple[Document, Analysis]:
        """The document, with strokes that fit its image, and its analysis."""
        if self.document is None:
            raise InputError(_NO_IMAGE)
        if self._analysis is None:
            self._analysis = Analysis(image_loader(self.document.image))
        self.document.find_strokes()
        return self.document, self._analysis

    def _request(self) -> None:
        if self.document is None:
            return
        document, analysis = self._ready()
        strokes, options = document.read_strokes(), self.options
        if self._requested is None or self._requested[0] is not strokes or self._requested[1] != options:
            self._requested = strokes, options
            self.outlines.postpone()
            self.runner.submit("result", lambda progress: analysis.run(strokes, options, progress), self._receive)

    def _receive(self, outcome: Outcome) -> None:
        assert self.document is not None  # leaving an image drops its jobs
        self.outcome = outcome
        self.document.show_pictures(outcome.pictures)
        self.outlines.follow(self.document, outcome.pictures.get("objects"))
        self._say(outcome.summary)
        if outcome.result is None and not self._is_warm:
            Controller._is_warm = True
            self.runner.submit("warm-up", warm_up, lambda _: None)

    def _write(self, path: Path, write: Callable[[Outcome], None]) -> None:
        """Write what the strokes and options give at this moment, even if the layers have yet to catch up."""
        with self._reporting():
            document, analysis = self._ready()
            self._request()
            strokes, options = document.read_strokes(), self.options

            def work(progress: Progress) -> str:
                outcome = analysis.run(strokes, options, progress)
                if outcome.result is None:
                    raise InputError("There is nothing to save yet; paint a stroke of background and one of object.")
                progress(1.0, "Saving")
                write(outcome)
                return f"Saved {path}."

            self.runner.submit(path, work, self._say)

    def _open(self, image: layers.Image) -> None:
        self._leave_image()
        self.document = self._library.document(image)
        self.document.reveal()
        self._say("Reading the image.")
        self._check_layers = True
        self._ready()[0].take_brush()

    def _leave_image(self) -> None:
        self._forget_pixels()
        self.document = None
        self._say(_NO_IMAGE)

    def _forget_pixels(self) -> None:
        self.runner.drop("result")
        self.outlines.stop()
        self._analysis = self._requested = self.outcome = None

    def _follow_layers(self) -> None:
        try:
            if self.document is not None and self.document.image not in self.viewer.layers:
                self.document.hide()
                self._leave_image()
            self._library.shelve_deleted()
            if self.document is None and (images := self.images):
                active = self.viewer.layers.selection.active
                self._open(active if active in images else images[-1])
            if self.document is not None:
                self.document.follow_image()  # first, as strokes are found by name
                self._ready()
                self._check_strokes = True
        finally:
            self._check_layers = False
            self._watch(self._subscriptions())

    def _subscriptions(self) -> list[tuple[EventEmitter, Callable[..., None]]]:
        stack = self.viewer.layers.events
        wanted = [(event, self._layers_changed) for event in (stack.inserted, stack.removed, stack.renamed)]
        wanted += [(self.viewer.layers.selection.events.active, self._brush_changed)]
        if self.document is not None:
            image = self.document.image.events
            wanted += [(image[name], self._layers_changed) for name in GEOMETRY]
            wanted += [(event, self._image_changed) for event in (image.data, image.scale, image.units)]
            if "strokes" in self.document.layers:
                strokes = self.document.strokes.events
                # Undo and redo fire only set_data.
                wanted += [(event, self._strokes_changed) for event in (strokes.paint, strokes.set_data, strokes.data)]
                wanted += [(event, self._brush_changed) for event in (strokes.mode, strokes.selected_label)]
                wanted += [(strokes.labels_update, self.outlines.postpone)]
        return wanted

    def _watch(self, subscriptions: list[tuple[EventEmitter, Callable[..., None]]]) -> None:
        for event, callback in self._watched:
            event.disconnect(callback)
        self._watched = subscriptions
        for event, callback in subscriptions:
            event.connect(callback)

    def _layers_changed(self) -> None:
        self._check_layers = True
        self.events.changed()

    def _image_changed(self) -> None:
        self._forget_pixels()
        self._layers_changed()

    def _strokes_changed(self) -> None:
        self._check_strokes = True
        self.events.changed()

    def _brush_changed(self) -> None:
        self.events.changed()
