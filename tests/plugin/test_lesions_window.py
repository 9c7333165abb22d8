"""The "Lesions" dock in a real window."""

import napari
from plugin.test_lesions import write_studies
from plugin.test_window import show  # noqa: F401
from plugin.window import PLUGIN
from qtpy.QtWidgets import QCheckBox, QComboBox, QPushButton


def test_index_search_mark_and_open(show, tmp_path):  # noqa: F811
    viewer = napari.Viewer()
    window = show(viewer)
    viewer.window.remove_dock_widget(window.frame)
    window.frame, window.dock = _, dock = viewer.window.add_plugin_dock_widget(PLUGIN, "Lesions")
    assert all(widget.toolTip() for kind in (QPushButton, QComboBox, QCheckBox) for widget in dock.findChildren(kind))
    window.choose_file(dock.index.folder, write_studies(tmp_path / "studies", 3))
    window.click(dock.query.by_case)
    hits, last = dock.query.hits, dock.controller.state.hits[-1].name
    assert hits.count() == 2
    assert not hits.item(0).icon().isNull()
    hits.setCurrentRow(1)
    for is_marked in (True, False):
        window.click(dock.query.similar)
        assert ("marked similar" in hits.currentItem().text()) == is_marked
    window.click(dock.query.open)
    assert [layer.name for layer in viewer.layers] == [f"{last} CT", f"{last} PET", f"{last} lesion"]
    assert dock.query.query_card.title.text() == "Query: case0"
    assert dock.query.hit_card.case is dock.controller.state.index.case(last)
    assert "SUVmax" in dock.query.hit_card.figures.text() and " mL" in hits.item(0).text()
    assert (dock.query.image.currentText(), dock.query.labels.currentText()) == (last, f"{last} lesion")
    window.click(dock.query.by_image)
    assert dock.query.open.isEnabled() and not (dock.query.similar.isEnabled() or dock.query.unlike.isEnabled())
    _, localize = viewer.window.add_plugin_dock_widget(PLUGIN, "Localize")
    window.until(lambda: dock.window().tabifiedDockWidgets(localize.parentWidget()) == [window.frame])
    assert dock.minimumSizeHint().width() <= 340
    assert dock.window().height() <= 740
