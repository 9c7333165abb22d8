"""Opening a file as pixels with named axes, before they are taken as an image or as labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from ..files import PathLike, reading
from .leica import lif_scenes
from .nikon import nd2_scenes
from .ome_zarr import is_zarr, zarr_scenes
from .pictures import picture_scenes
from .rearranged import as_plane
from .scene_paths import scene_names, scene_path, split_scene
from .stored import Raster, Scene
from .tiffs import tiff_scenes
from .zeiss import czi_scenes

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
