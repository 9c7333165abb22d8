"""Pieces that the panels of the SPCM and Lesions docks share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QFileDialog, QPushButton, QTableView, QWidget

from ...image import Array
from ...io._tables import Table
from ..scheduler import Scheduler
from ..spcm.controller import SpcmController
from .files import FileChooser
from .objects_table import ColumnsModel
from .parts import button, tooltip


class CommandPanel(QWidget):
    """Makes buttons whose bad input becomes the message."""

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__()
        self._scheduler = scheduler

    def attempt(self, command: Callable[..., object], *arguments: object) -> None:
        with self._scheduler.reporting():
            command(*arguments)

    def command(self, text: str, help: str, command: Callable[[], object]) -> QPushButton:
        return button(text, help, lambda: self.attempt(command))

    def opener(self, text: str, help: str, kinds: str, command: Callable[[Path], object]) -> QPushButton:
        return button(text, help, lambda: FileChooser(self).open(kinds, lambda path: self.attempt(command, path)))

    def saver(self, text: str, help: str, name: str, kinds: str, command: Callable[[Path], object]) -> QPushButton:
        return button(text, help, lambda: FileChooser(self).save(name, kinds, lambda path: self.attempt(command, path)))


class Panel(CommandPanel):
    def __init__(self, controller: SpcmController) -> None:
        super().__init__(controller)
        self.controller = controller


class FolderChooser(FileChooser):
    def choose(self, action: Callable[[Path], object]) -> None:
        self._dialog("", QFileDialog.FileMode.Directory, action).open()


class TableView(QTableView):
    def __init__(self, help: str) -> None:
        super().__init__()
        self.setToolTip(tooltip(help))
        self.rows = ColumnsModel()
        self.setModel(self.rows)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        side, top = self.verticalHeader(), self.horizontalHeader()
        assert side is not None and top is not None
        side.hide()
        top.setResizeContentsPrecision(20)
        self._table: Table = {}

    def show_table(self, table: Table) -> None:
        if table is not self._table:
            self._table = table
            columns = self._columns(table)
            # A column of numbers with None in it becomes floats, whose NaN shows as an empty cell.
            self.rows.show({name: c.astype(float) if c.dtype == object else c for name, c in columns.items()})
            self._fit_columns()

    def _columns(self, table: Table) -> dict[str, Array]:
        return {name: np.asarray(values) for name, values in table.items()}

    def _fit_columns(self) -> None:
        self.resizeColumnsToContents()


class PredictionsView(TableView):
    """Shows the predicted class's own probability right after it, and in view however long the names are."""

    def __init__(self, help: str) -> None:
        super().__init__(help)
        self.setWordWrap(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def _columns(self, table: Table) -> dict[str, Array]:
        columns = super()._columns(table)
        if "predicted" not in columns:
            return columns
        own = np.array([columns[f"p({name})"][row] for row, name in enumerate(columns["predicted"])])
        return {"image": columns["image"], "predicted": columns["predicted"], "p": own.round(3)} | columns

    def _fit_columns(self) -> None:
        super()._fit_columns()
        if "predicted" in self.rows.columns and (viewport := self.viewport()):
            room = viewport.width() - self.columnWidth(2)
            self.setColumnWidth(1, min(self.columnWidth(1), room // 2))
            self.setColumnWidth(0, min(self.columnWidth(0), room - self.columnWidth(1)))


def choice(help: str) -> QComboBox:
    box = QComboBox()
    box.setToolTip(tooltip(help))
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


def offer(box: QComboBox, choices: list[str], index: int) -> None:
    if choices != [box.itemText(position) for position in range(box.count())]:
        box.clear()
        box.addItems(choices)
    box.setCurrentIndex(index)
