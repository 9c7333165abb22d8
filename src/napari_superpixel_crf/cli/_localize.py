"""`superpixel-crf train`, `predict`, `evaluate` and `demo`."""

import os
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import rich
import rich.table
import typer

from ..errors import InputError
from . import _options
from ._options import (
    Axes,
    Changes,
    ClassNames,
    Images,
    Kind,
    Labels,
    ObjectClasses,
    ObjectValues,
    Overwrite,
    Preset,
    Relink,
    Rois,
    Scheduler,
    StatedSize,
    Units,
    exit_if_failed,
    label_reading,
    name_notices,
    named_classes,
    new_model,
    parse_changes,
    parse_size,
    parse_units,
    progress_bar,
    read_examples,
    read_project,
    ready,
    size_reading,
)
from ._start import load_core

if TYPE_CHECKING:
    from ..geometry import PixelSize
    from ..project import Entry, Project

_DEMO_FILES = ("demo.png", "demo_strokes.tif", "demo.spcrf", "demo_outlines.png")
_OUTLINE_COLOUR = (255, 255, 0)


def train(
    images: Annotated[Path, typer.Argument(help="An image or study, a folder of them, or a project from napari.")],
    labels: Annotated[
        Path | None, typer.Argument(help="A label file, or a folder of them. A project needs none.")
    ] = None,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write, such as nuclei.spcrf.")],
    label_kind: Kind = None,
    object_values: ObjectValues = None,
    rois: Rois = None,
    preset: Preset = "auto",
    changes: Changes = None,
    object_classes: ObjectClasses = None,
    axes: Axes = None,
    units: Units = None,
    pixel_size: StatedSize = None,
    relink: Relink = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a model on strokes, masks or a project, and save it."""
    load_core()
    import numpy as np

    from .. import evaluation
    from ..batch import check_outputs
    from ..io._pixel_sizes import size_of
    from ..project import SUFFIX

    size = parse_size(pixel_size)
    check_outputs([output], [images, labels], overwrite)
    kind = _options.label_kind(label_kind, object_values, "strokes")
    if labels is None:
        if units:
            raise InputError("A project's images are read as in napari; leave out --units.")
        if rois:
            raise InputError("A project has its own strokes; leave out --roi.")
        if images.suffix != SUFFIX:
            raise InputError(f"{images} is not a project ({SUFFIX}); give the labels too, as in train IMAGES LABELS.")
        if kind != "strokes" or preset != "auto" or object_classes or axes:
            raise InputError(
                "A project has its own; leave out --label-kind, --object-value, --preset, --object-class and --axes."
            )
        _train_on_project(images, output, changes, relink, size)
        return
    if relink:
        raise InputError("Only a project's images can be relinked; leave out --relink.")
    model = new_model(preset, changes, object_classes)
    examples, _, kind = read_examples(images, labels, kind, axes, units, object_values, pixel_size=size, rois=rois)
    classes = sorted({int(value) for _, annotation in examples for value in np.unique(annotation.strokes)} - {0})
    if kind == "strokes" and len(classes) == 1:
        raise InputError(
            f"The labels hold only class {classes[0]}; paint both background (1) and object (2), "
            "or pass --label-kind mask if they are masks."
        )
    with progress_bar() as progress:
        evaluation.train(model, examples, progress).save(output)
    typer.echo(f"Trained on {len(examples)} image(s) with classes {', '.join(map(str, classes))}, and saved {output}.")
    typer.echo(label_reading(kind, object_values))
    typer.echo(size_reading(size_of(image) for image, _ in examples))


def predict(
    model: Annotated[Path, typer.Argument(help="A model saved by train or from napari.")],
    images: Images,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")],
    variant: Annotated[
        Literal["L+S", "L+S+C", "L+S+R", "full"] | None,
        typer.Option(help="The potentials to use, if not all of the model's. L+S leaves out contrast and interest."),
    ] = None,
    axes: Axes = None,
    units: Units = None,
    pixel_size: StatedSize = None,
    file_format: Annotated[
        Literal["tiff", "ome-tiff", "ome-zarr", "nifti", "nrrd", "seg", "rtstruct"],
        typer.Option(
            "--format",
            help="The format of masks and objects. nifti and nrrd lie on the scan's own grid. "
            "seg and rtstruct are DICOM, and name the patient and the study.",
        ),
    ] = "tiff",
    grid: Annotated[
        Literal["ct", "pet"] | None, typer.Option(help="The series on whose voxels a study's masks lie, if not the CT.")
    ] = None,
    project_file: Annotated[
        Path | None,
        typer.Option("--project", help="A project that names the classes, and whose strokes and edits are binding."),
    ] = None,
    relink: Relink = None,
    class_names: ClassNames = None,
    tiles: Annotated[
        bool, typer.Option("--tiles", help="Predict every image in tiles, not only those too large for memory.")
    ] = False,
    within: Annotated[
        Path | None,
        typer.Option(metavar="MAPS", help="Count only in one tissue class: the image's map, or the folder of maps."),
    ] = None,
    within_class: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The name or number of that class, such as Tumour.")
    ] = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Write each image's mask and numbered objects, and tables of objects and counts. Run it again to resume."""
    load_core()
    from ..batch import predict_files
    from ..cluster import open_pool
    from ..crf.localizer import Localizer
    from ..crf.result import VARIANTS
    from ..evaluation import lacks, switched_off
    from ..io._folders import list_folder
    from ..io.exports import DICOM_KINDS, NAMES_PATIENT
    from ..project import Project

    if tiles and file_format in ("nifti", "nrrd"):
        raise InputError(f"Tiles cannot be saved as {file_format}; pass --format ome-tiff or --format ome-zarr.")
    if bool(within) != bool(within_class):
        raise InputError("--within and --within-class go together, as in --within maps --within-class Tumour.")
    project = read_project(project_file, relink) if project_file else Project()
    project = replace(project, classes=named_classes(class_names, project.classes))
    listing = list_folder(images)
    localizer = Localizer.load(model)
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
            project,
            units=parse_units(units),
            pixel_size=parse_size(pixel_size),
            file_format=file_format,
            grid=grid,
            pool=pool,
            tiles=tiles,
            resume=True,
            overwrite=overwrite,
            within=(within, within_class) if within and within_class else None,
            **switches,
        )
    name_notices(report)
    if len(listing.images) > 1:
        for path, count in report.counts.items():
            typer.echo(f"{count:>7}  {path.name}")
    if report.reused:
        typer.echo(f"Reused the results of {len(report.reused)} image(s) from an earlier run.")
    if report.counts:
        typer.echo(size_reading(report.pixel_sizes.values()))
        total = sum(report.counts.values())
        typer.echo(f"Found {total} object(s) in {len(report.counts)} image(s), and saved them in {output}.")
        if file_format in DICOM_KINDS:
            typer.echo(NAMES_PATIENT)
    exit_if_failed(report.failures)


