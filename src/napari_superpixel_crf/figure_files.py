"""Saving a Matplotlib figure."""

from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError
from .files import PathLike, atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".pdf", ".svg")


def check_format(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot tell a figure format from {path}; end the name with one of {', '.join(_FORMATS)}.")


def write_figure(figure: "Figure", path: PathLike, dpi: int = 200) -> None:
    """Write it atomically, in the format that the name's ending gives."""
    check_format(path)
    with atomic_path(path) as temporary:
        figure.savefig(temporary, dpi=dpi)
