"""The "Objects" tab: the table, the edits and the exports."""

from qtpy.QtWidgets import QLabel, QVBoxLayout, QWidget

from ...objects.measure import Columns
from ..controller import Controller
from ..objects import ObjectTools
from .files import ExportRow
from .objects_table import ObjectsTable
from .parts import button, row

_NO_ROWS: Columns = {}
_TABLE_HEIGHT = 380


class ObjectsPanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.tools = tools = ObjectTools(controller)
        self.summary = QLabel()
        self.table = ObjectsTable(tools.select)
        self.table.setMinimumHeight(_TABLE_HEIGHT)
        self.pick = button(
            "Pick in image",
            "Put the brush down, and click objects to select them. A click on the background starts again.",
            lambda: tools.set_picking(not tools.is_picking),
        )
        self.pick.setCheckable(True)
        self.undo = button("Undo edit", "Take back the last delete, merge or split in this image.", tools.undo)
        self.delete = button("Delete", "Remove the selected objects. They stay removed as you paint on.", tools.delete)
        self.merge = button("Merge", "Make one object of the selected ones.", tools.merge)
        self.split = button("Split", "Divide an object. First pick in the image, once in each part.", tools.split)
        self.export = ExportRow(controller)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.summary)
        layout.addWidget(self.table, stretch=1)
        layout.addLayout(row(self.pick, self.undo))
        layout.addLayout(row(self.delete, self.merge, self.split))
        layout.addWidget(self.export)

    def refresh(self) -> None:
        tools = self.tools
        self.table.follow(_NO_ROWS if tools.survey is None else tools.survey.table, tools.selected)
        objects, edits = self.table.rows.rowCount(), len(tools.edits)
        self.summary.setText(
            "The table fills when there is a mask."
            if tools.survey is None
            else f"{objects:,} object{'s' * (objects != 1)}, {len(tools.selected):,} selected, "
            f"{edits:,} edit{'s' * (edits != 1)}"
        )
        self.pick.setEnabled(tools.survey is not None)
        self.pick.setChecked(tools.is_picking)
        self.undo.setEnabled(edits > 0)
        self.delete.setEnabled(len(tools.selected) > 0)
        self.merge.setEnabled(len(tools.selected) > 1)
        self.split.setEnabled(tools.can_split)
        self.export.refresh()
