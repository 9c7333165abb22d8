"""`superpixel-crf predict`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..errors import InputError
from . import options
from .display import progress_bar


def predict(
    model: Annotated[Path, typer.Argument(help="A model saved by train or from napari.")],
    images: options.Images,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")],
    variant: Annotated[
        Literal["L+S", "L+S+C", "L+S+R", "full"] | None,
        typer.Option(help="The potentials to use, if not all of the model's. L+S leaves out contrast and interest."),
    ] = None,
    axes: options.Axes = None,
    units: options.Units = None,
    file_format: Annotated[
        Literal["tiff", "ome-tiff", "ome-zarr", "nifti", "nrrd"],
        typer.Option("--format", help="The format of masks and objects. nifti and nrrd lie on the scan's own grid."),
    ] = "tiff",
    project: Annotated[
        Path | None, typer.Option(help="A project that names the classes, and whose strokes and edits are binding.")
    ] = None,
    relink: options.Relink = None,
    class_names: Annotated[
        list[str] | None,
        typer.Option("--class-name", metavar="N=NAME", help="A class's name in the table. May be repeated."),
    ] = None,
    tiles: Annotated[
        bool, typer.Option("--tiles", help="Predict every image in tiles, not only those too large for memory.")
    ] = False,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write each image's mask and numbered objects, and tables of objects and counts. Run it again to resume."""
    from ..batch import predict_files
    from ..classes import numbered_class
    from ..cluster import open_pool
    from ..crf.localizer import Localizer
    from ..crf.result import VARIANTS
    from ..evaluation import lacks, switched_off
    from ..io.listing import list_folder
    from ..project import Project

    if tiles and file_format in ("nifti", "nrrd"):
        raise InputError(f"Tiles cannot be saved as {file_format}; pass --format ome-tiff or --format ome-zarr.")
    study = options.read_project(project, relink) if project else Project()
    classes = {kind.value: kind for kind in study.classes}
    for naming in class_names or []:
        number, _, name = naming.partition("=")
        if not number.isdecimal():
            raise InputError(f"{naming!r} does not start with a class number; write it like 2=nucleus.")
        classes[int(number)] = replace(numbered_class(int(number)), name=name)
    study = replace(study, classes=tuple(classes.values()))
    listing, localizer = list_folder(images), Localizer.load(model)
    if variant and (off := lacks(variant, switched_off(localizer.settings))):
        raise InputError(
            f"{model} was saved with {' and '.join(off)} switched off, so it cannot give {variant}; "
            "save or train it with every potential on."
        )
    switches: dict[str, Any] = {name: on for name, on in VARIANTS[variant or "full"].items() if not on}
    with open_pool(scheduler) as pool, progress_bar() as progress:
        report = predict_files(
            localizer,
            listing,
            output,
            axes,
            progress,
            study,
            units=options.parse_units(units),
            file_format=file_format,
            pool=pool,
            tiles=tiles,
            resume=True,
            overwrite=overwrite,
            **switches,
        )
    options.name_skipped(report.skipped)
    for path, notices in report.notices.items():
        typer.echo(f"{path.name}: {' '.join(notices)}", err=True)
    for path, reason in report.failures.items():
        typer.echo(f"Failed on {path.name}: {reason}", err=True)
    if len(listing.images) > 1:
        for path, count in report.counts.items():
            typer.echo(f"{count:>7}  {path.name}")
    if report.reused:
        typer.echo(f"Reused the results of {len(report.reused)} image(s) from an earlier run.")
    if report.counts:
        total = sum(report.counts.values())
        typer.echo(f"Found {total} object(s) in {len(report.counts)} image(s), and saved them in {output}.")
    if report.failures:
        raise typer.Exit(1)
