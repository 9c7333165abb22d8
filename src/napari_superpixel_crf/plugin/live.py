"""The loop from strokes to result layers."""

from collections.abc import Callable
from functools import partial
from typing import Any

from napari import layers
from napari.components import ViewerModel
from napari.utils.events import EventEmitter

from ..errors import InputError
from ..image import Array, Image
from ..io.images import read_frames
from ..io.scenes import first_scene
from ..labels import OBJECT, PaintClass
from . import garbage
from .analysis import Options, Outcome, Request, Trainer, warm_up
from .axes import layer_shape
from .channels import whole_name
from .conversion import GEOMETRY, is_same_image
from .document import Document
from .layer_data import series_layer_data
from .library import Library
from .palette import stroke_colours
from .scheduler import Scheduler
from .view import add_images, look_at, pixel_at, show_scene

PAUSE = 0.6
"""Seconds of rest after which whatever is slow to draw may follow the mask."""
DERIVED = "superpixel-crf derived"
"""The metadata key that marks an image layer as a result."""
_NO_IMAGE = "Open an image to start."


class LiveLoop(Scheduler):
    """Keeps the result layers of the chosen image in step with the study's strokes and the options.

    napari's events only leave a note, and `tick` does the rest. So a burst of events costs one update, and no layer is
    added or removed in the middle of one of napari's own changes.
    """

    _is_warm = False  # kernels load once for the whole process

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.viewer, self.library = viewer, Library.of(viewer)
        self.document: Document | None = None
        self.outcome: Outcome | None = None
        self.message = _NO_IMAGE
        self._trainer = Trainer()
        self._requested: Request | None = None
        self._seen: tuple[list[Document], list[Array | None]] = [], []
        self._dressed: tuple[layers.Labels, tuple[PaintClass, ...]] | None = None
        self._brush_class = OBJECT
        self._watched: list[tuple[EventEmitter, Callable[..., None]]] = []
        self._check_layers, self._check_strokes = True, False
        garbage.set_aside()

    @property
    def options(self) -> Options:
        return self.library.options

    @property
    def images(self) -> list[layers.Image]:
        """The viewer's image layers, apart from results."""
        made, images = self.library.layers, (layer for layer in self.viewer.layers if isinstance(layer, layers.Image))
        return [layer for layer in images if layer not in made and not layer.metadata.get(DERIVED)]

    @property
    def busy(self) -> bool:
        return self._check_layers or self._check_strokes or super().busy

    def tick(self) -> None:
        document = self.document
        if self._check_layers or self._check_strokes:
            with self.reporting():
                if self._check_layers:
                    self._follow_layers()
                self._check_strokes = False
                self._request()
        if not LiveLoop._is_warm and "warm-up" not in self._delayed:
            self.later("warm-up", 0, self._warm_up)  # after the layers, which a busy thread would slow down
        if self.document is document:  # a new image's strokes layer is enough for one turn
            super().tick()

    def close(self) -> None:
        """Stop following the viewer. The layers stay, and files that are being written are finished."""
        self.events.closing()
        self._leave_image()
        self.runner.drop("warm-up", "open")
        self._watch([])
        self._delayed.clear()
        self._check_layers = self._check_strokes = False
        garbage.restore()

    def select(self, image: layers.Image) -> None:
        """Work on this layer, with its own strokes."""
        self.open(self.library.document(image))

    def open(self, document: Document) -> None:
        """Work on this document. If it has no layer, its file is read first."""
        with self.reporting():
            self.runner.drop("open")
            if document.image is not None:
                self._enter(document)
            elif (path := document.path) is not None:
                self.say(f"Opening {document.name}.")
                axes = document.file_axes
                self.run("open", lambda _: read_frames(first_scene(path), axes), partial(self._borrow, document))

    def refresh(self) -> None:
        """Note that the library, strokes or edits may have changed."""
        self._check_layers = True
        self.events.changed()

    def update(self) -> None:
        """Start again from the image's pixels, which a script may have changed in place."""
        if self.document is not None:
            self.document.forget_frames()
        self._forget_result()
        self.refresh()

    def request(self) -> Request:
        """The input at this moment, even if the layers have yet to catch up."""
        document = self._ready()
        painted = tuple(example for other in self.library.documents for example in other.examples())
        return Request(document.shown_example(), painted, self.options, document.edits, self._trainer)

    def _warm_up(self) -> None:
        LiveLoop._is_warm = True
        self.run("warm-up", warm_up, lambda _: garbage.set_more_aside())

    def _chosen(self) -> Document:
        if self.document is None:
            raise InputError(_NO_IMAGE)
        return self.document

    def _ready(self) -> Document:
        """The document, with strokes that fit its image."""
        document = self._chosen()
        document.find_strokes()
        strokes, classes = document.strokes, self.options.classes
        if self._dressed != (strokes, classes):
            is_erasing = self._dressed is not None and self._dressed[0] is strokes and not strokes.selected_label
            self._put_down_brush()
            self._dressed = strokes, classes
            strokes.colormap = stroke_colours(classes)
            is_known = any(kind.value == self._brush_class for kind in classes)
            strokes.selected_label = 0 if is_erasing else self._brush_class if is_known else OBJECT
        return document

    def _put_down_brush(self) -> None:
        """Keep its class for the next strokes layer."""
        if self._dressed is not None:
            self._brush_class = int(self._dressed[0].selected_label) or self._brush_class
        self._dressed = None

    def _request(self) -> None:
        self._announce_changes()
        if self.document is not None and (request := self.request()) != self._requested:
            self._requested = request
            self.forget("pause")
            self.runner.submit("result", request.run, self._receive)

    def _announce_changes(self) -> None:
        documents, strokes = self._seen
        self._seen = list(self.library.documents), [document.read_strokes() for document in self.library.documents]
        if documents != self._seen[0]:
            self.events.documents()
        if list(map(id, strokes)) != list(map(id, self._seen[1])):
            self.events.strokes()

    def _receive(self, outcome: Outcome) -> None:
        document = self.document
        assert document is not None  # leaving an image drops its jobs
        self.outcome = outcome
        settings = None if outcome.edited is None else outcome.edited.settings.model_dump()
        for role, picture in (("mask", outcome.mask), ("objects", outcome.objects)):
            if document.is_shown(role) and (role == "mask" or document.layers[role].visible):
                self.forget(role)
                document.show_result(role, picture, settings)
            elif picture is not None or document.is_shown(role):  # the mask does not wait for a new or hidden layer
                self.later(role, 0, partial(document.show_result, role, picture, settings))
        if outcome.borders is None:
            document.remove("superpixels")
        else:
            document.show("superpixels", outcome.borders)
        self.say(outcome.summary)
        self.later("pause", PAUSE, self.events.paused)
        self.events.result()

    def _borrow(self, document: Document, frames: list[Image]) -> None:
        if document in self.library.documents:
            name = whole_name(document.name, frames[0].n_channels)
            document.borrowed = add_images(self.viewer, series_layer_data(frames, name))
            document.image = document.borrowed[0]
            self._enter(document)
            self.viewer.reset_view()

    def _enter(self, document: Document) -> None:
        assert document.image is not None
        previous = self.document
        self._leave_image()
        if previous is not None and previous is not document:
            if previous.borrowed:
                previous.release()
            else:
                previous.hide()
                previous.forget_frames(keep_painted=True)
        self.document = document
        image = document.image
        show_scene(self.viewer, image)
        image.visible = True
        document.reveal([layer for layer in self.images if is_same_image(layer, image) or layer in document.channels])
        document.put_in_order()
        if "Z" in document.axes:  # each scan lies at its own place, and the slice on show may be another patient's
            *leading, depth, _, _ = pixel_at(self.viewer, image)
            shape = layer_shape(image)[-3:]
            if not 0 <= round(depth) < shape[0]:
                look_at(self.viewer, image, [*leading, *(length // 2 for length in shape)])
        self.say("Reading the image.")
        self._check_layers = True
        self.events.document()
        document.follow_image()
        self._ready().take_brush()
        # napari takes about 0.1 s to add a layer, which is better spent now than in the middle of painting.
        for role in ("mask", "objects"):
            if not document.is_shown(role):
                self.later(role, 0, partial(document.show_result, role, None))

    def _leave_image(self) -> None:
        self._forget_result()
        if self.document is not None:
            self.document = None
            self._put_down_brush()
            self._let_go()
            self.events.document()
        self.say(_NO_IMAGE)

    def _forget_result(self) -> None:
        self.forget("result", "pause", "mask", "objects")
        self._requested = None
        if self.outcome is not None:
            self.outcome = None
            self.events.result()

    def _follow_layers(self) -> None:
        try:
            document = self.document
            if document and (document.image not in self.viewer.layers or document not in self.library.documents):
                document.hide()
                self._leave_image()
            self.library.shelve_deleted()
            if self.document is None and (images := self.images) and not self.runner.is_running("open"):
                active = self.viewer.layers.selection.active
                self._enter(self.library.document(active if active in images else images[-1]))
            if self.document is not None:
                self.document.follow_image()  # first, as strokes are found by name
                self._ready()
                self._follow_time()
        finally:
            self._check_layers = False
            self._watch(self._subscriptions())

    def _follow_time(self) -> None:
        document = self.document
        if document is not None and document.image is not None and "T" in document.axes:
            axis = document.axes.index("T")
            time = round(pixel_at(self.viewer, document.image)[axis])
            time = min(max(time, 0), layer_shape(document.image)[axis] - 1)
            if time != document.time:
                document.time = time
                document.forget_frames(keep_painted=True)
                self._forget_result()
                self._strokes_changed()

    def _subscriptions(self) -> list[tuple[EventEmitter, Callable[..., None]]]:
        stack = self.viewer.layers.events
        wanted: list[tuple[Any, Any]] = [(e, self.refresh) for e in (stack.inserted, stack.removed, stack.renamed)]
        wanted += [(self.viewer.layers.selection.events.active, self._brush_changed)]
        wanted += [(stack.removed, self._let_go)]
        wanted += [(self.viewer.dims.events.current_step, self._follow_time)]
        if self.document is not None and self.document.image is not None:
            image = self.document.image.events
            wanted += [(image[name], self.refresh) for name in GEOMETRY]
            wanted += [(event, self.update) for event in (image.data, image.scale, image.units, image.axis_labels)]
            wanted += [(layer.events.data, self.update) for layer in self.document.channels]
            if "strokes" in self.document.layers:
                strokes = self.document.strokes.events
                # Undo and redo fire only set_data.
                wanted += [(event, self._strokes_changed) for event in (strokes.paint, strokes.set_data, strokes.data)]
                wanted += [(event, self._brush_changed) for event in (strokes.mode, strokes.selected_label)]
                wanted += [(strokes.labels_update, self._still_painting)]
        return wanted

    def _watch(self, subscriptions: list[tuple[EventEmitter, Callable[..., None]]]) -> None:
        for event, callback in self._watched:
            event.disconnect(callback)
        self._watched = subscriptions
        for event, callback in subscriptions:
            event.connect(callback)

    def _let_go(self) -> None:
        self.later("garbage", 0, garbage.look_again)  # once the layers have caught up, and nothing holds what has gone

    def _still_painting(self) -> None:
        if "pause" in self._delayed:
            self.later("pause", PAUSE, self.events.paused)

    def _strokes_changed(self) -> None:
        self._check_strokes = True
        self.events.changed()

    def _brush_changed(self) -> None:
        self.events.changed()
