"""Sortable tables over arrays. Qt asks only for the cells in view, so the number of rows costs nothing."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QItemSelection, QItemSelectionModel, Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from ...image import Array
from ...io._tables import Table
from ...objects.measure import Columns
from .parts import tooltip

_LESION_TITLES = {
    "id": "id",
    "suv_max (SUV)": "SUVmax",
    "suv_peak (SUV)": "SUVpeak",
    "suv_mean (SUV)": "SUVmean",
    "volume (mL)": "mL",
    "tlg (g)": "TLG (g)",
}


class ColumnsModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.columns: Columns = {}
        self.ids: Array = np.zeros(0, int)
        """Each row's object."""
        self._names: list[str] = []
        self._rows: Array = np.zeros(0, int)
        self._sorting = 0, Qt.SortOrder.AscendingOrder

    def show(self, columns: Columns) -> None:
        self.beginResetModel()
        self.columns = columns
        self._names = list(columns)
        column, order = self._sorting
        values = columns[self._names[column if column < len(columns) else 0]] if columns else np.zeros(0)
        self._rows = np.argsort(values, kind="stable")[:: 1 if order == Qt.SortOrder.AscendingOrder else -1]
        self.ids = columns.get("id", self._rows)[self._rows]
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._sorting = column, order
        self.show(self.columns)

    def rowCount(self, parent: Any = None) -> int:
        return len(self._rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self._names)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        is_name = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self._names[section] if is_name and section < len(self._names) else None

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = self.columns[self._names[index.column()]][self._rows[index.row()]].item()
        if isinstance(value, float):
            return "" if np.isnan(value) else f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
        return str(value)


class TableView(QTableView):
    def __init__(self, help: str) -> None:
        super().__init__()
        self._table: Table | None = None
        self.setToolTip(tooltip(help))
        self.rows = ColumnsModel()
        self.setModel(self.rows)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setWordWrap(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        top = self.horizontalHeader()
        side = self.verticalHeader()
        assert top is not None and side is not None
        top.setHighlightSections(False)  # or each repaint would ask every row whether it is selected
        top.setResizeContentsPrecision(30)  # rows; with 0, a hidden table would measure all of them
        side.hide()
        side.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        side.setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)

    def show_table(self, table: Table | None) -> None:
        if table is not self._table:
            self._table = table
            old = self.rows.columns
            self.rows.show(new := self._columns(table or {}))
            self._keep_sorting(list(old), list(new))
            self._fit_columns(is_new_layout=_layout(old) != _layout(new))

    def _keep_sorting(self, old: list[str], new: list[str]) -> None:
        """By the same column, if another has come or gone before it."""
        top = self.horizontalHeader()
        assert top is not None
        place = top.sortIndicatorSection()
        if place < len(old) and old[place] in new and new.index(old[place]) != place:
            self.sortByColumn(new.index(old[place]), top.sortIndicatorOrder())

    def _columns(self, table: Table) -> Columns:
        """A column of numbers with None in it becomes floats, whose NaN shows as an empty cell."""
        columns = {name: np.asarray(values) for name, values in table.items()}
        return {name: own.astype(float) if own.dtype == object else own for name, own in columns.items()}

    def _fit_columns(self, is_new_layout: bool) -> None:
        self.resizeColumnsToContents()


def _layout(columns: Columns) -> list[tuple[str, object]]:
    """A column of text has the length of its longest entry in its type."""
    return [(name, values.dtype) for name, values in columns.items()]


class PredictionsView(TableView):
    """Shows the predicted class's own probability right after it, and in view however long the names are."""

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._fit_columns(is_new_layout=False)

    def _columns(self, table: Table) -> Columns:
        columns = super()._columns(table)
        if "predicted" not in columns:
            return columns
        own = np.array([columns[f"p({name})"][row] for row, name in enumerate(columns["predicted"])])
        return {"image": columns["image"], "predicted": columns["predicted"], "p": own.round(3)} | columns

    def _fit_columns(self, is_new_layout: bool) -> None:
        self.resizeColumnsToContents()
        if "predicted" in self.rows.columns and (viewport := self.viewport()):
            room = viewport.width() - self.columnWidth(2)
            self.setColumnWidth(1, min(self.columnWidth(1), room // 2))
            self.setColumnWidth(0, min(self.columnWidth(0), room - self.columnWidth(1)))


class ObjectsTable(TableView):
    """Calls `chosen` with the ids that the user selects, and with the one just added if there is only one."""

    def __init__(self, chosen: Callable[[list[int], int | None], None]) -> None:
        self._chosen = chosen
        self._ids: tuple[int, ...] = ()
        self._is_following = False
        super().__init__("One row for each object. Click a row to go to it, or a heading to sort.")
        self.rows.modelReset.connect(self._highlight)

    def follow(self, table: Table | None, ids: Sequence[int]) -> None:
        """Show this table and selection, without calling back."""
        is_new_selection = tuple(ids) != self._ids
        self._ids = tuple(ids)
        if table is not self._table:
            self.show_table(table)
        elif is_new_selection:
            self._highlight()

    def _columns(self, table: Table) -> Columns:
        """A lesion's uptake comes first, under headings that are short enough for the dock."""
        columns = super()._columns(table)
        if not _LESION_TITLES.keys() <= columns.keys():
            return columns
        return {title: columns.pop(name) for name, title in _LESION_TITLES.items()} | columns

    def _fit_columns(self, is_new_layout: bool) -> None:
        if is_new_layout:  # not at each stroke
            self.resizeColumnsToContents()
        if (
            "SUVmax" in self.rows.columns
        ):  # Qt keeps room for an arrow in every heading, which would push mL out of view
            for place, title in list(enumerate(_LESION_TITLES.values()))[1:]:
                heading = self.fontMetrics().horizontalAdvance(f" {title}  ")
                self.setColumnWidth(place, max(heading, self.sizeHintForColumn(place)))
        for place, values in enumerate(self.rows.columns.values()):
            if values.dtype.kind == "U":  # a class or kind may be new, or lie beyond the rows that Qt measures
                widths = [self.fontMetrics().horizontalAdvance(f" {text}  ") for text in set(values.tolist())]
                self.setColumnWidth(place, max([self.columnWidth(place), *widths]))

    def selectionChanged(self, selected: QItemSelection, deselected: QItemSelection) -> None:
        super().selectionChanged(selected, deselected)
        if not self._is_following and (selected.count() or deselected.count()):
            model = self.selectionModel()
            assert model is not None
            ids = self._ids_in(model.selection())
            added = self._ids_in(selected)
            self._ids = tuple(ids)
            self._chosen(ids, added[0] if len(added) == 1 else None)

    def _ids_in(self, selection: QItemSelection) -> list[int]:
        spans = (selection[index] for index in range(selection.count()))
        return list(
            dict.fromkeys(id for span in spans for id in self.rows.ids[span.top() : span.bottom() + 1].tolist())
        )

    def _highlight(self) -> None:
        model = self.selectionModel()
        selection = QItemSelection()
        assert model is not None
        runs = np.flatnonzero(np.diff(np.isin(self.rows.ids, self._ids), prepend=False, append=False)).reshape(-1, 2)
        for start, stop in runs.tolist():
            selection.select(self.rows.index(start, 0), self.rows.index(stop - 1, self.rows.columnCount() - 1))
        self._is_following = True
        model.select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        self._is_following = False
        if len(self._ids) == 1 and len(runs):
            self.scrollTo(self.rows.index(int(runs[0, 0]), max(self.columnAt(0), 0)))
