"""An image as a model sees it, with all the work on it that needs no labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._memo import Memo
from ..._parallel import together
from ...image import Array, Image
from ...regions._filters import CoarseGrid, gaussian
from ...regions._graph import RegionGraph
from ...regions._slic import slic_planes
from ...regions._window import scaled_planes
from .features import CELL_OCTAVE, CellFeatures, Octaves, cell_features
from .intensity import Window

_REGION_OCTAVE = 1  # superpixels are made of every second pixel
_COMPACTNESS = 0.08
_CLEAR_EDGE = 0.08  # a difference of colour, in windows


class View(Memo):
    """An image at a model's resolution, with its channels and in its window."""

    def __init__(self, image: Image, window: Window) -> None:
        super().__init__()
        self.image = image
        self.window = window
        self.octaves = Octaves(image.voxel, (1, *image.shape)[-3:])

    def features(self) -> CellFeatures:
        return self.remember("features", lambda: cell_features(self._planes(), self.octaves))

    def regions(self) -> Regions:
        return self.remember("regions", lambda: Regions.of(self._planes(), self.octaves))

    def prepare(self) -> None:
        """Compute both, and let go of the pixels' planes."""
        together(self.features, self.regions)
        self.forget("planes")

    def places(self, where: Array, shape: tuple[int, ...]) -> Array:
        """The flat index here for each flat index in the user's image, which has that `shape`."""
        if shape == self.image.shape:
            return where
        axes = zip(np.unravel_index(where, shape), shape, self.image.shape, strict=True)
        places = tuple(((axis + 0.5) * (own / theirs)).astype(int) for axis, theirs, own in axes)
        return np.ravel_multi_index(places, self.image.shape)

    def _planes(self) -> Array:
        return self.remember("planes", lambda: scaled_planes(self.image, *map(np.array, self.window)))


@dataclass(frozen=True)
class Regions:
    """Superpixels, the cost of a border between each two that touch, and the contrast in and around each."""

    graph: RegionGraph
    edge_costs: Array
    contrast: Array
    octaves: Octaves

    @classmethod
    def of(cls, planes: Array, octaves: Octaves) -> Regions:
        halves = np.stack([octaves.climb(CoarseGrid(plane, (1, 1, 1)), 0, 1)[1].values for plane in planes])
        z, y, x = np.floor_divide(octaves.steps(CELL_OCTAVE), octaves.steps(_REGION_OCTAVE)).tolist()
        graph = RegionGraph(slic_planes(halves, (z, y, x), _COMPACTNESS, 2))
        colours = graph.means(halves)
        gaps = np.square(colours[graph.ends[0]] - colours[graph.ends[1]]).mean(axis=1)
        costs = graph.border_shares * (0.3 + 0.7 / (1 + gaps / _CLEAR_EDGE**2))
        detail = np.abs(halves - gaussian(halves, (0, 1.5, 1.5))).mean(axis=0)
        return cls(graph, costs, graph.means(gaussian(detail, (0, 2, 2))[np.newaxis])[:, 0], octaves)

    def means(self, cells: CoarseGrid) -> Array:
        """The mean in each superpixel."""
        return self.graph.means(self.octaves.at(cells, _REGION_OCTAVE)[np.newaxis])[:, 0]

    def at(self, where: Array) -> Array:
        """The superpixel at each flat index of the image."""
        places = np.unravel_index(where, self.octaves.shape)
        steps = self.octaves.steps(_REGION_OCTAVE)
        return self.graph.labels[tuple(axis // step for axis, step in zip(places, steps, strict=True))]

    def painted(self, values: Array) -> Array:
        """Give each (z, y, x) pixel the value of its superpixel."""
        pixels = self.graph.paint(values)
        for axis, step in reversed(list(enumerate(self.octaves.steps(_REGION_OCTAVE)))):
            pixels = pixels.repeat(step, axis) if step > 1 else pixels
        depth, height, width = self.octaves.shape
        return pixels[:depth, :height, :width]
