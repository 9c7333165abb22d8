"""The histogram and co-occurrence matrix of classified superpixels (section 3 of the paper)."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..image import Array
from ..regions._graph import RegionGraph


def class_histogram(classes: Array, n_classes: int) -> Array:
    """SP-hist: the share of superpixels in each class. Those of class -1 do not count."""
    counts = np.bincount(classes[classes >= 0], minlength=n_classes)
    return counts / max(counts.sum(), 1)


def cooccurrence_matrix(pairs: Array, n_classes: int) -> Array:
    """SPCM, from the (2, E) classes of adjacent superpixels. It is symmetric and sums to 1, or to 0 with no pair."""
    cells = (pairs[0] * n_classes + pairs[1])[(pairs[0] >= 0) & (pairs[1] >= 0)]
    counts = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
    return (counts + counts.T) / max(2 * len(cells), 1)


@dataclass(frozen=True, eq=False)
class Descriptor:
    """An image or region in one dictionary's terms: the (N,) `histogram` and the (N, N) `matrix`."""

    histogram: Array
    matrix: Array
    dictionary_id: str
    dictionary_name: str

    def distance(self, other: "Descriptor") -> float:
        """The city-block distance between the matrices, from 0 to 2."""
        self.check_comparable(other)
        return float(np.abs(self._pairs() - other._pairs()).sum())

    def check_comparable(self, other: "Descriptor") -> None:
        """Refuse a descriptor of another dictionary, whose class numbers mean something else."""
        if self.dictionary_id != other.dictionary_id:
            raise InputError(
                f"Descriptors from the dictionaries '{self.dictionary_name}' ({self.dictionary_id[:8]}) and "
                f"'{other.dictionary_name}' ({other.dictionary_id[:8]}) cannot be compared; "
                "describe all the images with one dictionary."
            )

    def _pairs(self) -> Array:
        # A region of one superpixel has no pair. Its empty matrix would be equally near to everything, so it counts
        # as its own neighbour.
        return self.matrix if self.matrix.any() else np.diag(self.histogram)


@dataclass(frozen=True, eq=False)
class ClassMap:
    """An image's superpixels with their classes.

    Attributes
    ----------
    classes
        The class of each region of `graph`, from 0, or -1 outside the mask.
    grey
        The image as the dictionary saw it, from 0 to 1, in the image's spatial shape.
    """

    graph: RegionGraph
    classes: Array
    grey: Array
    n_classes: int
    dictionary_id: str
    dictionary_name: str

    @property
    def labels(self) -> Array:
        """An image of each pixel's class plus 1, and 0 outside the mask."""
        return self.graph.paint(self.classes + 1).reshape(self.grey.shape)

    @property
    def descriptor(self) -> Descriptor:
        return self.summarize(self.classes, self.classes[self.graph.ends])

    def summarize(self, classes: Array, pairs: Array) -> Descriptor:
        """The descriptor of some of the superpixels, from their classes and those of their adjacent pairs."""
        histogram, matrix = class_histogram(classes, self.n_classes), cooccurrence_matrix(pairs, self.n_classes)
        return Descriptor(histogram, matrix, self.dictionary_id, self.dictionary_name)

    def pairs(self, a: int, b: int) -> Array:
        """A bool image of the superpixels that make up the matrix's cell (a, b), with classes counted from 0."""
        first, second = self.classes[self.graph.ends]
        chosen = np.zeros(self.graph.n, bool)
        chosen[self.graph.edges[((first == a) & (second == b)) | ((first == b) & (second == a))]] = True
        return self.graph.paint(chosen).reshape(self.grey.shape)

    def samples(self, per_class: int = 5) -> list[list[Array]]:
        """For each class, up to `per_class` of its superpixels (Fig. 3), spread over the image.

        Each is a 2D float32 crop from 0 to 1, with NaN outside the superpixel. A supervoxel shows its middle slice.
        """
        from scipy import ndimage

        boxes, grey = ndimage.find_objects(self.graph.labels + 1), self.grey.reshape(self.graph.labels.shape)

        def crop(region: int) -> Array:
            box = boxes[region]
            pixels = np.where(self.graph.labels[box] == region, grey[box], np.float32(np.nan))
            return pixels[len(pixels) // 2]

        def spread(members: Array) -> Array:
            count = min(per_class, len(members))
            return members[(2 * np.arange(count) + 1) * len(members) // max(2 * count, 1)]

        return [[crop(region) for region in spread(np.flatnonzero(self.classes == c))] for c in range(self.n_classes)]
