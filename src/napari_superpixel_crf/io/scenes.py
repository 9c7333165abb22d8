"""From files to images: a file may hold several scenes, and one image may lie in several files."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..files import PathLike
from .rasters import open_scenes
from .scene_paths import scene_path, split_scene


def list_scenes(path: PathLike) -> list[Path]:
    """A path for each image in a file, such as ``plate.czi [B2]``, which every reader takes in place of a file's.

    Thumbnails, slide labels and pyramid levels are no images. The path itself is given for a file with one image, and
    for one that cannot be opened, so that reading it says why.
    """
    return list(_with_files(Path(path)))


def first_scene(path: Path) -> Path:
    """What a program that knows nothing of scenes shows of a file."""
    return list_scenes(path)[0]


def files_of(path: Path) -> tuple[Path, ...]:
    """The files that an image's pixels lie in."""
    return next(iter(_with_files(path).values()))


def each_image_once(paths: Iterable[Path]) -> tuple[list[Path], dict[Path, Path]]:
    """The images in these files, and for each file that adds none, the earlier one whose image it is part of."""
    images: list[Path] = []
    parts: dict[Path, Path] = {}
    owners: dict[frozenset[Path], Path] = {}
    for path in dict.fromkeys(paths):
        scenes, file = _with_files(path), split_scene(path)[0]
        firsts = {scene: owners.setdefault(frozenset(map(Path.absolute, own)), file) for scene, own in scenes.items()}
        new = [scene for scene, first in firsts.items() if first == file or len(scenes[scene]) == 1]
        images += new
        if not new:
            parts[path] = next(iter(firsts.values()))
    return list(dict.fromkeys(images)), parts


def _with_files(path: Path) -> dict[Path, tuple[Path, ...]]:
    file, wanted = split_scene(path)
    with suppress(InputError, OSError), open_scenes(file) as scenes:
        files = {name: scene.files or (file,) for name, scene in scenes.items()}
        if wanted is None and len(files) > 1:
            return {scene_path(file, name): own for name, own in files.items()}
        return {path: files.get(wanted or next(iter(files)), (file,))}
    return {path: (file,)}
