"""Figures of an evaluation and of a descriptor."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .._files import PathLike, write_figure
from .descriptor import Descriptor
from .evaluation import GridResult


def save_accuracy_plot(result: GridResult, path: PathLike) -> None:
    """Write `draw_accuracy`'s figure atomically.

    Parameters
    ----------
    result
        What `evaluate_grid` returned.
    path
        The file. Its ending gives the format: ``.png``, ``.pdf`` or ``.svg``.

    Raises
    ------
    InputError
        If the ending is another, or the file cannot be written.
    """
    write_figure(draw_accuracy(result), path)


def save_descriptor_plot(descriptor: Descriptor, path: PathLike) -> None:
    """Write `draw_descriptor`'s figure atomically.

    Parameters
    ----------
    descriptor
        The descriptor of an image or a region.
    path
        The file. Its ending gives the format: ``.png``, ``.pdf`` or ``.svg``.

    Raises
    ------
    InputError
        If the ending is another, or the file cannot be written.
    """
    write_figure(draw_descriptor(descriptor), path)


def draw_accuracy(result: GridResult) -> Figure:
    """Accuracy against dictionary size, each method at its best Sz and Reg (Figs. 4 to 6).

    Parameters
    ----------
    result
        What `evaluate_grid` returned.

    Returns
    -------
    figure : Figure
        A matplotlib figure that pyplot does not manage.
    """
    figure = Figure(figsize=(7, 5.5), layout="constrained")
    axes = figure.add_subplot()
    for index, (method, held_out) in enumerate(result.held_out.items()):
        best = result.best(method)
        colour = f"C{index}"
        note = f"held out {100 * held_out:.1f} %"
        if best.size is None:
            axes.axhline(100 * result.scores[best].accuracy, color=colour, linestyle="--", label=f"{method}: {note}")
            continue
        curve = sorted((point.n_classes, *score) for point, score in result.scores.items() if point[:3] == best[:3])
        counts, accuracies, deviations = np.array(curve).T
        label = f"{method} (Sz {best.size:g}, Reg {best.regularization:g}): {note}"
        axes.errorbar(counts, 100 * accuracies, 100 * deviations, color=colour, marker="o", capsize=3, label=label)
        axes.set_xscale("log", base=2)
        axes.set_xticks(counts, [f"{count:g}" for count in counts])
    axes.set(xlabel="Dictionary size N", ylabel=f"5-NN accuracy (%), mean ± SD of {result.subsets} subsets")
    axes.set_title(
        f"Split {result.split.label}.\n"
        f"{result.n_images} images, with dictionaries fitted on all of them.\n"
        "The curves show the best Sz and Reg, so they are optimistic; the held-out scores allow for that.",
        fontsize=9,
    )
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, fontsize=9, frameon=False)
    return figure


def draw_descriptor(descriptor: Descriptor) -> Figure:
    """The histogram beside the matrix. Classes count from 1, as in a class image.

    Parameters
    ----------
    descriptor
        The descriptor of an image or a region.

    Returns
    -------
    figure : Figure
        A matplotlib figure that pyplot does not manage.
    """
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    count = len(descriptor.histogram)
    bars = figure.add_subplot(1, 2, 1)
    cells = figure.add_subplot(1, 2, 2)
    bars.bar(np.arange(1, count + 1), descriptor.histogram)
    bars.set(title="Histogram", xlabel="Superpixel class", ylabel="Share of superpixels")
    shown = cells.imshow(descriptor.matrix, cmap="magma", vmin=0, extent=(0.5, count + 0.5, count + 0.5, 0.5))
    cells.set(title="Co-occurrence matrix", xlabel="Superpixel class", ylabel="Class of its neighbour")
    for axis in (bars.xaxis, cells.xaxis, cells.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    figure.colorbar(shown, label="Share of adjacent pairs")
    figure.suptitle(f"Dictionary: {descriptor.dictionary_name}", parse_math=False)  # a name with $ is no formula
    return figure
