"""The project file."""

import math
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from ..archive import MAX_BYTES, read_with_version, write_archive
from ..classes import PaintClass
from ..crf.settings import PRESETS
from ..errors import InputError
from ..files import PathLike
from ..geometry import Geometry
from ..image import Array, Image
from ..objects.edits import Edits
from .content import Entry, Marks, Project
from .migration import migrated

SUFFIX = ".spcrfproj"
MAX_PIXEL_BYTES = MAX_BYTES // 2
"""The room for images that have no file. The rest is for strokes, which pixels must never crowd out."""
_MAX_STROKE_BYTES = 2**33
_FORMAT = 2
_IMAGE_FIELDS = ("spacing", "spacing_unit", "channel_units", "channel_names")


def save_project(project: Project, path: PathLike) -> list[Entry]:
    """Write the project atomically, with image paths relative to its folder.

    Returns the entries whose own pixels found no room in the file. Their marks are saved all the same.
    """
    folder, room = _folder(path), MAX_PIXEL_BYTES
    images, left_out = [], []
    for entry in project.entries:
        size = sum(image.data.nbytes for image in entry.pixels)
        if fits := size <= room:
            room -= size
        else:
            left_out.append(entry)
        images.append(
            {
                "name": entry.name,
                "path": entry.path and _relative(entry.path, folder),
                "axes": entry.axes,
                "frame": entry.frame,
                "in_use": entry.in_use,
                "units": entry.units,
                "marks": [
                    {"frame": frame, "strokes": _runs(marks.strokes), "edits": marks.edits.to_content()}
                    for frame, marks in sorted(entry.marks.items())
                ],
                "pixels": [
                    {"array": image.data, "geometry": image.geometry and asdict(image.geometry)}
                    | {name: getattr(image, name) for name in _IMAGE_FIELDS}
                    for image in (entry.pixels if fits else ())
                ],
            }
        )
    content = {
        "preset": project.preset,
        "settings": project.settings.model_dump(),
        "classes": [asdict(kind) for kind in project.classes],
        "images": images,
    }
    write_archive(path, "project", _FORMAT, content)
    return left_out


def load_project(path: PathLike) -> Project:
    """Read a project. An image that is missing does no harm."""
    content, version = read_with_version(path, "project", _FORMAT)
    try:
        shapes = [marks["strokes"]["shape"] for image in content["images"] for marks in image["marks"]]
        # A few bytes of runs can stand for any number of pixels.
        if sum(abs(math.prod(map(int, shape))) for shape in shapes) > _MAX_STROKE_BYTES:
            raise ValueError("too many pixels")
        entries = [_entry(image, _folder(path)) for image in content["images"]]
        return Project(
            tuple(map(migrated, entries) if version == 1 else entries),
            TypeAdapter(tuple[PaintClass, ...]).validate_python(content["classes"]),
            content["preset"],
            PRESETS[content["preset"]].changed(**content["settings"]),
        )
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"The project in {path} is incomplete; restore the file from a copy.") from None


def _entry(content: dict[str, Any], folder: Path) -> Entry:
    head = TypeAdapter(tuple[str, str | None, str | None, int, bool, tuple[str, ...] | None])
    keys = ("name", "path", "axes", "frame", "in_use", "units")
    name, path, axes, frame, in_use, units = head.validate_python([content[key] for key in keys])
    marks = {
        int(marks["frame"]): Marks(_from_runs(**marks["strokes"]), Edits.from_content(marks["edits"]))
        for marks in content["marks"]
    }
    if min((frame, *marks)) < 0:
        raise ValueError("a negative frame")
    grids = TypeAdapter(list[Geometry | None]).validate_python([image.pop("geometry") for image in content["pixels"]])
    pixels = tuple(
        Image(channel_axis=-1, geometry=grid, **image) for image, grid in zip(content["pixels"], grids, strict=True)
    )
    for image in pixels:
        TypeAdapter(list[str]).validate_python(
            [image.spacing_unit or "", *(image.channel_units or ()), *(image.channel_names or ())]
        )
    file = Path(os.path.normpath(folder / path)) if path else None
    return Entry(name, file, axes, marks, frame, pixels, in_use, units)


def _folder(path: PathLike) -> Path:
    return Path(path).absolute().parent.resolve()


def _relative(path: Path, folder: Path) -> str:
    """With forward slashes on every system. On Windows, no relative path leads to another drive."""
    path = path.absolute().parent.resolve() / path.name
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def _runs(strokes: Array) -> dict[str, Any]:
    """Run-length coding, so that the file's size follows the strokes and not the image."""
    flat = strokes.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    return {"shape": strokes.shape, "values": flat[starts], "lengths": np.diff(starts, append=flat.size)}


def _from_runs(shape: list[int], values: Array, lengths: Array) -> Array:
    if len(shape) not in (2, 3) or np.sum(lengths, dtype=float) != math.prod(shape):
        raise ValueError("the runs do not fill the shape")
    return np.repeat(values, lengths).reshape(shape)
