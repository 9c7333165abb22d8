"""The command `superpixel-crf`. Each command imports the core when it runs, so that `--help` is quick."""

import sys

import typer

from ..errors import InputError
from ._lesions import lesions
from ._localize import demo, evaluate, predict, train
from ._spcm import spcm
from ._suv import suv
from ._tissue import tissue
from ._weights import weights

app = typer.Typer(
    help="Find, outline and measure objects in images, from a few painted strokes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # the boxed help shows flags as if they took a value
)
for command in (demo, train, predict, evaluate, suv, weights):
    app.command()(command)
app.add_typer(tissue, name="tissue")
app.add_typer(spcm, name="spcm")
app.add_typer(lesions, name="lesions")


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: with 1 for input that cannot be used, and 2 for a mistake in the command line."""
    try:
        app(arguments, prog_name="superpixel-crf")
    except InputError as error:
        typer.echo(error, err=True)
        sys.exit(1)
