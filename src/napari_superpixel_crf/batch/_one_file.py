"""Applying a model to one file of a batch, whole or in tiles, and naming and saving its labels."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from .._progress import Progress, part, silent
from ..cluster import Pool
from ..crf.edited import edited
from ..crf.localizer import Localizer
from ..crf.result import Result
from ..errors import InputError
from ..image import Image
from ..io._folders import stem
from ..io.exports import export, object_table
from ..io.images import read_frames
from ..io.lazy import open_frames
from ..io.records import digest, is_own_output
from ..labels import PaintClass
from ..objects.measure import Columns
from ..project import Entry
from ..project._content import as_declared
from ._resume import Answer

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


@dataclass(frozen=True)
class Recipe:
    """What all the files of a batch have in common. `switches` are those of `Localizer.predict`."""

    model: Localizer
    classes: Sequence[PaintClass]
    units: Sequence[str] | None
    file_format: str
    switches: Mapping[str, bool]


def pyramid_format(file_format: str) -> str:
    return "ome-zarr" if file_format == "ome-zarr" else "ome-tiff"


def predict_frames(
    model: Localizer, entry: Entry, progress: Progress = silent, **switches: bool
) -> Iterator[tuple[int | None, Image, Result]]:
    """Each frame's number, image and result, with the entry's strokes binding and its edits made.

    The number is None for an image that is no time series. `switches` are those of `Localizer.predict`.
    """
    frames = entry.read()
    for frame, image in enumerate(frames):
        marks = entry.marks.get(frame)
        share = part(progress, frame / len(frames), (frame + 1) / len(frames))
        result = model.predict(image, marks.strokes if marks else None, progress=share, **switches)
        yield frame if len(frames) > 1 else None, image, edited(result, marks.edits, image.spacing) if marks else result


def predict_whole(source: tuple[Path, Entry], outputs: Sequence[Path], progress: Progress, recipe: Recipe) -> Answer:
    """Fill the `label_paths` in `outputs`, and return each frame's rows and the notices."""
    path, entry = source
    entry = replace(entry, pixels=entry.pixels or tuple(read_frames(path, entry.axes, recipe.units)))
    tables, notices = [], list[str]()
    for frame, image, result in predict_frames(recipe.model, entry, progress, **recipe.switches):
        for kind, target in zip(KINDS, _targets(outputs, frame), strict=True):
            if recipe.file_format == pyramid_format(recipe.file_format):
                from ..io.pyramids import write_pyramid

                record = {"settings": result.settings.model_dump()}
                write_pyramid(target, getattr(result, kind), image.spacing, image.spacing_unit, record)
            else:
                export(kind, target, image, result)
        tables.append(_packed(object_table(image, result, recipe.classes), frame))
        notices += result.notices
    return {"tables": tables, "notices": list(dict.fromkeys(notices))}


def predict_tiled(
    source: tuple[Path, Entry], outputs: Sequence[Path], progress: Progress, recipe: Recipe, pool: Pool, folder: Path
) -> Answer:
    """Like `predict_whole`, with the tiles on `pool`. Finished tiles wait in `folder` for the next run."""
    from ..slides import predict_slide, slide_paths

    path, entry = source
    if entry.marks:
        raise InputError("Tiles do not take a project's strokes; leave out --project or --tiles.")
    frames, tables = [lazy.with_units(recipe.units) for lazy in open_frames(path, entry.axes)], []
    frames = [lazy.with_units(as_declared(lazy.header, entry.units).channel_units) for lazy in frames]
    container = pyramid_format(recipe.file_format).removeprefix("ome-")
    options: dict[str, Any] = {"classes": recipe.classes, **recipe.switches}
    for index, lazy in enumerate(frames):
        frame, hidden = index if len(frames) > 1 else None, f".{digest(path)[:16]}-{index}"
        share = part(progress, index / len(frames), (index + 1) / len(frames))
        tables.append(
            _packed(predict_slide(recipe.model, lazy, folder, hidden, pool, container, share, **options), frame)
        )
        for file, target in zip(slide_paths(folder, hidden, container), _targets(outputs, frame), strict=True):
            file.rename(target)
    return {"tables": tables, "notices": []}


def unpacked(table: Mapping[str, Any]) -> Columns:
    """The columns of one of an answer's tables."""
    return {
        name: np.array(values["words"], str)[values["which"]] if isinstance(values, dict) else values
        for name, values in table.items()
    }


def _packed(columns: Columns, frame: int | None) -> dict[str, Any]:
    """A record holds only numeric arrays, so a column of text is kept as its few words and their numbers."""
    table: dict[str, Any] = ({} if frame is None else {"frame": np.full(len(columns["id"]), frame)}) | columns
    for name, values in table.items():
        if values.dtype.kind in "UO":
            words, which = np.unique(values, return_inverse=True)
            table[name] = {"words": words.tolist(), "which": which}
    return table


def _targets(outputs: Sequence[Path], frame: int | None) -> Sequence[Path]:
    start = len(KINDS) * (frame or 0)
    return outputs[start : start + len(KINDS)]
