"""From files to images: a file may hold several scenes, and one image may lie in several files.

A scene is named by a path such as ``plate.czi [B2]``. No such file exists.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .._files import PathLike, reading, safe_name
from ..errors import InputError
from ._formats.leica import lif_scenes
from ._formats.nikon import nd2_scenes
from ._formats.ome_zarr import is_zarr, zarr_scenes
from ._formats.pictures import picture_scenes
from ._formats.raster import Raster, Scene, as_plane
from ._formats.tiff import tiff_scenes
from ._formats.zeiss import czi_scenes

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


TIFF_SUFFIXES = (
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".ptif", ".ptiff", ".lsm", ".stk", ".gel", ".pcoraw"),
    *(".svs", ".avs", ".ndpi", ".qptiff", ".qpi", ".scn", ".bif", ".zif"),
)
_READERS = {
    **dict.fromkeys(TIFF_SUFFIXES, tiff_scenes),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), picture_scenes),
    ".czi": czi_scenes,
    ".nd2": nd2_scenes,
    ".lif": lif_scenes,
}
SUFFIXES = tuple(_READERS)
FORMAT_NAMES = "TIFF, OME-Zarr, CZI, ND2, LIF, PNG, JPEG, BMP, NIfTI or NRRD"


def open_raster(path: PathLike) -> Raster:
    """Read the header of a file's only image, or of the scene that the path names. No file is left open."""
    file, name = split_scene(Path(path))
    with open_scenes(file) as scenes:
        if name is None and len(scenes) == 1:
            return as_plane(next(iter(scenes.values())).open())
        if name in scenes:
            return as_plane(scenes[name].open())
    cause = f"holds {len(scenes)} scenes" if name is None else f"has no scene {name!r}"
    raise InputError(f'{file} {cause}; name one of them, as in "{scene_path(file, next(iter(scenes))).name}".')


@contextmanager
def open_scenes(file: Path) -> Iterator[dict[str, Scene]]:
    """The file's scenes by name. They can be opened within the block."""
    if is_zarr(file):
        with zarr_scenes(file) as scenes:
            yield _by_name(file, scenes)
        return
    with reading(file, "image"):
        if file.suffix.lower() not in _READERS:
            raise InputError(f"{file} is not a {FORMAT_NAMES} file; convert it to one of these.")
        with _READERS[file.suffix.lower()](file) as scenes:
            yield _by_name(file, scenes)


def _by_name(file: Path, scenes: list[Scene]) -> dict[str, Scene]:
    if not scenes:
        raise InputError(f"{file} holds no image; give another file.")
    return dict(zip(scene_names([scene.name for scene in scenes]), scenes, strict=True))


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
