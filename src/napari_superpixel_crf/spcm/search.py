"""A described collection of images, and the search for the most similar ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._files import PathLike, atomic_path, reading
from ..errors import InputError
from .descriptor import Descriptor


class DescriptorSet:
    """Named descriptors, all from one dictionary."""

    def __init__(self, names: Sequence[str], descriptors: Sequence[Descriptor]) -> None:
        self.names, self.descriptors = [str(name) for name in names], list(descriptors)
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
        """Up to `count` names with their city-block distances, nearest first. Ties keep the set's order."""
        if count < 1:
            raise InputError(f"The number of matches is {count}; ask for 1 or more.")
        distances = [own.distance(descriptor) for own in self.descriptors]
        return [(self.names[index], distances[index]) for index in np.argsort(distances, kind="stable")[:count]]

    def table(self) -> dict[str, Any]:
        """Columns with a row for each descriptor. Classes count from 1, and the matrix gives its upper triangle."""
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
        """Write an NPZ file, which `numpy.load` reads without pickle."""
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
        with reading(path, "descriptor file") as found, found.open("rb") as file, np.load(file) as saved:
            names, histograms, matrices = saved["names"], saved["histograms"], saved["matrices"]
            fits = histograms.ndim == 2 and matrices.shape == (len(names), *histograms.shape[1:] * 2)
            if not (fits and np.isfinite(histograms).all() and np.isfinite(matrices).all()):
                raise ValueError("the arrays do not fit together")
            dictionary = str(saved["dictionary_id"]), str(saved["dictionary_name"])
            return cls(names, [Descriptor(*arrays, *dictionary) for arrays in zip(histograms, matrices, strict=True)])
