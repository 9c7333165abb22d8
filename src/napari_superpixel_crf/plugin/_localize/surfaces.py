"""A volume's objects as shaded bodies, for napari's 3D view."""

import numpy as np

from ...image import Array
from ...objects._outlines import border_pixels
from .._results import label_colours
from .class_colours import blended, class_colours, classes_by_id, found_classes
from .live import LiveLoop

SURFACES = "surfaces"
_SHADES = (0.0, -0.35, 0.4, -0.18, 0.2)


class SurfaceView:
    """Keeps the layer `X surfaces` for as long as a volume is seen in 3D.

    It is a Labels layer, which the graphics card shades. Unlike a mesh, it costs the same for any number of objects.
    """

    def __init__(self, loop: LiveLoop) -> None:
        self._loop = loop
        self.jobs = loop.jobs
        loop.workspace.watch(SURFACES, [(loop.viewer.dims.events.ndisplay, self._update_soon)])
        loop.events.result.connect(self._update_soon)

    @property
    def is_wanted(self) -> bool:
        entry = self._loop.entry
        return entry is not None and "Z" in entry.axes and self._loop.viewer.dims.ndisplay == 3

    def _update_soon(self) -> None:
        self.jobs.drop(SURFACES)
        self.jobs.soon(self._update)

    def _update(self) -> None:
        loop = self._loop
        if not self.is_wanted:
            for entry in loop.project.entries:
                entry.layers.remove(SURFACES)
        elif loop.outcome is not None and (result := loop.outcome.edited) is not None:
            values = found_classes(loop)
            self.jobs.run(SURFACES, lambda _: bodies(result.objects, classes_by_id(result, values)), self._show)
        elif loop.outcome is not None:  # with none, a new result is on its way
            loop.chosen().layers.remove(SURFACES)

    def _show(self, picture: Array) -> None:
        colours = class_colours(self._loop)
        shades = {
            value * len(_SHADES) + index: blended(colour, lightness)
            for value, colour in colours.items()
            for index, lightness in enumerate(_SHADES)
        }
        layers = self._loop.chosen().layers  # leaving an image drops the job
        layers.show(SURFACES, picture)
        layers.recolour(SURFACES, label_colours(shades))


def bodies(objects: Array, classes: Array) -> Array:
    """For each voxel, a shade of its object's class, with a groove where two objects of one shade touch."""
    shades = (classes * len(_SHADES) + np.arange(len(classes)) % len(_SHADES)).astype(np.uint8)
    picture = shades[objects]
    picture[border_pixels(objects) & ~border_pixels(picture)] = 0
    return picture
