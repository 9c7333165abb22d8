"""Finding the images in a folder, and the label file that belongs to each."""

import os
import unicodedata
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from ..annotation import LabelKind
from ..errors import InputError
from ..files import opening
from .medical_studies import holds_scans, is_study
from .medical_volumes import is_volume_name
from .ome_zarr import is_zarr
from .rasters import SUFFIXES

_KIND_ENDINGS = {"strokes": ("_strokes",), "mask": ("_mask", "_masks"), "instances": ("_objects", "_instances")}
_VARIANT_ENDINGS = ("", "_l+s", "_l+s+c", "_l+s+r")  # the dock names a result that lacks a potential
_LABEL_ENDINGS = ("_labels", *(ending for endings in _KIND_ENDINGS.values() for ending in endings))


def stem(path: Path) -> str:
    """The name without its extension, which includes the ``.ome`` of ``.ome.tif``. A study has none."""
    if is_folder(path):
        return path.resolve().name if path.name in ("", "..") else path.name
    return path.stem[:-4] if path.stem.lower().endswith((".ome", ".nii")) else path.stem


def list_images(source: Path) -> list[Path]:
    """The one file or study, or a folder's images and studies in order of name.

    ``a_mask.tif`` beside ``a.tif`` is not an image.
    """
    with opening(source):
        if _is_one_file(source) or is_study(source):
            return [source]
        studies = [
            path
            for path in list_entries(source)
            if is_folder(path) and os.access(path, os.R_OK | os.X_OK) and holds_scans(path)
        ]
    files = sorted(_list_files(source) + studies)
    if not files:
        raise _nothing_in(source)
    endings = ["".join(parts) for parts in product(_VARIANT_ENDINGS, (*_LABEL_ENDINGS, "_outlines"))]
    derived = {_key(path) + ending for path in files for ending in endings}
    return [path for path in files if _key(path) not in derived]


def find_images(source: Path) -> list[Path]:
    """`list_images`, for work that knows an image by its stem alone, such as pairing it with a label file."""
    images = list_images(source)
    seen: dict[str, Path] = {}
    for path in images:  # some file systems ignore case, so files named after these two would collide
        if (twin := seen.setdefault(_key(path), path)) != path:
            raise InputError(f"{twin} and {path} differ only in extension or case; rename one.")
    return images


def pair_with_labels(images: list[Path], source: Path, kind: LabelKind) -> dict[Path, Path]:
    """The label file of each image that has one: the same stem, with or without an ending such as ``_mask``.

    A study folder in `source` may instead hold its own, named by the ending alone, such as ``mask.nii.gz``.
    One image and one label file belong together whatever their names.
    """
    if len(images) == 1 and _is_one_file(source):
        return {images[0]: source}
    taken = {path.resolve() for path in images}
    by_stem: dict[str, list[Path]] = {}
    files = _list_files(source)
    for path in files:
        if path.resolve() not in taken:
            by_stem.setdefault(_key(path), []).append(path)

    def named(image: Path, endings: Sequence[str]) -> list[Path]:
        beside = [path for ending in endings for path in by_stem.get(_key(image) + ending, [])]
        own = source if source.resolve() == image.resolve() else source / stem(image)
        return beside or (_named_inside(own, endings) if is_folder(image) and own.is_dir() else [])

    pairs = {}
    for image in images:
        matches = named(image, _KIND_ENDINGS[kind]) or named(image, ("", *_LABEL_ENDINGS))
        if len(matches) > 1:
            raise InputError(f"Both {matches[0]} and {matches[1]} could label {image.name}; move one away.")
        if matches:
            pairs[image] = matches[0]
    if not pairs and not files and not is_folder(images[0]):
        raise _nothing_in(source)
    if not pairs:
        name = stem(images[0]) + _KIND_ENDINGS[kind][0]
        raise InputError(f"No file in {source} is named after an image; name them like {name}.tif.")
    return pairs


def is_image_file(path: Path) -> bool:
    """Whether it is one image by its name: a picture, a NIfTI or NRRD volume, or an OME-Zarr folder."""
    return (path.suffix.lower() in SUFFIXES or is_volume_name(path) or is_zarr(path)) and _is_one_file(path)


def _named_inside(study: Path, endings: Sequence[str]) -> list[Path]:
    return [path for path in _list_files(study) if f"_{stem(path).lower()}" in endings]


def _list_files(source: Path) -> list[Path]:
    with opening(source):
        if _is_one_file(source):
            return [source]
        return list(filter(is_image_file, list_entries(source)))


def _key(path: Path) -> str:
    """The stem in a form that ignores case, and the two ways in which systems store an accent."""
    return unicodedata.normalize("NFC", stem(path)).casefold()


def _is_one_file(path: Path) -> bool:
    """An OME-Zarr folder counts as a file."""
    return path.is_dir() if is_zarr(path) else path.is_file()


def is_folder(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def list_entries(folder: Path) -> list[Path]:
    """What a folder shows, in order of name."""
    with opening(folder):
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _nothing_in(source: Path) -> InputError:
    return InputError(
        f"{source} holds no TIFF, OME-Zarr, PNG, JPEG, BMP, NIfTI or NRRD file; give the folder that they lie in."
    )
