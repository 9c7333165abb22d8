"""Which images of a list share a patient, a slide or a file, by the list's columns and by their paths."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..image import Array
from ..spcm.splits import Groups, Split, can_hold_out
from ._folders import stem
from ._tables import Row, check_one_spelling, plain_heading
from .scenes import split_scene

_PEOPLE = ("patient", "subject", "participant", "individual", "person", "donor", "animal", "mouse", "rat", "case")
_UNITS = (*_PEOPLE, "accession", "study", "specimen", "biopsy", "sample", "block", "slide", "wsi", "scan", "series")
"""From a whole person down to a part of one."""
_ENDINGS = "ids?|identifier|uid|instanceuid|uuid|number|num|no|nr|name|code|barcode|key|index|idx|submitterid"
_HEADING = re.compile(rf"(?:id|bcr|source)?({'|'.join(_UNITS)})s?(?:{_ENDINGS})?")
_SHORT_FOR_PATIENT = ("pid", "patid", "ptid", "subj", "subjid", "usubjid", "mrn")

_SOURCE_IN_NAME = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(TCGA-\w\w-\w{4})-",
        rf"((?:.*[-_ ])??(?:{'|'.join(_PEOPLE)}|sub)[-_ ]?\d+)[-_ ]",
        r"(.+?) ?\[(?:d=[\d.,]+,)?x=\d+,y=\d+",  # QuPath's tile exporter
        r"(.+?)[_ ]?\([\d.]+(?:, ?\d+){4}",  # QuPath's regions: downsample, x, y, width, height
        r"(.+?)[-_ ]+x[-_=]?\d+[-_ ,]*y[-_=]?\d+",
        r"(.+?)[-_ ]+(?:tile|patch|crop|roi|field|slice|frame)[-_ ]?\d+",
    )
]


@dataclass(frozen=True)
class _Clue:
    """Images with the same name here belong together. An empty name says nothing."""

    unit: str
    source: str
    names: list[str]


def is_group_column(heading: str, chosen: str | None) -> bool:
    """Whether a column is the `chosen` one or, with none chosen, has a usual name for patients or their parts."""
    return _unit_of(heading) is not None if chosen is None else plain_heading(heading) == plain_heading(chosen)


def related_images(
    paths: Sequence[Path], classes: Sequence[str], rows: Sequence[Row] = (), chosen: str | None = None
) -> Groups | None:
    """The coarsest groups that the `rows`' columns and the paths give, or None. A `chosen` column decides alone."""
    columns = _column_clues(rows, chosen)
    if chosen is not None:
        return _joined(columns, classes, trusted=1)
    folders = [] if columns else _folder_clues(paths, classes)
    named = [clue for clue in (_name_clue(paths), _file_clue(paths)) if _links_images(clue)]
    clues = [*columns, *folders, *named]
    return _joined(clues, classes, trusted=len(columns[:1])) if clues else None


def _unit_of(heading: str) -> str | None:
    plain = plain_heading(heading)
    if plain in _SHORT_FOR_PATIENT:
        return "patient"
    return match[1] if (match := _HEADING.fullmatch(plain)) else None


def _column_clues(rows: Sequence[Row], chosen: str | None) -> list[_Clue]:
    """The widest unit comes first, and must be filled in."""
    headings = [heading for heading in rows[0].cells if is_group_column(heading, chosen)] if rows else []
    if chosen is None:
        headings = [heading for heading in headings if any(row.cells[heading] for row in rows)]
        headings.sort(key=lambda own: (_UNITS.index(_unit_of(own) or ""), sum(not row.cells[own] for row in rows)))
    clues: list[_Clue] = []
    for heading in headings:
        check_one_spelling(rows, heading)
        names = [row.cells[heading] if clues else row.text(heading) for row in rows]
        clues.append(_Clue(_unit_of(heading) or "patient", f"the column {heading!r}", names))
    return clues


def _folder_clues(paths: Sequence[Path], classes: Sequence[str]) -> list[_Clue]:
    """The highest level of folders that divides every class, or else the highest that divides any."""
    folders = [path.parent.resolve().parts for path in paths]
    dividing = []
    for depth in range(max(map(len, folders))):
        names = [parts[depth].casefold() if depth < len(parts) else "" for parts in folders]
        if len(set(zip(classes, names, strict=True))) > len(set(classes)):
            dividing.append(_Clue("folder", "the folders' names", names))
    return [clue for clue in dividing if can_hold_out(classes, clue.names)][:1] or dividing[:1]


def _name_clue(paths: Sequence[Path]) -> _Clue:
    def source(name: str) -> str:
        return next((match[1].casefold() for pattern in _SOURCE_IN_NAME if (match := pattern.match(name))), "")

    return _Clue("slide", "the files' names", [source(stem(split_scene(path)[0])) for path in paths])


def _file_clue(paths: Sequence[Path]) -> _Clue:
    return _Clue("file", "the scenes' files", [os.path.realpath(split_scene(path)[0]) for path in paths])


def _links_images(clue: _Clue) -> bool:
    names = list(filter(None, clue.names))
    return len(set(names)) < len(names)


def _joined(clues: Sequence[_Clue], classes: Sequence[str], trusted: int) -> Groups:
    """Images that any clue links are one group. Past the `trusted` first, a clue must leave something to hold out.

    That passes over slides which are numbered anew for each patient, since they would link everyone.
    """
    used = list(clues[:trusted])
    caveats = []
    for clue in clues[trusted:]:
        if can_hold_out(classes, _components([*used, clue], len(classes))):
            used.append(clue)
        else:
            caveats.append(f"Grouping by {clue.source} would put a whole class in one group, so it was not done.")
    groups = _components(used, len(classes))
    if not used:
        return Groups(map(str, groups), Split(caveat=" ".join(caveats)))
    sizes = np.bincount(groups)
    unknown = sum(sizes[group] == 1 and not any(clue.names[at] for clue in used) for at, group in enumerate(groups))
    widest = min(used, key=lambda clue: _components([clue], len(classes)).max())
    if unknown:
        caveats.append(f"{unknown} image(s) have no known {widest.unit}, and were split by image.")
    split = Split(widest.unit, " and ".join(clue.source for clue in used), " ".join(caveats))
    return Groups(widest.names if _names_each(widest, groups) else map(str, groups), split)


def _names_each(clue: _Clue, groups: Array) -> bool:
    """Whether the clue's own names tell exactly these groups apart."""
    return all(clue.names) and len(set(clue.names)) == groups.max() + 1


def _components(clues: Sequence[_Clue], count: int) -> Array:
    """Each image's group, as a number from 0."""
    from scipy import sparse

    links = []
    for clue in clues:
        first: dict[str, int] = {}
        links += [(at, first.setdefault(name, at)) for at, name in enumerate(clue.names) if name]
    graph = sparse.coo_array((np.ones(len(links)), tuple(np.array(links, int).reshape(-1, 2).T)), (count, count))
    return np.asarray(sparse.csgraph.connected_components(graph, directed=False)[1])
