"""Arguments that several commands share, and what they stand for."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..errors import InputError

if TYPE_CHECKING:
    from ..crf.localizer import Localizer
    from ..evaluation import Example

Images = Annotated[Path, typer.Argument(help="An image file, or a folder of them.")]
Labels = Annotated[Path, typer.Argument(help="A label file, or a folder of them named after the images.")]
Kind = Annotated[
    Literal["strokes", "mask", "instances"],
    typer.Option(
        help="strokes: 0 unpainted, 1 background, 2 object, 3 and up further classes. "
        "mask: 0 background, one other value for objects. instances: 0 background, an id for each object."
    ),
]
Axes = Annotated[str | None, typer.Option(help="The images' axes, such as ZYX or CYX, where the files do not say.")]
Preset = Annotated[str, typer.Option(help="auto, or cells for the method as published.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change one setting. May be repeated.")
]
ObjectClasses = Annotated[
    list[int] | None, typer.Option("--object-class", help="A class that is an object, if not 2. May be repeated.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]


def new_model(preset: str, changes: list[str] | None, object_classes: list[int] | None) -> "Localizer":
    from ..annotation import OBJECT
    from ..crf.localizer import Localizer
    from ..crf.settings import Settings

    settings = {}
    for change in changes or []:
        name, _, settings[name] = change.partition("=")
        if name not in Settings.model_fields:
            raise InputError(f"There is no setting {name!r}; choose from {', '.join(Settings.model_fields)}.")
    return Localizer(preset, object_classes or [OBJECT], **settings)


def read_examples(images: Path, labels: Path, kind: Kind, axes: str | None) -> "list[Example]":
    """Read every image that has labels, and name those that have none."""
    from ..io.folders import find_images, pair_with_labels
    from ..io.images import read_image
    from ..io.masks import read_annotation

    paths = find_images(images)
    pairs = pair_with_labels(paths, labels, kind)
    examples = []
    for path in paths:
        if path in pairs:
            image = read_image(path, axes)
            examples.append((image, read_annotation(pairs[path], kind, image.shape)))
        else:
            typer.echo(f"Skipped {path.name}, which has no label file.", err=True)
    return examples


def check_free(outputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse before any work is done."""
    for path in outputs:
        if os.path.lexists(path) and not overwrite:
            raise InputError(f"{path} exists; choose another place, or pass --overwrite to replace it.")
