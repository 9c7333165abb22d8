"""`superpixel-crf spcm`: its group of commands, and those that apply a dictionary or a classifier."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from . import options, spcm_options
from .display import progress_bar
from .spcm_learning import evaluate, fit


def describe(
    dictionary: spcm_options.Dictionary,
    images: spcm_options.Images,
    output: Annotated[Path, typer.Option("--output", "-o", help="A table (.csv), or a file to search in (.npz).")],
    masks: spcm_options.Masks = None,
    objects: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Describe each numbered object, such as those of predict.")
    ] = None,
    class_maps: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each superpixel's dictionary class here, as TIFF.")
    ] = None,
    plots: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save a plot of each image's histogram and matrix here.")
    ] = None,
    axes: options.Axes = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write the histogram and co-occurrence matrix of each image, or of each object."""
    from ..cluster import open_pool
    from ..io.image_lists import find_label_files
    from ..io.tables import write_table
    from ..spcm.dictionary import SuperpixelDictionary
    from ..spcm.search import DescriptorSet
    from ..spcm_runs import describe_files, describe_objects_in_files, output_paths

    spcm_options.check_suffix(output, ".csv", ".npz")
    listed = spcm_options.read_list(images, masks, complete=False)
    if objects and (listed.masks or class_maps or plots):
        raise InputError(
            "Masks, --class-maps and --plots are for whole images; leave them out, or leave out --objects."
        )
    plot_paths = output_paths(listed, plots, "spcm.png")
    options.check_outputs([output, *plot_paths], [dictionary, images, *listed.paths], overwrite)
    model = SuperpixelDictionary.load(dictionary)
    ledger = spcm_options.ledger_for(output, overwrite)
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

            for index, (name, path) in enumerate(zip(listed.names, plot_paths, strict=True)):
                progress(index / len(plot_paths), f"Plotting {name}")
                if name in run.results:
                    save_descriptor_plot(run.results[name], path)
    if run.results:
        typer.echo(f"Described {len(run.results)} {'object' if objects else 'image'}(s), and saved {output}.")
    elif not run.failures:
        raise InputError(f"The files in {objects} hold no object to describe; give labels that number some.")
    spcm_options.exit_if_failed(run.failures)
    ledger.forget()


def classify(
    classifier: Annotated[Path, typer.Argument(help="A classifier (.spcmclf) saved by fit or from napari.")],
    images: spcm_options.Images,
    output: Annotated[Path, typer.Option("--output", "-o", help="The table to write (.csv).")],
    class_maps: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the class of each part of each image here, as TIFF.")
    ] = None,
    window: Annotated[int | None, typer.Option(min=1, help="The side of the class map's window, in pixels.")] = None,
    heat_maps: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save where the evidence for a class lies here, as TIFF.")
    ] = None,
    heat_class: Annotated[str | None, typer.Option(help="The heat map's class, if not the predicted one.")] = None,
    axes: options.Axes = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write each image's most probable class, and the probability of every class."""
    from ..cluster import open_pool
    from ..io.tables import write_table
    from ..spcm.classifier import TextureClassifier
    from ..spcm_runs import classification_table, classify_files

    spcm_options.check_suffix(output, ".csv")
    if (window and not class_maps) or (heat_class and not heat_maps):
        raise InputError("--window needs --class-maps, and --heat-class needs --heat-maps; add the folder.")
    listed = spcm_options.read_list(images, complete=False)
    spcm_options.note_unused_masks(listed)
    options.check_outputs([output], [classifier, images, *listed.paths], overwrite)
    model = TextureClassifier.load(classifier)
    classes = {str(name): name for name in model.classes}  # one trained in Python may have numbers
    if heat_class is not None and heat_class not in classes:
        raise InputError(f"The classifier has no class {heat_class!r}; choose from {', '.join(classes)}.")
    shown = None if heat_class is None else classes[heat_class]
    ledger = spcm_options.ledger_for(output, overwrite)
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
    spcm_options.exit_if_failed(run.failures)
    ledger.forget()


def search(
    dictionary: spcm_options.Dictionary,
    described: Annotated[Path, typer.Argument(help="The descriptors to search in (.npz), saved by describe.")],
    images: spcm_options.Images,
    count: Annotated[int, typer.Option(min=1, help="The number of matches for each image.")] = 5,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also write the matches here (.csv).")] = None,
    masks: spcm_options.Masks = None,
    axes: options.Axes = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Print the described images that are most like each of these, nearest first."""
    from ..io.tables import Table, write_table
    from ..spcm.dictionary import SuperpixelDictionary
    from ..spcm.search import DescriptorSet
    from ..spcm_runs import describe_files

    spcm_options.check_suffix(output, ".csv")
    options.check_outputs([output], [dictionary, described, images], overwrite)
    model, library = SuperpixelDictionary.load(dictionary), DescriptorSet.load(described)
    queries = spcm_options.read_list(images, masks, complete=False)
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
    spcm_options.exit_if_failed(run.failures)


spcm = typer.Typer(help="Describe, classify and search textures by superpixel co-occurrence.", no_args_is_help=True)
for command in (fit, describe, classify, search, evaluate):
    spcm.command()(command)
