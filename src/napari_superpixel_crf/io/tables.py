"""Writing tables as CSV."""

import csv
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..files import PathLike, atomic_path

Table = Mapping[str, ArrayLike]
"""Columns of equal length, by name."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_table(path: PathLike, *tables: Table) -> None:
    """Save the rows of one or more tables atomically, as UTF-8 CSV under one header.

    A cell is empty where its value is NaN or its table lacks the column. Text that a spreadsheet would run as a
    formula gets a leading apostrophe.
    """
    names = list(dict.fromkeys(name for table in tables for name in table))
    with (
        atomic_path(path) as temporary,
        temporary.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, names))
        for table in tables:
            columns = {name: list(map(_cell, np.asarray(values).tolist())) for name, values in table.items()}
            blank = [""] * max(map(len, columns.values()), default=0)
            writer.writerows(zip(*(columns.get(name, blank) for name in names), strict=True))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.10g}" if value == value else ""
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
