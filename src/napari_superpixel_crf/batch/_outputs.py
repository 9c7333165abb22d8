"""What `predict_files` writes: the names of each image's label files, and the rows of the tables."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ..io._folders import list_files, stem
from ..io._tables import Table
from ..io.exports import DICOM_KINDS, label_kinds
from ..io.records import is_own_output
from ..objects.measure import Columns
from ._resume import Saved

TABLE_NAME = "objects.csv"
"""The table with a row for each object."""
COUNTS_NAME = "counts.csv"
"""The table with a row for each image or frame."""
SKIPPED_NAME = "skipped.csv"
UNMAPPED_NAME = "unmapped.csv"  # of a tissue run, which may share the folder
"""The table of the files that failed or were passed over."""

_SUFFIXES = {"tiff": ".tif", "ome-tiff": ".ome.tif", "ome-zarr": ".ome.zarr", "nifti": ".nii.gz", "nrrd": ".nrrd"}
_SUFFIXES |= dict.fromkeys(DICOM_KINDS, ".dcm")


def output_paths(
    images: Sequence[Path], folder: Path, file_format: str = "tiff", with_classes: bool = False
) -> list[Path]:
    """List what `predict_files` may write for images that fit in memory.

    Parameters
    ----------
    images
        The image files.
    folder
        The folder of results.
    file_format
        As for `predict_files`.
    with_classes
        Whether the model has several object classes, which adds a class map.

    Returns
    -------
    list[Path]
        For each image its mask, its objects, any class map and the folders that a time series would get,
        and then the tables.
    """
    names = output_names(list_files(list(images)).images)
    kinds = output_kinds(file_format, with_classes)
    labels = []
    for name in names:
        labels += label_paths(folder, name, kinds, file_format) + _series_folders(folder, name, kinds)
    return [*labels, folder / TABLE_NAME, folder / COUNTS_NAME, folder / SKIPPED_NAME]


def output_kinds(file_format: str, with_classes: bool) -> tuple[str, ...]:
    """One DICOM file holds the ids and the classes too."""
    return (file_format,) if file_format in DICOM_KINDS else label_kinds(with_classes)


def titles(images: Sequence[Path]) -> list[str]:
    """What the table calls each image: its name, or its path where the name is not its alone."""
    names = [stem(path) if path.is_dir() else path.name for path in images]
    uses = Counter(names)
    return [name if uses[name] == 1 else str(path) for name, path in zip(names, images, strict=True)]


def output_names(images: Sequence[Path]) -> list[str]:
    """Each image's stem. Images that share one, whatever its case, get their extension too, and then a number."""
    uses = Counter(stem(path).casefold() for path in images)
    taken = {name for name, times in uses.items() if times == 1}
    names = []
    for path in images:
        name = stem(path)
        if uses[name.casefold()] > 1:
            longer = (path.name.replace(".", "_") + (f"_{number}" if number > 1 else "") for number in count(1))
            name = next(choice for choice in longer if choice.casefold() not in taken)
            taken.add(name.casefold())
        names.append(name)
    return names


def label_paths(folder: Path, name: str, kinds: Sequence[str], file_format: str, n_frames: int = 1) -> list[Path]:
    """The files of these `label_kinds`, for one frame after another."""
    suffix = _SUFFIXES[file_format]
    folders = _series_folders(folder, name, kinds)
    if n_frames == 1:
        return [own.with_name(own.name + suffix) for own in folders]
    return [own / f"t{frame:04}{suffix}" for frame in range(n_frames) for own in folders]


def left_over_frames(folder: Path, name: str, kinds: Sequence[str], file_format: str, n_frames: int) -> list[Path]:
    """The results of a longer series of this name, which would pass for frames of this one."""
    pattern = re.compile(r"t(\d{4,})" + re.escape(_SUFFIXES[file_format]))
    files = (path for own in _series_folders(folder, name, kinds) for path in sorted(own.glob("t*")))
    later = (path for path in files if (found := pattern.fullmatch(path.name)) and int(found[1]) >= n_frames)
    return list(filter(is_own_output, later)) if n_frames > 1 else []


def pyramid_format(file_format: str) -> str:
    """The format that tiles are saved in when this one is asked for."""
    return "ome-zarr" if file_format == "ome-zarr" else "ome-tiff"


def _series_folders(folder: Path, name: str, kinds: Sequence[str]) -> list[Path]:
    return [folder / f"{name}_{kind}" for kind in kinds]


def object_rows(results: Mapping[str, Saved]) -> list[Table]:
    """A row for each object."""
    frames = [(name, unpacked(rows)) for name, saved in results.items() for rows in saved["tables"]]
    return [{"image": np.full(len(own["id"]), name, object)} | own for name, own in frames]


def count_rows(results: Mapping[str, Saved]) -> list[Table]:
    """A row for each image or frame."""
    has_series = any(len(saved["counts"]) > 1 for saved in results.values())
    rows: list[Table] = []
    for name, saved in results.items():
        for frame, counts in enumerate(saved["counts"]):
            time = {"frame": frame if len(saved["counts"]) > 1 else ""} if has_series else {}
            rows.append({column: [value] for column, value in ({"image": name} | time | counts).items()})
    return rows


def skipped_rows(skipped: Mapping[Path, str], failures: Mapping[Path, str]) -> list[Table]:
    """A row for each file or scene that the other tables lack."""
    return [
        {"file": [path.name], "outcome": [outcome], "reason": [reason]}
        for outcome, reasons in (("failed", failures), ("skipped", skipped))
        for path, reason in reasons.items()
    ]


def packed(columns: Columns, frame: int | None) -> dict[str, Any]:
    """A record holds only numeric arrays, so a column of text is kept as its few words and their numbers."""
    table: dict[str, Any] = ({} if frame is None else {"frame": np.full(len(columns["id"]), frame)}) | columns
    for name, values in table.items():
        if values.dtype.kind in "UO":
            words, which = np.unique(values, return_inverse=True)
            table[name] = {"words": words.tolist(), "which": which}
    return table


def unpacked(table: Mapping[str, Any]) -> Columns:
    """The columns of a table that was `packed`."""
    return {
        name: np.array(values["words"], str)[values["which"]] if isinstance(values, dict) else values
        for name, values in table.items()
    }
