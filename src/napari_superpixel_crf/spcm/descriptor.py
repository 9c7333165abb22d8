"""The histogram and co-occurrence matrix of classified superpixels (section 3 of the paper)."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..image import Array
from ..regions._graph import RegionGraph


@dataclass(frozen=True, eq=False)
class Descriptor:
    """An image or region in the terms of one dictionary of N classes.

    Attributes
    ----------
    histogram
        SP-hist, of shape (N,): the share of superpixels in each class.
    matrix
        SPCM, of shape (N, N): the share of adjacent pairs with each two classes. It is symmetric and sums to 1, or to 0
        with no pair.
    dictionary_id
        The `id` of the dictionary that gave the classes.
    dictionary_name
        Its name, for messages.
    """

    histogram: Array
    matrix: Array
    dictionary_id: str
    dictionary_name: str

    def distance(self, other: "Descriptor") -> float:
        """The city-block distance between the matrices.

        Parameters
        ----------
        other
            A descriptor from the same dictionary.

        Returns
        -------
        distance : float
            From 0 to 2.

        Raises
        ------
        InputError
            If the dictionaries differ.
        """
        self.check_comparable(other)
        return float(np.abs(self._pairs() - other._pairs()).sum())

    def check_comparable(self, other: "Descriptor") -> None:
        """Refuse a descriptor of another dictionary, whose class numbers mean something else.

        Parameters
        ----------
        other
            The descriptor to be compared with this one.

        Raises
        ------
        InputError
            If the dictionaries' ids differ.
        """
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
    graph
        The n superpixels, and which of them adjoin.
    classes
        Shape (n,), int32: the class of each superpixel, from 0, or -1 outside the mask.
    grey
        The image as the dictionary saw it: float32 from 0 to 1, in the image's spatial shape.
    n_classes
        N, the number of classes in the dictionary.
    dictionary_id
        The `id` of the dictionary that gave the classes.
    dictionary_name
        Its name, for messages.
    """

    graph: RegionGraph
    classes: Array
    grey: Array
    n_classes: int
    dictionary_id: str
    dictionary_name: str

    @property
    def labels(self) -> Array:
        """Each pixel's class plus 1, and 0 outside the mask, in the image's spatial shape."""
        return self.graph.paint(self.classes + 1).reshape(self.grey.shape)

    @property
    def descriptor(self) -> Descriptor:
        """The histogram and matrix of the superpixels inside the mask."""
        return self.summarize(self.classes, self.classes[self.graph.ends])

    def summarize(self, classes: Array, pairs: Array) -> Descriptor:
        """Describe some of the superpixels.

        Parameters
        ----------
        classes
            Shape (n,): their classes. Those of class -1 do not count.
        pairs
            Shape (2, E): the classes at both ends of each adjacent pair among them.

        Returns
        -------
        descriptor : Descriptor
            Their histogram and matrix.
        """
        histogram = class_histogram(classes, self.n_classes)
        matrix = cooccurrence_matrix(pairs, self.n_classes)
        return Descriptor(histogram, matrix, self.dictionary_id, self.dictionary_name)

    def pairs(self, a: int, b: int) -> Array:
        """Find the superpixels that make up one cell of the matrix.

        Parameters
        ----------
        a
            The cell's row: a class, counted from 0.
        b
            The cell's column, likewise.

        Returns
        -------
        mask : ndarray
            bool, in the image's spatial shape: both superpixels of each such pair.
        """
        first, second = self.classes[self.graph.ends]
        chosen = np.zeros(self.graph.n, bool)
        chosen[self.graph.edges[((first == a) & (second == b)) | ((first == b) & (second == a))]] = True
        return self.graph.paint(chosen).reshape(self.grey.shape)

    def samples(self, per_class: int = 5) -> list[list[Array]]:
        """Cut out superpixels of each class, spread over the image (Fig. 3).

        Parameters
        ----------
        per_class
            The most superpixels to take of a class.

        Returns
        -------
        crops : list
            A list for each class, of 2D float32 crops from 0 to 1 with NaN outside the superpixel. A supervoxel shows
            its middle slice.
        """
        from scipy import ndimage

        boxes = ndimage.find_objects(self.graph.labels + 1)
        grey = self.grey.reshape(self.graph.labels.shape)

        def crop(region: int) -> Array:
            box = boxes[region]
            pixels = np.where(self.graph.labels[box] == region, grey[box], np.float32(np.nan))
            return pixels[len(pixels) // 2]

        def spread(members: Array) -> Array:
            count = min(per_class, len(members))
            return members[(2 * np.arange(count) + 1) * len(members) // max(2 * count, 1)]

        return [[crop(region) for region in spread(np.flatnonzero(self.classes == c))] for c in range(self.n_classes)]


def class_histogram(classes: Array, n_classes: int) -> Array:
    """SP-hist: the share of superpixels in each class.

    Parameters
    ----------
    classes
        Shape (n,): each superpixel's class, from 0. Those of class -1 do not count.
    n_classes
        N, the number of classes.

    Returns
    -------
    histogram : ndarray
        Shape (N,), float64. It sums to 1, or to 0 with no superpixel.
    """
    counts = np.bincount(classes[classes >= 0], minlength=n_classes)
    return counts / max(counts.sum(), 1)


def cooccurrence_matrix(pairs: Array, n_classes: int) -> Array:
    """SPCM: the share of adjacent superpixel pairs with each two classes.

    Parameters
    ----------
    pairs
        Shape (2, E): the classes at both ends of each pair, from 0. A pair with class -1 does not count.
    n_classes
        N, the number of classes.

    Returns
    -------
    matrix : ndarray
        Shape (N, N), float64. It is symmetric and sums to 1, or to 0 with no pair.
    """
    cells = (pairs[0] * n_classes + pairs[1])[(pairs[0] >= 0) & (pairs[1] >= 0)]
    counts = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
    return (counts + counts.T) / max(2 * len(cells), 1)
