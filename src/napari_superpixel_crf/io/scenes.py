"""From files to images: a file may hold several scenes, and one image may lie in several files.

A scene is named by a path such as ``plate.czi [B2]``. No such file exists.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from .._files import PathLike, reading, safe_name
from ..errors import InputError
from ._formats import find_formats
from ._formats.ome_zarr import is_zarr
from ._formats.raster import Raster, Scene, as_plane

_SCENE = re.compile(r"(.+?\.\w+) \[(.+)\]")
_LONGEST = 60  # characters, which leaves room in the name of a result
_FORMATS = find_formats()
_READERS = {suffix: own.scenes for own in _FORMATS for suffix in own.suffixes}
SUFFIXES = tuple(_READERS)
"""The endings of the files that hold scenes. Scans, which have a patient geometry, are not among them."""
FORMAT_NAMES = ", ".join(own.name for own in _FORMATS) + ", NIfTI or NRRD"
"""The formats that can be read, for a message."""


def list_scenes(path: PathLike) -> list[Path]:
    """Name each image in a file. Thumbnails, slide labels and pyramid levels are no images.

    Parameters
    ----------
    path
        An image file.

    Returns
    -------
    list[Path]
        Paths such as ``plate.czi [B2]``, which every reader takes in place of a file's. The path itself is given for a
        file with one image, and for one that cannot be opened, so that reading it says why.
    """
    return list(_with_files(Path(path)))


def first_scene(path: Path) -> Path:
    """Name what a program that knows nothing of scenes shows of a file.

    Parameters
    ----------
    path
        An image file.

    Returns
    -------
    Path
        The first of `list_scenes`.
    """
    return list_scenes(path)[0]


def open_raster(path: PathLike) -> Raster:
    """Read the header of one image, with its axes as they are stored. No file is left open.

    Parameters
    ----------
    path
        A file with one image, or a scene.

    Returns
    -------
    Raster
        Its levels, which decode pixels when they are indexed, and its calibration.

    Raises
    ------
    InputError
        If the file cannot be read, or the path does not name exactly one of its scenes.
    """
    file, name = split_scene(Path(path))
    with _open_scenes(file) as scenes:
        if name is None and len(scenes) == 1:
            return as_plane(next(iter(scenes.values())).open())
        if name in scenes:
            return as_plane(scenes[name].open())
    cause = f"holds {len(scenes)} scenes" if name is None else f"has no scene {name!r}"
    raise InputError(f'{file} {cause}; name one of them, as in "{_scene_path(file, next(iter(scenes))).name}".')


def split_scene(path: Path) -> tuple[Path, str | None]:
    """Take a scene's path apart.

    Parameters
    ----------
    path
        A file or a scene.

    Returns
    -------
    file : Path
        The file.
    scene : str or None
        The scene's name, if the path has one.
    """
    if os.path.lexists(path) or not (parts := _SCENE.fullmatch(path.name)):
        return path, None
    # The file's own name may look like a scene's.
    starts = (match.start() for match in re.finditer(r" \[", path.name))
    end = next((at for at in starts if at and os.path.lexists(path.with_name(path.name[:at]))), parts.end(1))
    return path.with_name(path.name[:end]), path.name[end + 2 : -1]


def file_of(path: Path) -> Path:
    """Find the file behind a path, before asking the file system about it.

    Parameters
    ----------
    path
        A file or a scene.

    Returns
    -------
    Path
        The path without any scene's name.
    """
    return split_scene(path)[0]


def files_of(path: Path) -> tuple[Path, ...]:
    """List the files that an image's pixels lie in.

    Parameters
    ----------
    path
        A file or a scene.

    Returns
    -------
    tuple[Path, ...]
        Several for a set of OME-TIFF or Micro-Manager files, and otherwise one.
    """
    return next(iter(_with_files(path).values()))


def each_image_once(paths: Iterable[Path]) -> tuple[list[Path], dict[Path, Path]]:
    """List the images in some files, although one image may lie in several of them.

    Parameters
    ----------
    paths
        Files or scenes.

    Returns
    -------
    images : list[Path]
        A path for each image, in order.
    parts : dict[Path, Path]
        For each file that adds no image, the earlier one whose image it is part of.
    """
    images: list[Path] = []
    parts: dict[Path, Path] = {}
    owners: dict[frozenset[Path], Path] = {}
    for path in dict.fromkeys(paths):
        scenes = _with_files(path)
        file = file_of(path)
        firsts = {scene: owners.setdefault(frozenset(map(Path.absolute, own)), file) for scene, own in scenes.items()}
        new = [scene for scene, first in firsts.items() if first == file or len(scenes[scene]) == 1]
        images += new
        if not new:
            parts[path] = next(iter(firsts.values()))
    return list(dict.fromkeys(images)), parts


def _scene_path(file: Path, scene: str) -> Path:
    return file.with_name(f"{file.name} [{scene}]")


def _scene_names(stated: Sequence[str]) -> list[str]:
    """Distinct names that any file system takes. Unless the file's own are that, they start with a number from 1."""
    names = [safe_name(name[-_LONGEST:]) for name in stated]
    if all(names) and len({name.casefold() for name in names}) == len(names):
        return names
    return [f"{number} {name}".strip() for number, name in enumerate(names, 1)]


@contextmanager
def _open_scenes(file: Path) -> Iterator[dict[str, Scene]]:
    """The file's scenes by name. They can be opened within the block."""
    with nullcontext() if is_zarr(file) else reading(file, "image"):  # a folder cannot be opened
        if file.suffix.lower() not in _READERS:
            raise InputError(f"{file} is not a {FORMAT_NAMES} file; convert it to one of these.")
        with _READERS[file.suffix.lower()](file) as scenes:
            yield _by_name(file, scenes)


def _by_name(file: Path, scenes: list[Scene]) -> dict[str, Scene]:
    if not scenes:
        raise InputError(f"{file} holds no image; give another file.")
    return dict(zip(_scene_names([scene.name for scene in scenes]), scenes, strict=True))


def _with_files(path: Path) -> dict[Path, tuple[Path, ...]]:
    file, wanted = split_scene(path)
    with suppress(InputError, OSError), _open_scenes(file) as scenes:
        files = {name: scene.files or (file,) for name, scene in scenes.items()}
        if wanted is None and len(files) > 1:
            return {_scene_path(file, name): own for name, own in files.items()}
        return {path: files.get(wanted or next(iter(files)), (file,))}
    return {path: (file,)}
