"""`superpixel-crf tissue train` and `tissue map`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from .._progress import Progress, part
from ..errors import InputError
from ._options import (
    Axes,
    ClassNames,
    Overwrite,
    Relink,
    Scheduler,
    StatedSize,
    exit_if_failed,
    name_notices,
    name_skipped,
    named_classes,
    parse_size,
    progress_bar,
    read_project,
    size_reading,
)

if TYPE_CHECKING:
    from ..geometry import PixelSize
    from ..labels import PaintClass
    from ..project import Project
    from ..slides import Regions

tissue = typer.Typer(help="Map kinds of tissue over images and slides, from a few regions.", no_args_is_help=True)

Slides = Annotated[Path, typer.Argument(help="An image or slide, or a folder of them.")]


@tissue.command()
def train(
    images: Annotated[Path, typer.Argument(help="An image or slide, a folder of them, or a project from napari.")],
    regions: Annotated[
        Path | None,
        typer.Argument(help="QuPath's GeoJSON or a label image, or a folder of them. A project needs none."),
    ] = None,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write, such as tumour.spcmclf.")],
    resolution: Annotated[
        float | None,
        typer.Option(
            metavar="MICRONS", help="The µm per pixel to map at. The default is the first image's, or 2 for a slide."
        ),
    ] = None,
    class_names: ClassNames = None,
    axes: Axes = None,
    pixel_size: StatedSize = None,
    relink: Relink = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a classifier on annotated or painted regions, and save it."""
    from ..batch import check_outputs
    from ..project import SUFFIX
    from ..spcm.classifier import TextureClassifier

    size = parse_size(pixel_size)
    check_outputs([output], [images, regions], overwrite)
    if regions is None and images.suffix != SUFFIX:
        raise InputError(f"{images} is not a project ({SUFFIX}); give the regions too, as in train IMAGES REGIONS.")
    if relink and regions:
        raise InputError("Only a project's images can be relinked; leave out --relink.")
    if axes and not regions:
        raise InputError("A project's images are read as in napari; leave out --axes.")
    with progress_bar() as progress:
        if regions:
            classes = named_classes(class_names)
            found, resolution = _from_files(images, regions, axes, size, classes, resolution, part(progress, 0, 0.3))
        else:
            project = read_project(images, relink, "tissue")
            found = _from_project(project, size, named_classes(class_names, project.classes))
            resolution = project.resolution if resolution is None else resolution
        model = TextureClassifier().fit_regions(
            found.images, found.strokes, part(progress, 0.3, 1), classes=found.classes, resolution=resolution
        )
    model.save(output)
    listed = ", ".join(f"{kind.name} ({kind.value})" for kind in model.legend)
    at = f"at {model.resolution:.4g} µm per pixel" if model.resolution else "with no pixel size"
    typer.echo(f"Trained on {listed} {at}, and saved {output}.")


@tissue.command("map")
def map_images(
    model: Annotated[Path, typer.Argument(help="A classifier saved by tissue train, by spcm fit or from napari.")],
    images: Slides,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")],
    axes: Axes = None,
    pixel_size: StatedSize = None,
    file_format: Annotated[
        Literal["ome-tiff", "ome-zarr"], typer.Option("--format", help="The format of the maps of images in tiles.")
    ] = "ome-tiff",
    tiles: Annotated[
        bool, typer.Option("--tiles", help="Map every image in tiles, not only those too large for memory.")
    ] = False,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Write each image's tissue map, confidence and outlines, and a table of areas. Run it again to resume."""
    from ..batch import map_files
    from ..cluster import open_pool
    from ..io._folders import list_folder
    from ..spcm.classifier import TextureClassifier

    size = parse_size(pixel_size)
    listing = list_folder(images)
    classifier = TextureClassifier.load(model)
    with open_pool(scheduler) as pool, progress_bar() as progress:
        report = map_files(
            classifier,
            listing,
            output,
            axes,
            progress,
            pixel_size=size,
            fmt=file_format.removeprefix("ome-"),
            pool=pool,
            tiles=tiles,
            resume=True,
            overwrite=overwrite,
        )
    name_notices(report)
    for path, areas in report.areas.items():
        shares = zip(areas["name"], areas["share"], strict=True)
        listed = ", ".join(f"{name} {100 * share:.1f} %" for name, share in shares if not math.isnan(share))
        typer.echo(f"{path.name}: {listed or 'no tissue of any class'}")
    if report.reused:
        typer.echo(f"Reused the results of {len(report.reused)} image(s) from an earlier run.")
    if report.areas:
        typer.echo(size_reading(report.pixel_sizes.values()))
        typer.echo(f"Mapped {len(report.areas)} image(s), and saved them in {output}.")
    exit_if_failed(report.failures)


def _from_files(
    images: Path,
    source: Path,
    axes: str | None,
    size: "PixelSize | None",
    classes: "tuple[PaintClass, ...]",
    resolution: float | None,
    progress: Progress,
) -> "tuple[Regions, float | None]":
    """From annotations if `source` has any, or else from label images. Also the resolution to train at."""
    from ..batch._tissue import open_still
    from ..io._folders import list_folder, pair_with_annotations, pair_with_labels, with_own_stems
    from ..io.annotations import read_annotations
    from ..io.masks import read_annotation
    from ..io.tissue import usual_resolution
    from ..slides import Regions, annotated_regions

    listing = list_folder(images)
    paths = with_own_stems(listing.images)
    annotated = pair_with_annotations(paths, source)
    pairs = annotated or pair_with_labels(paths, source, "strokes")
    name_skipped({path: reason for path, reason in listing.unexpected.items() if path not in pairs.values()})
    name_skipped({path: f"no {'annotations' if annotated else 'label file'}" for path in paths if path not in pairs})
    opened = [(open_still(path, axes, size), own) for path, own in pairs.items()]
    resolution = usual_resolution(opened[0][0]) if resolution is None else resolution
    if not annotated:
        strokes = [read_annotation(own, "strokes", lazy.shape, lazy.header.geometry).strokes for lazy, own in opened]
        return Regions([lazy.read() for lazy, _ in opened], strokes, classes), resolution
    slides = [(lazy, read_annotations(own)) for lazy, own in opened]
    for path, (_, annotations) in zip(pairs.values(), slides, strict=True):
        if annotations.notices:
            typer.echo(f"{path.name}: {' '.join(annotations.notices)}", err=True)
    return annotated_regions(slides, resolution, progress, classes=classes), resolution


def _from_project(project: "Project", size: "PixelSize | None", classes: "tuple[PaintClass, ...]") -> "Regions":
    from ..io._pixel_sizes import sized
    from ..slides import Regions

    if not project.painted:
        raise InputError("The project has no strokes; paint two kinds of tissue in napari, and save it again.")
    regions = Regions([], [], classes)
    for entry in project.painted:
        frames = entry.read()
        for frame, marks in sorted(entry.marks.items()):
            regions.images.append(sized(frames[frame], size, project.pixel_size))
            regions.strokes.append(marks.strokes)
    return regions
