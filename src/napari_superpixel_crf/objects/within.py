"""One class of a tissue map, as the part of an image in which objects count."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..image import Array, Image
from .measure import Columns

_BAND_PIXELS = 2**26
_SLACK = 0.01  # of a side, besides one pixel of the map


@dataclass(frozen=True, eq=False)
class Within:
    """A tissue class. An object is within it if its centre is.

    Attributes
    ----------
    labels
        The class map, in any array that can be sliced. It covers the whole image, at any resolution.
    value
        The class's number in it.
    name
        What tables call the class. By default, its number.
    spacing_mm
        The map's pixel size, if it is known. It serves to refuse the map of another image.
    """

    labels: Any
    value: int
    name: str = ""
    spacing_mm: tuple[float, ...] | None = None

    @cached_property
    def share(self) -> float:
        """The class's share of the whole field."""
        return sum(np.count_nonzero(band) for _, band in self._bands()) / math.prod(self.labels.shape)

    def check(self, image: Image) -> None:
        """Refuse an image that the map cannot be of.

        Parameters
        ----------
        image
            Only its shape and pixel size count.

        Raises
        ------
        InputError
            If the two differ in their axes, their extent, or without pixel sizes their proportions.
        """
        shape = np.array(self.labels.shape)
        if len(shape) == image.ndim:
            if self.spacing_mm and image.spacing_mm:
                expected = np.multiply(image.shape, image.spacing_mm) / self.spacing_mm
            else:
                longest = np.argmax(shape[-2:]) - 2
                expected = np.array(
                    [*shape[:-2], *np.multiply(image.shape[-2:], shape[longest] / image.shape[longest])]
                )
            if (np.abs(expected - shape) <= 1 + _SLACK * shape).all():
                return
        raise InputError(
            f"The tissue map, of shape {tuple(self.labels.shape)}, does not cover the same field as the image, of "
            f"shape {image.shape}; give the map of this image, and the same pixel size as when it was mapped."
        )

    def holds(self, table: Columns, image: Image) -> Array:
        """Tell which objects lie in the class.

        Parameters
        ----------
        table
            The objects' measurements, with their centres.
        image
            The image that was measured. Only its shape and pixel size count.

        Returns
        -------
        ndarray
            A boolean for each row.

        Raises
        ------
        InputError
            As for `check`.
        """
        self.check(image)
        axes = zip("zyx"[-image.ndim :], image.spacing, image.shape, self.labels.shape, strict=True)
        first, *others = (((table[name] / step + 0.5) * own / full).astype(int) for name, step, full, own in axes)
        is_inside = np.zeros(len(first), bool)
        for start, band in self._bands():
            rows = (first >= start) & (first < start + len(band))
            is_inside[rows] = band[(first[rows] - start, *(places[rows] for places in others))]
        return is_inside

    def _bands(self) -> Iterator[tuple[int, Array]]:
        """Where the class is, a part of the first axis at a time."""
        length, *rest = self.labels.shape
        count = max(_BAND_PIXELS // math.prod(rest), 1)
        for start in range(0, length, count):
            yield (
                start,
                np.asarray(self.labels[(slice(start, start + count), *[slice(None)] * len(rest))]) == self.value,
            )
