"""The images of a folder, the label file that belongs to each, and why each other file is none."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from .._files import opening
from ..errors import InputError
from ..labels import LabelKind
from ._formats.ome_zarr import is_zarr
from ._medical.dicom import dicom_files
from ._medical.structures import is_structure_file
from ._medical.studies import holds_scans, is_study, scan_files
from ._medical.suv_inputs import SUV_FILE
from ._medical.volumes import is_volume_name
from .annotations import ANNOTATION_ENDINGS
from .records import is_own_output
from .scenes import FORMAT_NAMES, SUFFIXES, each_image_once, file_of, list_scenes, split_scene

_KIND_ENDINGS = {
    "strokes": ("_strokes",),
    "mask": ("_mask", "_masks"),
    "instances": ("_objects", "_instances", "_cp_masks"),
}
_LABEL_ENDINGS = ("_labels", *(ending for endings in _KIND_ENDINGS.values() for ending in endings))
_STRUCTURE_ENDINGS = ("_seg", "_rtstruct")

_NOT_READ = f"not a {FORMAT_NAMES} file"
_SUBFOLDER = "a subfolder, which needs a run of its own"
_IS_LABELS = "named as the labels of another image"
_OWN_OUTPUT = "a result of this program"
_BESIDE_SCAN = "no part of the study that this folder is read as"

_VARIANT_ENDINGS = ("", "_l+s", "_l+s+c", "_l+s+r")  # the dock names a result that lacks a potential
_DERIVED_ENDINGS = ["".join(parts) for parts in product(_VARIANT_ENDINGS, (*_LABEL_ENDINGS, "_outlines"))]


@dataclass(frozen=True)
class Listing:
    """The path of each image, and the reason for each file or folder that is passed over."""

    images: list[Path]
    skipped: dict[Path, str] = field(default_factory=dict)

    @property
    def unexpected(self) -> dict[Path, str]:
        """What is passed over, apart from labels and results."""
        return {path: reason for path, reason in self.skipped.items() if reason not in (_IS_LABELS, _OWN_OUTPUT)}


def list_folder(source: Path) -> Listing:
    """The scenes of the one file, the one study, or a folder's scenes and studies in order of name."""
    with opening(source):
        if _is_one_file(source):
            return list_files([source])
        if is_study(source):
            return Listing([source], _beside_scan(source))
        reasons = {path: why_no_image(path) for path in list_entries(source)}
    found = list_files([path for path, reason in reasons.items() if not reason])
    owners = {_name_key(path) for path in (*found.images, *reasons) if not reasons.get(path)}
    derived = {owner + ending for owner in owners for ending in _DERIVED_ENDINGS}
    labels = {path: _IS_LABELS for path, reason in reasons.items() if not reason and _name_key(path) in derived}
    if labels:
        found = list_files([path for path, reason in reasons.items() if not reason and path not in labels])
    skipped = {path: reason for path, reason in (reasons | labels | found.skipped).items() if reason}
    if not found.images:
        raise InputError(" ".join([str(_no_images_error(source)), *skipped_lines(skipped)]))
    return Listing(found.images, skipped)


def list_files(paths: list[Path]) -> Listing:
    """The images in these files, each of them once."""
    images, parts = each_image_once(paths)
    return Listing(images, {path: f"part of the image in {first.name}" for path, first in parts.items()})


def find_images(source: Path) -> list[Path]:
    """The images of `list_folder`, for work that knows an image by its stem alone, such as finding its labels."""
    return with_own_stems(list_folder(source).images)


def with_own_stems(images: list[Path]) -> list[Path]:
    """The same images, unless two share a stem."""
    seen: dict[str, Path] = {}
    for path in images:  # some file systems ignore case, so files named after these two would collide
        if (twin := seen.setdefault(_name_key(path), path)) != path:
            raise InputError(f"{twin} and {path} differ only in extension or case; rename one.")
    return images


