"""Tables of features, with a row for each region."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..image import Array

Rows = slice | Array


@dataclass(frozen=True)
class LazyTable:
    """Computes only the rows that are asked for. Whole, it would be the largest array of a prediction."""

    length: int
    parts: Callable[[Rows], Sequence[Array]]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: Rows) -> Array:
        return columns(self.parts(rows))


Table = Array | LazyTable


def columns(parts: Sequence[Array]) -> Array:
    """Join (n,) and (n, k) arrays into a float32 table whose columns are contiguous."""
    rows = [np.atleast_2d(part.T) for part in parts]
    return np.concatenate(rows, out=np.empty((sum(map(len, rows)), len(parts[0])), np.float32), casting="unsafe").T
