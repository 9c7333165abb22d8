"""`superpixel-crf spcm`."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError
from ._options import Axes, Overwrite, Scheduler, exit_if_failed, name_skipped, progress_bar

if TYPE_CHECKING:
    from ..batch._resume import Ledger
    from ..io._image_lists import ImageList


ImageSource = Annotated[
    Path, typer.Argument(help="An image, a folder of them, a folder with a subfolder for each class, or a CSV list.")
]
Dictionary = Annotated[Path, typer.Argument(help="A dictionary (.spcmdict) saved by fit or from napari.")]
Masks = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Masks named after the images. Only what is not 0 in them is used.")
]
PatientColumn = Annotated[
    str | None,
    typer.Option(metavar="HEADING", help="The list's column of patients, if it has no usual name such as case_id."),
]

spcm = typer.Typer(help="Describe, classify and search textures by superpixel co-occurrence.", no_args_is_help=True)


@spcm.command()
def fit(
    images: ImageSource,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A dictionary (.spcmdict), or a classifier (.spcmclf).")
    ],
    size: Annotated[int | None, typer.Option(help="A superpixel's side in pixels (Sz), if not 16.")] = None,
    regularization: Annotated[float | None, typer.Option(help="How regular superpixels are (Reg), if not 0.1.")] = None,
    n_classes: Annotated[int | None, typer.Option(help="The dictionary's number of classes (N), if not 32.")] = None,
    masks: Masks = None,
    patient_column: PatientColumn = None,
    axes: Axes = None,
    overwrite: Overwrite = False,
) -> None:
    """Build a superpixel dictionary from any images, or train a classifier on images of known classes."""
    from ..batch import check_outputs
    from ..batch._spcm import lazy_images, lazy_masks
    from ..spcm.classifier import TextureClassifier
    from ..spcm.dictionary import SuperpixelDictionary
    from ..spcm.splits import can_hold_out, split_of

    _check_suffix(output, ".spcmdict", ".spcmclf")
    check_outputs([output], [images], overwrite)
    settings = _given(size=size, regularization=regularization, n_classes=n_classes)
    is_dictionary = output.suffix.lower() == ".spcmdict"
    if not is_dictionary and (settings or masks):
        raise InputError("Only a dictionary takes --size, --regularization, --n-classes and --masks; leave them out.")
    if is_dictionary and patient_column is not None:
        raise InputError("Only a classifier takes --patient-column; leave it out.")
    listed = _read_list(images, masks, patient_column=patient_column)
    pixels = lazy_images(listed.paths, axes)
    if is_dictionary:
        with progress_bar() as progress:
            SuperpixelDictionary(**settings).fit(pixels, lazy_masks(listed), progress=progress).save(output)
        typer.echo(f"Built a dictionary from {len(pixels)} image(s), and saved {output}.")
    else:
        names = _class_names(listed, images)
        _note_unused_masks(listed)
        with progress_bar() as progress:
            TextureClassifier().fit(pixels, names, progress, patients=listed.patients).save(output)
        typer.echo(f"Trained on {len(pixels)} images of {', '.join(sorted(set(names)))}, and saved {output}.")
        split = split_of(listed.patients if listed.patients and can_hold_out(names, listed.patients) else None)
        typer.echo(f"Its probabilities were calibrated on images held out {split.label}.")


@spcm.command()
def describe(
    dictionary: Dictionary,
    images: ImageSource,
    output: Annotated[Path, typer.Option("--output", "-o", help="A table (.csv), or a file to search in (.npz).")],
    masks: Masks = None,
    objects: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Describe each numbered object, such as those of predict.")
    ] = None,
    class_maps: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each superpixel's dictionary class here, as TIFF.")
    ] = None,
    plots: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save a plot of each image's histogram and matrix here.")
    ] = None,
    axes: Axes = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the histogram and co-occurrence matrix of each image, or of each object."""
    from ..batch import check_outputs, run_each
    from ..batch._spcm import describe_files, describe_objects_in_files, map_paths
    from ..cluster import open_pool
    from ..io._image_lists import find_label_files
    from ..io._tables import write_table
    from ..spcm.dictionary import SuperpixelDictionary
    from ..spcm.search import DescriptorSet

    _check_suffix(output, ".csv", ".npz")
    listed = _read_list(images, masks, complete=False)
    if objects and (listed.masks or class_maps or plots):
        raise InputError(
            "Masks, --class-maps and --plots are for whole images; leave them out, or leave out --objects."
        )
    plot_paths = map_paths(listed, plots, "spcm.png")
    check_outputs([output, *plot_paths], [dictionary, images, *listed.paths], overwrite)
    model = SuperpixelDictionary.load(dictionary)
    ledger = _ledger_for(output, overwrite)
    with open_pool(scheduler) as pool, progress_bar() as progress:
        if objects:
            files = find_label_files(listed, objects, "instances")
            run = describe_objects_in_files(model, listed, files, axes, progress, pool=pool, ledger=ledger)
        else:
            run = describe_files(model, listed, axes, progress, class_maps, pool=pool, ledger=ledger)
        if run.results:
            described = DescriptorSet(list(run.results), list(run.results.values()))
            if output.suffix.lower() == ".npz":
                described.save(output)
            else:
                write_table(output, described.table())
        if plots:
            from ..spcm.plots import save_descriptor_plot

            paths = dict(zip(listed.names, plot_paths, strict=True))
            pairs = {name: (descriptor, paths[name]) for name, descriptor in run.results.items()}
            plotted = run_each(lambda pair, _: save_descriptor_plot(*pair), pairs, progress, name="Plotting {}".format)
            run.failures.update(plotted.failures)
    if run.results:
        typer.echo(f"Described {len(run.results)} {'object' if objects else 'image'}(s), and saved {output}.")
    elif not run.failures:
        raise InputError(f"The files in {objects} hold no object to describe; give labels that number some.")
    exit_if_failed(run.failures)
    ledger.forget()


