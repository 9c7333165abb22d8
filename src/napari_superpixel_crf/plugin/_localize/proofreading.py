"""Proofreading in the viewer: the tools, edits to the objects layer, and undo. An edit shows before the model runs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from napari import layers
from psygnal import Signal

from ...errors import InputError
from ...image import Array, Box
from ...labels import object_values
from ...objects._runs import paint_runs
from ...objects.edits import Edits, Point
from ...objects.locks import Locks
from ...objects.proofreading import Proofreader
from ...regions.drawing import shape_pixels
from .._jobs import command
from .._painting.open_entry import OpenEntry
from .._results import label_colours, set_visible
from .._view import pixel_at, write_pixels
from .analysis import Outcome
from .label_files import AskStructures, imported_from, read_for_frame
from .live import LiveLoop

Tool = Literal["accept", "delete", "cut", "merge", "draw", "unlock", "click"]
LOCKED = "locked"
"""The role of the layer that tints the locked objects. A drag, a stop's frame and a pending outline show in it too."""
_IS_LOCKED = 1
_TRAIL = 2
_FRAME = 3
_PENDING = 4
_INSIDE = 5
_GESTURES = {_TRAIL: "#ff0033", _FRAME: "#ffee00", _PENDING: "#ff9d00a0", _INSIDE: "#00e050"}
_COLOURS = label_colours({_IS_LOCKED: "#0a6cffa0", **_GESTURES})
GESTURE_COLOURS = label_colours({_IS_LOCKED: "transparent", **_GESTURES})
_TREMOR = 5  # screen pixels, by which the mouse may move in a click
_FINE_BRUSH = 3  # pixels
_MOST_PATCHED = 200_000  # pixels; beyond that napari is quicker with a whole new array