def skipped_lines(skipped: Mapping[Path, str]) -> list[str]:
    """A sentence for each reason, with the names."""
    names: dict[str, list[str]] = {}
    for path, reason in skipped.items():
        names.setdefault(reason, []).append(path.name)
    return [f"Skipped {len(own)} ({reason}): {', '.join(own)}." for reason, own in names.items()]


def why_no_image(path: Path) -> str:
    """The reason to pass over an entry of a folder, or "" for an image or a study."""
    if is_folder(path):
        return "" if os.access(path, os.R_OK | os.X_OK) and holds_scans(path) else _SUBFOLDER
    if is_own_output(path) or path.name.endswith(f".{SUV_FILE}"):
        return _OWN_OUTPUT
    return "" if _is_image_file(path) else _IS_LABELS if is_structure_file(path) else _NOT_READ


def _beside_scan(study: Path) -> dict[Path, str]:
    ct, pet = scan_files(study)
    used = ct + pet if len(ct) == len(pet) == 1 else []
    others = [path for path in list_entries(study) if is_input(path) and path not in used]
    is_label = {path: is_volume_name(path) and f"_{_name_key(path)}".endswith(_LABEL_ENDINGS) for path in others}
    return {path: _IS_LABELS if is_label[path] else _BESIDE_SCAN for path in others}


def pair_with_labels(images: list[Path], source: Path, kind: LabelKind, by_roi: bool = False) -> dict[Path, Path]:
    """The label file of each image that has one: the same stem, with or without an ending such as ``_mask``.

    A study folder in `source` may instead hold its own, named by the ending alone, such as ``mask.nii.gz``,
    or else its only DICOM SEG or RTSTRUCT, under any name and in any subfolder. That goes first `by_roi`.
    One image and one label file belong together whatever their names. The scenes of a file each have their own label
    file, or the scenes of one that is named after that file, in the same order.
    """
    if len(set(map(file_of, images))) == 1 and _is_one_file(source):
        return {image: _scene_for(image, source) if len(images) > 1 else source for image in images}
    taken = {file_of(path).resolve() for path in images}
    by_stem: dict[str, list[Path]] = {}
    files = _label_files(source)
    for path in files:
        if path.resolve() not in taken:
            by_stem.setdefault(_name_key(path), []).append(path)

    def named(image: Path, endings: Sequence[str]) -> list[Path]:
        beside = [path for ending in endings for path in by_stem.get(_name_key(image) + ending, [])]
        return beside or [path for own in folders(image) for path in _named_inside(own, endings)]

    def folders(image: Path) -> list[Path]:
        own = source if source.resolve() == image.resolve() else source / stem(image)
        return [own] if is_folder(image) and own.is_dir() else []

    def structures(image: Path) -> list[Path]:
        beside = [path for ending in _STRUCTURE_ENDINGS for path in by_stem.get(_name_key(image) + ending, [])]
        inside = (path for own in folders(image) for path in sorted({*dicom_files(own), *list_entries(own)}))
        return list(filter(is_structure_file, beside)) or list(filter(is_structure_file, inside))

    def best(image: Path) -> list[Path]:
        found = named(image, _KIND_ENDINGS[kind]) or named(image, ("", *_LABEL_ENDINGS))
        if by_roi:
            return list(filter(is_structure_file, found)) or structures(image) or found
        return found or structures(image)

    pairs = {}
    for image in images:
        own = best(image)
        matches = own or best(file_of(image))
        if len(matches) > 1:
            raise InputError(f"Both {matches[0]} and {matches[1]} could label {image.name}; move one away.")
        if matches:
            pairs[image] = matches[0] if own else _scene_for(image, matches[0])
    if not pairs and not files and not is_folder(images[0]):
        raise _no_images_error(source)
    if not pairs:
        name = stem(images[0]) + _KIND_ENDINGS[kind][0]
        raise InputError(f"No file in {source} is named after an image; name them like {name}.tif.")
    return pairs


