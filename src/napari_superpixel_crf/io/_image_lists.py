"""Lists of images with their classes and patients, from a folder, class folders or a CSV table."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from .._files import PathLike, opening
from ..errors import InputError
from ..labels import LabelKind
from ..spcm.splits import Groups
from ._folders import Listing, is_folder, is_input, list_entries, list_folder, pair_with_labels, why_no_image
from ._formats.ome_zarr import is_zarr
from ._medical.studies import holds_scans
from ._medical.volumes import is_volume_name
from ._related_images import is_group_column, related_images
from ._tables import Row, check_one_spelling, other_headings, read_rows
from .scenes import file_of

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_NO_CLASS = "a subfolder with no image"
_DEEPEST = 3  # levels of folders within a class, such as patient, slide and magnification
_COLUMNS = {
    "image": ("images", "path", "file", "file name", "file path", "image name", "image path", "image file"),
    "class": ("label", "class name", "class label", "category", "diagnosis"),
    "mask": ("mask path", "mask file"),
}


@dataclass(frozen=True)
class ImageList:
    """Image files, and what is known about each.

    `names` are distinct: the path below the folder, or as the table gives it. `labels` are class names. `patients`
    are the groups that must stay together when images are held out, be they patients, slides or folders. A mask is None
    for an image that is used whole. `skipped` gives the reason for each file of a folder that was passed over.
    """

    paths: list[Path]
    names: list[str]
    labels: list[str] | None = None
    patients: Groups | None = None
    masks: list[Path | None] | None = None
    skipped: dict[Path, str] = field(default_factory=dict)


def read_image_list(path: PathLike, complete: bool = True, patient_column: str | None = None) -> ImageList:
    """List one image, a folder of images, a folder with a subfolder for each class, or the images of a CSV table.

    A table has the column ``image``, and may have ``class``, ``mask`` and columns of patients or slides, in place of
    which `patient_column` may name any. With `complete` false it may name files that are missing and leave classes
    empty, and patients are not read.
    """
    path = Path(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f'{path} is a workbook; save the list as "CSV UTF-8".')
    if _is_table(path):
        return _from_table(path, complete, patient_column)
    if patient_column is not None:
        raise InputError(f"{path} is no table, so it has no column {patient_column!r}; give a CSV list of the images.")
    with opening(path):
        folders = _image_folders(path)
    if not folders:
        found = list_folder(path)
        return ImageList(found.images, [image.name for image in found.images], skipped=found.unexpected)
    listings = list(map(list_folder, folders))
    paths = [image for found in listings for image in found.images]
    names = [image.relative_to(path).as_posix() for image in paths]
    above = {parent for folder in folders for parent in folder.parents if parent.is_relative_to(path)}
    entered = above.union(folders)
    loose = (entry for parent in sorted(above) for entry in list_entries(parent) if entry not in entered)
    beside = Listing([], {entry: _NO_CLASS if is_folder(entry) else why_no_image(entry) for entry in loose})
    skipped = {file: reason for found in (beside, *listings) for file, reason in found.unexpected.items()}
    labels = [name.partition("/")[0] for name in names]
    return ImageList(paths, names, labels, related_images(paths, labels) if complete else None, skipped=skipped)


def patient_column_choices(path: Path) -> list[str]:
    """The headings that `read_image_list` could take as its `patient_column`. A folder has none."""
    return other_headings(path, _COLUMNS, ["image"]) if _is_table(path) else []


def find_label_files(images: ImageList, source: Path, kind: LabelKind) -> list[Path | None]:
    """Each image's label file in `source`, or in its subfolder that is named like the image's own folder."""
    if source.is_file() and len(set(map(file_of, images.paths))) > 1:
        raise InputError(f"{source} is one file for {len(images.paths)} images; give a folder with one for each.")
    groups: dict[Path, list[Path]] = {}
    for path in images.paths:
        mirrors = (source / path.parent.parent.name / path.parent.name, source / path.parent.name)
        groups.setdefault(next(filter(Path.is_dir, mirrors), source), []).append(path)
    owners: dict[Path, Path] = {}
    for folder, paths in groups.items():
        for path, labels in pair_with_labels(paths, folder, kind).items():
            if (other := owners.setdefault(labels, path)) != path:
                raise InputError(f"{labels} could belong to {other} or {path}; use subfolders named like theirs.")
    pairs = {path: labels for labels, path in owners.items()}
    return [pairs.get(path) for path in images.paths]


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLE_SUFFIXES and not path.is_dir()


def _image_folders(path: Path) -> list[Path]:
    """The subfolders with images, unless the folder has images of its own, or they are the volumes of studies.

    If none has any, they are the folders further down, as in ``class/slide/patch.png``.
    """
    entries = list_entries(path) if is_folder(path) else []
    if any(map(is_input, entries)):
        return []
    images = {folder: list(filter(is_input, list_entries(folder))) for folder in filter(is_folder, entries)}
    if all(is_volume_name(file) for files in images.values() for file in files) and any(map(holds_scans, images)):
        return []
    direct = [folder for folder, files in images.items() if files]
    return direct or [found for folder in images for found in _folders_below(folder, _DEEPEST)]


def _folders_below(folder: Path, levels: int) -> list[Path]:
    """The highest folders with images, from this one down."""
    entries = list_entries(folder)
    if any(map(is_input, entries)):
        return [folder]
    return [found for entry in filter(is_folder, entries) if levels for found in _folders_below(entry, levels - 1)]


def _from_table(path: Path, complete: bool, patient_column: str | None) -> ImageList:
    def is_wanted(heading: str) -> bool:
        return complete and is_group_column(heading, patient_column)

    rows = read_rows(path, _COLUMNS, ["image"], is_wanted)
    if patient_column is not None and rows[0].cells.keys() <= _COLUMNS.keys():
        raise InputError(f"{path} has no column {patient_column!r} for patients; give the heading of one that it has.")
    paths = [_file(row, "image", complete) for row in rows]
    first: dict[str, Row] = {}
    for row, image in zip(rows, paths, strict=True):  # a repeat would land on both sides of a test
        if (other := first.setdefault(os.path.realpath(image), row)) is not row:
            raise row.error(f"{row.cells['image']} is also on line {other.line}; list each image once.")
    masks = [_file(row, "mask", complete) if row.cells.get("mask") else None for row in rows]
    labels = _classes(rows, complete)
    return ImageList(
        paths,
        [row.cells["image"].replace("\\", "/") for row in rows],
        labels,
        related_images(paths, labels, rows, patient_column) if labels and complete else None,
        masks if any(masks) else None,
    )


def _file(row: Row, column: str, must_exist: bool) -> Path:
    path = row.path(column)
    exists = os.path.isdir if is_zarr(file_of(path)) else os.path.isfile  # Path raises on a long name
    if must_exist and not exists(file_of(path)):
        raise row.error(f"there is no file {row.cells[column]!r}; give its path from the table's folder, or in full.")
    return path


def _classes(rows: list[Row], complete: bool) -> list[str] | None:
    if not any(row.cells.get("class") for row in rows):
        return None
    if not complete:
        return [row.cells["class"] for row in rows]
    check_one_spelling(rows, "class")
    return [row.text("class") for row in rows]
