"""The "Objects" tab: the table, the edits, the assay and the exports."""

from functools import partial

from qtpy.QtWidgets import QSizePolicy, QTabWidget, QWidget

from ...io.exports import EXPORTS
from ..controller import Controller
from .assay_pages import AroundPage, FilterPage, KindsPage
from .dialogs import ask_new_file
from .exports import ExportChoice, file_filter
from .parts import button, column, note, row, tooltip
from .tables import ObjectsTable


class ObjectsPanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._tools = tools = controller.objects
        self.summary = note()
        self.totals = note()
        self.table = ObjectsTable(tools.select)
        self.pick = button(
            "Pick in image",
            "Put the brush down, and click objects to select them. A click on the background starts again.",
            lambda: tools.set_picking(not tools.is_picking),
            checkable=True,
        )
        self.accept = button("Accept", "Lock the selected objects as they are.", tools.accept)
        self.delete = button("Delete", "Remove the selected objects. They stay removed as you paint on.", tools.delete)
        self.merge = button("Merge", "Make one object of the selected ones.", tools.merge)
        self.split = button("Split", "Divide an object. First pick in the image, once in each part.", tools.split)
        self.undo = button("Undo", "Take back the last stroke or edit in this image.", controller.proofreading.undo)
        self.filter = FilterPage(controller)
        self.kinds = KindsPage(controller)
        self.around = AroundPage(controller)
        self.export = ExportRow(controller)

        self.pages = QTabWidget()
        self.pages.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        for page, title, help in (
            (self.filter, "Filter", "Leave out objects by any measurement."),
            (self.kinds, "Kinds", "Name a few objects, such as positive and negative, to sort all the others."),
            (self.around, "Around", "Measure a ring around each object, or link it to the object that holds it."),
        ):
            self.pages.setTabToolTip(self.pages.addTab(page, title), tooltip(help))
        edits = (row(self.pick, self.undo, stretch=self.pick), row(self.accept, self.delete, self.merge, self.split))
        self.setLayout(
            column(self.summary, self.totals, self.table, *edits, self.pages, self.export, stretch=self.table)
        )

    def refresh(self) -> None:
        tools = self._tools
        self.table.follow(None if tools.measured is None else tools.measured.table, tools.selected)
        objects = self.table.rows.rowCount()
        density = f". {tools.measured.outcome.density}".removesuffix(". ") if tools.measured else ""
        self.summary.setText(
            "The table fills when there is a mask."
            if tools.measured is None
            else f"{objects:,} object{'s' * (objects != 1)}, {len(tools.selected):,} selected{density}"
        )
        self.totals.setText(tools.measured.totals if tools.measured else "")
        self.totals.setVisible(bool(self.totals.text()))
        self.pick.setEnabled(tools.measured is not None)
        self.pick.setChecked(tools.is_picking)
        self.accept.setEnabled(len(tools.selected) > 0)
        self.delete.setEnabled(len(tools.selected) > 0)
        self.merge.setEnabled(len(tools.selected) > 1)
        self.split.setEnabled(tools.can_split)
        self.undo.setEnabled(tools.measured is not None)
        for part in (self.filter, self.kinds, self.around, self.export):
            part.refresh()


class ExportRow(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.kind = ExportChoice(EXPORTS, "table")
        self.button = button(
            "Export…",
            "Write the chosen file, with your edits.",
            lambda: ask_to_export(self, controller, self.kind.value),
        )
        self.setLayout(row(self.kind, self.button, stretch=self.kind))

    def refresh(self) -> None:
        self.button.setEnabled(self._controller.loop.has_objects)


def ask_to_export(parent: QWidget, controller: Controller, kind: str) -> None:
    ask_new_file(parent, controller.export_name(kind), file_filter(EXPORTS[kind]), partial(controller.export, kind))
