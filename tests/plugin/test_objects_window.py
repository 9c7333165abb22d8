"""The Objects tab in a real window, driven by mouse events."""

import json

import napari
import numpy as np
import pytest
from plugin.test_window import show  # noqa: F401
from plugin.window import LEFT
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit, QListWidget

from napari_superpixel_crf.io.exports import EXPORTS
from napari_superpixel_crf.objects.edits import anchors
from napari_superpixel_crf.plugin._qt.tables import ObjectsTable
from napari_superpixel_crf.samples import immunohistochemistry


def click_row(table, row, modifier=Qt.KeyboardModifier.NoModifier):
    QTest.mouseClick(table.viewport(), LEFT, modifier, table.visualRect(table.model().index(row, 0)).center())


def highlighted(table):
    return {int(index.data()) for index in table.selectionModel().selectedRows()}


def test_sort_go_to_edit_and_export(show, sample, tmp_path):  # noqa: F811
    viewer = napari.Viewer()
    image = viewer.add_image(sample.image.data[..., 0], name="X", scale=(0.5, 0.5), units="um")
    window = show(viewer)
    panel, strokes = window.dock.objects, viewer.layers["X strokes"]
    table, rows = panel.table, panel.table.rows
    window.dock.tabs.setCurrentIndex([window.dock.tabs.tabText(i) for i in range(9)].index("Objects"))
    strokes.data = sample.strokes.copy()
    window.settle()
    window.dock.controller.set_learning(False)  # or each edit would teach, and change other objects
    window.settle()
    assert window.dock.tabs.currentWidget().verticalScrollBar().maximum() == 0
    objects, count = viewer.layers["X objects"].data, rows.rowCount()

    area = [rows.headerData(i, Qt.Orientation.Horizontal) for i in range(rows.columnCount())].index("area (µm²)")
    table.sortByColumn(area, Qt.SortOrder.DescendingOrder)
    click_row(table, 0)
    window.settle()
    largest = objects == int(rows.index(0, 0).data())
    assert float(rows.index(0, area).data()) == largest.sum() / 4 == np.bincount(objects.ravel())[1:].max() / 4
    assert largest[tuple(np.round(image.world_to_data(viewer.scene.camera.center[1:])).astype(int))]
    assert np.array_equal(viewer.layers["X selection"].data, largest)
    assert viewer.layers.selection.active is strokes and strokes.mode == "paint"

    click_row(table, 1, Qt.KeyboardModifier.ControlModifier)
    window.settle()
    window.click(panel.merge)
    assert rows.rowCount() == count - 1
    window.click(panel.undo)

    window.click(panel.pick)
    ((y, x),) = anchors(largest.astype(int), [1])
    for point in ((y, x - 3), (y, x + 3)):
        window.drag(image, point, point)
    assert highlighted(table) == {objects[y, x]}
    window.click(panel.split)
    assert rows.rowCount() == count + 1 and len(highlighted(table)) == 0
    window.drag(image, (y, x + 3), (y, x + 3))
    window.click(panel.delete)
    assert viewer.layers["X mask"].data[y, [x - 3, x + 3]].tolist() == [1, 0]
    window.click(panel.pick)
    assert viewer.layers.selection.active is strokes and (strokes.data == sample.strokes)[strokes.data > 0].all()

    panel.export.kind.setCurrentIndex(list(EXPORTS).index("geojson"))
    window.choose_file(panel.export.button, tmp_path / "out")
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert [int(feature["properties"]["name"]) for feature in features] == sorted(rows.ids)


