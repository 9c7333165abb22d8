"""What several commands share: their arguments, reading what those name, and reporting on a run."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import rich.console
import rich.progress
import typer

from .._progress import Progress
from ..errors import InputError

if TYPE_CHECKING:
    from ..batch import Report
    from ..crf.localizer import Localizer
    from ..evaluation import Example
    from ..geometry import PixelSize
    from ..labels import PaintClass
    from ..project import Project

_MOST_SIZES = 4

Images = Annotated[Path, typer.Argument(help="An image file or study folder, or a folder of them.")]
Labels = Annotated[Path, typer.Argument(help="A label file, or a folder of them named after the images.")]
LabelKind = Literal["strokes", "mask", "instances"]
Kind = Annotated[
    LabelKind | None,
    typer.Option(
        help="strokes: 0 unpainted, 1 background, 2 object, 3 and up further classes. "
        "mask: 0 background, one other value for objects. instances: 0 background, an id for each object. "
        "The default is strokes for train and mask for evaluate."
    ),
]
ObjectValues = Annotated[
    list[int] | None,
    typer.Option(
        "--object-value",
        min=0,
        help="For masks of several classes: the value that is the object. All others are background. May be repeated.",
    ),
]
Rois = Annotated[
    list[str] | None,
    typer.Option(
        "--roi",
        metavar="NAME",
        help="In DICOM SEG or RTSTRUCT labels: a structure that is a lesion, with * for any text. May be repeated.",
    ),
]
Axes = Annotated[str | None, typer.Option(help="The images' axes, such as ZYX, CYX or TYX, if the files do not say.")]
Units = Annotated[
    str | None,
    typer.Option(help="The unit of each channel, such as HU,SUV, if the files do not say. No value is converted."),
]
StatedSize = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE", help="The pixel size, whatever the files say: such as 0.5um, or 2,0.5,0.5um for z, y and x."
    ),
]
Preset = Annotated[str, typer.Option(help="auto, or cells or pet-ct for the method as published.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change one setting. May be repeated.")
]
ObjectClasses = Annotated[
    list[int] | None,
    typer.Option("--object-class", help="A class of strokes that is an object, if not 2. May be repeated."),
]
ClassNames = Annotated[
    list[str] | None,
    typer.Option("--class-name", metavar="N=NAME", help="A class's name in the table. May be repeated."),
]
Relink = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Look in and below this folder for a project's missing images.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on the Dask cluster whose scheduler is here, such as tcp://host:8786."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the named output, and results of earlier runs.")]


def new_model(preset: str, changes: list[str] | None, object_classes: list[int] | None) -> "Localizer":
    from ..crf.localizer import Localizer
    from ..labels import OBJECT

    return ready(Localizer(preset, object_classes or [OBJECT], **parse_changes(changes)))


def ready(model: "Localizer") -> "Localizer":
    """The model, if this computer has what it needs. That is worth knowing before many images are read."""
    from ..pretrained import DINO

    if model.settings.pretrained:
        DINO.check()
    return model


def parse_changes(changes: list[str] | None) -> dict[str, str]:
    from ..crf.settings import Settings

    settings: dict[str, str] = {}
    for change in changes or []:
        name, _, value = change.partition("=")
        if name not in Settings.model_fields:
            raise InputError(f"There is no setting {name!r}; choose from {', '.join(Settings.model_fields)}.")
        settings[name] = value
    return settings


def named_classes(namings: list[str] | None, known: "Iterable[PaintClass]" = ()) -> "tuple[PaintClass, ...]":
    from ..labels import numbered_class

    classes = {kind.value: kind for kind in known}
    for naming in namings or []:
        number, _, name = naming.partition("=")
        if not number.isdecimal():
            raise InputError(f"{naming!r} does not start with a class number; write it like 2=nucleus.")
        classes[int(number)] = replace(numbered_class(int(number)), name=name)
    return tuple(classes.values())


def parse_units(units: str | None) -> list[str] | None:
    """HU and SUV are recognized in either case."""
    if units is None:
        return None
    return [unit.upper() if unit.upper() in ("HU", "SUV") else unit for unit in map(str.strip, units.split(","))]


def parse_size(text: str | None) -> "PixelSize | None":
    from ..io._pixel_sizes import parse_pixel_size

    return None if text is None else parse_pixel_size(text)


def size_reading(sizes: "Iterable[PixelSize]") -> str:
    """The pixel size of the images, or of each group of them."""
    from ..io._pixel_sizes import size_text

    counts = Counter(map(size_text, sizes))
    groups = [text if len(counts) == 1 else f"{text} in {count} image(s)" for text, count in counts.most_common()]
    listed = ", ".join(groups[:_MOST_SIZES] + ["and others"] * (len(groups) > _MOST_SIZES))
    return f"Pixel size: {listed}." + " Without one, lengths are in pixels; see --pixel-size." * ("unknown" in counts)


def read_project(path: Path, relink: Path | None, kind: Literal["objects", "tissue"] = "objects") -> "Project":
    from ..project import load_project

    project = load_project(path, kind)
    return project.relinked(relink) if relink else project


def label_kind(given: LabelKind | None, object_values: list[int] | None, default: LabelKind) -> LabelKind:
    if object_values and given not in (None, "mask"):
        raise InputError(f"--object-value is for masks of classes; leave out it or --label-kind {given}.")
    return "mask" if object_values else given or default


def label_reading(kind: LabelKind, object_values: list[int] | None) -> str:
    """How the labels were read. A mask of classes is valid as strokes and as instances too, so no check can tell."""
    if object_values:
        return f"Labels read as object = {' + '.join(map(str, object_values))}, and all other values as background."
    if kind == "mask":
        return "Labels read as masks, with 0 as background."
    meaning = "0 is unpainted and 1 background" if kind == "strokes" else "each value is one object"
    return f"Labels read as {kind}: {meaning}. For masks of classes, name the object's value with --object-value."


def read_examples(
    images: Path,
    labels: Path,
    kind: LabelKind,
    axes: str | None,
    units: str | None = None,
    object_values: list[int] | None = None,
    scored: "Localizer | None" = None,
    pixel_size: "PixelSize | None" = None,
    rois: list[str] | None = None,
) -> "tuple[list[Example], list[int], LabelKind]":
    """Read every image that has labels, and name those that have none. Each frame of a series is an image.

    They are for training, unless a trained model is to be `scored`. The second list numbers each image's series.
    Last comes the kind that the labels were read as, since SEG and RTSTRUCT are never strokes.
    """
    from ..io._folders import list_folder, pair_with_labels, with_own_stems
    from ..io._medical.structures import is_structure_file
    from ..io._pixel_sizes import sized
    from ..io.images import check_one_kind, read_frames
    from ..io.masks import read_annotation
    from ..labels import OBJECT, Annotation

    listing = list_folder(images)
    object_values = object_values or None
    classes = scored.object_classes if scored else (OBJECT,)
    paths = with_own_stems(listing.images)
    pairs = pair_with_labels(paths, labels, kind, by_roi=bool(rois))
    are_structures = list(map(is_structure_file, pairs.values()))
    if rois and not any(are_structures):
        raise InputError(f"No label file in {labels} is a DICOM SEG or RTSTRUCT; leave out --roi, or give that file.")
    kind = "mask" if kind == "strokes" and all(are_structures) else kind
    name_skipped(listing.unexpected)
    examples = []
    named = []
    numbers: list[int] = []
    for path in paths:
        if path not in pairs:
            typer.echo(f"Skipped {path.name}, which has no label file.", err=True)
            continue
        frames = [sized(frame, pixel_size) for frame in read_frames(path, axes, parse_units(units))]
        if frames[0].notices and scored is None:
            typer.echo(f"{path.name}: {' '.join(frames[0].notices)}", err=True)
        numbers += [len(set(numbers))] * len(frames)
        named += [(path.name, frame) for frame in frames]
        if len(frames) == 1:
            image = frames[0]
            own = read_annotation(pairs[path], kind, image.shape, image.geometry, object_values, classes, rois or ())
            examples.append((image, own))
        else:
            series = read_annotation(pairs[path], kind, (len(frames), *frames[0].shape), None, object_values, classes)
            instances = [None] * len(frames) if series.instances is None else series.instances
            examples += zip(frames, map(Annotation, series.strokes, instances), strict=True)
    check_one_kind(named, units=scored is None)
    if object_values and not any(OBJECT in annotation.strokes for _, annotation in examples):
        missing = " or ".join(map(str, object_values))
        raise InputError(f"No label in {labels} has the value {missing}; give --object-value one that they hold.")
    return examples, numbers, kind


def name_skipped(skipped: Mapping[Path, str]) -> None:
    from ..io._folders import skipped_lines

    for line in skipped_lines(skipped):
        typer.echo(line, err=True)


def name_notices(report: "Report") -> None:
    name_skipped(report.skipped)
    for path, notices in report.notices.items():
        typer.echo(f"{path.name}: {' '.join(notices)}", err=True)


def exit_if_failed(failures: Mapping[Path, str] | Mapping[str, str]) -> None:
    """Name each image that a run failed on, and then exit with status 1."""
    for image, reason in failures.items():
        typer.echo(f"Failed on {image.name if isinstance(image, Path) else image}: {reason}", err=True)
    if failures:
        raise typer.Exit(1)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on the error stream that vanishes when done, and is not drawn into a file or pipe."""
    console = rich.console.Console(stderr=True)
    columns = (
        rich.progress.BarColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),  # it shows file names
    )
    with rich.progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda done, step: bar.update(task, completed=done, description=step)
