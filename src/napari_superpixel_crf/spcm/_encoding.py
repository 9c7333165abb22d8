"""What the texture classifier measures in each superpixel, and the soft dictionary that pools it into a descriptor."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..image import Array, Image
from ..regions._filters import correlate, gaussian
from ..regions._graph import RegionGraph
from ..regions._window import sample, scaled_planes
from .clustering import Centroids
from .features import superpixels
from .intensity import Depth, is_in_other_units

SIZES = (4, 8)
MIN_SIDE = 16
_REGULARIZATION = 0.1
_SIGMAS = (0.0, 1.0, 2.0, 4.0)
_TEXTURED = 3  # colour components whose texture is measured
_LEVELS = np.linspace(0.1, 0.9, 4, dtype=np.float32)  # the bins of a soft histogram
_FLOOR = 1e-3  # of the intensity window: keeps the logarithm of a flat area finite
_SLOPE = np.array([-0.5, 0, 0.5])
_BEND = np.array([1.0, -2, 1])


@dataclass(frozen=True)
class Superpixels:
    """The regions of one size, with a row of features for each."""

    graph: RegionGraph
    features: Array


@dataclass(frozen=True)
class Palette:
    """One intensity window for all images, and the principal axes of their colours as rows."""

    low: Array
    high: Array
    axes: Array
    depth: Depth

    @classmethod
    def fit(cls, pixels: Array, low: Array, high: Array, depth: Depth) -> "Palette":
        """From an (n, channels) sample of pixels and their window."""
        scaled = ((pixels - low) / (high - low)).clip(0, 1)
        centred = scaled - scaled.mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred)[1].T[::-1]
        axes = axes * np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)
        return cls(low, high, (axes / np.sqrt(len(axes))).astype(np.float32), depth)

    def window_for(self, image: Image) -> tuple[Array, Array]:
        """The window at the bit depth of this image."""
        depth = Depth.of(image)
        gain = depth.gain_over(self.depth)
        low, high = self.low * gain, self.high * gain
        if is_in_other_units((sample(image) - low) / (high - low), depth, high.max()):
            raise InputError(
                f"An image's values lie far outside those of the training images, {self.low.min():.4g} to "
                f"{self.high.max():.4g}; convert it to their units, or train on images like it."
            )
        return low, high

    def measure(self, image: Image, window: tuple[Array, Array] | None = None) -> list[Superpixels]:
        """The image's superpixels at each of `SIZES`. A tile is given the `window` of its whole image."""
        planes = np.einsum("ij,jzyx->izyx", self.axes, scaled_planes(image, *(window or self.window_for(image))))
        graphs = [superpixels(planes[0], image.voxel, size, _REGULARIZATION) for size in SIZES]
        columns: list[list[Array]] = [[] for _ in graphs]
        for response, is_energy in _responses(planes, image.voxel):
            for graph, found in zip(graphs, columns, strict=True):
                means = graph.means(response[np.newaxis])
                found.append(np.log(means + _FLOOR) if is_energy else means)
        return [Superpixels(graph, np.hstack(found)) for graph, found in zip(graphs, columns, strict=True)]


def _responses(planes: Array, voxel: tuple[float, float, float]) -> Iterator[tuple[Array, bool]]:
    """Filter responses that ignore direction, one at a time to save memory, and whether each is an energy."""
    grey = planes[0].clip(_LEVELS[0], _LEVELS[-1])
    for level in _LEVELS:
        yield np.maximum(1 - np.abs(grey - level) / (_LEVELS[1] - _LEVELS[0]), 0), False
    for index, plane in enumerate(planes):
        yield plane, False
        if index >= _TEXTURED:
            continue
        blurred = [gaussian(plane, [sigma / step for step in voxel]) for sigma in (*_SIGMAS, 2 * _SIGMAS[-1])]
        for sigma, fine, coarse in zip(_SIGMAS, blurred, blurred[1:], strict=False):
            band = fine - coarse
            yield np.maximum(band, 0), True
            yield np.maximum(-band, 0), True
            if index == 0:
                yield from _shape_responses(fine, max(sigma, 1), voxel)
                yield (band > _FLOOR / 10).astype(np.float32), False


