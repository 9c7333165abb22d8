"""`superpixel-crf weights`."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from ._options import progress_bar


def weights(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Download what is missing without asking.")] = False,
    folder: Annotated[
        Path | None,
        typer.Option("--from", metavar="FOLDER", help="Copy what is missing from this folder, with no network."),
    ] = None,
) -> None:
    """Show which pretrained weights are on this computer, and get those that are missing."""
    from ..pretrained._weights import ALL, OFFER, check_installed, copy_all, download_all, missing_weights

    check_installed()
    missing = missing_weights()
    for own in ALL:
        typer.echo(f"{own}: {'missing' if own in missing else f'in {own.check()}'}")
    if not missing:
        return
    if folder is not None:
        copy_all(missing, folder)
    elif yes or _agrees(f"{OFFER}\nDownload {sum(own.megabytes for own in missing)} MB?"):
        with progress_bar() as progress:
            download_all(missing, progress)
    else:
        raise InputError("Nothing was downloaded; pass --yes to download the weights, or --from FOLDER to copy them.")
    for own in missing:
        typer.echo(f"Saved {own.name} in {own.check()}.")


def _agrees(question: str) -> bool:
    try:
        return typer.confirm(question)
    except typer.Abort:  # no one is there to answer, as in a queued job
        typer.echo()
        return False
