"""The project file. Its keys are spelled out here, so that renaming a class or a field cannot change the format."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter

from .._archive import MAX_BYTES, read_with_version, write_archive
from .._files import PathLike
from ..crf._storage import MODEL_FORMAT
from ..crf.localizer import Localizer
from ..crf.settings import PRESETS
from ..errors import InputError
from ..geometry import Geometry, PixelSize
from ..image import Array, Image
from ..io._formats.raster import ORIENTATIONS
from ..io.scenes import first_scene, open_raster
from ..io.suv import SuvInputs
from ..labels import MAX_CLASS, PaintClass
from ..objects.assay import Assay
from ..objects.edits import Edit, Edits
from ..objects.locks import MAX_ID, Locks
from ..pet import Pet, SuvDerivation
from ..spcm.classifier import _VERSION as CLASSIFIER_FORMAT
from ..spcm.classifier import TextureClassifier
from ._content import DOCKS, Entry, Kind, Marks, Project, TissueChoice

SUFFIX = ".spcrfproj"
MAX_PIXEL_BYTES = MAX_BYTES // 2
"""The room for images that have no file. The rest is for strokes, which pixels must never crowd out."""
_MAX_STROKE_BYTES = 2**33
# A project has the lowest version that holds it, so that earlier releases open all that they can.
_OBJECTS_FORMAT = 3
_TISSUE_FORMAT = 4
_FORMAT = 5  # corrections of SUV
_TEXTS = tuple[str, ...] | None


def save_project(project: Project, path: PathLike) -> list[Entry]:
    """Write a project atomically.

    Parameters
    ----------
    project
        What to save. Images that have a file are saved as a path, relative to the project's folder.
    path
        The file to write, usually ending in ``.spcrfproj``.

    Returns
    -------
    list of Entry
        The entries whose own pixels found no room in the file. Their marks are saved all the same.
    """
    folder = _folder(path)
    room = MAX_PIXEL_BYTES
    images = []
    left_out = []
    for entry in project.entries:
        size = sum(image.data.nbytes + (image.pet.values.nbytes if image.pet else 0) for image in entry.pixels)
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
                "pixel_size": _size_record(entry.pixel_size),
                "marks": [_marks_record(frame, marks) for frame, marks in sorted(entry.marks.items())],
                "pixels": [_image_record(image) for image in entry.pixels if fits],
            }
            | ({"suv": entry.suv.given} if entry.suv else {})
        )
    content = {
        "preset": project.preset,
        "settings": project.settings.model_dump(),
        "classes": [_class_record(kind) for kind in project.classes],
        "images": images,
        "model": project.model and {"version": MODEL_FORMAT, "content": project.model._to_record()},
        "contrast": project.contrast,
        "interest": project.interest,
        "superpixels": project.superpixels,
        "assay": project.assay.to_record(),
        "pixel_size": _size_record(project.pixel_size),
        "shown": project.shown,
        "scores": project.scores,
        "visible": dict(project.visible),
    } | ({"within": list(project.within)} if project.within else {})
    version = _OBJECTS_FORMAT
    if project.kind != "objects":
        version, content = _TISSUE_FORMAT, content | _tissue_record(project)
    write_archive(path, "project", _FORMAT if any(entry.suv for entry in project.entries) else version, content)
    return left_out


def load_project(path: PathLike, kind: Kind = "objects") -> Project:
    """Read a project of any released version.

    Parameters
    ----------
    path
        The ``.spcrfproj`` file.
    kind
        What it must be: ``"objects"``, from the "Localize" dock, or ``"tissue"``, from the "Tissue map" dock.

    Returns
    -------
    Project
        No image is read yet, so one that is missing does no harm.

    Raises
    ------
    InputError
        If the file is missing, damaged, of the other kind or from a newer release.
    """
    content, version = read_with_version(path, "project", _FORMAT)
    if (own := _kind(content)) != kind:
        raise InputError(f"{path} is a {DOCKS[own]} project; open it in Plugins > Superpixel CRF > {DOCKS[own]}.")
    try:
        shapes = [marks["strokes"]["shape"] for image in content["images"] for marks in image["marks"]]
        # A few bytes of runs can stand for any number of pixels.
        if sum(abs(math.prod(map(int, shape))) for shape in shapes) > _MAX_STROKE_BYTES:
            raise ValueError("too many pixels")
        entries = [_entry(image, _folder(path)) for image in content["images"]]
        project = Project(
            tuple(map(_from_version_1, entries) if version == 1 else entries),
            tuple(map(_paint_class, content["classes"])),
            content["preset"],
            PRESETS[content["preset"]].changed(**content["settings"]),
        )
        project = project if version < 3 else _with_screen(project, content, path)
        return project if kind == "objects" else _with_tissue(project, content, path)
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError):
        raise InputError(f"The project in {path} is incomplete; restore the file from a copy.") from None


def _kind(content: dict[str, Any]) -> Kind:
    return "tissue" if content.get("kind") == "tissue" else "objects"


def _checked(record: dict[str, Any], **types: Any) -> list[Any]:
    """The values under these keys, each of its type."""
    return [TypeAdapter(kind).validate_python(record[key]) for key, kind in types.items()]


def _entry(record: dict[str, Any], folder: Path) -> Entry:
    name, path, axes, frame, in_use, units = _checked(
        record, name=str, path=str | None, axes=str | None, frame=int, in_use=bool, units=_TEXTS
    )
    marks = {int(own["frame"]): _marks(own) for own in record["marks"]}
    if min((frame, *marks)) < 0:
        raise ValueError("a negative frame")
    pixels = tuple(map(_image, record["pixels"]))
    file = Path(os.path.normpath(folder / path)) if path else None
    suv = SuvInputs(**record["suv"]) if "suv" in record else None
    return Entry(name, file, axes, marks, frame, pixels, in_use, units, _size(record.get("pixel_size")), suv)


def _with_screen(project: Project, content: dict[str, Any], path: PathLike) -> Project:
    """With what else was on screen, which version 3 added."""
    contrast, interest, superpixels, shown, scores = _checked(
        content, contrast=bool, interest=bool, superpixels=bool, shown=int | None, scores=tuple[float, ...]
    )
    if shown is not None and shown not in range(len(project.entries)):
        raise ValueError("no such entry")
    kept = content["model"]
    return replace(
        project,
        model=kept and Localizer._from_record(kept["content"], kept["version"], path),
        contrast=contrast,
        interest=interest,
        superpixels=superpixels,
        assay=Assay.from_record(content["assay"]),
        pixel_size=_size(content["pixel_size"]),
        shown=shown,
        scores=scores,
        visible=_checked(content, visible=dict[str, bool])[0],
        within=TypeAdapter(TissueChoice | None).validate_python(content.get("within")),
    )


def _tissue_record(project: Project) -> dict[str, Any]:
    classifier = project.classifier and {"version": CLASSIFIER_FORMAT, "content": project.classifier._to_record()}
    return {"kind": project.kind, "resolution": project.resolution, "classifier": classifier}


def _with_tissue(project: Project, content: dict[str, Any], path: PathLike) -> Project:
    (resolution,) = _checked(content, resolution=Annotated[float, Field(gt=0, allow_inf_nan=False)] | None)
    kept = content["classifier"]
    if kept and kept["version"] > CLASSIFIER_FORMAT:
        raise ValueError("a newer classifier needs a newer version of the project")
    classifier = kept and TextureClassifier._from_record(kept["content"], path)
    return replace(project, kind="tissue", resolution=resolution, classifier=classifier)


def _marks_record(frame: int, marks: Marks) -> dict[str, Any]:
    locks = marks.locks
    return {
        "frame": frame,
        "strokes": _runs(marks.strokes),
        "edits": marks.edits.to_content(),
        "numbering": marks.numbering,
        "lesson": marks.lesson and _marks_record(frame, marks.lesson),
        "locks": {
            "objects": locks.objects,
            "classes": np.array(list(locks.classes.items()), np.int64).reshape(-1, 2),
            "margins": locks.margins,
            "rejected": locks.rejected,
            "imported": locks.imported,
            "done": locks.done,
        },
    }


def _marks(record: dict[str, Any]) -> Marks:
    marks = Marks(_from_runs(record["strokes"]), Edits.from_content(record["edits"]))
    if "locks" not in record:  # before version 3
        return marks
    size = marks.strokes.size
    own = record["locks"]
    objects, margins, rejected = (_object_runs(own[key], size) for key in ("objects", "margins", "rejected"))
    imported, numbering = (
        None if runs is None else _object_runs(runs, size) for runs in (own["imported"], record["numbering"])
    )
    classes = {int(number): int(value) for number, value in own["classes"]}
    if set(classes) != set(objects[:, 2].tolist()) or not set(classes.values()) <= set(range(1, MAX_CLASS + 1)):
        raise ValueError("the classes do not fit the locked objects")
    locks = Locks(marks.strokes.shape, objects, classes, margins, rejected, imported, bool(own["done"]))
    lesson = record["lesson"]
    if lesson is not None and (
        lesson["lesson"] is not None or lesson["strokes"]["shape"] != record["strokes"]["shape"]
    ):
        raise ValueError("the lesson is of another frame")
    return replace(marks, locks=locks, numbering=numbering, lesson=None if lesson is None else _marks(lesson))


def _object_runs(runs: Array, size: int) -> Array:
    """Margins overlap, but even they cover a frame only a few times."""
    starts, lengths, ids = runs.astype(np.int64, casting="safe").T
    is_inside = (
        (starts >= 0) & (starts < size) & (lengths > 0) & (lengths <= size - starts) & (ids > 0) & (ids <= MAX_ID)
    )
    if runs.ndim != 2 or not is_inside.all() or lengths.sum() > 25 * size:
        raise ValueError("the runs do not lie in the frame")
    return runs.astype(np.int64)


def _size_record(size: PixelSize | None) -> dict[str, Any] | None:
    return None if size is None else {"steps": size.steps, "unit": size.unit}


def _size(record: dict[str, Any] | None) -> PixelSize | None:
    return None if record is None else PixelSize(*_checked(record, steps=tuple[float, ...], unit=str | None))


def _class_record(kind: PaintClass) -> dict[str, Any]:
    return {"value": kind.value, "name": kind.name, "colour": kind.colour, "key": kind.key, "is_object": kind.is_object}


def _paint_class(record: dict[str, Any]) -> PaintClass:
    return PaintClass(*_checked(record, value=int, name=str, colour=str, key=str, is_object=bool))


def _image_record(image: Image) -> dict[str, Any]:
    return {
        "array": image.data,
        "geometry": _geometry_record(image.geometry),
        "affine": image.affine,
        "pet": image.pet
        and {
            "array": image.pet.values,
            "geometry": _geometry_record(image.pet.geometry),
            "coverage": image.pet.coverage,
        },
        "suv": image.suv and asdict(image.suv),
        "spacing": image.spacing,
        "spacing_unit": image.spacing_unit,
        "channel_units": image.channel_units,
        "channel_names": image.channel_names,
    }


def _image(record: dict[str, Any]) -> Image:
    unit, units, names = _checked(record, spacing_unit=str | None, channel_units=_TEXTS, channel_names=_TEXTS)
    scan: dict[str, Any] = {"geometry": _geometry(record["geometry"]), "pet": _pet(record.get("pet"))}
    scan["affine"] = None if record.get("affine") is None else np.reshape(record["affine"], (4, 4))
    scan["suv"] = TypeAdapter(SuvDerivation | None).validate_python(record.get("suv"))
    return Image(record["array"], -1, record["spacing"], units, channel_names=names, spacing_unit=unit, **scan)


def _pet(record: dict[str, Any] | None) -> Pet | None:
    if record is None or (grid := _geometry(record["geometry"])) is None:
        return None
    return Pet(np.reshape(record["array"], grid.standard_shape), grid, *_checked(record, coverage=float))


def _geometry_record(grid: Geometry | None) -> dict[str, Any] | None:
    if grid is None:
        return None
    placement = {"size": grid.size, "spacing": grid.spacing, "origin": grid.origin, "direction": grid.direction}
    return placement | {"fused": _geometry_record(grid.fused)}


def _geometry(record: dict[str, Any] | None) -> Geometry | None:
    if record is None:
        return None
    numbers = tuple[float, ...]
    size, spacing, origin, direction = _checked(
        record, size=tuple[int, ...], spacing=numbers, origin=numbers, direction=numbers
    )
    return Geometry(size, spacing, origin, direction, _geometry(record["fused"]))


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


def _from_runs(record: dict[str, Any]) -> Array:
    shape = record["shape"]
    lengths = record["lengths"]
    if len(shape) not in (2, 3) or np.sum(lengths, dtype=float) != math.prod(shape):
        raise ValueError("the runs do not fill the shape")
    return np.repeat(record["values"], lengths).reshape(shape)


def _from_version_1(entry: Entry) -> Entry:
    """Its strokes were painted on the first scene of a file, on pictures as they are stored whatever their orientation,
    and on a layer of one slice as on a volume. It stays as it is if its file cannot be opened.
    """
    if entry.pixels and all(image.ndim == 3 and image.shape[0] == 1 for image in entry.pixels):
        flat = {frame: _moved(marks, marks.strokes[0], lambda at: at[-2:]) for frame, marks in entry.marks.items()}
        return replace(entry, pixels=tuple(map(_only_slice, entry.pixels)), marks=flat)
    if entry.path is None or entry.pixels:
        return entry
    entry = replace(entry, path=(path := first_scene(entry.path)))
    with suppress(InputError):
        if entry.marks and (turn := ORIENTATIONS.get(open_raster(path).orientation)):
            return replace(entry, marks={frame: _turned(marks, *turn) for frame, marks in entry.marks.items()})
    return entry


def _turned(marks: Marks, flips: str, is_transposed: bool) -> Marks:
    height, width = marks.strokes.shape[-2:]

    def moved(point: tuple[int, ...]) -> tuple[int, ...]:
        row = height - 1 - point[-2] if "Y" in flips else point[-2]
        column = width - 1 - point[-1] if "X" in flips else point[-1]
        return (*point[:-2], column, row) if is_transposed else (*point[:-2], row, column)

    strokes = np.flip(marks.strokes, tuple("YX".index(axis) - 2 for axis in flips))
    return _moved(marks, strokes.swapaxes(-2, -1) if is_transposed else strokes, moved)


def _moved(marks: Marks, strokes: Array, move: Callable[[tuple[int, ...]], tuple[int, ...]]) -> Marks:
    edits = Edits(tuple(Edit(kind, tuple(map(move, points))) for kind, points in marks.edits.steps))
    return Marks(np.ascontiguousarray(strokes), edits)


def _only_slice(image: Image) -> Image:
    kept = {name: getattr(image, name) for name in ("channel_units", "channel_names", "spacing_unit", "geometry")}
    return Image(image.data[0], -1, image.spacing[1:], **kept)
