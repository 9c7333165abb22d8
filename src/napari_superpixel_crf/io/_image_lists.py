"""Lists of images with their classes and patients, from a folder, class folders or a CSV table."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from .._files import PathLike, opening
from ..errors import InputError
from ..labels import LabelKind
from ._folders import Listing, is_folder, is_input, list_entries, list_folder, pair_with_labels, why_no_image
from ._formats.ome_zarr import is_zarr
from ._medical.studies import holds_scans
from ._medical.volumes import is_volume_name
from ._tables import Row, check_one_spelling, read_rows
from .scenes import file_of

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_NO_CLASS = "a subfolder with no image"
_COLUMNS = {
    "image": ("images", "path", "file", "file name", "file path", "image name", "image path", "image file"),
    "class": ("label", "class name", "class label", "category", "diagnosis"),
    "patient": ("patient id", "patient name", "patient number", "patient no", "subject", "subject id"),
    "mask": ("mask path", "mask file"),
}


@dataclass(frozen=True)
class ImageList:
    """Image files, and what is known about each.

    `names` are distinct: the path below the folder, or as the table gives it. `labels` are class names. A mask is None
    for an image that is used whole. `skipped` gives the reason for each file of a folder that was passed over.
    """

    paths: list[Path]
    names: list[str]
    labels: list[str] | None = None
    patients: list[str] | None = None
    masks: list[Path | None] | None = None
    skipped: dict[Path, str] = field(default_factory=dict)


def read_image_list(path: PathLike, complete: bool = True) -> ImageList:
    """List one image, a folder of images, a folder with a subfolder for each class, or the images of a CSV table.

    A table has the column ``image``, and may have ``class``, ``patient`` and ``mask``. With `complete` false it may
    name files that are missing, and leave classes and patients empty.
    """
    path = Path(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f'{path} is a workbook; save the list as "CSV UTF-8".')
    if path.suffix.lower() in _TABLE_SUFFIXES and not path.is_dir():
        return _from_table(path, complete)
    with opening(path):
        folders = _class_folders(path)
    if not folders:
        found = list_folder(path)
        return ImageList(found.images, [image.name for image in found.images], skipped=found.unexpected)
    listings = list(map(list_folder, folders))
    paths = [image for found in listings for image in found.images]
    names = [image.relative_to(path).as_posix() for image in paths]
    loose = (entry for entry in list_entries(path) if entry not in folders)
    beside = Listing([], {entry: _NO_CLASS if is_folder(entry) else why_no_image(entry) for entry in loose})
    skipped = {file: reason for found in (beside, *listings) for file, reason in found.unexpected.items()}
    return ImageList(paths, names, [image.parent.name for image in paths], skipped=skipped)


def find_label_files(images: ImageList, source: Path, kind: LabelKind) -> list[Path | None]:
    """Each image's label file in `source`, or in its subfolder that is named like the image's own folder."""
    if source.is_file() and len(set(map(file_of, images.paths))) > 1:
        raise InputError(f"{source} is one file for {len(images.paths)} images; give a folder with one for each.")
    groups: dict[Path, list[Path]] = {}
    for path in images.paths:
        mirror = source / path.parent.name
        groups.setdefault(mirror if mirror.is_dir() else source, []).append(path)
    owners: dict[Path, Path] = {}
    for folder, paths in groups.items():
        for path, labels in pair_with_labels(paths, folder, kind).items():
            if (other := owners.setdefault(labels, path)) != path:
                raise InputError(f"{labels} could belong to {other} or {path}; use subfolders named like theirs.")
    pairs = {path: labels for labels, path in owners.items()}
    return [pairs.get(path) for path in images.paths]


def _class_folders(path: Path) -> list[Path]:
    """The subfolders with images, unless the folder has images of its own, or they are the volumes of studies."""
    entries = list_entries(path) if is_folder(path) else []
    if any(map(is_input, entries)):
        return []
    images = {folder: list(filter(is_input, list_entries(folder))) for folder in filter(is_folder, entries)}
    if all(is_volume_name(file) for files in images.values() for file in files) and any(map(holds_scans, images)):
        return []
    return [folder for folder, files in images.items() if files]


def _from_table(path: Path, complete: bool) -> ImageList:
    rows = read_rows(path, _COLUMNS, required=["image"])
    paths = [_file(row, "image", complete) for row in rows]
    first: dict[str, Row] = {}
    for row, image in zip(rows, paths, strict=True):  # a repeat would land on both sides of a test
        if (other := first.setdefault(os.path.realpath(image), row)) is not row:
            raise row.error(f"{row.cells['image']} is also on line {other.line}; list each image once.")
    masks = [_file(row, "mask", complete) if row.cells.get("mask") else None for row in rows]
    return ImageList(
        paths,
        [row.cells["image"].replace("\\", "/") for row in rows],
        _groups(rows, "class", complete),
        _groups(rows, "patient", complete),
        masks if any(masks) else None,
    )


def _file(row: Row, column: str, must_exist: bool) -> Path:
    path = row.path(column)
    exists = os.path.isdir if is_zarr(file_of(path)) else os.path.isfile  # Path raises on a long name
    if must_exist and not exists(file_of(path)):
        raise row.error(f"there is no file {row.cells[column]!r}; give its path from the table's folder, or in full.")
    return path


def _groups(rows: list[Row], column: str, complete: bool) -> list[str] | None:
    if not any(row.cells.get(column) for row in rows):
        return None
    if not complete:
        return [row.cells[column] for row in rows]
    check_one_spelling(rows, column)
    return [row.text(column) for row in rows]
