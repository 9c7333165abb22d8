"""The "Compare" tab in a real window."""

import napari
import numpy as np
from plugin.test_window import show  # noqa: F401
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QCloseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QOpenGLWidget
from scipy import ndimage

from napari_superpixel_crf.plugin._qt.compare_tab import short_number


def test_costs_of_any_usual_size_take_four_characters():
    for cost in (0, 9.996, 99.96, *np.geomspace(1e-4, 9999, 200)):
        text = short_number(cost)
        assert len(text) <= 4 and abs(float(text) - cost) <= 0.005 * max(cost, 1)
    assert [short_number(cost) for cost in (9999.6, 234_567, 3e12)] == ["1e4", "2e5", "3e12"]


def test_paint_in_the_second_pane_then_score_and_export(show, sample, tmp_path):  # noqa: F811
    viewer = napari.Viewer()
    viewer.add_image(sample.image.data[..., 0], name="<b>X")
    viewer.add_labels(sample.instances, name="truth", visible=False)
    window = show(viewer)
    strokes, tab = viewer.layers["<b>X strokes"], window.dock.compare
    strokes.data = sample.strokes.copy()
    window.dock.tabs.show_panel(window.dock.compare)
    window.settle()
    names = [layer.name for layer in viewer.layers]
    window.click(tab.modes["two panes"])

    viewer.scene.camera.center = (0, 10, 10)
    canvas = window.frame.window().findChild(QOpenGLWidget)
    QTest.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=QPoint(canvas.width() * 3 // 4, canvas.height() // 2))
    window.settle()
    assert sample.strokes[10, 10] != 2 == strokes.data[10, 10]
    assert np.array_equal(window.dock.controller.entry.layers["full painted"].data, strokes.data)
    assert float(tab.charges.cells[0][-1].text()) > 0

    QTest.keyClicks(tab.truth, "t")
    window.settle()
    scores = tab.comparer.comparison.scores
    assert tab.scores.cells[0][-1].text() == f"{100 * scores.pixels['full'].accuracy:.1f}"
    assert tab.verdict.text() == tab.comparer.comparison.verdict
    page = window.dock.tabs.currentWidget()
    assert page.verticalScrollBar().maximum() == 0 and tab.minimumSizeHint().width() <= 330
    tab.charges.fill([["8888888"] * 5] * 2)
    window.turn()
    assert tab.minimumSizeHint().width() <= 330
    window.choose_file(tab.export, tmp_path / "figure")
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")

    window.click(tab.modes["two panes"])
    assert [layer.name for layer in viewer.layers] == names and window.dock.controller.painting.brush == 2

    window.click(tab.modes["difference"])
    window.click(tab.layers["probability"])
    assert len(viewer.layers) == len(names) + 2
    assert tab.legend.isVisible() and tab.legend.item(0).text() == "Gained by full"
    window.click(tab.errors)
    window.turn()
    assert tab.legend.count() == 7 and tab.legend.verticalScrollBar().maximum() == 0
    assert tab.minimumSizeHint().width() <= 330
    tab.eventFilter(window.frame.window(), QCloseEvent())
    assert [layer.name for layer in viewer.layers] == names


def test_a_class_mask_is_read_by_the_strokes_and_its_values_can_be_chosen(show, sample):  # noqa: F811
    nuclei = sample.instances > 0
    classes = np.where(nuclei, 2, ndimage.binary_dilation(sample.strokes == 1, iterations=2)).astype(np.uint8)
    viewer = napari.Viewer()
    viewer.add_image(sample.image.data[..., 0], name="X")
    viewer.add_labels(classes, name="truth", visible=False)
    window = show(viewer)
    viewer.layers["X strokes"].data = sample.strokes.copy()
    tab = window.dock.compare
    window.dock.tabs.show_panel(window.dock.compare)
    window.settle()
    QTest.keyClicks(tab.truth, "t")
    for choice, reading, objects in [
        ("Automatic", "object = 2, background = 0 + 1", nuclei),
        ("1 is object", "object = 1 + 2, background = 0", classes > 0),
        ("2 is object", "object = 1, background = 0 + 2", classes == 1),
        ("Numbered objects", "numbered objects", classes > 0),
    ]:
        window.settle()
        tab.values.choices.aboutToShow.emit()
        next(action for action in tab.values.choices.actions() if action.text() == choice).trigger()
        window.settle()
        assert tab.meaning.isVisible() and reading in tab.meaning.text()
        assert np.array_equal(tab.comparer.comparison.truth > 0, objects)
    tab.comparer.set_truth(None)
    window.settle()
    assert tab.comparer.object_values == "auto" and not tab.meaning.isVisible()
