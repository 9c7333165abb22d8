"""How a path names one scene of a file that has several: ``plate.czi [B2]``. No such file exists."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..files import safe_name

_SCENE = re.compile(r"(.+?\.\w+) \[(.+)\]")
_LONGEST = 60  # characters, which leaves room in the name of a result


def scene_path(file: Path, scene: str) -> Path:
    return file.with_name(f"{file.name} [{scene}]")


def split_scene(path: Path) -> tuple[Path, str | None]:
    """The file, and the name of the scene if the path has one."""
    if os.path.lexists(path) or not (parts := _SCENE.fullmatch(path.name)):
        return path, None
    # The file's own name may look like a scene's.
    starts = (match.start() for match in re.finditer(r" \[", path.name))
    end = next((at for at in starts if at and os.path.lexists(path.with_name(path.name[:at]))), parts.end(1))
    return path.with_name(path.name[:end]), path.name[end + 2 : -1]


def file_of(path: Path) -> Path:
    return split_scene(path)[0]


def scene_names(stated: Sequence[str]) -> list[str]:
    """Distinct names that any file system takes. Unless the file's own are that, they start with a number from 1."""
    names = [safe_name(name[-_LONGEST:]) for name in stated]
    if all(names) and len({name.casefold() for name in names}) == len(names):
        return names
    return [f"{number} {name}".strip() for number, name in enumerate(names, 1)]
