"""The "Objects" tab: the table, the edits, the assay and the exports."""

from functools import partial

from qtpy.QtWidgets import QSizePolicy, QTabWidget, QWidget

from ...io._grids import Grid
from ...io.exports import DICOM_KINDS, EXPORTS
from ..controller import Controller
from .assay_pages import AroundPage, FilterPage, KindsPage
from .dialogs import ask_new_file
from .exports import ExportChoice, file_filter
from .parts import Choice, button, column, note, row, tooltip, warn
from .tables import ObjectsTable

_GRIDS: dict[Grid | None, str] = {None: "On the CT's grid", "pet": "On the PET's grid"}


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
    """The DICOM kinds show only for a DICOM scan, and the grid only for a study that has two."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.kind = ExportChoice(EXPORTS, "table")
        self.kind.currentIndexChanged.connect(lambda: controller.jobs.changed.emit())
        self.grid = Choice("The series on whose voxels the file lies.")
        self.grid.offer(_GRIDS, None, _GRIDS.__getitem__)
        self.button = button(
            "Export…",
            "Write the chosen file, with your edits.",
            lambda: ask_to_export(self, controller, self.kind.value, self.grid.value if self._has_grids else None),
        )
        self.identifiers = note()
        self.identifiers.setText("SEG and RTSTRUCT carry the patient's and study's identifiers. No other export does.")
        warn(self.identifiers)
        self.setLayout(column(row(self.kind, self.button, stretch=self.kind), self.grid, self.identifiers))

    @property
    def _has_grids(self) -> bool:
        grid = self._controller.outcome.image.geometry if self._controller.outcome else None
        kind = self.kind.value
        return bool(grid and grid.fused) and kind != "table" and self._controller.can_export(kind, "pet")

    def refresh(self) -> None:
        controller = self._controller
        self.button.setEnabled(controller.loop.has_objects)
        if controller.outcome is not None:  # or each new reading of the image would take the choice away
            kinds = {kind: own for kind, own in EXPORTS.items() if controller.can_export(kind)}
            if len(kinds) != self.kind.count():
                self.kind.offer_exports(kinds, self.kind.value if self.kind.value in kinds else "table")
        self.grid.setVisible(self._has_grids)
        self.identifiers.setVisible(self.kind.value in DICOM_KINDS)


def ask_to_export(parent: QWidget, controller: Controller, kind: str, grid: Grid | None = None) -> None:
    write = partial(controller.export, kind, grid=grid)
    ask_new_file(parent, controller.export_name(kind, grid), file_filter(EXPORTS[kind]), write)
