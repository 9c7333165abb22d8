"""The "Proofread" tab: going through the objects, the tools, and finished images."""

from functools import partial
from pathlib import Path

from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QProgressBar, QWidget

from ...project._pairs import Layout
from .._localize.keys import NEXT_KEY, TOOL_KEYS, YES_KEY
from .._localize.proofreading import Tool
from ..controller import Controller
from .dialogs import ask_folder, confirm, folder_button
from .label_files import labels_button
from .parts import Choice, button, column, group, note, row, tooltip

_TOOLS: dict[Tool, tuple[str, str]] = {
    "accept": ("Click an object, or drag across several, to lock them as they are.", "Accept"),
    "delete": ("Click an object, or drag across several, to remove them.", "Delete"),
    "unlock": ("Click a locked object to give it back to the model.", "Unlock"),
    "cut": ("Drag a line right across an object to part it.", "Cut"),
    "merge": ("Drag across objects to make them one.", "Merge"),
    "draw": ("Drag once around an object to add it, or to replace a wrong outline.", "Draw"),
    "click": ("Click an object, or drag a box around it, to outline it. No strokes are needed.", "Click"),
}
_BRUSH = "Mend pixels with napari's brush, eraser, fill and polygon. It starts a new object; key 5 picks another."
_PENDING = "Click beside the outline to add a part. Click in it, or with Shift, to take one away."
_LESION = "Click a lesion, or drag a box to keep it from its neighbours. A click on the next one locks it."
_LAYOUTS: dict[Layout, str] = {"cellpose": "for Cellpose", "stardist": "for StarDist"}


class ProofreadPanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        tools = controller.proofreading
        self.next = button(
            f"Next doubtful object ({NEXT_KEY})",
            "Go to the likeliest mistake: an object that is not locked, or a place where one may be missing.",
            controller.review.next,
        )
        self.yes = button(f"Right ({YES_KEY})", "Lock the framed object, and go on.", controller.review.accept_and_next)
        self.question = note()
        self.reviewed = QProgressBar()
        self.reviewed.setToolTip(tooltip("An object that you accept or edit is locked, and tinted blue."))
        self.tools = {
            tool: button(f"{text} ({TOOL_KEYS[tool]})", help, partial(tools.take_tool, tool), checkable=True)
            for tool, (help, text) in _TOOLS.items()
        }
        self.brush = button("Brush", _BRUSH, tools.take_brush, checkable=True)
        clicking = controller.clicking
        self.lock = button(
            f"Lock ({YES_KEY})", "Lock the orange outline as an object. Enter does too.", clicking.accept
        )
        self.outline_by = Choice("What the Click tool outlines a lesion by.", clicking.set_threshold)
        self.discard = button("Discard", "Drop the orange outline. Key: Esc.", clicking.discard)
        self.undo = button("Undo", "Take back the last click, stroke or correction. Key: Ctrl+Z.", clicking.undo)
        self.redo = button("Redo", "Key: Ctrl+Shift+Z.", tools.redo)
        self.hint = note()
        self.learn = button(
            "Learn from corrections",
            "Train on what you have locked and deleted. Unlocked objects may then change. A stroke does this too.",
            tools.learn,
        )
        self.done = button(
            "Image done",
            "Lock every object and the background. The image then trains the model as a full mask.",
            lambda: tools.set_done(not tools.locks.done),
            checkable=True,
        )
        self.reset = button("Unlock all", "Take back every correction in this image. Undo restores them.", tools.reset)
        self.import_one = labels_button(
            "Import masks…",
            "Proofread another program's objects, or a DICOM SEG or RTSTRUCT, in place of the model's.",
            tools.import_masks,
        )
        self.import_all = folder_button(
            "Import folder…",
            "The same for every image of the project, from files named after them, such as a_cp_masks.png.",
            "Folder of masks",
            controller.images.import_masks,
        )
        self.layout_choice = Choice("Cellpose wants a.tif beside a_masks.tif, and StarDist two folders.")
        self.layout_choice.offer(_LAYOUTS, "cellpose", _LAYOUTS.__getitem__)
        self.export = button(
            "Export finished…",
            "Write each finished image with its labels, to train another program.",
            lambda: ask_folder(self, "Folder for the pairs, old or new", self._export, may_be_new=True),
        )

        buttons = list(self.tools.values())
        gestures = (
            row(*buttons[:3]),
            row(*buttons[3:6]),
            row(self.tools["click"], self.lock, self.discard),
            self.outline_by,
            row(self.brush, self.undo, self.redo),
        )
        layout = column(
            group("Review", row(self.next, self.yes, stretch=self.next), self.question, self.reviewed),
            group("Correct", *gestures, self.hint, self.learn),
            group("Finish", row(self.done, self.reset), row(self.export, self.layout_choice)),
            group("Start from other masks", row(self.import_one, self.import_all)),
        )
        layout.addStretch()
        self.setLayout(layout)

    def refresh(self) -> None:
        tools = self._controller.proofreading
        entry = self._controller.entry
        self.setEnabled(entry is not None)
        locked, count = self._controller.review.progress
        self.reviewed.setRange(0, max(count, 1))
        self.reviewed.setValue(locked)
        self.reviewed.setFormat(f"{locked:,} of {count:,} reviewed")
        self.question.setText(self._controller.review.question)
        is_pending = self._controller.clicking.is_pending
        self.yes.setEnabled(self._controller.review.stop is not None and not is_pending)
        self.lock.setEnabled(is_pending)
        self.discard.setEnabled(is_pending)
        for tool, widget in self.tools.items():
            widget.setChecked(tool == tools.tool)
        self.brush.setChecked(tools.is_brushing)
        hint = _BRUSH if tools.is_brushing else _TOOLS[tools.tool][0] if tools.tool else ""
        hint = _PENDING if is_pending and tools.tool else hint
        clicking = self._controller.clicking
        hint = _LESION if clicking.threshold and tools.tool == "click" else hint
        methods = [*clicking.thresholds, None]
        self.outline_by.offer(methods, clicking.threshold, lambda own: f"Click outlines by {own or 'the model'}")
        self.outline_by.setVisible(bool(clicking.thresholds))
        self.hint.setText(f"{hint} Hold Space to move the view." if hint else "Choose a tool, or press its key.")
        self.undo.setEnabled(is_pending or (entry is not None and entry.history.can_undo))
        self.redo.setEnabled(entry is not None and entry.history.can_redo)
        self.learn.setEnabled(entry is not None and entry.corrections.lesson is not None)
        self.done.setChecked(tools.locks.done)
        self.reset.setEnabled(entry is not None and entry.corrections.has_work)

    def hideEvent(self, event: QHideEvent | None) -> None:
        """The other tabs measure, export and save only what is locked."""
        if event is not None and not event.spontaneous():  # as it is when the window is minimized
            self._controller.jobs.soon(self._controller.clicking.accept)

    def _export(self, folder: Path) -> None:
        export = partial(self._controller.images.export_finished, folder, self.layout_choice.value)
        question = f"{folder} has files under the same names. Replace them? This cannot be undone."
        export(on_clash=partial(confirm, self, "Replace files", question, partial(export, overwrite=True)))
