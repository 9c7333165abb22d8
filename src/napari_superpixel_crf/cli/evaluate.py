"""`superpixel-crf evaluate`."""

from dataclasses import replace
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
    label_kind: options.Kind = None,
    object_values: options.ObjectValues = None,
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
    from ..annotation import OBJECT
    from ..crf.localizer import Localizer
    from ..lesions.table import has_suv

    if model and (folds is not None or preset != "auto" or changes or object_classes):
        raise InputError("A saved model is tested as it is; leave out --folds, --preset, --set and --object-class.")
    localizer = Localizer.load(model) if model else options.new_model(preset, changes, object_classes)
    kind = options.label_kind(label_kind, object_values, "mask")
    examples, series = options.read_examples(images, labels, kind, axes, units, object_values, for_training=not model)
    if model and kind == "mask":  # its objects count whatever class numbers the model was painted with
        examples = [(image, replace(own, instances=evaluation.true_objects(own, [OBJECT]))) for image, own in examples]
    with progress_bar() as progress:
        if model:
            scores = evaluation.evaluate(localizer, examples, progress)
        else:
            scores = evaluation.cross_validate(localizer, examples, 2 if folds is None else folds, progress, series)

    table = rich.table.Table("", *(rich.table.Column(name, justify="right") for name in scores.pixels), box=None)
    rows = [("Pixel accuracy", scores.pixels, "accuracy"), ("Object accuracy", scores.objects, "accuracy")]
    if has_lesions := has_suv(examples[0][0]):
        for title, score in (("recall", "recall"), ("precision", "precision"), ("F-score", "f_score")):
            rows.append((f"Lesion {title}", scores.lesions, score))
    lacking = [name for name in scores.pixels if evaluation.lacks(name, scores.off)]
    for title, row, score in rows:
        cells = ("-" if name in lacking else f"{100 * getattr(counts, score):.1f}" for name, counts in row.items())
        table.add_row(f"{title} (%)", *cells)
    for notice, count in scores.notices.items():
        typer.echo(f"In {count} image(s): {notice}", err=True)
    typer.echo(scores.protocol)
    rich.print(table)
    if scores.off:
        cure = f" To score {', '.join(lacking)}, use a model with every potential on." if lacking else ""
        typer.echo(scores.caveat + cure)
    typer.echo(options.label_reading(kind, object_values))
    typer.echo("L local, S smooth, C contrast, R interest region. Accuracy is TP / (TP + FN + FP) over all images.")
    if has_lesions:
        typer.echo("A lesion is found if over half of its volume is. An object that touches no lesion is false.")
