"""A soft dictionary for one superpixel size, and the descriptor that it gives to any set of superpixels."""

from dataclasses import dataclass

import numpy as np

from ..image import Array
from .clustering import Centroids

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
