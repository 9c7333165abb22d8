"""`superpixel-crf evaluate`."""

from pathlib import Path
from typing import Annotated

import rich
import rich.table
import typer

from ..errors import InputError
from . import options
from .display import progress_bar


def evaluate(
    images: options.Images,
    labels: options.Labels,
    model: Annotated[Path | None, typer.Option(help="Test this saved model instead of cross-validating.")] = None,
    folds: Annotated[int | None, typer.Option(help="The number of cross-validation folds, if not 2.")] = None,
    label_kind: options.Kind = "mask",
    preset: options.Preset = "auto",
    changes: options.Changes = None,
    object_classes: options.ObjectClasses = None,
    axes: options.Axes = None,
    units: options.Units = None,
) -> None:
    """Print the pixel and object accuracy of L+S, L+S+C, L+S+R and the full CRF against your masks.

    For PET in SUV, also print lesion recall, precision and F-score.
    """
    from .. import evaluation
    from ..crf.localizer import Localizer
    from ..lesions.table import has_suv

    if model and (folds is not None or preset != "auto" or changes or object_classes):
        raise InputError("A saved model is tested as it is; leave out --folds, --preset, --set and --object-class.")
    localizer = Localizer.load(model) if model else options.new_model(preset, changes, object_classes)
    examples = options.read_examples(images, labels, label_kind, axes, units)
    with progress_bar() as progress:
        if model:
            scores = evaluation.evaluate(localizer, examples, progress)
        else:
            scores = evaluation.cross_validate(localizer, examples, 2 if folds is None else folds, progress)

    table = rich.table.Table("", *(rich.table.Column(name, justify="right") for name in scores.pixels), box=None)
    for title, row in (("Pixel accuracy (%)", scores.pixels), ("Object accuracy (%)", scores.objects)):
        table.add_row(title, *(f"{100 * counts.accuracy:.1f}" for counts in row.values()))
    has_lesions = has_suv(examples[0][0])
    if has_lesions:
        for title, score in (("recall", "recall"), ("precision", "precision"), ("F-score", "f_score")):
            table.add_row(f"Lesion {title} (%)", *(f"{100 * getattr(c, score):.1f}" for c in scores.lesions.values()))
    for notice, count in scores.notices.items():
        typer.echo(f"In {count} image(s): {notice}", err=True)
    typer.echo(scores.protocol)
    rich.print(table)
    typer.echo("L local, S smooth, C contrast, R interest region. Accuracy is TP / (TP + FN + FP) over all images.")
    if has_lesions:
        typer.echo("A lesion is found if over half of its volume is. An object that touches no lesion is false.")
