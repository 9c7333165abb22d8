"""The Objects tab in a real window, driven by mouse events."""

import json

import napari
import numpy as np
import pytest
from plugin.test_window import show  # noqa: F401
from plugin.window import LEFT
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_superpixel_crf.io.exports import EXPORTS
from napari_superpixel_crf.objects.edits import anchors
from napari_superpixel_crf.plugin._qt.tables import ObjectsTable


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
    assert viewer.layers.selection.active is strokes and np.array_equal(strokes.data, sample.strokes)

    panel.export.kind.setCurrentIndex(list(EXPORTS).index("geojson"))
    window.choose_file(panel.export.button, tmp_path / "out")
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert [int(feature["properties"]["name"]) for feature in features] == sorted(rows.ids)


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