def evaluate(
    images: Images,
    labels: Labels,
    model: Annotated[Path | None, typer.Option(help="Test this saved model instead of cross-validating.")] = None,
    folds: Annotated[int | None, typer.Option(help="The number of cross-validation folds, if not 2.")] = None,
    label_kind: Kind = None,
    object_values: ObjectValues = None,
    rois: Rois = None,
    preset: Preset = "auto",
    changes: Changes = None,
    object_classes: ObjectClasses = None,
    axes: Axes = None,
    units: Units = None,
    pixel_size: StatedSize = None,
) -> None:
    """Print the pixel and object accuracy of L+S, L+S+C, L+S+R and the full CRF against your masks.

    For PET in SUV, also print lesion recall, precision and F-score.
    """
    load_core()
    from .. import evaluation
    from ..crf.localizer import Localizer
    from ..io._pixel_sizes import size_of
    from ..objects._suv import has_suv

    if model and (folds is not None or preset != "auto" or changes or object_classes):
        raise InputError("A saved model is tested as it is; leave out --folds, --preset, --set and --object-class.")
    localizer = ready(Localizer.load(model)) if model else new_model(preset, changes, object_classes)
    kind = _options.label_kind(label_kind, object_values, "mask")
    scored = localizer if model else None
    examples, series, kind = read_examples(
        images, labels, kind, axes, units, object_values, scored, parse_size(pixel_size), rois
    )
    if model and kind == "mask":  # its objects count whatever class numbers the model was painted with
        examples = [(image, replace(own, instances=own.objects())) for image, own in examples]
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
    typer.echo(label_reading(kind, object_values))
    typer.echo(size_reading(size_of(image) for image, _ in examples))
    typer.echo("L local, S smooth, C contrast, R interest region. Accuracy is TP / (TP + FN + FP) over all images.")
    if has_lesions:
        typer.echo("A lesion is found if over half of its volume is. An object that touches no lesion is false.")


