"""The objects filled with their classes' colours."""

from ...image import Array
from .._results import label_colours
from .class_colours import class_colours, classes_by_id, found_classes
from .live import LiveLoop

CLASSES = "classes"


class ClassFill:
    """Colours the mask. As that holds only 1, the layer `X classes` takes over its fill if objects have several."""

    def __init__(self, loop: LiveLoop) -> None:
        self._loop = loop
        self.jobs = loop.jobs
        loop.events.result.connect(self._update)
        loop.events.classes.connect(self._colour_soon)
        loop.workspace.layers_changed.connect(self._colour_soon)

    def _update(self) -> None:
        loop = self._loop
        self.jobs.drop(CLASSES)
        if loop.entry is None or loop.outcome is None:
            return
        result = loop.outcome.edited
        values = found_classes(loop)
        if result is None or len(values) == 1:
            loop.entry.layers.remove(CLASSES)
            self._colour()
        else:
            self.jobs.run(CLASSES, lambda _: classes_by_id(result, values)[result.objects], self._show)

    def _show(self, picture: Array) -> None:
        self._loop.chosen().layers.show(CLASSES, picture)  # leaving an image drops the job
        self._colour()

    def _colour_soon(self) -> None:
        self.jobs.soon(self._colour)

    def _colour(self) -> None:
        if (entry := self._loop.entry) is not None:
            colours = class_colours(self._loop)
            fill = "transparent" if entry.layers.is_shown(CLASSES) else colours[found_classes(self._loop)[0]]
            entry.layers.recolour("mask", label_colours({1: fill}))
            entry.layers.recolour(CLASSES, label_colours(colours))
