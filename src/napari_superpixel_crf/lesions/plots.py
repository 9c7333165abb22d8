"""Figures of a retrieval: precision against recall, and a sheet of thumbnails."""

import textwrap
from collections.abc import Sequence

from matplotlib.figure import Figure

from .._files import PathLike, write_figure
from ..image import Array
from ._evaluation import RECALLS, Curves

_COLUMNS = 6
_DPI = 150


def save_precision_recall(curves: Curves, path: PathLike) -> None:
    """Write `draw_precision_recall`'s figure atomically.

    Parameters
    ----------
    curves
        Each method's scores on held-out queries.
    path
        The file. Its ending gives the format: ``.png``, ``.pdf`` or ``.svg``.

    Raises
    ------
    InputError
        If the ending is another, or the file cannot be written.
    """
    write_figure(draw_precision_recall(curves), path, _DPI)


def draw_precision_recall(curves: Curves, narrow: bool = False) -> Figure:
    """Precision against recall (Fig. 3), with each method's mean average precision.

    Parameters
    ----------
    curves
        Each method's scores on held-out queries.
    narrow
        Whether to lay it out for a column 3 inches wide, with letters of the same size.

    Returns
    -------
    figure : Figure
        A matplotlib figure that pyplot does not manage.
    """
    figure = Figure(figsize=(3, 4.2) if narrow else (6.4, 5), layout="constrained")
    axes = figure.add_subplot()
    for (method, precision), marker in zip(curves.precision.items(), "os^D", strict=True):
        axes.plot(
            RECALLS, precision, marker=marker, label=f"{method}: mAP {curves.average_precision[method].mean():.2f}"
        )
    axes.axhline(curves.chance, color="grey", linestyle="--", label=f"Share of similar cases: {curves.chance:.2f}")
    axes.set(xlabel="Recall", ylabel="Interpolated precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.set_title(textwrap.fill(curves.protocol, 32) if narrow else curves.protocol, fontsize=9)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=1 if narrow else 2, fontsize=9, frameon=False)
    return figure


def save_sheet(pictures: Sequence[tuple[str, Array]], path: PathLike) -> None:
    """Write captioned thumbnails atomically, in rows of six.

    Parameters
    ----------
    pictures
        At least one pair of a caption and a uint8 RGB picture of shape (y, x, 3).
    path
        The file. Its ending gives the format: ``.png``, ``.pdf`` or ``.svg``.

    Raises
    ------
    InputError
        If the ending is another, or the file cannot be written.
    """
    rows = -(-len(pictures) // _COLUMNS)
    columns = min(len(pictures), _COLUMNS)
    figure = Figure(figsize=(1.6 * columns, 2.3 * rows), layout="constrained")
    for place, (caption, picture) in enumerate(pictures, 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.imshow(picture)
        axes.set_title(caption, fontsize=8, parse_math=False)  # a name with $ is no formula
        axes.set_axis_off()
    write_figure(figure, path, _DPI)
