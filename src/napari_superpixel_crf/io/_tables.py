"""CSV tables: writing ours, and reading users' as spreadsheets save them."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._files import PathLike, atomic_path, reading
from ..errors import InputError
from ..image import Array

Table = Mapping[str, ArrayLike]
"""Columns of equal length, by name."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")

_DELIMITERS = ",;\t|"
_Line = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""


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
            columns = {name: _cells(np.asarray(values)) for name, values in table.items()}
            blank = [""] * max(map(len, columns.values()), default=0)
            writer.writerows(zip(*(columns.get(name, blank) for name in names), strict=True))


def _cells(values: Array) -> list[Any]:
    if values.dtype.kind == "f":  # most cells, so they are formatted in one call
        return ("%.10g " * len(values) % tuple(values.tolist())).replace("nan", "").split(" ")[:-1]
    return list(map(_cell, values.tolist()))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.10g}" if value == value else ""
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


@dataclass(frozen=True)
class Row:
    """One row below the header. `cells` has the text of each wanted column that the table has, without outer spaces."""

    source: Path
    line: int
    cells: dict[str, str]

    def error(self, message: str) -> InputError:
        """An error that names this row's file and line."""
        return _error(self.source, self.line, message)

    def text(self, column: str) -> str:
        """The text of a cell that must not be empty."""
        if not self.cells[column]:
            raise self.error(f"the {column} cell is empty; fill it in, or delete the row.")
        return self.cells[column]

    def path(self, column: str) -> Path:
        """The file that a cell names, with either kind of slash, relative to the table's folder."""
        name = self.text(column).replace("\\", "/")
        # Files from macOS may spell an accented letter as two characters.
        paths = [self.source.parent / unicodedata.normalize(form, name) for form in ("NFC", "NFD")]
        return next(filter(os.path.exists, paths), paths[0])


def read_rows(
    path: PathLike,
    columns: Mapping[str, Sequence[str]],
    required: Sequence[str],
    also: Callable[[str], bool] = lambda heading: False,
) -> list[Row]:
    """The rows of a UTF-8 table whose cells are separated by commas, semicolons, tabs or bars.

    Parameters
    ----------
    path
        The file.
    columns
        The wanted columns, each with the other headings that stand for it. Headings match whatever their case,
        spaces and punctuation. Other columns are ignored.
    required
        The columns that the table must have.
    also
        Picks further columns by their headings, under which their cells are kept.

    Notes
    -----
    The header is the first row that names the most wanted columns. Rows above it, empty rows and repeats of the
    header are skipped.
    """
    path = Path(path)
    known = _names_by_heading(columns)

    def name_of(cell: str) -> str:
        return known.get(plain_heading(cell)) or (cell if also(cell) else "")

    table, at = _find_header(path, name_of, columns, required)
    header_line, header = table[at]
    places: dict[str, int] = {}
    for place, cell in enumerate(header):
        if (name := name_of(cell)) and places.setdefault(name, place) != place:
            message = f"both {header[places[name]]!r} and {cell!r} could be the {name} column; rename one."
            raise _error(path, header_line, message)
    rows = [_row(path, entry, len(header), places) for entry in table[at + 1 :] if entry[1] != header]
    if not rows:
        raise _error(path, header_line, "there are no rows below the header; add some.")
    return rows


def other_headings(path: PathLike, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> list[str]:
    """The headings of the columns that `read_rows` would ignore."""
    known = _names_by_heading(columns)
    table, at = _find_header(Path(path), lambda cell: known.get(plain_heading(cell), ""), columns, required)
    return [cell for cell in dict.fromkeys(table[at][1]) if plain_heading(cell) not in ("", *known)]


def _names_by_heading(columns: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return {plain_heading(heading): name for name, others in columns.items() for heading in (name, *others)}


def _find_header(
    path: Path, name_of: Callable[[str], str], columns: Iterable[str], required: Sequence[str]
) -> tuple[list[_Line], int]:
    """The table's lines, and which of them is its header."""
    text = _read_text(path)

    def named(cells: list[str]) -> set[str]:
        return set(filter(None, map(name_of, cells)))

    with reading(path, "CSV table"):
        tables = [list(_lines(text, delimiter)) for delimiter in _DELIMITERS]
    headers = [(table, at) for table in tables for at, (_, cells) in enumerate(table) if named(cells) >= set(required)]
    if not headers:
        raise InputError(
            f"{path} has no header row that names {' and '.join(map(repr, required))}; "
            f"put one above the data, such as {','.join(columns)}."
        )
    return max(headers, key=lambda found: len(named(found[0][found[1]][1])))


def check_one_spelling(rows: Sequence[Row], column: str) -> None:
    """Refuse values such as Tumour and tumour, or 7 and 007, which may or may not mean the same."""
    first: dict[str, Row] = {}
    for row in rows:
        value = row.cells[column]
        other = first.setdefault(_plain(value), row)
        if other.cells[column] != value:
            raise row.error(
                f"the {column} {value!r} is written {other.cells[column]!r} on line {other.line}; "
                "spell them alike, or give them clearly different names."
            )


def _plain(value: str) -> str:
    """Without case, spaces, a final full stop, or a whole number's padding and thousands separators."""
    value = "".join(unicodedata.normalize("NFKC", value).casefold().split()).rstrip(".")
    if re.fullmatch(r"\d{1,3}([.,]\d{3})+", value):
        value = re.sub("[.,]", "", value)
    return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", value)


def _read_text(path: Path) -> str:
    with reading(path, "CSV table"):
        try:
            return unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise _error(path, line, 'this is not UTF-8 text; save the table as "CSV UTF-8".') from None


def _lines(text: str, delimiter: str) -> Iterator[_Line]:
    """The rows that are not empty."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            yield line, cells
        line = reader.line_num + 1


def _row(path: Path, entry: _Line, width: int, places: dict[str, int]) -> Row:
    line, cells = entry
    if any(cells[width:]):
        raise _error(path, line, "there are more cells than headings; quote any text that holds the separator.")
    wanted = {name: cells[place] if place < len(cells) else "" for name, place in places.items()}
    for name, value in wanted.items():
        if "\n" in value:
            raise _error(path, line, f"the {name} cell runs over several lines; close its quote, or remove the break.")
        if any(unicodedata.category(letter) == "Cc" for letter in value):
            raise _error(path, line, f"the {name} {value!r} holds a control character; type it again.")
    return Row(path, line, wanted)


def plain_heading(cell: str) -> str:
    """A heading without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, cell.casefold()))


def _error(path: Path, line: int, message: str) -> InputError:
    return InputError(f"{path}, line {line}: {message}")
