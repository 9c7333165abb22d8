"""What the "Objects" tab does, with no Qt: the table, the selection and the edits."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from napari import layers

from ...errors import InputError
from ...image import Array
from ...objects.edits import Point, anchors
from .._jobs import command
from .._results import label_colours
from .._view import click_position, pixel_at, zoom_to
from .assaying import AssayTools
from .live import LiveLoop
from .measurement import Measurement
from .proofreading import Proofreading

SELECTION = "selection"
_SELECTED = 1
_CLICKED = 2
_STYLE: dict[str, Any] = {"colormap": label_colours({_SELECTED: "#ffee00a0", _CLICKED: "#ff0033"}), "opacity": 1.0}
_TABLE_LANE = "object table"
_SELECTION_LANE = "object selection"


class ObjectTools:
    """The table may be a result behind the layers, which does no harm, since objects keep their ids."""

    def __init__(self, loop: LiveLoop, proofreading: Proofreading) -> None:
        self._proofreading = proofreading
        self._loop = loop
        self.jobs = loop.jobs
        self.measured: Measurement | None = None
        self.selected: tuple[int, ...] = ()
        self.clicks: tuple[Point, ...] = ()
        """The pixels that were clicked in the image, which a split parts."""
        self._layer: layers.Layer | None = None
        self._is_awaited = False
        self.assay = AssayTools(loop, self._measured, self._await_table)
        loop.events.result.connect(self._result_changed)
        loop.events.paused.connect(self._measure)
        loop.events.entry.connect(self._forget)
        loop.workspace.closing.connect(self._forget)

    @property
    def is_picking(self) -> bool:
        """Whether a click in the image selects, in place of painting."""
        return self._layer is not None and self._loop.viewer.layers.selection.active is self._layer

    @property
    def can_split(self) -> bool:
        return len(self.clicks) > len(self.selected)

    @command
    def set_picking(self, picking: bool) -> None:
        if picking:
            self._show(self._picture(self._measured(), (), ()))
            self._loop.viewer.layers.selection.active = self._layer
            self._choose(self.selected, self.clicks)
        elif self.is_picking and self._loop.entry is not None:
            self._loop.entry.take_brush()

    @command
    def select(self, ids: Iterable[int], go_to: int | None = None) -> None:
        """Highlight these objects, and bring the object `go_to` to the middle of the view."""
        self._choose(tuple(ids), (), go_to)

    @command
    def pick(self, point: Point) -> None:
        """Select the objects under this pixel and the earlier clicks. A pixel with no object clears them all."""
        objects = self._measured().objects
        if all(0 <= at < length for at, length in zip(point, objects.shape, strict=True)) and objects[point]:
            self._select_at((*self.clicks, point))
        else:
            self._select_at(())

    def delete(self) -> None:
        self._edit(self._proofreading.delete, self.selected)

    def merge(self) -> None:
        self._edit(self._proofreading.merge, self.selected)

    def accept(self) -> None:
        self._edit(self._proofreading.accept, self.selected)

    @command
    def split(self) -> None:
        if not self.can_split:
            raise InputError('A split needs two clicks in one object; press "Pick in image" and click each part.')
        self._edit(self._proofreading.split, self.clicks)

    def name(self, kind: str | None) -> None:
        """Make the selected objects examples of a kind, or with None take back their names."""
        self.assay.name(kind, self.selected)
        self.select(())

    def _await_table(self) -> None:
        """The user is not painting, so the table need not wait for a pause."""
        self._is_awaited = True

    def _edit(self, edit: Callable[[Any], None], chosen: tuple[Any, ...]) -> None:
        self._await_table()
        edit(chosen)
        self.select(())

    def _measured(self) -> Measurement:
        if self.measured is None:
            raise InputError("There are no objects yet; paint a stroke of background and one of object.")
        return self.measured

    def _result_changed(self) -> None:
        outcome = self._loop.outcome
        self.jobs.drop(_TABLE_LANE)
        if outcome is None or outcome.edited is None:
            self._forget()
        elif self._is_awaited:
            self._is_awaited = False
            self._measure()

    def _measure(self) -> None:
        outcome = self._loop.outcome
        if outcome and outcome.edited and not (self.measured and self.measured.outcome is outcome):
            self.jobs.run(_TABLE_LANE, lambda _: Measurement.of(outcome), self._receive, cancellable=False)

    def _receive(self, measured: Measurement) -> None:
        self.measured = measured
        self.assay.show_kinds(measured)
        self.jobs.drop(_SELECTION_LANE)
        if self.selected:
            self._select_at(tuple(point for point in self.clicks if measured.objects[point]))

    def _forget(self) -> None:
        self.jobs.drop(_TABLE_LANE, _SELECTION_LANE)
        self.measured = None
        self.assay.show_kinds(None)
        self.selected = ()
        self.clicks = ()
        if self._layer is not None:
            self.set_picking(False)
            layer = self._layer
            self._layer = None
            layer.mouse_drag_callbacks.remove(self._clicked)
            layer.data = np.zeros_like(layer.data)

    def _select_at(self, points: tuple[Point, ...]) -> None:
        objects = self._measured().objects
        self._choose(tuple(dict.fromkeys(int(objects[point]) for point in points)), tuple(dict.fromkeys(points)))

    def _choose(self, ids: tuple[int, ...], clicks: tuple[Point, ...], go_to: int | None = None) -> None:
        if (measured := self.measured) is None:
            return
        self.selected = ids
        self.clicks = clicks

        def receive(answer: tuple[Array, list[Point]]) -> None:
            picture, targets = answer
            self._show(picture)
            for point in targets:
                width = measured.table["pixels"][measured.table["id"] == go_to][0] ** (1 / len(point))
                zoom_to(self._loop.viewer, self._layer, point, width)

        def work(_: object) -> tuple[Array, list[Point]]:
            return self._picture(measured, ids, clicks), anchors(measured.objects, [go_to]) if go_to else []

        self.jobs.run(_SELECTION_LANE, work, receive)

    @staticmethod
    def _picture(measured: Measurement, ids: tuple[int, ...], clicks: tuple[Point, ...]) -> Array:
        picture = np.isin(measured.objects, ids).view(np.uint8)
        for *depth, y, x in clicks:
            picture[tuple(depth)][max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2] = _CLICKED
        return picture

    def _show(self, picture: Array) -> None:
        assert self._loop.entry is not None  # leaving an image drops the table and its jobs
        self._layer = layer = self._loop.entry.layers.show(SELECTION, picture, **_STYLE)
        layer.visible = True
        if self._clicked not in layer.mouse_drag_callbacks:
            layer.mouse_drag_callbacks.append(self._clicked)

    def _clicked(self, layer: layers.Layer, event: Any) -> Iterator[None]:
        if (position := (yield from click_position(event))) is None:
            return
        if self._loop.viewer.dims.ndisplay == 3:
            self.jobs.say("A click in the 3D view has no depth; switch to the 2D view to pick.", failed=True)
        else:
            self.pick(tuple(round(at) for at in pixel_at(self._loop.viewer, layer, position)))