def _shape_responses(plane: Array, sigma: float, voxel: tuple[float, float, float]) -> Iterator[tuple[Array, bool]]:
    """The slope, and how unequal the curvatures are, which tells lines from blobs."""
    axes = [axis for axis in range(3) if plane.shape[axis] > 1]
    slope, trace, norm = (np.zeros_like(plane) for _ in range(3))
    for axis in axes:
        first = correlate(plane, _SLOPE * sigma / voxel[axis], axis)
        second = correlate(plane, _BEND * (sigma / voxel[axis]) ** 2, axis)
        slope += first**2
        trace += second
        norm += second**2
        for other in axes[axes.index(axis) + 1 :]:
            norm += 2 * correlate(first, _SLOPE * sigma / voxel[other], other) ** 2
    yield np.sqrt(slope), True
    yield np.sqrt(np.maximum(norm - trace**2 / max(len(axes), 1), 0)), True


N_WORDS = 32
_SAMPLES_PER_WORD = 30  # with fewer, a word belongs to one training image
_WHITENING = 0.4  # 0 only standardizes the features, and 0.5 decorrelates them in full
_SOFTNESS = 0.25  # of the mean squared distance to the nearest word
_RARE = 0.01  # a word with a smaller share than this has its residual shrunk


@dataclass(frozen=True)
class Coded:
    """Superpixels in a dictionary's terms: whitened features, shares of each word, and (E, 2) adjacent pairs."""

    points: Array
    shares: Array
    edges: Array

    def subset(self, keep: Array) -> "Coded":
        """The superpixels that the boolean `keep` selects, and the pairs among them."""
        edges = self.edges[keep[self.edges[:, 0]] & keep[self.edges[:, 1]]]
        return Coded(self.points[keep], self.shares[keep], (np.cumsum(keep) - 1)[edges])

    def matrix(self) -> Array:
        """The symmetric co-occurrence matrix, with each pair spread over its ends' words. It sums to 1."""
        counts = self.shares[self.edges[:, 0]].T @ self.shares[self.edges[:, 1]]
        return (counts + counts.T) / max(2 * len(self.edges), 1)


@dataclass(frozen=True)
class SoftDictionary:
    """k-means words in a whitened feature space. `softness` is the squared distance over which a share falls by e."""

    mean: Array
    transform: Array
    words: Array
    softness: float

    @classmethod
    def fit(cls, features: Array) -> "SoftDictionary":
        features = features.astype(np.float64)
        mean, spread = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-3)
        standard = (features - mean) / spread
        variances, directions = np.linalg.eigh(standard.T @ standard / len(standard))
        # A small sample understates its weakest directions, and whitening them would blow up every new image.
        gains = (variances + 0.01 + len(mean) / len(features)) ** -_WHITENING
        transform = (directions * gains) @ directions.T / spread[:, np.newaxis]
        points = (features - mean) @ transform
        centroids = Centroids.fit(points, int(np.clip(len(points) // _SAMPLES_PER_WORD, 1, N_WORDS)))
        words = centroids.centres * centroids.scales
        scatter = float(((points - words[centroids.assign(points)]) ** 2).sum(axis=1).mean())
        return cls(mean.astype(np.float32), transform.astype(np.float32), words, max(_SOFTNESS * scatter, 0.01))

    def code(self, features: Array, edges: Array) -> Coded:
        points = (features - self.mean) @ self.transform
        nearness = (2 * points @ self.words.T - (self.words**2).sum(axis=1)) / self.softness
        shares = np.exp(np.maximum(nearness - nearness.max(axis=1, keepdims=True), -20))  # subnormal numbers are slow
        return Coded(points, shares / shares.sum(axis=1, keepdims=True), edges)

    def describe(self, coded: Coded) -> list[Array]:
        """The co-occurrence of words, their residuals, and the spread of features overall and between neighbours."""
        points, count = coded.points, max(len(coded.points), 1)
        histogram = coded.shares.sum(axis=0)[:, np.newaxis] / count
        residuals = (coded.shares.T @ points / count - histogram * self.words) / np.sqrt(histogram + _RARE)
        return [
            _triangle(np.sqrt(coded.matrix())),
            residuals.ravel(),
            _spread(points - points.sum(axis=0) / count),
            _spread(points[coded.edges[:, 0]] - points[coded.edges[:, 1]]),
        ]


def _spread(rows: Array) -> Array:
    """The matrix square root of the rows' second moments."""
    variances, directions = np.linalg.eigh(rows.T @ rows / max(len(rows), 1))
    return _triangle((directions * np.sqrt(np.maximum(variances, 0))) @ directions.T)


def _triangle(matrix: Array) -> Array:
    """Half of a symmetric matrix, scaled so that distances are those of the whole."""
    doubled = matrix * np.where(np.eye(len(matrix), dtype=bool), np.float32(1), np.float32(np.sqrt(2)))
    return doubled[np.tri(len(matrix), dtype=bool)]
