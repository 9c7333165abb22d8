"""The "Proofread" tab in a real window, by keys and mouse."""

import napari
import numpy as np
from plugin.test_window import show  # noqa: F401
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QDialog

from napari_superpixel_crf.objects.edits import anchors


def test_each_gesture_has_a_key_and_one_undo_walks_them_all(show, sample):  # noqa: F811
    viewer = napari.Viewer()
    image = viewer.add_image(sample.image.data[..., 0], name="X")
    viewer.add_labels(sample.strokes.copy(), name="X strokes")
    window = show(viewer)
    tools, panel, objects = window.dock.controller.proofreading, window.dock.proofread, viewer.layers["X objects"]
    window.dock.tabs.show_panel(panel)
    ids = (np.argsort(-np.bincount(objects.data.ravel())[1:])[:4] + 1).tolist()
    first, second, third, (y, x) = anchors(objects.data, ids)

    window.press("A")
    window.drag(image, first, first)
    assert panel.tools["accept"].isChecked() and list(tools.locks.ids) == ids[:1]
    window.press("D")
    window.drag(image, second, second)
    assert not objects.data[second]
    window.press("C")
    window.drag(image, (y - 12, x), (y + 12, x))
    assert len({0, objects.data[y, x - 3], objects.data[y, x + 3]}) == 3
    window.press("J")
    window.drag(image, (y, x - 3), (y, x + 3))
    assert objects.data[y, x - 3] == objects.data[y, x + 3]
    window.press("W")
    window.drag(image, *np.add(second, [(-4, -4), (-4, 4), (4, 4), (4, -4)]))
    assert objects.data[second] in tools.locks.classes
    window.press("U")
    window.drag(image, first, first)
    assert ids[0] not in tools.locks.classes and set(np.unique(viewer.layers["X locked"].data)) == {0, 1}
    window.click(panel.brush)
    window.drag(image, third, third)
    assert objects.data[third] == objects.selected_label and objects.mode == "paint"
    window.click(window.dock.painting.grid.brushes[1])
    window.drag(image, (2, 2), (2, 4))

    for _ in range(8):
        window.press("Z", Qt.KeyboardModifier.ControlModifier)
    assert not tools.locks and np.array_equal(viewer.layers["X strokes"].data, sample.strokes)
    window.press("Z", Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier)
    assert list(tools.locks.ids) == ids[:1]
    window.press("N")
    window.press("Y")
    assert window.dock.controller.review.stop is not None and " reviewed" in panel.reviewed.format()
    window.click(panel.done)
    assert panel.reviewed.value() == panel.reviewed.maximum() and "(done)" in window.dock.status.message.text()


def test_the_pixel_size_is_seen_and_set(show, sample):  # noqa: F811
    viewer = napari.Viewer()
    image = viewer.add_image(sample.image.data[..., 0], name="X")
    window = show(viewer)
    window.click(window.dock.image.pixel_size)
    dialog = window.dock.image.findChild(QDialog)
    dialog.form.fields["x"].value = 0.3225
    QTest.keyClick(dialog, Qt.Key.Key_Return)
    window.settle()
    assert window.dock.image.pixel_size.text() == "0.3225 µm…"
    assert window.dock.controller.outcome.image.spacing == tuple(image.scale) == (0.3225, 0.3225)