def pair_with_annotations(images: list[Path], source: Path) -> dict[Path, Path]:
    """The GeoJSON file of each image that has one: named after it, with or without its extension.

    One image and one such file belong together whatever their names.
    """
    with opening(source):
        files = list_entries(source) if is_folder(source) else [source]
    by_name: dict[str, list[Path]] = {}
    for path, ending in product(files, ANNOTATION_ENDINGS):
        if path.name.lower().endswith(ending):
            by_name.setdefault(_plain(path.name[: -len(ending)]), []).append(path)
    if by_name and files == [source] and len(images) == 1:
        return {images[0]: source}
    pairs = {}
    for image in images:
        names = dict.fromkeys(map(_plain, (stem(image), image.stem, image.name)))
        matches = [path for name in names for path in by_name.get(name, [])]
        if len(matches) > 1:
            raise InputError(f"Both {matches[0]} and {matches[1]} could annotate {image.name}; move one away.")
        if matches:
            pairs[image] = matches[0]
    if by_name and not pairs and not any(map(_is_image_file, files)):
        raise InputError(f"No file in {source} is named after an image; name them like {stem(images[0])}.geojson.")
    return pairs


def find_maps(source: Path, names: list[str]) -> list[Path | None]:
    """For the images whose results start with these `names`: the one file, or each one's ``_tissue`` in a folder."""
    with opening(source):
        if _is_one_file(source) and len(names) > 1:
            raise InputError(f"{source} is one map, but there are {len(names)} images; give the folder of their maps.")
        if _is_one_file(source):
            return [source]
    files: dict[str, list[Path]] = {}
    for path in _image_files(source):
        files.setdefault(_name_key(path), []).append(path)
    found = [files.get(_plain(f"{name}_tissue"), []) for name in names]
    for name, own in zip(names, found, strict=True):
        if len(own) > 1:
            raise InputError(f"Both {own[0]} and {own[1]} could be the tissue map of {name}; move one away.")
    return [own[0] if own else None for own in found]


def _scene_for(image: Path, labels: Path) -> Path:
    scenes = list_scenes(file_of(image))
    own = list_scenes(labels)
    if len(own) != len(scenes) or image not in scenes:
        raise InputError(
            f"{labels} holds {len(own)} image(s), but {file_of(image)} has {len(scenes)} scenes; "
            f'name the scene that it labels, as in "{image.name}", or name the labels like {stem(image)}_mask.tif.'
        )
    return own[scenes.index(image)]


def _named_inside(study: Path, endings: Sequence[str]) -> list[Path]:
    return [path for path in _label_files(study) if f"_{stem(path).lower()}" in endings]


def _label_files(source: Path) -> list[Path]:
    structures = filter(is_structure_file, list_entries(source)) if is_folder(source) else ()
    return [*_image_files(source), *structures]


def _image_files(source: Path) -> list[Path]:
    with opening(source):
        if _is_one_file(source):
            return [source]
        return list(filter(_is_image_file, list_entries(source)))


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


def _name_key(path: Path) -> str:
    return _plain(stem(path))


def _plain(name: str) -> str:
    """In a form that ignores case, and the two ways in which systems store an accent."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_image_file(path: Path) -> bool:
    """Whether it is one image by its name: a picture, a NIfTI or NRRD volume, or an OME-Zarr folder."""
    return (path.suffix.lower() in SUFFIXES or is_volume_name(path) or is_zarr(path)) and _is_one_file(path)


def _is_one_file(path: Path) -> bool:
    """An OME-Zarr folder counts as a file, and so does a scene."""
    file = file_of(path)
    return file.is_dir() if is_zarr(file) else file.is_file()


def is_folder(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def list_entries(folder: Path) -> list[Path]:
    """What a folder shows, in order of name."""
    with opening(folder):
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _no_images_error(source: Path) -> InputError:
    return InputError(f"{source} holds no {FORMAT_NAMES} file; give the folder that they lie in.")


def is_input(path: Path) -> bool:
    """Whether it is an image file that no earlier run wrote."""
    return _is_image_file(path) and not is_own_output(path)
