"""The PET controls of the "Localize" dock, in a real window."""

import napari
import numpy as np
import pydicom
import pytest

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.test_pet_workflow import HOT, WARM, opened, write_study
from plugin.test_window import show  # noqa: F401

from napari_superpixel_crf import read_image
from napari_superpixel_crf.io.masks import read_labels
from napari_superpixel_crf.plugin._qt.label_files import StructuresDialog
from napari_superpixel_crf.plugin._qt.pet_panel import SuvDialog

SEG = "DICOM SEG (names the patient)"


def test_from_a_study_to_structures(show, tmp_path):  # noqa: F811
    window = show(napari.Viewer())
    dock, export = window.dock, window.dock.objects.export
    window.viewer.add_image(np.zeros((8, 32, 32)), scale=(3, 2, 2))
    window.settle()
    assert dock.pet.isHidden() and dock.proofread.outline_by.isHidden() and export.kind.findText(SEG) < 0
    width = dock.minimumSizeHint().width()
    window.viewer.layers.clear()
    opened(window.viewer, study := write_study(tmp_path / "study"))
    window.settle()
    window.click(dock.pet.correct)
    dialog = dock.findChild(SuvDialog)
    for typed in ("heavy", "140"):
        assert dialog.isVisible()
        dialog.fields["weight_kg"].setText(typed)
        dialog.accept()
    window.settle()
    assert "140 kg (supplied)" in " ".join(dock.pet.derivation.text().split()) and "75 %" in dock.pet.notices.text()
    for point in (HOT, WARM):
        dock.controller.clicking.click([point])
        window.settle()
    dock.controller.clicking.accept()
    dock.tabs.show_panel(dock.objects)
    export.kind.setCurrentIndex(export.kind.findText(SEG))
    export.grid.setCurrentIndex(1)
    window.settle()
    assert list(dock.objects.table.rows.columns)[1] == "SUVmax" and export.identifiers.isVisible()
    assert dock.minimumSizeHint().width() <= width
    assert sum(map(dock.objects.table.columnWidth, range(5))) <= dock.objects.table.viewport().width()  # up to mL
    window.choose_file(export.button, path := tmp_path / "a.dcm")
    assert read_labels(path, read_image(study).geometry.fused).shape == (6, 16, 16)
    foreign = pydicom.dcmread(path)
    assert foreign.Rows == 16
    foreign.Manufacturer = "another"
    foreign.save_as(path)
    dock.controller.proofreading.reset()
    dock.tabs.show_panel(dock.proofread)
    window.choose_file(dock.proofread.import_one, path)
    dialog = dock.findChild(StructuresDialog)
    dialog.items[1].setSelected(True)
    dialog.accept()
    window.settle()
    assert dock.objects.table.rows.columns["SUVmax"] == pytest.approx([10])
