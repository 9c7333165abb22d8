"""The user's own judgements, kept as they are made."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .._files import atomic_path
from ..errors import InputError
from ._distance import judgement_key
from ._merging import Pair, Studies, Verdicts, path_key, study_keys
from .index import LesionIndex

_Row = tuple[list[str], list[str], bool | None]


class Journal:
    """One line for each judgement, with its studies' `study_keys`, so that it holds for any index that has both.

    Lines are only added, so neither a crash nor a second window can take earlier judgements away.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def add(self, index: LesionIndex, verdicts: Verdicts) -> None:
        keys = {name: study_keys(index, name) for name in set().union(*verdicts)}
        lines = "".join(_line((keys[first], keys[second], similar)) for (first, second), similar in verdicts.items())
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with self.path.open("a", encoding="ascii") as file:
                file.write(lines)
        except OSError as error:
            raise InputError(
                f"Cannot write {self.path} ({error.strerror}); save the index to keep judgements."
            ) from error

    def verdicts(self, index: LesionIndex) -> Verdicts:
        """The last word on each pair of this index's studies."""
        studies = Studies(index)
        found: dict[Pair, bool | None] = {}
        for first_keys, second_keys, similar in _rows(self._read()):
            first, second = studies.name(first_keys), studies.name(second_keys)
            if first and second and first != second:
                found[judgement_key(first, second)] = similar
        return found

    def migrate(self) -> None:
        """Put digests in the place of the paths that earlier releases wrote."""
        lines = self._read()
        if any(line.startswith(b'["') for line in lines):
            with atomic_path(self.path) as temporary:
                temporary.write_text("".join(map(_line, _rows(lines))), "ascii")

    def _read(self) -> list[bytes]:
        try:
            return self.path.read_bytes().splitlines()
        except OSError:  # there is no file before the first judgement
            return []


def _line(row: _Row) -> str:
    return "\n" + json.dumps(row)


def _rows(lines: list[bytes]) -> Iterator[_Row]:
    for line in lines:
        with suppress(ValueError, TypeError):  # cut short by a crash
            first, second, similar = json.loads(line)
            yield _keys(first), _keys(second), None if similar is None else bool(similar)


def _keys(study: str | list[str]) -> list[str]:
    return [path_key(study)] if isinstance(study, str) else list(map(str, study))
