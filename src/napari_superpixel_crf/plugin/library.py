"""Every image that has been worked on in one viewer."""

from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from napari.components import LayerList, ViewerModel
from napari.layers import Image, Layer

from ..image import Array
from ..io._folders import stem
from ..objects.edits import Edits
from ..project import Entry
from .analysis import Options
from .axes import layer_shape
from .conversion import is_same_image, layer_path
from .document import Document


class Library:
    """Holds the documents and options. It belongs to the viewer, so that they outlive image layers and the dock."""

    _by_viewer: ClassVar[WeakKeyDictionary[ViewerModel, "Library"]] = WeakKeyDictionary()

    def __init__(self, stack: LayerList) -> None:
        self.options = Options()
        self.documents: list[Document] = []
        """The study: the image layers that have been chosen, and the files that have been added."""
        self.shelf: dict[tuple[Any, ...], Document] = {}
        """Documents whose layer was deleted. They keep their strokes, but train no model."""
        self.waiting: list[Entry] = []
        """Entries of a project that have no document: the image is missing or was removed."""
        self._stack = stack
        self._added: set[Document] = set()

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Library":
        return cls._by_viewer.setdefault(viewer, cls(viewer.layers))

    @property
    def layers(self) -> set[Layer]:
        """The strokes and results of all documents."""
        return {layer for document in (*self.documents, *self.shelf.values()) for layer in document.layers.values()}

    def document(self, image: Image) -> Document:
        """The image's document. An image that was deleted and opened again gets its old one back."""
        for document in self.documents:
            if image in document.channels or (document.image is not None and is_same_image(image, document.image)):
                return document
        path = layer_path(image)
        waiting = [document for document in self.documents if document.image is None and document.path == path]
        if waiting:
            document = waiting[0]
        else:
            document = self.shelf.pop(_identity(image), Document(self._stack, image.name, path))
            self.documents.append(document)
        document.image = image
        document.forget_frames()
        return document

    def add(
        self, path: Path, strokes: Array | None = None, edits: Edits | None = None, axes: str | None = None
    ) -> Document:
        """Put a file in the study without reading it. A file that is there already keeps what is not given."""
        path = path.resolve()
        document = next((document for document in self.documents if document.path == path), None)
        if document is None:
            self.documents.append(document := Document(self._stack, stem(path), path, axes))
        self._added.add(document)
        if strokes is not None:
            document.write_strokes(strokes)
        if edits is not None:
            document.edits = edits
        return document

    def remove(self, document: Document) -> None:
        self.documents.remove(document)
        self._added.discard(document)
        if document.borrowed:
            document.release()

    def painted_with(self, value: int) -> list[str]:
        """The names of the images that have a stroke of this class, in the study or set aside."""
        names = [document.name for document in (*self.documents, *self.shelf.values()) if document.has_class(value)]
        return names + [one.name for one in self.waiting if any(value in own.strokes for own in one.marks.values())]

    def shelve_deleted(self) -> None:
        """Free the memory of images that have left the viewer."""
        for document in list(self.documents):
            if document.image is not None and document.image not in self._stack:
                if document not in self._added:
                    self.shelf[_identity(document.image)] = document
                    self.documents.remove(document)
                document.release()
            elif any(layer not in self._stack for layer in document.channels):
                document.channels = [layer for layer in document.channels if layer in self._stack]
                document.forget_frames()


def _identity(image: Image) -> tuple[Any, ...]:
    return image.name, layer_shape(image), layer_path(image)