@spcm.command()
def classify(
    classifier: Annotated[Path, typer.Argument(help="A classifier (.spcmclf) saved by fit or from napari.")],
    images: ImageSource,
    output: Annotated[Path, typer.Option("--output", "-o", help="The table to write (.csv).")],
    class_maps: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the class of each part of each image here, as TIFF.")
    ] = None,
    window: Annotated[int | None, typer.Option(min=1, help="The side of the class map's window, in pixels.")] = None,
    heat_maps: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save where the evidence for a class lies here, as TIFF.")
    ] = None,
    heat_class: Annotated[str | None, typer.Option(help="The heat map's class, if not the predicted one.")] = None,
    axes: Axes = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Write each image's most probable class, and the probability of every class."""
    from ..batch import check_outputs
    from ..batch._spcm import classification_table, classify_files
    from ..cluster import open_pool
    from ..io._tables import write_table
    from ..spcm.classifier import TextureClassifier

    _check_suffix(output, ".csv")
    if (window and not class_maps) or (heat_class and not heat_maps):
        raise InputError("--window needs --class-maps, and --heat-class needs --heat-maps; add the folder.")
    listed = _read_list(images, complete=False)
    _note_unused_masks(listed)
    check_outputs([output], [classifier, images, *listed.paths], overwrite)
    model = TextureClassifier.load(classifier)
    classes = {str(name): name for name in model.classes}  # one trained in Python may have numbers
    if heat_class is not None and heat_class not in classes:
        raise InputError(f"The classifier has no class {heat_class!r}; choose from {', '.join(classes)}.")
    shown = None if heat_class is None else classes[heat_class]
    ledger = _ledger_for(output, overwrite)
    with open_pool(scheduler) as pool, progress_bar() as progress:
        run = classify_files(
            model,
            listed,
            axes,
            progress,
            class_maps=class_maps,
            heat_maps=heat_maps,
            window=window,
            heat_class=shown,
            pool=pool,
            ledger=ledger,
        )
    if run.results:
        write_table(output, classification_table(model, run))
        typer.echo(f"Classified {len(run.results)} image(s), and saved {output}.")
        if class_maps:
            typer.echo(f"In the class maps, {', '.join(f'{n} is {name}' for n, name in enumerate(classes, 1))}.")
    exit_if_failed(run.failures)
    ledger.forget()


@spcm.command()
def search(
    dictionary: Dictionary,
    described: Annotated[Path, typer.Argument(help="The descriptors to search in (.npz), saved by describe.")],
    images: ImageSource,
    count: Annotated[int, typer.Option(min=1, help="The number of matches for each image.")] = 5,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also write the matches here (.csv).")] = None,
    masks: Masks = None,
    axes: Axes = None,
    overwrite: Overwrite = False,
) -> None:
    """Print the described images that are most like each of these, nearest first."""
    from ..batch import check_outputs
    from ..batch._spcm import describe_files
    from ..io._tables import Table, write_table
    from ..spcm.dictionary import SuperpixelDictionary
    from ..spcm.search import DescriptorSet

    _check_suffix(output, ".csv")
    check_outputs([output], [dictionary, described, images], overwrite)
    model = SuperpixelDictionary.load(dictionary)
    library = DescriptorSet.load(described)
    queries = _read_list(images, masks, complete=False)
    with progress_bar() as progress:
        run = describe_files(model, queries, axes, progress)
    rows: list[Table] = []
    for query, descriptor in run.results.items():
        matches = library.nearest(descriptor, count)
        typer.echo(query)
        for rank, (name, distance) in enumerate(matches, 1):
            typer.echo(f"{rank:4}  {distance:.4f}  {name}")
            rows.append({"image": [query], "rank": [rank], "match": [name], "distance": [distance]})
    if output and rows:
        write_table(output, *rows)
    exit_if_failed(run.failures)


