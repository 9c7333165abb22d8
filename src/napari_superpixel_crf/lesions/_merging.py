"""Judgements from several sources: which studies are the same, where the sources disagree, and what would be lost."""

import os
from collections.abc import Collection, Container, Mapping
from pathlib import Path

from ..errors import InputError
from ._case import digest
from ._distance import Judgements, judgement_key
from .index import LesionIndex

Pair = tuple[str, str]
Verdicts = Mapping[Pair, bool | None]
"""Like `Judgements`, with None for one that was withdrawn."""

_PAIRS_NAMED = 5


def path_key(path: str) -> str:
    return digest(os.fsencode(path))


def study_keys(index: LesionIndex, name: str) -> list[str]:
    """Digests that name nobody. Two cases that share one are the same study: by name and pixels, or by place."""
    case = index.case(name)
    keys = [digest(os.fsencode(name) + pixels) for pixels in (case.scan.encode(), case.thumbnail.tobytes()) if pixels]
    return [*keys, path_key(str(index.paths[name].resolve()))] if name in index.paths else keys


class Studies:
    """Finds an index's cases by their `study_keys`."""

    def __init__(self, index: LesionIndex) -> None:
        self._names = {key: name for name in index.names for key in study_keys(index, name)}

    def name(self, keys: Collection[str]) -> str | None:
        return next((self._names[key] for key in keys if key in self._names), None)


def shared_judgements(other: LesionIndex, index: LesionIndex, trust_names: bool = False) -> Judgements:
    """The `other` index's judgements on this one's studies, under their names here.

    With `trust_names`, cases of one name are one study unless their scans are known to differ.
    """
    studies = Studies(index)
    names = {}
    for name, case in other.cases.items():
        if same := studies.name(study_keys(other, name)):
            names[name] = same
        elif trust_names and name in index.cases and not (case.scan and index.cases[name].scan):
            names[name] = name
    return {
        judgement_key(names[first], names[second]): similar
        for (first, second), similar in other.judgements.items()
        if first in names and second in names and names[first] != names[second]
    }


def disagreements(own: Judgements, added: Verdicts) -> list[Pair]:
    """The pairs that are judged already, and otherwise."""
    return [pair for pair, similar in added.items() if pair in own and own[pair] != similar]


def list_pairs(pairs: list[Pair]) -> str:
    named = ", ".join(f"{first} and {second}" for first, second in pairs[:_PAIRS_NAMED])
    return f"{len(pairs)} pair(s) ({named}{', …' * (len(pairs) > _PAIRS_NAMED)})"


def saved_index(path: Path) -> LesionIndex | None:
    """The index in a file that is about to be replaced, if it holds one."""
    try:
        return LesionIndex.load(path)
    except InputError:
        return None


def lost_judgements(
    replaced: LesionIndex, index: LesionIndex, given_up: Container[tuple[Pair, bool]] = ()
) -> list[Pair]:
    """The pairs whose judgements would be lost if `index` took the other's place, less those that are `given_up`."""
    kept = shared_judgements(index, replaced, trust_names=True)
    judged = replaced.judgements.items()
    return [pair for pair, similar in judged if kept.get(pair) != similar and (pair, similar) not in given_up]
