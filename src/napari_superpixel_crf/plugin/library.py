"""Every image that has been worked on in one viewer."""

from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from napari import layers
from napari.components import LayerList, ViewerModel

from .conversion import spatial_shape
from .document import Document


class Library:
    """Holds the documents. It belongs to the viewer, so that strokes outlive their image layer and the dock."""

    _by_viewer: ClassVar[WeakKeyDictionary[ViewerModel, "Library"]] = WeakKeyDictionary()

    def __init__(self, stack: LayerList) -> None:
        self._stack = stack
        self._open: dict[layers.Image, Document] = {}
        self._shelf: dict[tuple[Any, ...], Document] = {}

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Library":
        return cls._by_viewer.setdefault(viewer, cls(viewer.layers))

    def document(self, image: layers.Image) -> Document:
        """The image's document. An image that was deleted and opened again gets its old one back."""
        if image not in self._open:
            self._open[image] = self._shelf.pop(_identity(image), Document(image, self._stack))
            self._open[image].image = image
        return self._open[image]

    def shelve_deleted(self) -> None:
        """Free the memory of images that have left the viewer."""
        for image in [image for image in self._open if image not in self._stack]:
            self._shelf[_identity(image)] = document = self._open.pop(image)
            document.release()


def _identity(image: layers.Image) -> tuple[Any, ...]:
    return image.name, spatial_shape(image), image.source.path
