"""The names of a folder's files, and the label file that belongs to each image."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from ..annotation import LabelKind
from ..errors import InputError
from ..files import opening
from .medical_volumes import is_volume_name
from .ome_zarr import is_zarr
from .rasters import FORMAT_NAMES, SUFFIXES
from .scene_paths import file_of, split_scene
from .scenes import list_scenes

_KIND_ENDINGS = {"strokes": ("_strokes",), "mask": ("_mask", "_masks"), "instances": ("_objects", "_instances")}
LABEL_ENDINGS = ("_labels", *(ending for endings in _KIND_ENDINGS.values() for ending in endings))


def stem(path: Path) -> str:
    """The name without its extension, which includes the ``.ome`` of ``.ome.tif``. A study has none.

    A scene's name follows that of its file.
    """
    file, scene = split_scene(path)
    if scene is not None:
        return f"{stem(file)}_{scene}"
    if is_folder(path):
        return path.resolve().name if path.name in ("", "..") else path.name
    return path.stem[:-4] if path.stem.lower().endswith((".ome", ".nii")) else path.stem


def pair_with_labels(images: list[Path], source: Path, kind: LabelKind) -> dict[Path, Path]:
    """The label file of each image that has one: the same stem, with or without an ending such as ``_mask``.

    A study folder in `source` may instead hold its own, named by the ending alone, such as ``mask.nii.gz``.
    One image and one label file belong together whatever their names. The scenes of a file each have their own label
    file, or the scenes of one that is named after that file, in the same order.
    """
    if len(set(map(file_of, images))) == 1 and is_one_file(source):
        return {image: _scene_for(image, source) if len(images) > 1 else source for image in images}
    taken = {file_of(path).resolve() for path in images}
    by_stem: dict[str, list[Path]] = {}
    files = _list_files(source)
    for path in files:
        if path.resolve() not in taken:
            by_stem.setdefault(name_key(path), []).append(path)

    def named(image: Path, endings: Sequence[str]) -> list[Path]:
        beside = [path for ending in endings for path in by_stem.get(name_key(image) + ending, [])]
        own = source if source.resolve() == image.resolve() else source / stem(image)
        return beside or (_named_inside(own, endings) if is_folder(image) and own.is_dir() else [])

    def best(image: Path) -> list[Path]:
        return named(image, _KIND_ENDINGS[kind]) or named(image, ("", *LABEL_ENDINGS))

    pairs = {}
    for image in images:
        own = best(image)
        matches = own or best(file_of(image))
        if len(matches) > 1:
            raise InputError(f"Both {matches[0]} and {matches[1]} could label {image.name}; move one away.")
        if matches:
            pairs[image] = matches[0] if own else _scene_for(image, matches[0])
    if not pairs and not files and not is_folder(images[0]):
        raise nothing_in(source)
    if not pairs:
        name = stem(images[0]) + _KIND_ENDINGS[kind][0]
        raise InputError(f"No file in {source} is named after an image; name them like {name}.tif.")
    return pairs


def is_image_file(path: Path) -> bool:
    """Whether it is one image by its name: a picture, a NIfTI or NRRD volume, or an OME-Zarr folder."""
    return (path.suffix.lower() in SUFFIXES or is_volume_name(path) or is_zarr(path)) and is_one_file(path)


def _scene_for(image: Path, labels: Path) -> Path:
    scenes, own = list_scenes(file_of(image)), list_scenes(labels)
    if len(own) != len(scenes) or image not in scenes:
        raise InputError(
            f"{labels} holds {len(own)} image(s), but {file_of(image)} has {len(scenes)} scenes; "
            f'name the scene that it labels, as in "{image.name}", or name the labels like {stem(image)}_mask.tif.'
        )
    return own[scenes.index(image)]


def _named_inside(study: Path, endings: Sequence[str]) -> list[Path]:
    return [path for path in _list_files(study) if f"_{stem(path).lower()}" in endings]


def _list_files(source: Path) -> list[Path]:
    with opening(source):
        if is_one_file(source):
            return [source]
        return list(filter(is_image_file, list_entries(source)))


def name_key(path: Path) -> str:
    """The stem in a form that ignores case, and the two ways in which systems store an accent."""
    return unicodedata.normalize("NFC", stem(path)).casefold()


def is_one_file(path: Path) -> bool:
    """An OME-Zarr folder counts as a file, and so does a scene."""
    file = file_of(path)
    return file.is_dir() if is_zarr(file) else file.is_file()


def is_folder(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def list_entries(folder: Path) -> list[Path]:
    """What a folder shows, in order of name."""
    with opening(folder):
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def nothing_in(source: Path) -> InputError:
    return InputError(f"{source} holds no {FORMAT_NAMES} file; give the folder that they lie in.")