def test_filter_name_and_ring_stained_nuclei(show):  # noqa: F811
    sample = immunohistochemistry()
    viewer = napari.Viewer()
    viewer.add_image(sample.image.data, name="X", scale=(0.5, 0.5), units="um")
    window = show(viewer)
    panel = window.dock.objects
    tools = window.dock.controller.objects
    window.dock.tabs.show_panel(panel)
    viewer.layers["X strokes"].data = sample.strokes.copy()
    window.settle()
    areas = tools.measured.table["area (µm²)"]

    page = panel.filter
    for index in (*range(page.column.count()), page.column.findText("area (µm²)")):
        page.column.setCurrentIndex(index)
        page.column.activated.emit(index)
        page.histogram.repaint()
    assert page.column.currentText() == "area (µm²)"
    QTest.mousePress(page.histogram, LEFT, pos=QPoint(6, 20))
    QTest.mouseMove(page.histogram, end := QPoint(round(page.histogram.x_of(25)), 20))
    QTest.mouseRelease(page.histogram, LEFT, pos=end)
    window.settle()
    low = float(page.low.text())
    assert low == pytest.approx(25, abs=2) and panel.table.rows.rowCount() == (areas >= low).sum() < len(areas)
    for typed, is_refused in (("many", True), ("1", True), ("90", False)):
        page.high.selectAll()
        QTest.keyClicks(page.high, typed + "\r")
        window.settle()
        assert window.dock.controller.failed == is_refused
    assert panel.table.rows.rowCount() == ((areas >= low) & (areas <= 90)).sum()

    page = panel.kinds
    panel.pages.setCurrentWidget(page)
    panel.table.sortByColumn(list(panel.table.rows.columns).index("mean_dab (OD)"), Qt.SortOrder.DescendingOrder)
    for kind, rows in (("<b>positive", [10, 30, 50]), ("negative", [-10, -30, -50])):
        tools.select(panel.table.rows.ids[rows].tolist())
        page.name.setText(kind)
        window.settle()
        window.click(page.give)
    count, share = tools.measured.kinds["<b>positive"]
    assert page.kinds.item(0).text() == f"<b>positive: {count} ({100 * share:.1f} %), 3 named" and 0.3 < share < 0.7
    table = tools.measured.table
    is_positive = table["kind"] == "<b>positive"
    assert np.quantile(table["mean_dab (OD)"][is_positive], 0.1) > np.quantile(
        table["mean_dab (OD)"][~is_positive], 0.9
    )
    rims, objects = viewer.layers["X kinds"].data > 0, tools.measured.objects
    assert np.array_equal(np.unique(objects[rims]), table["id"]) and rims.sum() < 0.6 * np.count_nonzero(objects)
    assert viewer.layers["X mask"].opacity == 0 and not window.dock.tint.isChecked()
    viewer.reset_view()

    panel.pages.setCurrentWidget(panel.around)
    panel.around.ring.setValue(1.5)
    window.settle()
    assert viewer.layers["X mask"].opacity > 0 and window.dock.tint.isChecked()
    assert panel.around.ring.text().endswith("µm") and "ring_mean_dab (OD)" in panel.table.rows.columns

    assert window.dock.tabs.currentWidget().verticalScrollBar().maximum() == 0 and panel.sizeHint().width() <= 310
    for kind in (QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit, QListWidget):
        controls = (
            own for own in panel.findChildren(kind) if own.parent() in (panel, panel.filter, page, panel.around)
        )
        assert all(control.toolTip() for control in controls)


@pytest.mark.parametrize("order", [Qt.SortOrder.AscendingOrder, Qt.SortOrder.DescendingOrder])
def test_a_long_table_keeps_ids_and_selection_through_sorting(screen, order):
    sizes, calls = np.random.default_rng(0).permutation(20_000), []
    table = ObjectsTable(lambda *call: calls.append(call))
    table.follow({"id": np.arange(20_000) * 2 + 1, "size": sizes}, [3, 5, 39_999])
    table.sortByColumn(1, order)
    assert highlighted(table) == {3, 5, 39_999} and not calls
    first = sizes.argmin() if order == Qt.SortOrder.AscendingOrder else sizes.argmax()
    table.selectRow(0)
    assert calls == [([first * 2 + 1], first * 2 + 1)]
    table.selectAll()
    assert sorted(calls[-1][0]) == list(range(1, 40_000, 2))
    table.follow({}, [])
    assert table.rows.rowCount() == 0 and len(calls) == 2


def test_a_second_kind_of_the_same_length_is_not_cut_short(screen):
    table = ObjectsTable(lambda *call: None)
    table.follow({"id": np.arange(500), "kind": np.array(["llllllll"] * 500)}, [])
    table.follow({"id": np.arange(500), "kind": np.array(["llllllll"] * 499 + ["WWWWWWWW"])}, [])
    assert table.columnWidth(1) > table.fontMetrics().horizontalAdvance("WWWWWWWW")
