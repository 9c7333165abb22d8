"""What a batch calls its images, and the files that it writes for each."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from ..io.folders import stem
from ..io.records import is_own_output

SUFFIXES = {"tiff": ".tif", "ome-tiff": ".ome.tif", "ome-zarr": ".ome.zarr", "nifti": ".nii.gz", "nrrd": ".nrrd"}
KINDS = ("mask", "objects")


def titles(images: Sequence[Path]) -> list[str]:
    """What the table calls each image: its name, or its path where the name is not its alone."""
    names = [stem(path) if path.is_dir() else path.name for path in images]
    uses = Counter(names)
    return [name if uses[name] == 1 else str(path) for name, path in zip(names, images, strict=True)]


def output_names(images: Sequence[Path]) -> list[str]:
    """Each image's stem. Images that share one, whatever its case, get their extension too, and then a number."""
    uses = Counter(stem(path).casefold() for path in images)
    taken, names = {name for name, times in uses.items() if times == 1}, []
    for path in images:
        name = stem(path)
        if uses[name.casefold()] > 1:
            longer = (path.name.replace(".", "_") + (f"_{number}" if number > 1 else "") for number in count(1))
            name = next(choice for choice in longer if choice.casefold() not in taken)
            taken.add(name.casefold())
        names.append(name)
    return names


def series_folders(folder: Path, name: str) -> list[Path]:
    return [folder / f"{name}_{kind}" for kind in KINDS]


def label_paths(folder: Path, name: str, file_format: str, n_frames: int = 1) -> list[Path]:
    """The files of the mask and the objects, for one frame after another."""
    suffix, folders = SUFFIXES[file_format], series_folders(folder, name)
    if n_frames == 1:
        return [own.with_name(own.name + suffix) for own in folders]
    return [own / f"t{frame:04}{suffix}" for frame in range(n_frames) for own in folders]


def left_over_frames(folder: Path, name: str, file_format: str, n_frames: int) -> list[Path]:
    """The results of a longer series of this name, which would pass for frames of this one."""
    pattern = re.compile(r"t(\d{4,})" + re.escape(SUFFIXES[file_format]))
    files = (path for own in series_folders(folder, name) for path in sorted(own.glob("t*")))
    later = (path for path in files if (found := pattern.fullmatch(path.name)) and int(found[1]) >= n_frames)
    return list(filter(is_own_output, later)) if n_frames > 1 else []
