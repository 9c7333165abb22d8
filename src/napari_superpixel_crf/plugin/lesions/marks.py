"""The user's marks, kept on disk from the moment that they are made."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ...lesions._distance import pair
from ...lesions.index import LesionIndex

Marks = dict[tuple[str, str], bool | None]
"""Whether the two cases of each `pair` are similar. None withdraws a judgement."""


class Journal:
    """One line for each mark, which names its studies by path, so that it holds for any index that has both.

    The file only grows, so neither a crash nor a second window can take earlier marks away.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def add(self, index: LesionIndex, marks: Marks) -> None:
        rows = ([str(index.path(query)), str(index.path(hit)), similar] for (query, hit), similar in marks.items())
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with self.path.open("a", encoding="ascii") as file:
                file.write("".join("\n" + json.dumps(row) for row in rows))
        except OSError as error:
            raise InputError(f"Cannot write {self.path} ({error.strerror}); save the index to keep marks.") from error

    def marks(self, index: LesionIndex) -> Marks:
        """The last word on each pair of this index's studies."""
        names, found = {str(index.path(name)): name for name in index.names}, Marks()
        with suppress(OSError):  # there is no file before the first mark
            for line in self.path.read_bytes().splitlines():
                with suppress(ValueError, TypeError, KeyError):  # cut short by a crash, or about other studies
                    query, hit, similar = json.loads(line)
                    found[pair(names[query], names[hit])] = None if similar is None else bool(similar)
        return found


def taught(index: LesionIndex, marks: Marks) -> LesionIndex:
    """The index with these marks for its judgements, and the weights that they give."""
    judgements = {names: similar for names, similar in marks.items() if similar is not None}
    if judgements == index.judgements:
        return index
    return replace(index, judgements={}).with_judgements(judgements).relearned()
