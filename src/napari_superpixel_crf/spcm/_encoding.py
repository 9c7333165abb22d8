"""From pixels to the texture classifier's descriptor: superpixel features, pooled by a soft dictionary at each size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._progress import Progress, part
from ..errors import InputError
from ..image import Array, Image, as_image
from ..regions._filters import correlate, gaussian
from ..regions._graph import RegionGraph
from ..regions._window import robust_range, sample, scaled_planes
from ._depth import BitDepth, window_at_depth
from ._image_sets import Images, each_image, map_images
from ._patterns import Patterns
from .clustering import Centroids
from .features import Voxel, superpixels

MIN_SIDE = 16
"""In pixels: a smaller image or window holds too few superpixels."""

_SIZES = (4, 8)
_REGULARIZATION = 0.1
_SIGMAS = (0.0, 1.0, 2.0, 4.0)
_N_TEXTURED = 3  # colour components whose texture is measured
_BIN_CENTRES = np.linspace(0.1, 0.9, 4, dtype=np.float32)  # of a soft histogram
_FLOOR = 1e-3  # of the intensity window: keeps the logarithm of a flat area finite
_FIRST_DERIVATIVE = np.array([-0.5, 0, 0.5])
_SECOND_DERIVATIVE = np.array([1.0, -2, 1])

_DICTIONARY_IMAGES = 120
_DICTIONARY_SUPERPIXELS = 12_000
_MAX_WORDS = 32
_SAMPLES_PER_WORD = 30  # with fewer, a word belongs to one training image
_WHITENING = 0.4  # 0 only standardizes the features, and 0.5 decorrelates them in full
_SOFTNESS = 0.25  # of the mean squared distance to the nearest word
_RARE_WORD = 0.01  # a word with a smaller share than this has its residual shrunk


@dataclass(frozen=True)
class Encoder:
    """From pixels to a descriptor. `window_shape` is the shape of a typical training image.

    Those of earlier releases have no `Patterns`.
    """

    projection: ColourProjection
    dictionaries: list[SoftDictionary]
    window_shape: list[int]
    channel_names: tuple[str, ...] = ()
    has_patterns: bool = True

    @classmethod
    def fit(cls, images: Images, classes: Array, progress: Progress) -> Encoder:
        """Learn from a sample of the images that gives each class an equal share."""
        quota = -(-_DICTIONARY_IMAGES // (classes.max() + 1))
        order = np.random.default_rng(0).permutation(len(images))
        chosen = np.concatenate([order[classes[order] == number][:quota] for number in np.unique(classes)])
        first = as_image(images[int(chosen[0])])
        n_channels = 1 if first.n_channels == 1 or _are_all_grey(images, part(progress, 0, 0)) else first.n_channels
        names = (first.channel_names or ()) if n_channels > 1 else ()
        per_image = -(-_DICTIONARY_SUPERPIXELS // len(chosen))

        def survey(image: Image) -> tuple[Array, tuple[Array, Array], tuple[int, ...], BitDepth]:
            image = conformed_to(image, first.ndim, n_channels, names)
            pixels = _random_rows(sample(image), 10 * per_image)
            return pixels, robust_range(image), image.shape, BitDepth.from_image(image)

        surveys = map_images(survey, images, part(progress, 0, 0.1), "Reading images", chosen)
        pixels, ranges, shapes, depths = zip(*surveys, strict=True)
        # Where the type leaves the depth open, no training image may later seem too dark or bright for it.
        rest = np.setdiff1d(order, chosen) if any(own.dtype != "uint8" for own in depths) else order[:0]
        other_depths = map_images(BitDepth.from_image, images, part(progress, 0.1, 0.1), "Reading images", rest)
        depth = BitDepth.pooled([*depths, *other_depths])
        gains = np.array([own.gain_over(depth) for own in depths])
        lows, highs = np.moveaxis(np.array(ranges), 1, 0) / gains[:, np.newaxis]
        pooled = np.vstack([values / gain for values, gain in zip(pixels, gains, strict=True)])
        low, high = np.percentile(lows, 10, axis=0), np.percentile(highs, 90, axis=0)
        projection = ColourProjection.fit(pooled, low, high, depth)

        def sample_features(image: Image) -> list[Array]:
            levels = projection.extract_features(conformed_to(image, first.ndim, n_channels, names))
            return [_random_rows(level.features, per_image) for level in levels]

        drawn = map_images(sample_features, images, part(progress, 0.1, 1), "Building dictionaries", chosen)
        dictionaries = [SoftDictionary.fit(np.vstack(level)) for level in zip(*drawn, strict=True)]
        return cls(projection, dictionaries, [int(side) for side in np.median(shapes, axis=0)], names)

    def conform(self, image: Image) -> Image:
        """The image with the training images' channels, in their order. An image of another kind is refused."""
        return conformed_to(image, len(self.window_shape), len(self.projection.low), self.channel_names)

    def assign(self, levels: list[_SuperpixelFeatures]) -> list[SoftAssignment]:
        """Share the superpixels of each size among that size's words."""
        pairs = zip(self.dictionaries, levels, strict=True)
        finest, *others = (dictionary.assign(level.features, level.graph.edges) for dictionary, level in pairs)
        if self.has_patterns:
            finest = replace(finest, patterns=Patterns.find(levels[0].grey, levels[0].graph))
        return [finest, *others]

    def assign_image(self, image: Image) -> list[SoftAssignment]:
        """`assign`, for the superpixels of a whole image."""
        return self.assign(self.projection.extract_features(self.conform(image)))

    def describe(self, levels: list[SoftAssignment]) -> Array:
        """The descriptor: all its blocks end to end."""
        return np.concatenate(self.blocks(levels))

    def blocks(self, levels: list[SoftAssignment]) -> list[Array]:
        """The vectors that make up the descriptor, for each size in turn."""
        pairs = zip(self.dictionaries, levels, strict=True)
        return [block for dictionary, level in pairs for block in dictionary.blocks(level)]


