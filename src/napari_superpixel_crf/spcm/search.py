"""A described collection of images, and the search for the most similar ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._files import PathLike, atomic_path, reading
from ..errors import InputError
from .descriptor import Descriptor


class DescriptorSet:
    """Named descriptors, all from one dictionary.

    Parameters
    ----------
    names
        A name for each descriptor, such as its image's file. Names may repeat.
    descriptors
        At least one.

    Attributes
    ----------
    dictionary_id
        The `id` of the dictionary that gave the classes.
    dictionary_name
        Its name, for messages.

    Raises
    ------
    InputError
        If there is no descriptor, the two lengths differ, or the descriptors are from different dictionaries.
    """

    def __init__(self, names: Sequence[str], descriptors: Sequence[Descriptor]) -> None:
        self.names = [str(name) for name in names]
        self.descriptors = list(descriptors)
        if not self.descriptors:
            raise InputError("There are no descriptors; describe at least one image.")
        if len(self.names) != len(self.descriptors):
            raise InputError(f"There are {len(self.names)} names for {len(self)} descriptors; give one each.")
        for descriptor in self.descriptors:
            self.descriptors[0].check_comparable(descriptor)
        self.dictionary_id = self.descriptors[0].dictionary_id
        self.dictionary_name = self.descriptors[0].dictionary_name

    def __len__(self) -> int:
        return len(self.descriptors)

    def nearest(self, descriptor: Descriptor, count: int = 5) -> list[tuple[str, float]]:
        """Find the most similar descriptors.

        Parameters
        ----------
        descriptor
            The query, from the set's dictionary.
        count
            The most matches to return.

        Returns
        -------
        matches : list
            Pairs of a name and its city-block distance from 0 to 2, nearest first. Ties keep the set's order.

        Raises
        ------
        InputError
            If `count` is below 1, or the query is from another dictionary.
        """
        if count < 1:
            raise InputError(f"The number of matches is {count}; ask for 1 or more.")
        distances = [own.distance(descriptor) for own in self.descriptors]
        return [(self.names[index], distances[index]) for index in np.argsort(distances, kind="stable")[:count]]

    def table(self) -> dict[str, Any]:
        """The set as a table, with a row for each descriptor.

        Returns
        -------
        columns : dict
            ``name``, ``dictionary``, ``dictionary_id``, ``hist_a``, and ``spcm_a_b`` for a ≤ b. Classes count from 1.
        """
        rows, columns = np.triu_indices(len(self.descriptors[0].histogram))
        histograms = np.array([descriptor.histogram for descriptor in self.descriptors])
        cells = np.array([descriptor.matrix[rows, columns] for descriptor in self.descriptors])
        return {
            "name": self.names,
            "dictionary": [self.dictionary_name] * len(self),
            "dictionary_id": [self.dictionary_id] * len(self),
            **{f"hist_{number}": shares for number, shares in enumerate(histograms.T, start=1)},
            **{f"spcm_{a + 1}_{b + 1}": shares for a, b, shares in zip(rows, columns, cells.T, strict=True)},
        }

    def save(self, path: PathLike) -> None:
        """Write the set atomically as an NPZ file, which `numpy.load` reads without pickle.

        Parameters
        ----------
        path
            The file. It holds ``names``, ``histograms`` of shape (n, N), ``matrices`` of shape (n, N, N),
            ``dictionary_id`` and ``dictionary_name``.

        Raises
        ------
        InputError
            If the file cannot be written.
        """
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.savez_compressed(
                file,
                names=self.names,
                histograms=np.array([descriptor.histogram for descriptor in self.descriptors]),
                matrices=np.array([descriptor.matrix for descriptor in self.descriptors]),
                dictionary_id=self.dictionary_id,
                dictionary_name=self.dictionary_name,
            )

    @classmethod
    def load(cls, path: PathLike) -> "DescriptorSet":
        """Read a set. This runs no code from the file.

        Parameters
        ----------
        path
            A file that `save` wrote.

        Returns
        -------
        descriptors : DescriptorSet
            The set, in its order.

        Raises
        ------
        InputError
            If the file is missing or damaged.
        """
        with reading(path, "descriptor file") as found, found.open("rb") as file, np.load(file) as saved:
            names = saved["names"]
            histograms = saved["histograms"]
            matrices = saved["matrices"]
            fits = histograms.ndim == 2 and matrices.shape == (len(names), *histograms.shape[1:] * 2)
            if not (fits and np.isfinite(histograms).all() and np.isfinite(matrices).all()):
                raise ValueError("the arrays do not fit together")
            dictionary = str(saved["dictionary_id"]), str(saved["dictionary_name"])
            return cls(names, [Descriptor(*arrays, *dictionary) for arrays in zip(histograms, matrices, strict=True)])
