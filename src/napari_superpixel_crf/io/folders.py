"""Finding the images in a folder, and the label file that belongs to each."""

from collections.abc import Iterable
from pathlib import Path

from ..annotation import LabelKind
from ..errors import InputError
from .rasters import SUFFIXES

_KIND_ENDINGS = {"strokes": ("_strokes",), "mask": ("_mask",), "instances": ("_objects", "_instances")}
_LABEL_ENDINGS = ("_labels", *(ending for endings in _KIND_ENDINGS.values() for ending in endings))


def stem(path: Path) -> str:
    """The name without its extension, which includes the ``.ome`` of ``.ome.tif``."""
    return path.stem[:-4] if path.stem.lower().endswith(".ome") else path.stem


def find_images(source: Path) -> list[Path]:
    """The one file, or a folder's images in order of name. ``a_mask.tif`` beside ``a.tif`` is not an image."""
    files = _list_files(source)
    derived = {stem(path) + ending for path in files for ending in (*_LABEL_ENDINGS, "_outlines")}
    images = [path for path in files if stem(path) not in derived]
    seen: dict[str, Path] = {}
    for path in images:  # some file systems ignore case, so results named after these two would collide
        if (twin := seen.setdefault(stem(path).casefold(), path)) != path:
            raise InputError(f"{twin} and {path} differ only in extension or case; rename one.")
    return images


def pair_with_labels(images: list[Path], source: Path, kind: LabelKind) -> dict[Path, Path]:
    """The label file of each image that has one: the same stem, with or without an ending such as ``_mask``.

    One image and one label file belong together whatever their names.
    """
    if len(images) == 1 and source.is_file():
        return {images[0]: source}
    taken = {path.resolve() for path in images}
    by_stem: dict[str, list[Path]] = {}
    for path in _list_files(source):
        if path.resolve() not in taken:
            by_stem.setdefault(stem(path), []).append(path)

    def named(image: Path, endings: Iterable[str]) -> list[Path]:
        return [path for ending in endings for path in by_stem.get(stem(image) + ending, [])]

    pairs = {}
    for image in images:
        matches = named(image, _KIND_ENDINGS[kind]) or named(image, ("", *_LABEL_ENDINGS))
        if len(matches) > 1:
            raise InputError(f"Both {matches[0]} and {matches[1]} could label {image.name}; move one away.")
        if matches:
            pairs[image] = matches[0]
    if not pairs:
        name = stem(images[0]) + _KIND_ENDINGS[kind][0]
        raise InputError(f"No file in {source} is named after an image; name them like {name}.tif.")
    return pairs


def _list_files(source: Path) -> list[Path]:
    try:
        if source.is_file():
            return [source]
        files = [path for path in source.iterdir() if path.suffix.lower() in SUFFIXES and path.is_file()]
    except OSError as error:
        raise InputError(f"Cannot open {source} ({error.strerror}); check its name and permissions.") from error
    files = sorted(path for path in files if not path.name.startswith("."))
    if not files:
        raise InputError(f"{source} holds no TIFF, PNG, JPEG or BMP file; give the folder that holds them directly.")
    return files
