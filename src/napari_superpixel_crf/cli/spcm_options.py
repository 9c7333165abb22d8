"""Arguments that the `spcm` commands share, and what they stand for."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import InputError
from .options import name_skipped

if TYPE_CHECKING:
    from ..batch.ledger import Ledger
    from ..io.image_lists import ImageList

Images = Annotated[
    Path, typer.Argument(help="An image, a folder of them, a folder with a subfolder for each class, or a CSV list.")
]
Dictionary = Annotated[Path, typer.Argument(help="A dictionary (.spcmdict) saved by fit or from napari.")]
Masks = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Masks named after the images. Only what is not 0 in them is used.")
]


def read_list(source: Path, masks: Path | None = None, complete: bool = True) -> "ImageList":
    """The images, with the masks of `--masks`. It names those that have none."""
    from ..io.image_lists import find_label_files, read_image_list

    images = read_image_list(source, complete)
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


def class_names(images: "ImageList", source: Path) -> list[str]:
    if images.labels is None:
        raise InputError(
            f"{source} gives no classes; use a folder with no images but a subfolder for each class, "
            "or a CSV list with a class column."
        )
    return images.labels


def note_unused_masks(images: "ImageList") -> None:
    if images.masks:
        typer.echo("This command takes whole images, so the list's masks are not used.", err=True)


def check_suffix(path: Path | None, *suffixes: str) -> None:
    if path is not None and path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot tell what to write to {path}; end its name in {' or '.join(suffixes)}.")


def ledger_for(output: Path, overwrite: bool) -> "Ledger":
    """The records that let a run resume, in a hidden folder beside its table."""
    from ..batch.ledger import Ledger

    return Ledger(output.parent / f".{output.name}.resume", overwrite)


def exit_if_failed(failures: Mapping[str, str]) -> None:
    for name, reason in failures.items():
        typer.echo(f"Failed on {name}: {reason}", err=True)
    if failures:
        raise typer.Exit(1)