def _are_all_grey(images: Images, progress: Progress) -> bool:
    return all(image.as_grey().n_channels == 1 for image in each_image(images, progress, "Reading images"))


def conformed_to(image: Image, ndim: int, n_channels: int, names: tuple[str, ...]) -> Image:
    """The image, if it is of this kind. Grey saved as RGB counts as one channel where one is wanted."""
    image = image.as_grey() if n_channels == 1 else image
    if (image.ndim, image.n_channels) != (ndim, n_channels):
        raise InputError(
            f"An image is {image.ndim}D with {image.n_channels} channel(s), but the classifier's images are {ndim}D "
            f"with {n_channels}; give images of one kind."
        )
    image = image.with_channel_order(names)
    if names and image.channel_names not in (None, names):
        raise InputError(
            f"An image has the channels {', '.join(image.channel_names or ())}, but the classifier's images have "
            f"{', '.join(names)}; give images with the same channels, in any order."
        )
    if min(image.shape[-2:]) < MIN_SIDE:
        raise InputError(
            f"An image of shape {image.shape} holds too few superpixels; give at least {MIN_SIDE} pixels a side."
        )
    return image


def _random_rows(rows: Array, count: int) -> Array:
    return rows[np.random.default_rng(0).permutation(len(rows))[:count]]


@dataclass(frozen=True)
class _SuperpixelFeatures:
    """The regions of one size, with a row of features for each, and the image's first colour component."""

    graph: RegionGraph
    features: Array
    grey: Array


@dataclass(frozen=True)
class ColourProjection:
    """One intensity window for all images, and the principal axes of their colours as rows."""

    low: Array
    high: Array
    axes: Array
    depth: BitDepth

    @classmethod
    def fit(cls, pixels: Array, low: Array, high: Array, depth: BitDepth) -> ColourProjection:
        """From an (n, channels) sample of pixels and their window."""
        scaled = ((pixels - low) / (high - low)).clip(0, 1)
        centred = scaled - scaled.mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred)[1].T[::-1]
        axes = axes * np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)
        return cls(low, high, (axes / np.sqrt(len(axes))).astype(np.float32), depth)

    def window_for(self, image: Image) -> tuple[Array, Array]:
        """The window at the bit depth of this image."""
        return window_at_depth(self.low, self.high, self.depth, image)

    def extract_features(self, image: Image, window: tuple[Array, Array] | None = None) -> list[_SuperpixelFeatures]:
        """The image's superpixels at each of `_SIZES`. A tile is given the `window` of its whole image."""
        planes = np.einsum("ij,jzyx->izyx", self.axes, scaled_planes(image, *(window or self.window_for(image))))
        graphs = [superpixels(planes[0], image.voxel, size, _REGULARIZATION) for size in _SIZES]
        columns: list[list[Array]] = [[] for _ in graphs]
        for response, is_energy in _responses(planes, image.voxel):
            for graph, found in zip(graphs, columns, strict=True):
                means = graph.means(response[np.newaxis])
                found.append(np.log(means + _FLOOR) if is_energy else means)
        pairs = zip(graphs, columns, strict=True)
        return [_SuperpixelFeatures(graph, np.hstack(found), planes[0]) for graph, found in pairs]


def _responses(planes: Array, voxel: Voxel) -> Iterator[tuple[Array, bool]]:
    """Filter responses that ignore direction, one at a time to save memory, and whether each is an energy."""
    grey = planes[0].clip(_BIN_CENTRES[0], _BIN_CENTRES[-1])
    for centre in _BIN_CENTRES:
        yield np.maximum(1 - np.abs(grey - centre) / (_BIN_CENTRES[1] - _BIN_CENTRES[0]), 0), False
    for index, plane in enumerate(planes):
        yield plane, False
        if index >= _N_TEXTURED:
            continue
        blurred = [gaussian(plane, [sigma / step for step in voxel]) for sigma in (*_SIGMAS, 2 * _SIGMAS[-1])]
        for sigma, fine, coarse in zip(_SIGMAS, blurred, blurred[1:], strict=False):
            band = fine - coarse
            yield np.maximum(band, 0), True
            yield np.maximum(-band, 0), True
            if index == 0:
                yield from _shape_responses(fine, max(sigma, 1), voxel)
                yield (band > _FLOOR / 10).astype(np.float32), False


