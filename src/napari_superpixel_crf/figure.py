"""A comparison as a figure for a paper or a slide."""

import math
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ._files import PathLike, write_figure
from .comparison import GAINED, LOST, Comparison, Map, percent
from .errors import InputError
from .image import Array, Image, as_volume
from .labels import OBJECT_COLOUR
from .objects._outlines import border_pixels
from .regions._window import robust_range, scaled_planes

_COLUMNS = 3
_PANE_INCHES = 3.6
_TRUTH_COLOUR = "#2f9bff"


def save_figure(
    comparison: Comparison, path: PathLike, title: str = "", plane: int | None = None, errors: bool = False
) -> None:
    """Write `draw_figure`'s figure atomically.

    Parameters
    ----------
    comparison
        What `compare` returned.
    path
        The file. Its ending gives the format: ``.png``, ``.pdf`` or ``.svg``.
    title
        Text above the panes.
    plane
        The slice of a volume to show, from 0. The default is the one where L+S and the full CRF differ most.
    errors
        Whether the errors against the ground truth take the place of the difference.

    Raises
    ------
    InputError
        If the image has no such slice, errors lack a truth, the ending is another, or the file cannot be written.
    """
    write_figure(draw_figure(comparison, title, plane, errors), path)


def draw_figure(comparison: Comparison, title: str = "", plane: int | None = None, errors: bool = False) -> Figure:
    """A pane for each variant, the difference and any ground truth, with the scores and the verdict.

    Parameters
    ----------
    comparison
        What `compare` returned.
    title
        Text above the panes.
    plane
        The slice of a volume to show, from 0. The default is the one where L+S and the full CRF differ most.
    errors
        Whether the errors against the ground truth take the place of the difference.

    Returns
    -------
    figure : Figure
        A matplotlib figure that pyplot does not manage.

    Raises
    ------
    InputError
        If the image has no such slice, or errors are asked for without a ground truth.
    """
    image = comparison.image
    difference = as_volume(comparison.difference)
    if plane is None:
        plane = int(np.isin(difference, (GAINED, LOST)).sum(axis=(1, 2)).argmax())
    if not 0 <= plane < len(difference):
        raise InputError(f"The image has no slice {plane}; choose one from 0 to {len(difference) - 1}.")
    panes = {
        _heading(comparison, name): _outlined(as_volume(result.objects)[plane], OBJECT_COLOUR)
        for name, result in comparison.results.items()
    }
    shown = comparison.map(errors)
    colours = to_rgba_array(["none", *(shown.colours[value] for value in sorted(shown.colours))])
    panes[shown.title] = colours.astype(np.float32)[as_volume(shown.picture)[plane]]
    if comparison.truth is not None:
        panes["ground truth"] = _outlined(as_volume(comparison.truth)[plane], _TRUTH_COLOUR)

    notes = [comparison.summary, comparison.verdict, comparison.scores.protocol if comparison.scores else ""]
    if image.ndim == 3:
        notes.append(f"Slice {plane} is shown; the numbers are for the whole volume.")
    columns = 2 if len(panes) == 4 else _COLUMNS
    rows = math.ceil(len(panes) / columns)
    aspect = image.spacing[-2] / image.spacing[-1]
    height = _PANE_INCHES * np.clip(aspect * image.shape[-2] / image.shape[-1], 0.3, 2) + 0.7
    figure = Figure(figsize=(columns * _PANE_INCHES, rows * height + 1), layout="constrained")
    backdrop = _backdrop(image, plane)
    for index, (heading, overlay) in enumerate(panes.items(), start=1):
        axes = figure.add_subplot(rows, columns, index)
        axes.imshow(backdrop, aspect=aspect)
        axes.imshow(overlay, aspect=aspect)
        axes.set_title(heading, fontsize=10)
        axes.set_axis_off()
    _add_legend(figure.axes[len(comparison.results)], shown)
    figure.suptitle(textwrap.fill(title, 30 * columns), parse_math=False)  # a name with $ in it is no formula
    figure.supxlabel("\n".join(textwrap.fill(note, 48 * columns) for note in notes if note), fontsize=9)
    return figure


def _heading(comparison: Comparison, variant: str) -> str:
    if (scores := comparison.scores) is None:
        return comparison.caption(variant)
    pixels = percent(scores.pixels[variant])
    objects = percent(scores.objects[variant])
    return f"{comparison.caption(variant)}\npixel accuracy {pixels} %, object accuracy {objects} %"


def _backdrop(image: Image, plane: int) -> Array:
    """RGB: the colours of an 8-bit colour image, or else the mean of the stretched channels."""
    pixels = image.data[plane] if image.ndim == 3 else image.data
    if image.n_channels == 3 and pixels.dtype == np.uint8:
        return pixels
    grey = scaled_planes(Image(pixels, channel_axis=-1), *robust_range(image)).clip(0, 1).mean(axis=(0, 1))
    return np.dstack([grey] * 3)


def _outlined(objects: Array, colour: str) -> Array:
    """RGBA: a faint fill, which still shows where a large image's lines get too thin, and solid borders."""
    overlay = np.full((*objects.shape, 4), to_rgba(colour), np.float32)
    overlay[..., 3] = np.where(border_pixels(objects), 1, 0.2 * (objects > 0))
    return overlay


def _add_legend(axes: Axes, shown: Map) -> None:
    keys = [Patch(facecolor=colour, edgecolor="grey", label=name) for colour, name in shown.legend]
    keys = keys[::2] + keys[1::2]  # the legend is in rows of two, and matplotlib fills columns
    axes.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False, fontsize=8)