class Proofreading:
    """Each command is one step of the image's history."""

    clicked = Signal(list, bool)
    """The path of a gesture with the Click tool, and whether it takes away."""
    moving_on = Signal()
    """Before the user turns to something else than a pending outline."""
    tool_taken = Signal()

    def __init__(self, loop: LiveLoop) -> None:
        self._loop = loop
        self.jobs = loop.jobs
        self._viewer = loop.viewer
        self._tool: Tool = "accept"
        self._reader: Proofreader | None = None
        self._frame: Box | None = None
        self._drawn: int | None = None
        self._gestures: list[tuple[Tool, list[Array], bool]] = []
        self._pending: list[tuple[Array | Box, int]] = []
        loop.events.result.connect(self._result_changed)
        loop.events.entry.connect(self._forget)
        loop.events.objects_painted.connect(self._take_painted)
        loop.workspace.on_drag(self._dragged)

    @property
    def locks(self) -> Locks:
        return self._loop.entry.corrections.locks if self._loop.entry else Locks()

    @property
    def tool(self) -> Tool | None:
        """What the mouse would do, if it holds one of the tools."""
        return self._tool if self._active_role() == LOCKED and self._layer(LOCKED).mode == "paint" else None

    @property
    def is_brushing(self) -> bool:
        """Whether napari's own tools act on the objects."""
        return self._active_role() == "objects"

    @command
    def take_tool(self, tool: Tool) -> None:
        if tool != "click":
            self.moving_on.emit()
        self._tool = tool
        self._drawn = None
        layer = self._take_layer(LOCKED)
        layer.selected_label = _TRAIL
        layer.brush_size = 1
        self.tool_taken.emit()

    @command
    def take_brush(self) -> None:
        """Paint a new object with napari's brush. Its picker chooses another to mend."""
        self.moving_on.emit()
        number = self._proofreader().new_id()
        layer = self._take_layer("objects")
        layer.selected_label = number
        layer.brush_size = min(layer.brush_size, _FINE_BRUSH)

    @command
    def use(self, tool: Tool, path: Sequence[Sequence[float] | Array], shift: bool = False) -> None:
        """Do what a click or a drag along these pixels of the frame does, with or without the Shift key."""
        if tool == "click":
            self.clicked.emit(list(path), shift)
            return
        reader = self._proofreader()
        points = np.rint(np.array([*path, path[-1]]))
        line = shape_pixels(reader.objects.shape, "path", points, 1)
        ids = np.setdiff1d(reader.objects[line], [0]).tolist()
        if tool == "cut":
            self._edit(lambda reader: reader.cut(line))
        elif tool == "draw":
            self._draw(reader, np.array(path, float), points)
        else:
            self._edit(lambda reader: getattr(reader, tool)(ids))

    @command
    def accept(self, ids: Iterable[int]) -> None:
        self._edit(lambda reader: reader.accept(ids))

    @command
    def delete(self, ids: Iterable[int]) -> None:
        self._edit(lambda reader: reader.delete(ids))

    @command
    def merge(self, ids: Iterable[int]) -> None:
        self._edit(lambda reader: reader.merge(ids))

    @command
    def split(self, points: Sequence[Point]) -> None:
        self._edit(lambda reader: reader.split(points))

    @command
    def unlock(self, ids: Iterable[int]) -> None:
        self._edit(lambda reader: reader.unlock(ids))

    @command
    def reset(self) -> None:
        """Take back every correction of this frame, so that the model's own objects show."""
        self._loop.paintable().lock(Locks(), (), Edits())
        self._changed()

    @command
    def set_done(self, done: bool) -> None:
        """Lock the whole frame as it is on show, or let the model add objects again."""
        self.moving_on.emit()
        if done and self._loop.options.within:
            raise InputError('That would teach the other objects as background; set "Only within" to Everywhere first.')
        self._edit(Proofreader.finish if done else Proofreader.reopen)

    @command
    def learn(self) -> None:
        """Train on the corrections so far. Unlocked objects may change."""
        self._loop.paintable().learn()
        self._changed()

    @command
    def import_masks(self, path: Path, rois: Sequence[str] = (), ask: AskStructures | None = None) -> None:
        """Proofread the objects of this label file in place of the model's. Locked objects stay."""
        entry = self._loop.paintable()

        def receive(new: Locks) -> None:
            self._commit(entry, entry.with_imported(new, path.name))

        read_for_frame(self._loop, "import", path, rois, ask, partial(imported_from, path), receive)

    @command
    def undo(self) -> None:
        """Take back the last stroke or correction in this image."""
        self._loop.paintable().undo()
        self._changed()

    @command
    def redo(self) -> None:
        self._loop.paintable().redo()
        self._changed()

    def show_frame(self, box: Box | None) -> None:
        """Draw a frame around a part of one slice, or none."""
        self._frame = box
        self._show_locks()

    def show_pending(self, where: Array | None, inside: Sequence[Point], outside: Sequence[Point]) -> None:
        """Draw the flat indices of an outline that is not locked yet, and the clicks that made it."""
        self._pending = [] if where is None else [(where, _PENDING)]
        for points, value in ((inside, _INSIDE), (outside, _TRAIL)):
            for *depth, y, x in points:
                dot = (*(slice(z, z + 1) for z in depth), *(slice(max(at - 1, 0), at + 2) for at in (y, x)))
                self._pending.append((dot, value))
        self._show_locks(at_once=bool(self._pending))

    def add(self, pixels: tuple[Array, ...], over: int | None = None) -> None:
        """Lock these pixels as an object, as if they had been drawn."""
        self._edit(lambda reader: reader.draw(pixels, over=over))

    def objects(self) -> Array:
        """Those on show, with every edit so far."""
        return self._proofreader().objects

    def _draw(self, reader: Proofreader, path: Array, points: Array) -> None:
        if len(np.unique(points, axis=0)) < 3:
            raise InputError("A new object needs an outline; drag once around it.")
        pixels = shape_pixels(reader.objects.shape, "polygon", np.column_stack([points[:-1, :-2], path[:, -2:]]), 1)
        # In a volume, an outline next to the one before continues that object.
        number = None
        if reader.objects.ndim == 3 and self._drawn is not None:
            beside = np.clip(pixels[0] + [[-1], [1]], 0, len(reader.objects) - 1)
            number = self._drawn if (reader.objects[beside, pixels[1], pixels[2]] == self._drawn).any() else None
        self._edit(lambda reader: setattr(self, "_drawn", reader.draw(pixels, number)))

    def _proofreader(self) -> Proofreader:
        entry = self._loop.paintable()
        locks = entry.corrections.locks
        if self._reader is None or self._reader.locks is not locks:
            if (outcome := self._loop.outcome) is None:
                raise InputError("The image is still being read; try again in a moment.")
            self._reader = proofreader_for(outcome, entry, object_values(self._loop.options.classes))
        brush = int(entry.strokes.selected_label)
        if brush in object_values(self._loop.options.classes):
            self._reader.default_class = brush
        return self._reader

    def _edit(self, change: Callable[[Proofreader], object]) -> None:
        reader = self._proofreader()
        entry = self._loop.chosen()
        before = reader.locks
        change(reader)
        if reader.locks is not before:
            if not entry.layers.is_shown("objects"):
                entry.show_result("objects", reader.objects)
            self.jobs.drop("objects")  # a hidden layer may still be due for the result before
            _patch(entry.layers["objects"], reader.objects)
            entry.shown_objects = reader.objects
            self._commit(entry, reader.locks)

    def _commit(self, entry: OpenEntry, locks: Locks) -> None:
        entry.lock(locks, object_values(self._loop.options.classes))
        self._changed()

    def _changed(self) -> None:
        self._show_locks()
        self._loop.input_changed()
        self._loop.events.edits.emit()

    @command
    def _take_painted(self) -> None:
        """Lock what napari's tools, or a script, have changed in the objects layer."""
        entry = self._loop.chosen()
        layer = entry.layers["objects"]
        painted = layer.data
        shown = entry.shown_objects
        if shown is None or painted.shape != shown.shape or np.array_equal(painted, shown):
            return
        try:
            if self.is_brushing and layer.mode in ("paint", "erase", "polygon"):
                self._spare_neighbours(layer, shown)
            self._edit(lambda reader: reader.repaint(np.where(painted != shown, painted, reader.objects)))
        except InputError:
            _patch(layer, shown)
            raise

    def _spare_neighbours(self, layer: layers.Labels, shown: Array) -> None:
        """Give locked objects their pixels back, except the one that the stroke mends."""
        where = np.flatnonzero(layer.data != shown)
        before = shown.take(where)
        mended = layer.selected_label
        if not layer.data.take(where).any() and mended not in before:  # an eraser that is at work on another object
            ids, shares = np.unique(before, return_counts=True)
            mended = ids[shares.argmax()]
        spared = np.isin(before, self.locks.ids) & (before != mended)
        if spared.any():
            write_pixels(layer, where[spared], before[spared])
            self.jobs.say("The stroke left a locked object as it was; unlock that first to paint over it.")

    def _result_changed(self) -> None:
        self._reader = None
        if self._loop.outcome is None:
            self._frame = None
            self._pending = []
        if self._loop.entry is not None:
            self.jobs.later(LOCKED, 0, self._show_locks)

    def _forget(self) -> None:
        self.jobs.drop(LOCKED)
        self._gestures.clear()
        self._reader = None
        self._frame = None

    def _show_locks(self, at_once: bool = False) -> None:
        """The layer is made when it is first needed."""
        entry = self._loop.entry
        if entry is None or "strokes" not in entry.layers or self._loop.is_dragging:
            return
        locks = entry.corrections.locks
        if not (at_once or locks.classes or self._frame or entry.layers.is_shown(LOCKED)):
            return
        picture = np.zeros(entry.marks().strokes.shape, np.uint8)
        paint_runs(picture, locks.objects, np.full(len(locks.objects), _IS_LOCKED))
        if self._frame:
            framed = picture[self._frame]
            framed[..., [0, -1], :] = framed[..., [0, -1]] = _FRAME
        for place, value in self._pending:
            (picture if isinstance(place, tuple) else picture.ravel())[place] = value
        make = partial(layers.Labels, picture, colormap=_COLOURS, opacity=0.8)
        _patch(entry.layers.place(LOCKED, picture.ndim, make), picture)

    def _take_layer(self, role: str) -> layers.Labels:
        """Show the objects in their own colours in place of the mask, and give the mouse to one of the layers."""
        entry = self._loop.paintable()
        self._show_locks(at_once=True)
        if not entry.layers.is_shown("objects"):
            entry.show_result("objects", self.objects())
        if entry.layers.is_shown("mask"):
            set_visible(entry.layers["mask"], False)
        for own in ("objects", LOCKED):
            set_visible(entry.layers[own], True)
        self._viewer.layers.selection.active = layer = entry.layers[role]
        layer.mode = "paint"
        return layer

    def _layer(self, role: str) -> layers.Labels:
        return self._loop.chosen().layers[role]

    def _active_role(self) -> str | None:
        entry = self._loop.entry
        active = self._viewer.layers.selection.active
        roles = (role for role in (LOCKED, "objects") if entry and active and entry.layers.get(role) is active)
        return next(roles, None)

    def _dragged(self, event: Any) -> Iterator[None]:
        """No new result may replace a layer while the mouse paints in it."""
        role = self._active_role()
        if role is None or self._layer(role).mode == "pan_zoom":
            return
        tool = self.tool if event.button == 1 else None
        layer = self._layer(role)
        path = [pixel_at(self._viewer, layer, event.position)]
        start = np.array(event.pos) if tool == "click" else None
        shift = tool == "click" and "Shift" in event.modifiers
        with self._loop.dragging():
            yield
            while event.type == "mouse_move":
                path.append(pixel_at(self._viewer, layer, event.position))
                yield
        if start is not None and np.abs(event.pos - start).max() < _TREMOR:
            del path[1:]
        if tool is not None:
            self._gestures.append((tool, path, shift))
        self.jobs.soon(self._finish_gestures)

    @command
    def _finish_gestures(self) -> None:
        if self._gestures and self._viewer.dims.ndisplay == 3:
            self._gestures.clear()
            self.jobs.say("A click in the 3D view has no depth; switch to the 2D view to proofread.", failed=True)
        while self._gestures:
            self.use(*self._gestures.pop(0))
        self._show_locks()  # which wipes the trail


def proofreader_for(outcome: Outcome, entry: OpenEntry, object_classes: Sequence[int]) -> Proofreader:
    """For an outcome's objects under the entry's present locks."""
    shown = outcome.with_marks(entry.marks()).shown  # after an undo, the new result may still be on its way
    classes = shown.classes if len(object_classes) > 1 else None
    return Proofreader(shown.objects, entry.corrections.locks, classes, outcome.image.spacing, object_classes[0])


def _patch(layer: layers.Labels, picture: Array) -> None:
    """Make the layer hold a picture. Only what differs is redrawn."""
    changed = np.flatnonzero(layer.data != picture) if layer.data.shape == picture.shape else None
    if changed is None or len(changed) > _MOST_PATCHED:
        layer.data = picture.copy()
    elif len(changed):
        write_pixels(layer, changed, picture.take(changed))
