"""What the "Objects" tab does, with no Qt: the table, the selection and the edits."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari import layers

from ..errors import InputError
from ..image import Array
from ..io.exports import object_table, with_units
from ..objects.edits import Edits, Point, anchors
from ..objects.measure import Columns
from .analysis import Outcome
from .controller import Controller
from .palette import label_colours
from .view import look_at, pixel_at, units_per_world

_ROLE = "selection"
_SELECTED, _MARK = 1, 2
_STYLE: dict[str, Any] = {"colormap": label_colours({_SELECTED: "#ffee00a0", _MARK: "#ff0033"}), "opacity": 1.0}
_TABLE_LANE, _SELECTION_LANE, _EDIT_LANE = "object table", "object selection", "object edit"
_VISIBLE_WIDTH = 40  # screen pixels
_CLICK_REACH = 4  # screen pixels; a longer drag pans the view


@dataclass(frozen=True)
class Survey:
    """A table with the objects that its ids stand for."""

    outcome: Outcome
    objects: Array
    table: Columns

    @classmethod
    def of(cls, outcome: Outcome) -> "Survey":
        result = outcome.edited
        assert result is not None
        table = object_table(outcome.image, result, outcome.options.classes)
        return cls(outcome, result.objects, with_units(table, outcome.image))


class ObjectTools:
    """Ids always refer to `survey`, so an edit hits the chosen place even if a newer result has renumbered it."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self.survey: Survey | None = None
        self.selected: tuple[int, ...] = ()
        self.marks: tuple[Point, ...] = ()
        """The pixels that were clicked in the image, which a split parts."""
        self._layer: layers.Layer | None = None
        self._is_awaited = False
        controller.events.result.connect(self._result_changed)
        controller.events.paused.connect(self._measure)
        controller.events.document.connect(self._forget)
        controller.events.closing.connect(self._forget)

    @property
    def edits(self) -> Edits:
        document = self._controller.document
        return (document.edits if document else None) or Edits()

    @property
    def is_picking(self) -> bool:
        """Whether a click in the image selects, in place of painting."""
        return self._layer is not None and self._controller.viewer.layers.selection.active is self._layer

    @property
    def can_split(self) -> bool:
        return len(self.marks) > len(self.selected)

    def set_picking(self, picking: bool) -> None:
        with self._controller.reporting():
            if picking:
                self._show(self._picture(self._surveyed(), (), ()))
                self._controller.viewer.layers.selection.active = self._layer
                self._choose(self.selected, self.marks)
            elif self.is_picking and self._controller.document is not None:
                self._controller.document.take_brush()

    def select(self, ids: Iterable[int], go_to: int | None = None) -> None:
        """Highlight these objects, and bring the object `go_to` to the middle of the view."""
        self._choose(tuple(ids), (), go_to)

    def mark(self, point: Point) -> None:
        """Select the objects under this pixel and the earlier marks. A pixel with no object clears them all."""
        with self._controller.reporting():
            objects = self._surveyed().objects
            if all(0 <= at < length for at, length in zip(point, objects.shape, strict=True)) and objects[point]:
                self._select_at((*self.marks, point))
            else:
                self._select_at(())

    def delete(self) -> None:
        self._edit_selected(Edits.delete)

    def merge(self) -> None:
        self._edit_selected(Edits.merge)

    def split(self) -> None:
        with self._controller.reporting():
            if not self.can_split:
                raise InputError('A split needs two marks in one object; press "Pick in image" and click each part.')
            self._commit(self.edits.split(self.marks))

    def undo(self) -> None:
        self._commit(self.edits.undo())

    def _edit_selected(self, edit: Callable[[Edits, list[Point]], Edits]) -> None:
        with self._controller.reporting():
            objects, ids = self._surveyed().objects, self.selected
            self._controller.run(
                _EDIT_LANE, lambda _: anchors(objects, ids), lambda points: self._commit(edit(self.edits, points))
            )

    def _commit(self, edits: Edits) -> None:
        self._is_awaited = True  # the user is not painting, so the table need not wait for a pause
        self._controller.set_edits(edits)
        self.select(())

    def _surveyed(self) -> Survey:
        if self.survey is None:
            raise InputError("There are no objects yet; paint a stroke of background and one of object.")
        return self.survey

    def _result_changed(self) -> None:
        outcome = self._controller.outcome
        self._controller.runner.drop(_TABLE_LANE)
        if outcome is None or outcome.result is None:
            self._forget()
        elif self._is_awaited:
            self._is_awaited = False
            self._measure()

    def _measure(self) -> None:
        outcome = self._controller.outcome
        if outcome and outcome.result and not (self.survey and self.survey.outcome is outcome):
            self._controller.run(_TABLE_LANE, lambda _: Survey.of(outcome), self._receive, cancellable=False)

    def _receive(self, survey: Survey) -> None:
        self.survey = survey
        self._controller.runner.drop(_SELECTION_LANE)
        if self.selected:
            self._select_at(tuple(point for point in self.marks if survey.objects[point]))

    def _forget(self) -> None:
        self._controller.runner.drop(_TABLE_LANE, _SELECTION_LANE, _EDIT_LANE)
        self.survey, self.selected, self.marks = None, (), ()
        if self._layer is not None:
            self.set_picking(False)
            layer, self._layer = self._layer, None
            layer.mouse_drag_callbacks.remove(self._clicked)
            layer.data = np.zeros_like(layer.data)

    def _select_at(self, points: tuple[Point, ...]) -> None:
        objects = self._surveyed().objects
        self._choose(tuple(dict.fromkeys(int(objects[point]) for point in points)), tuple(dict.fromkeys(points)))

    def _choose(self, ids: tuple[int, ...], marks: tuple[Point, ...], go_to: int | None = None) -> None:
        if (survey := self.survey) is None:
            return
        self.selected, self.marks = ids, marks

        def receive(answer: tuple[Array, list[Point]]) -> None:
            picture, targets = answer
            self._show(picture)
            for point in targets:
                self._look_at(point, survey.table["pixels"][survey.table["id"] == go_to][0])

        def work(_: object) -> tuple[Array, list[Point]]:
            return self._picture(survey, ids, marks), anchors(survey.objects, [go_to]) if go_to else []

        self._controller.run(_SELECTION_LANE, work, receive)

    @staticmethod
    def _picture(survey: Survey, ids: tuple[int, ...], marks: tuple[Point, ...]) -> Array:
        picture = np.isin(survey.objects, ids).view(np.uint8)
        for *depth, y, x in marks:
            picture[tuple(depth)][max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2] = _MARK
        return picture

    def _show(self, picture: Array) -> None:
        assert self._controller.document is not None  # leaving an image drops the survey and its jobs
        self._layer = layer = self._controller.document.show(_ROLE, picture, **_STYLE)
        layer.visible = True
        if self._clicked not in layer.mouse_drag_callbacks:
            layer.mouse_drag_callbacks.append(self._clicked)

    def _look_at(self, point: Point, pixels: int) -> None:
        assert self._layer is not None
        look_at(self._controller.viewer, self._layer, point)
        camera = self._controller.viewer.scene.camera
        step = abs(self._layer.scale[-1]) / units_per_world(self._controller.viewer, self._layer)[-1]
        width = pixels ** (1 / len(point)) * step
        camera.zoom = max(camera.zoom, _VISIBLE_WIDTH / width)

    def _clicked(self, layer: layers.Layer, event: Any) -> Iterator[None]:
        start, position = np.array(event.pos), event.position
        yield
        while event.type == "mouse_move":
            yield
        if np.abs(event.pos - start).max() > _CLICK_REACH:
            return
        if self._controller.viewer.dims.ndisplay == 3:
            self._controller.say("A click in the 3D view has no depth; switch to the 2D view to pick.", failed=True)
        else:
            self.mark(tuple(round(at) for at in pixel_at(self._controller.viewer, layer, position)))
