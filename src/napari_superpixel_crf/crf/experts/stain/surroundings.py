"""What a stroke on an object implies about the regions around it.

People paint the middle of objects and the open background, and then whatever came out wrong. None of that shows a rim,
so a stroke on a faint object would turn every halo into object, and one on debris would eat into every bright object.
"""

import numpy as np

from ....image import Array
from ...strokes import PaintedRegions
from .view import View

_SAMPLES = 400
_EVEN_STEPS = 1.32471796 ** -np.array([1, 2])  # the plastic number, whose multiples fill a square with no clumps
_COVER = 1 / 6  # half the weight of a painted region
_OUTSIDE, _INSIDE = 0.3, 0.7  # of the way from the class below to the painted object
_SAME_COLOUR = 0.4  # of the painted object's contrast
_BELOW = 0.8  # of the painted object's height


def with_surroundings(
    views: list[View], painted: list[PaintedRegions], object_class: int, widths: list[float]
) -> list[PaintedRegions]:
    """Add regions within one width of the painted objects of 2D images, where they are clearly outside or inside."""
    classes = np.concatenate([part.classes for part in painted])
    heights = np.concatenate([view.height[part.regions] for view, part in zip(views, painted, strict=True)])
    others = np.setdiff1d(classes, [object_class])
    usual = np.array([np.median(heights[classes == value]) for value in others])
    widened = []
    for view, part, width in zip(views, painted, widths, strict=True):
        own = part.regions[part.classes == object_class]
        count = -(-_SAMPLES * len(own) // int((classes == object_class).sum()))
        picks = np.arange(count) * len(own) // max(count, 1)
        sources, pixels = own[picks], part.sources[part.classes == object_class][picks]
        found = _nearby(view, sources, width)
        colours, height = view.near(sources), view.height[found]
        # A very bright object must not make its ordinary neighbours pass for background.
        top = np.minimum(colours.dot(view.axis), 1)
        base = np.where(usual < _BELOW * top[:, np.newaxis], usual, 0).max(axis=1, initial=0)
        is_free = ~np.isin(found, part.regions) & (top > 0)
        outside = is_free & (height < base + _OUTSIDE * (top - base))
        nearest = others[np.abs(height[:, np.newaxis] - usual).argmin(axis=1)]
        for value in others:
            chosen = outside & (nearest == value)
            part = part.plus(found[chosen], value, _COVER, pixels[chosen])
        if len(others) == 1:  # a further class, such as cytoplasm, may come as close to the object's colour as this
            gaps, contrasts = np.linalg.norm([view.colours[found] - colours, colours], axis=2)
            inside = is_free & (height > base + _INSIDE * (top - base)) & (gaps < _SAME_COLOUR * contrasts)
            part = part.plus(found[inside], object_class, _COVER, pixels[inside])
        widened.append(part)
    return widened


def _nearby(view: View, sources: Array, reach: float) -> Array:
    """For each source, the region at some direction and distance from it. Successive ones spread evenly."""
    graph = view.level.graph
    angles, distances = np.outer(_EVEN_STEPS, np.arange(len(sources))) % 1 * [[2 * np.pi], [reach]]
    moves = np.column_stack([0 * angles, np.sin(angles), np.cos(angles)]) * distances[:, np.newaxis] / view.level.voxel
    places = np.rint(graph.centroids[sources] + moves).astype(int).T
    return graph.labels.take(np.ravel_multi_index(tuple(places), graph.labels.shape, mode="clip"))
