"""The "SPCM" dock in a real window."""

import gc

import napari
import numpy as np
from plugin.test_spcm import class_folders, texture
from plugin.test_window import show  # noqa: F401
from plugin.window import LEFT, PLUGIN
from qtpy.QtGui import QOpenGLContext
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QComboBox, QPushButton
from spcm.test_similarity import mosaic

from napari_superpixel_crf.plugin._spcm.classifying import NO_CLASS


def test_describe_click_a_cell_and_search(show, tmp_path):  # noqa: F811
    viewer = napari.Viewer()
    window = show(viewer)
    viewer.window.remove_dock_widget(window.frame)
    window.frame, window.dock = _, dock = viewer.window.add_plugin_dock_widget(PLUGIN, "SPCM")
    viewer.add_image(texture("coarse", 3), name="<b>X")
    window.settle()
    dock.describe.form.fields["size"].value = 8
    dock.describe.form.fields["n_classes"].value = 4
    window.click(dock.describe.describe)
    QTest.mouseClick(dock.describe.matrix, LEFT, pos=dock.describe.matrix.cell(0, 2).center().toPoint())
    window.settle()
    classes, pairs = (viewer.layers[f"<b>X {role}"].data for role in ("superpixel classes", "pairs"))
    assert set(np.unique(classes[pairs > 0])) == {1, 3}
    assert all(widget.toolTip() for kind in (QPushButton, QComboBox) for widget in dock.findChildren(kind))
    dock.describe.views.setCurrentIndex(1)
    window.choose_file(dock.inputs.folder, class_folders(tmp_path / "set"))
    dock.tabs.show_panel(dock.search)
    dock.searches.setCurrentWidget(dock.search)
    window.click(dock.search.search)
    assert dock.search.matches.rows.index(0, 1).data() == "coarse/3.tif"
    window.click(dock.evaluate.evaluate)
    scores = dock.evaluate.scores.rows
    cells = {scores.index(r, c).data() for r in range(scores.rowCount()) for c in range(scores.columnCount())}
    assert {"LBP", "held-out", ""} <= cells

    for theme in ("light", "dark"):
        viewer.theme = theme
        window.turn()
        assert dock.minimumSizeHint().width() <= 340
        assert dock.window().height() <= 740


def test_a_reopened_dock_classifies_the_image_on_show_and_can_be_read(show, tmp_path):  # noqa: F811
    viewer = napari.Viewer()
    window = show(viewer)

    def reopen():
        viewer.window.remove_dock_widget(window.frame)
        window.frame, window.dock = viewer.window.add_plugin_dock_widget(PLUGIN, "SPCM")
        window.settle()
        window.dock.tabs.show_panel(window.dock.classify)
        window.settle()
        return window.dock

    dock, folder, long_name = reopen(), class_folders(tmp_path / "set"), "fine, " + "and finer " * 5 + "still"
    (folder / "fine").rename(folder / long_name)
    window.choose_file(dock.inputs.folder, folder)
    window.click(dock.classify.train)
    viewer.add_image(texture("coarse", 3), name="old")
    dock = reopen()
    viewer.add_image(texture("fine", 1), name="new " * 20)
    window.settle()
    assert dock.inputs.image.currentText() == "new " * 20
    for button in (dock.classify.one, dock.classify.class_map):
        window.click(button)
    table, legend = dock.classify.predictions, dock.classify.legend
    assert table.rows.index(0, 1).data() == long_name
    assert (
        float(table.rows.index(0, 2).data())
        == round(dock.controller.classifying.state.predictions[f"p({long_name})"][0], 3)
        > 0.5
    )
    assert table.columnViewportPosition(2) + table.columnWidth(2) <= table.viewport().width()
    assert legend.isVisible()
    assert [legend.item(k).text() for k in range(legend.count())] == ["coarse", long_name, NO_CLASS[1]]
    window.click(dock.evaluate.validate)
    assert "5-fold" in dock.evaluate.summary.toPlainText()
    assert not dock.evaluate.plot.isEnabled()
    assert dock.minimumSizeHint().width() <= 340
    assert dock.window().height() <= 740


def test_a_click_in_the_gallery_goes_to_the_match(show):  # noqa: F811
    viewer = napari.Viewer()
    window = show(viewer)
    viewer.window.remove_dock_widget(window.frame)
    window.frame, window.dock = _, dock = viewer.window.add_plugin_dock_widget(PLUGIN, "SPCM")
    viewer.add_image(mosaic(["ba"], 1), name="other")
    viewer.add_image(mosaic(), name="<b>X")
    viewer.add_shapes([[(8, 8), (72, 72)]])
    window.settle()
    dock.tabs.show_panel(dock.more)
    window.settle()
    window.click(dock.more.search)
    gallery = dock.controller.finding.state.gallery
    for view, row, hit in ((dock.more.elsewhere, 0, gallery.elsewhere[0]), (dock.more.here, 1, gallery.here[0])):
        QTest.mouseClick(view.viewport(), LEFT, pos=view.visualItemRect(view.item(row)).center())
        window.settle()
        assert dock.inputs.image.currentText() == hit.name
        assert viewer.scene.camera.center[-2:] == tuple((span.start + span.stop - 1) / 2 for span in hit.box)
    assert dock.minimumSizeHint().width() <= 340


def test_a_layer_is_freed_in_the_context_of_the_canvas(show):  # noqa: F811
    viewer, contexts = napari.Viewer(), []
    window = show(viewer)
    viewer.window.remove_dock_widget(window.frame)
    gc.collect()
    viewer.add_image(texture("fine", 0))
    window.turn()
    window.canvas.doneCurrent()
    viewer.layers.events.removed.connect(lambda: contexts.append(QOpenGLContext.currentContext()), position="first")
    viewer.layers.pop()
    assert contexts == [window.canvas.context()]
