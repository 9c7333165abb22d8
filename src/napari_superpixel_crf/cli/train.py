"""`superpixel-crf train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from . import options
from .display import progress_bar


def train(
    images: Annotated[Path, typer.Argument(help="An image or study, a folder of them, or a project from napari.")],
    labels: Annotated[
        Path | None, typer.Argument(help="A label file, or a folder of them. A project needs none.")
    ] = None,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write, such as nuclei.spcrf.")],
    label_kind: options.Kind = None,
    object_values: options.ObjectValues = None,
    preset: options.Preset = "auto",
    changes: options.Changes = None,
    object_classes: options.ObjectClasses = None,
    axes: options.Axes = None,
    units: options.Units = None,
    relink: options.Relink = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a model on strokes, masks or a project, and save it."""
    import numpy as np

    from .. import evaluation
    from ..project import SUFFIX

    options.check_outputs([output], [images, labels], overwrite)
    kind = options.label_kind(label_kind, object_values, "strokes")
    if labels is None:
        if units:
            raise InputError("A project's images are read as in napari; leave out --units.")
        if images.suffix != SUFFIX:
            raise InputError(f"{images} is not a project ({SUFFIX}); give the labels too, as in train IMAGES LABELS.")
        if kind != "strokes" or preset != "auto" or object_classes or axes:
            raise InputError(
                "A project has its own; leave out --label-kind, --object-value, --preset, --object-class and --axes."
            )
        _train_on_project(images, output, changes, relink)
        return
    if relink:
        raise InputError("Only a project's images can be relinked; leave out --relink.")
    model = options.new_model(preset, changes, object_classes)
    examples, _ = options.read_examples(images, labels, kind, axes, units, object_values)
    classes = sorted({int(value) for _, annotation in examples for value in np.unique(annotation.strokes)} - {0})
    if kind == "strokes" and len(classes) == 1:
        raise InputError(
            f"The labels hold only class {classes[0]}; paint both background (1) and object (2), "
            "or pass --label-kind mask if they are masks."
        )
    with progress_bar() as progress:
        evaluation.train(model, examples, progress).save(output)
    typer.echo(f"Trained on {len(examples)} image(s) with classes {', '.join(map(str, classes))}, and saved {output}.")
    typer.echo(options.label_reading(kind, object_values))


def _train_on_project(path: Path, output: Path, changes: list[str] | None, relink: Path | None) -> None:
    project = options.read_project(path, relink)
    project = replace(project, settings=project.settings.changed(**options.parse_changes(changes)))
    with progress_bar() as progress:
        project.train(progress).save(output)
    typer.echo(f"Trained on {len(project.painted)} image(s) of {path}, and saved {output}.")
