"""`superpixel-crf predict`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .display import progress_bar


def predict(
    model: Annotated[Path, typer.Argument(help="A model saved by train or from napari.")],
    images: options.Images,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")],
    axes: options.Axes = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write each image's mask and numbered objects, and one table of measurements."""
    from ..batch import output_paths, predict_files
    from ..crf.localizer import Localizer
    from ..io.folders import find_images

    paths = find_images(images)
    options.check_free(output_paths(paths, output), overwrite)
    with progress_bar() as progress:
        report = predict_files(Localizer.load(model), paths, output, axes, progress)
    for path, reason in report.failures.items():
        typer.echo(f"Failed on {path.name}: {reason}", err=True)
    if report.counts:
        total = sum(report.counts.values())
        typer.echo(f"Found {total} object(s) in {len(report.counts)} image(s), and saved them in {output}.")
    if report.failures:
        raise typer.Exit(1)
