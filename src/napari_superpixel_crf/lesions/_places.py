"""Where an index file says that its studies are. The folders above them may bear anyone's name, so it spells none."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

_WAY = re.compile(r"(\.\./)*(\*/){0,2}")
"""Up from the index file, and down through at most two unnamed folders."""


def study_path(study: Path) -> Path:
    """Absolute. A link keeps its own name, which may be there to hide that of its target."""
    return study.resolve() if study.name in ("", "..") else study.parent.resolve() / study.name


def stored_path(name: str, study: Path | None, folder: Path) -> str | None:
    """The study as seen from the index's `folder`, with ``*`` for each folder's name. None if it is too far."""
    if study is None or (study := study_path(study)).anchor != folder.anchor or not study.name.startswith(name):
        return None
    steps = Path(os.path.relpath(study.parent, folder)).parts
    way = "".join("../" if step == ".." else "*/" for step in steps)
    return way + study.name if _WAY.fullmatch(way) else None


def find_studies(stored: Mapping[str, str | None], folder: Path) -> dict[str, Path]:
    """The paths of the studies, less those that are not found. Files of version 1 spell theirs out."""
    found = {}
    by_way: dict[str, dict[str, str]] = {}
    for name, path in stored.items():
        if path is not None:
            last = PurePosixPath(path).name
            way = path.removesuffix(last)
            if "*" in way and _WAY.fullmatch(way):
                by_way.setdefault(way, {})[name] = last
            else:
                found[name] = Path(os.path.normpath(folder / path))
    for way, wanted in by_way.items():
        found |= _in_fullest_folders(list(folder.glob(way)), wanted)
    return found


def _in_fullest_folders(folders: list[Path], wanted: Mapping[str, str]) -> dict[str, Path]:
    """Each study in the folder that holds the most of them. Where two tie, the user must say which."""
    held = {folder: {name for name, last in wanted.items() if os.access(folder / last, os.F_OK)} for folder in folders}
    found = {}
    for name, last in wanted.items():
        counts = {folder: len(names) for folder, names in held.items() if name in names}
        fullest = [folder for folder, count in counts.items() if count == max(counts.values())]
        if len(fullest) == 1:
            found[name] = Path(os.path.normpath(fullest[0] / last))
    return found