def demo(
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the sample and its results here, with no window.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Open napari with a sample image, example strokes and the objects found from them."""
    if save is None:
        _open_window()
    else:
        _save_demo(save, overwrite)


def _train_on_project(
    path: Path, output: Path, changes: list[str] | None, relink: Path | None, size: "PixelSize | None"
) -> None:
    project = read_project(path, relink)
    project = replace(project, settings=project.settings.changed(**parse_changes(changes)))
    sizes = {entry: _size_in(entry, project, size) for entry in project.painted}
    entries = tuple(replace(entry, pixel_size=sizes.get(entry, entry.pixel_size)) for entry in project.entries)
    project = replace(project, entries=entries)
    with progress_bar() as progress:
        project.train(progress).save(output)
    typer.echo(f"Trained on {len(project.painted)} image(s) of {path}, and saved {output}.")
    typer.echo(size_reading(sizes.values()))


def _size_in(entry: "Entry", project: "Project", stated: "PixelSize | None") -> "PixelSize":
    from ..io._pixel_sizes import size_of, sized

    return size_of(sized(entry.read()[0], stated, project.pixel_size))


def _open_window() -> None:
    # Qt aborts the process where it finds no screen.
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError("There is no screen to open napari on; pass --save DIR to write the demo's results instead.")
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        raise InputError("napari needs Qt, which is not installed; install this package with its qt extra.")
    from ..plugin.demo import open_demo

    open_demo()


def _save_demo(folder: Path, overwrite: bool) -> None:
    """Train on the sample, and then predict as `superpixel-crf predict` would."""
    load_core()
    import PIL.Image
    from skimage.segmentation import find_boundaries

    from .._files import atomic_path
    from .._progress import part
    from ..batch import check_outputs, output_paths, predict_files
    from ..crf.localizer import Localizer
    from ..io.masks import read_labels, write_labels
    from ..samples import immunohistochemistry

    image_path, strokes_path, model_path, picture_path = inputs = [folder / name for name in _DEMO_FILES]
    _, objects_path, *_ = results = output_paths([image_path], folder)
    check_outputs([*inputs, *results], [], overwrite)
    sample = immunohistochemistry()
    with atomic_path(image_path) as temporary:
        PIL.Image.fromarray(sample.image.data).save(temporary)
    write_labels(strokes_path, sample.strokes)
    with progress_bar() as progress:
        model = Localizer().fit([sample.image], [sample.strokes], progress=part(progress, 0, 0.7))
        model.save(model_path)
        report = predict_files(model, [image_path], folder, progress=part(progress, 0.7, 1), overwrite=overwrite)
    picture = sample.image.data.copy()
    picture[find_boundaries(read_labels(objects_path), mode="inner")] = _OUTLINE_COLOUR
    with atomic_path(picture_path) as temporary:
        PIL.Image.fromarray(picture).save(temporary)
    typer.echo(f"Found {report.counts[image_path]} objects. Their outlines are drawn in {picture_path}.")
