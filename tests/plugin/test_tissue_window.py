"""The "Tissue map" dock in a real window, beside "Localize"."""

import napari
import numpy as np
from plugin.test_window import show  # noqa: F401
from plugin.tissue_scene import scene
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QTabBar


def test_a_stroke_and_a_rectangle_fill_the_table_and_undo_leaves_localize_alone(show):  # noqa: F811
    viewer = napari.Viewer()
    image = viewer.add_image(scene()[0], name="T", scale=(10, 10), units=("µm", "µm"))
    localize = show(viewer)
    localize.drag(image, (10, 10), (10, 30))
    objects = viewer.layers["T strokes"].data.copy()
    window = type(localize)(viewer, "Tissue map")
    dock, strokes = window.dock, viewer.layers["T tissue strokes"]

    window.drag(image, (20, 20), (60, 30), (100, 40))
    dock.controller.painting.take_tool("Rectangle")
    window.click(dock.painting.grid.brushes[2])
    window.drag(image, (20, 100), (50, 130), (90, 170))
    assert (strokes.data[22:88, 102:168] == 2).all()
    assert not viewer.layers["T tissue drawing"].nshapes
    labels = viewer.layers["T tissue map"].data
    assert dock.map.areas.rows.columns["Class"].tolist() == ["Tumour", "Stroma"]
    assert np.allclose(dock.map.areas.rows.columns["mm²"], np.bincount(labels.ravel())[1:] * 1e-4)

    window.press("Z", Qt.KeyboardModifier.ControlModifier)
    assert set(np.unique(strokes.data)) == {0, 1}
    assert dock.map.areas.isHidden()
    assert objects.any() and (viewer.layers["T strokes"].data == objects).all()

    (bar,) = (bar for bar in dock.window().findChildren(QTabBar) if bar.isVisible() and "(" in bar.tabText(0))
    for place, name in enumerate(["T strokes", "T tissue drawing"]):  # the rectangle is still in hand
        QTest.mouseClick(bar, Qt.MouseButton.LeftButton, pos=bar.tabRect(place).center())
        assert viewer.layers.selection.active.name == name
