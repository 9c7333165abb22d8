"""A map as a Shapes layer. napari is slow to draw one, so it is made only on request."""

from collections.abc import Callable
from functools import partial

from napari import layers

from ..._progress import Progress
from ...io.tissue import ClassOutline
from .._painting.tools import CLASS_FEATURE
from .._source import geometry
from .live import TissueLoop

_LANE = "shapes"
_MOST = 2000
_BATCH_CORNERS = 2000  # napari builds shapes on the window's thread, so each tick adds only a few
_LINE = 0.002  # of the image's width


def add_shapes(loop: TissueLoop, on: layers.Layer, ndim: int, trace: Callable[[Progress], list[ClassOutline]]) -> None:
    """Trace outlines in the pixels of a layer, and add them as a layer of the user's own, which no stroke changes."""
    jobs = loop.jobs
    width = max(1, round(_LINE * on.level_shapes[0][on.ndim - 1]))

    def largest(progress: Progress) -> tuple[list[ClassOutline], int]:
        outlines = trace(progress)
        return sorted(outlines, key=lambda own: -len(own.rings[0]))[:_MOST], len(outlines)

    def begin(answer: tuple[list[ClassOutline], int]) -> None:
        selected = list(loop.viewer.layers.selection)
        layer = loop.viewer.add_shapes(ndim=ndim, name=f"{on.name} tissue shapes", opacity=1.0, **geometry(on, ndim))
        loop.viewer.layers.selection = selected
        add(layer, *answer)

        def hide() -> None:  # or it would lie over the next image
            loop.events.entry.disconnect(hide)
            layer.visible = False

        loop.events.entry.connect(hide)

    def add(layer: layers.Shapes, outlines: list[ClassOutline], total: int) -> None:
        start = stop = layer.nshapes
        corners = 0
        while stop < len(outlines) and corners < _BATCH_CORNERS:
            corners += sum(map(len, outlines[stop].rings))
            stop += 1
        if batch := outlines[start:stop]:
            colours = [own.kind.colour for own in batch]
            polygons = [own.polygon for own in batch]
            layer.add_polygons(polygons, edge_color=colours, face_color="transparent", edge_width=width)
            layer.features = {CLASS_FEATURE: [own.kind.name for own in outlines[:stop]]}
            jobs.later(_LANE, 0, partial(add, layer, outlines, total))
        else:
            rest = f" These are the largest of {total:,}; the GeoJSON export has all." * (total > stop)
            jobs.say(f"{layer.name} has {stop:,} shape(s).{rest}")

    jobs.run(_LANE, largest, begin, "Tracing the map")
