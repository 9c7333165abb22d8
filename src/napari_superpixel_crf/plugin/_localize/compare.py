"""What the "Compare" tab does to compare the variants, with no Qt."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from napari import layers

from ..._progress import Progress
from ..._truth import ObjectValues, Truth, read_truth
from ...comparison import PAIR, Comparison, compare
from ...crf.result import VARIANTS
from ...errors import InputError
from ...image import Array
from ...io._folders import stem
from .._axes import differ_by_unused_axes
from .._jobs import command
from .._results import made_by
from .._source import finest, geometry
from .._view import index_on_show
from .analysis import Outcome
from .class_colours import class_colours, found_classes
from .compare_views import ComparisonView, DifferenceView, Pane, PanesView, outlined
from .label_files import AskStructures, read_for_frame
from .live import LiveLoop

Mode = Literal["off", "difference", "two panes", "four panes"]
_LANE = "compare"
_STEPS = "compare layers"
_TRUTH_EVENTS = ("paint", "set_data")  # undo, redo and new data fire only set_data
_TRUTH_REST = 0.2  # seconds


@dataclass(frozen=True)
class _Answer:
    outcome: Outcome
    truth: Array | None = field(repr=False)
    object_values: ObjectValues
    known: Truth | None
    comparison: Comparison
    problem: str = ""
    """Why the truth could not be used."""

    @cached_property
    def panes(self) -> dict[str, Pane]:
        results = self.comparison.results.items()
        values = self.outcome.model.object_classes
        return {name: Pane(self.comparison.caption(name), outlined(result, values)) for name, result in results}


class Comparer:
    """Keeps a comparison of the chosen image in step with the result."""

    def __init__(self, loop: LiveLoop) -> None:
        self.mode: Mode = "off"
        self.truth: layers.Labels | None = None
        self.object_values: ObjectValues = "auto"
        self.errors = False
        """Whether the difference view shows errors against the truth, while there is one."""
        self._loop = loop
        self.jobs = loop.jobs
        self._answer: _Answer | None = None
        self._view: DifferenceView | PanesView | None = None
        self._closed: ComparisonView | None = None
        loop.events.result.connect(self._update)
        loop.events.entry.connect(self._leave_image)
        loop.workspace.closing.connect(self._close)
        loop.workspace.layers_changed.connect(self._layers_changed)

    @property
    def comparison(self) -> Comparison | None:
        return self._answer.comparison if self._answer else None

    @property
    def known(self) -> Truth | None:
        """How the chosen truth was read."""
        return self._answer.known if self._answer else None

    @property
    def problem(self) -> str:
        """Why the chosen truth gives no scores, if it does not."""
        return self._answer.problem if self._answer else ""

    @property
    def shows_errors(self) -> bool:
        """Whether errors are asked for, and there is a truth to tell them by."""
        return self.errors and self.comparison is not None and self.comparison.truth is not None

    @property
    def legend(self) -> list[tuple[str, str]]:
        """The colours of the difference view with their meanings, while it is on show."""
        if self.comparison is None or not isinstance(self._view, DifferenceView):
            return []
        return self.comparison.map(self.shows_errors).legend

    @property
    def truths(self) -> list[layers.Labels]:
        """The user's own Labels layers that have the shape of the strokes."""
        loop = self._loop
        if loop.entry is None or "strokes" not in loop.entry.layers:
            return []
        shape = loop.entry.strokes.data.shape
        stack = loop.viewer.layers
        return [own for own in stack if isinstance(own, layers.Labels) and not made_by(own) and own.data.shape == shape]

    @command
    def set_mode(self, mode: Mode) -> None:
        if mode != self.mode:
            self.mode = mode
            self._close_view()
            self._update()

    def end(self) -> None:
        """Set the mode "off", and remove the view's layers now, as no tick may follow."""
        self.set_mode("off")
        list(self._sweep())

    @command
    def set_errors(self, errors: bool) -> None:
        """Show the errors against the truth in the difference view, which this opens, or go back to the difference."""
        self.errors = errors
        if errors and self.mode != "difference":
            self.set_mode("difference")
        else:
            self._update()

    @command
    def set_truth(self, layer: layers.Labels | None) -> None:
        """Score the variants against this layer, or against none."""
        events = [] if layer is None else [layer.events[name] for name in _TRUTH_EVENTS]
        self._loop.workspace.watch("truth", [(event, self._truth_changed) for event in events])
        if layer is not self.truth:
            self.object_values = "auto"
        self.truth = layer
        self._update()

    @command
    def open_truth(self, path: Path, rois: Sequence[str] = (), ask: AskStructures | None = None) -> None:
        """Lay a label file over the image as a layer, and score against that."""
        entry = self._loop.paintable()

        def receive(labels: Array) -> None:
            if labels.shape != (shape := entry.strokes.data.shape):
                raise InputError(f"{path.name} has shape {labels.shape} and the image {shape}; choose its own truth.")
            self.set_truth(self._loop.viewer.add_labels(labels, name=stem(path), **geometry(entry.strokes)))
            self.jobs.say(f"The ground truth is {path.name}.")

        read_for_frame(self._loop, "truth file", path, rois, ask, lambda labels: labels, receive)

    @command
    def set_object_values(self, values: ObjectValues) -> None:
        """Say which of the truth's values are objects."""
        self.object_values = values
        self._update()

    def toggle_object_value(self, value: int) -> None:
        """Add a value to those that are objects, or take it away."""
        guessed = self.known.object_values if self.known and self.object_values == "auto" else None
        now = (guessed or ()) if isinstance(self.object_values, str) else self.object_values
        self.set_object_values(tuple(sorted({*now} ^ {value})))

    @command
    def export(self, path: Path) -> None:
        """Write the comparison as a figure: of two variants beside two panes, else of all four."""
        entry = self._loop.entry
        plane = None
        if entry is not None and entry.image is not None and "Z" in entry.axes:
            plane = index_on_show(self._loop.viewer, entry.image, entry.axes, "Z")
        read_labels = self._truth_reader()
        title = entry.name if entry else ""
        values = self.object_values
        errors = self.shows_errors and self.mode == "difference"
        variants = PAIR if self.mode == "two panes" else tuple(VARIANTS)

        def write(outcome: Outcome) -> None:
            from ...figure import save_figure

            comparison = compare(
                outcome.model, outcome.prepared, outcome.strokes, read_labels(), variants, object_values=values
            )
            save_figure(comparison, path, title, plane, errors)

        self._loop.write(path, write)

    def _truth_reader(self) -> Callable[[], Array | None]:
        """Leaves the reading of lazy labels to whichever thread calls."""
        entry = self._loop.entry
        if self.truth is None or entry is None:
            return lambda: None
        data = finest(self.truth)
        if "strokes" in entry.layers and differ_by_unused_axes(data.shape, entry.strokes.data.shape):
            data = np.reshape(data, entry.strokes.data.shape)
        frame: Any = entry.time if "T" in entry.axes else ...
        return lambda: np.array(data[frame])

    def _update(self) -> None:
        outcome = self._loop.outcome
        if outcome is not None and outcome.result is not None and (self.mode != "off" or self.truth is not None):
            variants = tuple(VARIANTS) if self.mode == "four panes" else PAIR
            work = partial(_work, outcome, self._truth_reader(), self.object_values, variants, self._answer)
            work = partial(_with_pictures, work, self.mode)
            self.jobs.run(_LANE, work, self._receive)
            return
        self.jobs.drop(_LANE)
        self._answer = None
        if outcome is not None:  # with none, a new result is on its way, as at each step through a time series
            self._close_view()
        self.jobs.changed.emit()

    def _receive(self, answer: _Answer) -> None:
        self._answer = answer
        if self._view is not None:
            self._follow_layers()
        if self.mode != "off":
            self.jobs.in_steps(_STEPS, self._show(answer))

    def _show(self, answer: _Answer) -> Iterator[None]:
        yield from self._sweep()
        loop = self._loop
        assert loop.entry is not None  # leaving an image drops the steps
        if self._view is None and self.mode == "difference":
            self._view = DifferenceView(loop.viewer, loop.entry)
        elif self._view is None:
            loop.entry.layers.insert("strokes")
            self._view = PanesView(loop.viewer, loop.entry, loop.workspace.images)
        if isinstance(self._view, DifferenceView):
            self._view.show(answer.comparison.map(self.shows_errors))
        else:
            colours = class_colours(loop)
            yield from self._view.show(answer.panes, {value: colours[value] for value in found_classes(loop)})
            self._follow_layers()  # the user may have deleted one meanwhile

    def _truth_changed(self) -> None:
        self.jobs.later("truth", _TRUTH_REST, self._update)

    def _layers_changed(self) -> None:
        if self._view is not None or self.truth is not None:
            self.jobs.soon(self._follow_layers)

    def _follow_layers(self) -> None:
        if self.truth is not None and self.truth not in self._loop.viewer.layers:
            self.set_truth(None)
        if self._view is not None and not self._view.tidy():
            self.set_mode("off")

    def _close_view(self) -> None:
        view = self._view
        self._view = None
        self.jobs.in_steps(_STEPS, self._sweep())
        if view is not None:
            self._closed = view
            view.close()
            if view.entry.image not in self._loop.viewer.layers:
                view.entry.layers.hide()  # the results of a deleted image stay out of sight

    def _sweep(self) -> Iterator[None]:
        if self._closed is not None:
            yield from self._closed.sweep()
            self._closed = None

    def _leave_image(self) -> None:
        self._close_view()
        list(self._sweep())  # now, as the dock may take no further step
        self.set_truth(None)

    def _close(self) -> None:
        self.mode = "off"
        self._leave_image()


