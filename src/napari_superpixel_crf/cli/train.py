"""`superpixel-crf train`."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from . import options
from .display import progress_bar


def train(
    images: options.Images,
    labels: options.Labels,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write, such as nuclei.spcrf.")],
    label_kind: options.Kind = "strokes",
    preset: options.Preset = "auto",
    changes: options.Changes = None,
    object_classes: options.ObjectClasses = None,
    axes: options.Axes = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a model on strokes or masks, and save it."""
    import numpy as np

    from .. import evaluation

    options.check_free([output], overwrite)
    model = options.new_model(preset, changes, object_classes)
    examples = options.read_examples(images, labels, label_kind, axes)
    classes = sorted({int(value) for _, annotation in examples for value in np.unique(annotation.strokes)} - {0})
    if label_kind == "strokes" and len(classes) == 1:
        raise InputError(
            f"The labels hold only class {classes[0]}; paint both background (1) and object (2), "
            "or pass --label-kind mask if they are masks."
        )
    with progress_bar() as progress:
        evaluation.train(model, examples, progress).save(output)
    typer.echo(f"Trained on {len(examples)} image(s) with classes {', '.join(map(str, classes))}, and saved {output}.")
