"""Keeping the dock's image and the image on the canvas the same."""

from typing import Any

from napari import layers

from ..conversion import is_same_image
from .workspace import Workspace


class FrontWorkspace(Workspace):
    """Works on the topmost visible image, so that no answer is about a layer that another one covers."""

    def select(self, image: layers.Image | None) -> None:
        """Work on this image, and hide the images above it."""
        if image is not None:
            while (front := self._front()) is not None and self._height(front) > self._height(image):
                for layer in self._channels(front):
                    layer.visible = False
            if front is not image:
                for layer in self._channels(image):
                    layer.visible = True
        if image is not self.image:
            super().select(image)
            self.say("Open an image." if image is None else f"The image is {image.name}.")

    def _layer_events(self) -> list[Any]:
        return [self.viewer.layers.events]  # only the whole group passes on the layers' own events

    def _layers_changed(self, event: Any) -> None:
        if event.type in ("inserted", "removed", "renamed", "reordered", "visible"):
            super()._layers_changed(event)

    def _follow_image(self) -> None:
        front = self._front()
        if front is None:
            super()._follow_image()
        elif front is not self.image:
            if self.region is not None and self.viewer.layers.index(self.region) < self._height(front):
                self.set_region(None)  # it was drawn for another image, and would limit this one unseen
            self.select(front)

    def _front(self) -> layers.Image | None:
        shown = [image for image in self.images if any(layer.visible for layer in self._channels(image))]
        return max(shown, key=self._height, default=None)

    def _height(self, image: layers.Image) -> int:
        """The place in the stack of the image's top visible channel, or else of its top one."""
        return int(max((layer.visible, self.viewer.layers.index(layer)) for layer in self._channels(image))[1])

    def _channels(self, image: layers.Image) -> list[layers.Image]:
        return [layer for layer in self.viewer.layers if is_same_image(layer, image)]
