"""`superpixel-crf spcm fit` and `evaluate`."""

from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from . import options, spcm_options
from .display import progress_bar


def fit(
    images: spcm_options.Images,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A dictionary (.spcmdict), or a classifier (.spcmclf).")
    ],
    size: Annotated[int | None, typer.Option(help="A superpixel's side in pixels (Sz), if not 16.")] = None,
    regularization: Annotated[float | None, typer.Option(help="How regular superpixels are (Reg), if not 0.1.")] = None,
    n_classes: Annotated[int | None, typer.Option(help="The dictionary's number of classes (N), if not 32.")] = None,
    masks: spcm_options.Masks = None,
    axes: options.Axes = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Build a superpixel dictionary from any images, or train a classifier on images of known classes."""
    from ..spcm.classifier import TextureClassifier
    from ..spcm.dictionary import SuperpixelDictionary
    from ..spcm_runs import lazy_images, lazy_masks

    spcm_options.check_suffix(output, ".spcmdict", ".spcmclf")
    options.check_outputs([output], [images], overwrite)
    settings = _given(size=size, regularization=regularization, n_classes=n_classes)
    is_dictionary = output.suffix.lower() == ".spcmdict"
    if not is_dictionary and (settings or masks):
        raise InputError("Only a dictionary takes --size, --regularization, --n-classes and --masks; leave them out.")
    listed = spcm_options.read_list(images, masks)
    pixels = lazy_images(listed.paths, axes)
    if is_dictionary:
        with progress_bar() as progress:
            SuperpixelDictionary(**settings).fit(pixels, lazy_masks(listed), progress=progress).save(output)
        typer.echo(f"Built a dictionary from {len(pixels)} image(s), and saved {output}.")
    else:
        names = spcm_options.class_names(listed, images)
        spcm_options.note_unused_masks(listed)
        with progress_bar() as progress:
            TextureClassifier().fit(pixels, names, progress, patients=listed.patients).save(output)
        typer.echo(f"Trained on {len(pixels)} images of {', '.join(sorted(set(names)))}, and saved {output}.")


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
    axes: options.Axes = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Print the accuracy of the paper's grid of descriptors beside LBP and GLCM, or that of the classifier."""
    from ..io.tables import write_table
    from ..spcm.classifier_validation import cross_validate
    from ..spcm.evaluation import PAPER_GRID, evaluate_grid
    from ..spcm_runs import lazy_images, validation_table

    if classifier and (plot or size or regularization or n_classes or subsets):
        raise InputError(
            "--classifier has no grid; leave out --plot, --size, --regularization, --n-classes, --subsets."
        )
    spcm_options.check_suffix(output, ".csv")
    spcm_options.check_suffix(plot, ".png", ".svg", ".pdf")
    listed = spcm_options.read_list(images)
    options.check_outputs([output, plot], [images, *listed.paths], overwrite)
    spcm_options.note_unused_masks(listed)
    examples = lazy_images(listed.paths, axes), spcm_options.class_names(listed, images), listed.patients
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


def _given(**settings: Any) -> dict[str, Any]:
    """The settings that the user gave, so that the others keep the core's defaults."""
    return {name: value for name, value in settings.items() if value is not None}