def _shape_responses(plane: Array, sigma: float, voxel: Voxel) -> Iterator[tuple[Array, bool]]:
    """The slope, and how unequal the curvatures are, which tells lines from blobs."""
    axes = [axis for axis in range(3) if plane.shape[axis] > 1]
    slope, trace, norm = (np.zeros_like(plane) for _ in range(3))
    for axis in axes:
        first = correlate(plane, _FIRST_DERIVATIVE * sigma / voxel[axis], axis)
        second = correlate(plane, _SECOND_DERIVATIVE * (sigma / voxel[axis]) ** 2, axis)
        slope += first**2
        trace += second
        norm += second**2
        for other in axes[axes.index(axis) + 1 :]:
            norm += 2 * correlate(first, _FIRST_DERIVATIVE * sigma / voxel[other], other) ** 2
    yield np.sqrt(slope), True
    yield np.sqrt(np.maximum(norm - trace**2 / max(len(axes), 1), 0)), True


@dataclass(frozen=True)
class SoftAssignment:
    """Superpixels in a dictionary's terms: whitened features, (n, words) memberships, and (E, 2) adjacent pairs."""

    features: Array
    memberships: Array
    edges: Array
    patterns: Patterns | None = None

    def subset(self, keep: Array) -> SoftAssignment:
        """The superpixels that the boolean `keep` selects, and the pairs among them."""
        edges = self.edges[keep[self.edges[:, 0]] & keep[self.edges[:, 1]]]
        patterns = self.patterns and self.patterns.subset(keep)
        return SoftAssignment(self.features[keep], self.memberships[keep], (np.cumsum(keep) - 1)[edges], patterns)

    def matrix(self) -> Array:
        """The symmetric co-occurrence matrix, with each pair spread over its ends' words. It sums to 1."""
        counts = self.memberships[self.edges[:, 0]].T @ self.memberships[self.edges[:, 1]]
        return (counts + counts.T) / max(2 * len(self.edges), 1)


@dataclass(frozen=True)
class SoftDictionary:
    """k-means words in a whitened feature space. `softness` is the squared distance over which a share falls by e."""

    mean: Array
    transform: Array
    words: Array
    softness: float

    @classmethod
    def fit(cls, features: Array) -> SoftDictionary:
        """Whiten and cluster (n, features) rows."""
        features = features.astype(np.float64)
        mean = features.mean(axis=0)
        spread = np.maximum(features.std(axis=0), 1e-3)
        standard = (features - mean) / spread
        variances, directions = np.linalg.eigh(standard.T @ standard / len(standard))
        # A small sample understates its weakest directions, and whitening them would blow up every new image.
        gains = (variances + 0.01 + len(mean) / len(features)) ** -_WHITENING
        transform = (directions * gains) @ directions.T / spread[:, np.newaxis]
        points = (features - mean) @ transform
        centroids = Centroids.fit(points, int(np.clip(len(points) // _SAMPLES_PER_WORD, 1, _MAX_WORDS)))
        words = centroids.centres * centroids.scales
        scatter = float(((points - words[centroids.assign(points)]) ** 2).sum(axis=1).mean())
        return cls(mean.astype(np.float32), transform.astype(np.float32), words, max(_SOFTNESS * scatter, 0.01))

    def assign(self, features: Array, edges: Array) -> SoftAssignment:
        """Share each superpixel among the nearby words."""
        points = (features - self.mean) @ self.transform
        logits = (2 * points @ self.words.T - (self.words**2).sum(axis=1)) / self.softness
        shares = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -20))  # subnormal numbers are slow
        return SoftAssignment(points, shares / shares.sum(axis=1, keepdims=True), edges)

    def blocks(self, assignment: SoftAssignment) -> list[Array]:
        """The words' co-occurrence and residuals, the features' spread overall and between neighbours, and patterns."""
        points = assignment.features
        count = max(len(points), 1)
        histogram = assignment.memberships.sum(axis=0)[:, np.newaxis] / count
        offsets = assignment.memberships.T @ points / count - histogram * self.words
        residuals = offsets / np.sqrt(histogram + _RARE_WORD)
        return [
            _triangle(np.sqrt(assignment.matrix())),
            residuals.ravel(),
            _root_moments(points - points.sum(axis=0) / count),
            _root_moments(points[assignment.edges[:, 0]] - points[assignment.edges[:, 1]]),
            *(assignment.patterns.blocks(points) if assignment.patterns else ()),
        ]


def _root_moments(rows: Array) -> Array:
    """The matrix square root of the rows' second moments."""
    variances, directions = np.linalg.eigh(rows.T @ rows / max(len(rows), 1))
    return _triangle((directions * np.sqrt(np.maximum(variances, 0))) @ directions.T)


def _triangle(matrix: Array) -> Array:
    """Half of a symmetric matrix, scaled so that distances are those of the whole."""
    doubled = matrix * np.where(np.eye(len(matrix), dtype=bool), np.float32(1), np.float32(np.sqrt(2)))
    return doubled[np.tri(len(matrix), dtype=bool)]