def _with_pictures(work: Callable[[Progress], _Answer], mode: Mode, progress: Progress) -> _Answer:
    """Fill the answer's caches, so that the window has nothing to compute."""
    answer = work(progress)
    _ = answer.comparison.summary
    if mode == "difference":
        answer.comparison.map(errors=answer.comparison.truth is not None)
    elif mode != "off":
        _ = answer.panes
    return answer


def _work(
    outcome: Outcome,
    read_labels: Callable[[], Array | None],
    object_values: ObjectValues,
    variants: tuple[str, ...],
    last: _Answer | None,
    progress: Progress,
) -> _Answer:
    truth = read_labels()
    # Moving through a volume looks like an edit of the truth, and must not cost a new comparison.
    is_current = last is not None and last.outcome is outcome and tuple(last.comparison.results) == variants
    if (
        last
        and is_current
        and last.object_values == object_values
        and np.array_equal(np.asarray(truth), np.asarray(last.truth))
    ):
        return last
    run = partial(compare, outcome.model, outcome.prepared, outcome.strokes, variants=variants, progress=progress)
    known = None
    try:
        if truth is not None:
            classes = outcome.model.object_classes
            known = read_truth(truth, outcome.prepared.shape, outcome.strokes, classes, object_values)
        comparison = run(known)
        problem = ""
    except InputError as error:
        comparison = run(None)
        problem = str(error)
    return _Answer(outcome, truth, object_values, known, comparison, problem)