@spcm.command()
def evaluate(
    images: Annotated[Path, typer.Argument(help="A folder with a subfolder for each class, or a CSV list.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the scores here (.csv).")] = None,
    plot: Annotated[Path | None, typer.Option(help="Plot accuracy against N here (.png, .svg or .pdf).")] = None,
    size: Annotated[list[int] | None, typer.Option(help="An Sz in place of the paper's. May be repeated.")] = None,
    regularization: Annotated[
        list[float] | None, typer.Option(help="A Reg in place of the paper's. May be repeated.")
    ] = None,
    n_classes: Annotated[list[int] | None, typer.Option(help="An N in place of the paper's. May be repeated.")] = None,
    subsets: Annotated[int | None, typer.Option(min=1, help="The number of random subsets, if not 100.")] = None,
    classifier: Annotated[
        bool, typer.Option("--classifier", help="Cross-validate the classifier that fit trains, not the paper's grid.")
    ] = False,
    patient_column: PatientColumn = None,
    axes: Axes = None,
    overwrite: Overwrite = False,
) -> None:
    """Print the accuracy of the paper's grid of descriptors beside LBP and GLCM, or that of the classifier."""
    from ..batch import check_outputs
    from ..batch._spcm import lazy_images, validation_table
    from ..io._tables import write_table
    from ..spcm.classifier_validation import cross_validate
    from ..spcm.evaluation import PAPER_GRID, evaluate_grid

    if classifier and (plot or size or regularization or n_classes or subsets):
        raise InputError(
            "--classifier has no grid; leave out --plot, --size, --regularization, --n-classes, --subsets."
        )
    _check_suffix(output, ".csv")
    _check_suffix(plot, ".png", ".svg", ".pdf")
    listed = _read_list(images, patient_column=patient_column)
    check_outputs([output, plot], [images, *listed.paths], overwrite)
    _note_unused_masks(listed)
    if listed.labels and listed.patients is None:
        typer.echo("No patients or slides were found; name a CSV list's column with --patient-column.", err=True)
    examples = lazy_images(listed.paths, axes), _class_names(listed, images), listed.patients
    if classifier:
        with progress_bar() as progress:
            validation = cross_validate(*examples, progress=progress)
        typer.echo(validation.summary)
        if output:
            write_table(output, validation_table(validation, listed.names))
        return
    sizes, regularizations = zip(*PAPER_GRID, strict=True)
    pairs = product(size or sizes, regularization or regularizations) if size or regularization else PAPER_GRID
    grid = list(dict.fromkeys(pairs))
    with progress_bar() as progress:
        result = evaluate_grid(
            *examples, grid, progress=progress, **_given(n_classes=n_classes or None, subsets=subsets)
        )
    typer.echo(result.summary)
    if output:
        write_table(output, result.table())
    if plot:
        from ..spcm.plots import save_accuracy_plot

        save_accuracy_plot(result, plot)


def _read_list(
    source: Path, masks: Path | None = None, complete: bool = True, patient_column: str | None = None
) -> "ImageList":
    """The images, with the masks of `--masks`. It names those that have none."""
    from ..io._image_lists import find_label_files, read_image_list

    images = read_image_list(source, complete, patient_column)
    name_skipped(images.skipped)
    if masks is None:
        return images
    if images.masks:
        raise InputError(f"{source} has a mask column; leave out --masks.")
    files = find_label_files(images, masks, "mask")
    for name, file in zip(images.names, files, strict=True):
        if file is None:
            typer.echo(f"{name} has no mask in {masks}, so all of it is used.", err=True)
    return replace(images, masks=files)


def _class_names(images: "ImageList", source: Path) -> list[str]:
    if images.labels is None:
        raise InputError(
            f"{source} gives no classes; use a folder with no images but a subfolder for each class, "
            "or a CSV list with a class column."
        )
    return images.labels


def _note_unused_masks(images: "ImageList") -> None:
    if images.masks:
        typer.echo("This command takes whole images, so the list's masks are not used.", err=True)


def _check_suffix(path: Path | None, *suffixes: str) -> None:
    if path is not None and path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot tell what to write to {path}; end its name in {' or '.join(suffixes)}.")


def _ledger_for(output: Path, overwrite: bool) -> "Ledger":
    """The records that let a run resume, in a hidden folder beside its table."""
    from ..batch._resume import Ledger

    return Ledger(output.parent / f".{output.name}.resume", overwrite)


def _given(**settings: Any) -> dict[str, Any]:
    """The settings that the user gave, so that the others keep the core's defaults."""
    return {name: value for name, value in settings.items() if value is not None}
