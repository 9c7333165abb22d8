"""An image as a model sees it, with all the work on it that needs no labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._learning.network import NOISE_ROWS
from ..._memo import Memo
from ..._parallel import together
from ...image import Array, Image
from ...regions._filters import CoarseGrid, gaussian
from ...regions._graph import RegionGraph
from ...regions._slic import slic_planes
from ...regions._window import scaled_planes
from .drift import drift_of
from .features import CELL, HALF, CellFeatures, Octaves, Pyramid, cell_features
from .intensity import Window

_PIECE = {2: (192, 192), 3: (16, 96, 96)}
_COMPACTNESS = 0.08
_CLEAR_EDGE = 0.08  # a difference of colour, in windows
_SEAM = 0.025


class View(Memo):
    """An image at a model's resolution, with its channels and in its window."""

    def __init__(self, image: Image, window: Window) -> None:
        super().__init__()
        self.image = image
        self.window = window
        self.octaves = Octaves(image.voxel, (1, *image.shape)[-3:])

    def features(self) -> CellFeatures:
        return self.remember("features", lambda: cell_features(self._pyramid()))

    def regions(self) -> Regions:
        return self.remember("regions", lambda: Regions.of(self._pyramid().halves, self.octaves))

    def prepare(self) -> None:
        """Compute both, and let go of the pyramid."""
        together(self.regions, self.features)
        self.forget("pyramid")

    def drift(self, where: Array) -> Array:
        """`drift_of` the piece of the image that holds most of these flat indices."""
        sides = np.minimum(_PIECE[self.image.ndim], self.image.shape)
        places = np.transpose(np.unravel_index(where[:: 1 + len(where) // 1000], self.image.shape))
        pieces, counts = np.unique(places // sides, axis=0, return_counts=True)
        corner = np.minimum(pieces[counts.argmax()] * sides, self.image.shape - sides)
        piece = self.image.cropped(tuple(map(slice, corner, corner + sides)))
        return self.latest("drift", corner.tolist(), lambda: drift_of(self._planes(piece), piece.voxel, NOISE_ROWS))

    def places(self, where: Array, shape: tuple[int, ...]) -> Array:
        """The flat index here for each flat index in the user's image, which has that `shape`."""
        if shape == self.image.shape:
            return where
        axes = zip(np.unravel_index(where, shape), shape, self.image.shape, strict=True)
        places = tuple(((axis + 0.5) * (own / theirs)).astype(int) for axis, theirs, own in axes)
        return np.ravel_multi_index(places, self.image.shape)

    def _pyramid(self) -> Pyramid:
        return self.remember("pyramid", lambda: Pyramid.of(self._planes(self.image), self.octaves))

    def _planes(self, image: Image) -> Array:
        return scaled_planes(image, np.array(self.window[0]), np.array(self.window[1]))


@dataclass(frozen=True)
class Regions:
    """Superpixels with the contrast around each. Two that touch have a border's cost, and may be of one colour."""

    graph: RegionGraph
    edge_costs: Array
    is_seamless: Array
    contrast: Array
    octaves: Octaves

    @classmethod
    def of(cls, halves: Array, octaves: Octaves) -> Regions:
        """From the channels at every second pixel."""
        z, y, x = np.floor_divide(octaves.steps(CELL), octaves.steps(HALF)).tolist()
        graph = RegionGraph(slic_planes(halves, (z, y, x), _COMPACTNESS, 2))
        colours = graph.means(halves)
        gaps = np.square(colours[graph.ends[0]] - colours[graph.ends[1]]).mean(axis=1)
        costs = graph.border_shares * (0.3 + 0.7 / (1 + gaps / _CLEAR_EDGE**2))
        detail = np.abs(halves - gaussian(halves, (0, 1.5, 1.5))).mean(axis=0)
        return cls(graph, costs, gaps < _SEAM**2, graph.means(gaussian(detail, (0, 2, 2))[np.newaxis])[:, 0], octaves)

    def means(self, cells: CoarseGrid) -> Array:
        """The mean in each superpixel."""
        return self.graph.means(self.octaves.at(cells, HALF)[np.newaxis])[:, 0]

    def at(self, where: Array) -> Array:
        """The superpixel at each flat index of the image."""
        places = np.unravel_index(where, self.octaves.shape)
        steps = self.octaves.steps(HALF)
        return self.graph.labels[tuple(axis // step for axis, step in zip(places, steps, strict=True))]

    def painted(self, values: Array) -> Array:
        """Give each (z, y, x) pixel the value of its superpixel."""
        pixels = self.graph.paint(values)
        for axis, step in reversed(list(enumerate(self.octaves.steps(HALF)))):
            pixels = pixels.repeat(step, axis) if step > 1 else pixels
        depth, height, width = self.octaves.shape
        return pixels[:depth, :height, :width]
