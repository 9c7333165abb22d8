"""The Study tab in a real window."""

import re
import sys

import napari
import numpy as np
import pytest
import tifffile

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.window import Window
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QMessageBox

from napari_superpixel_crf.plugin._painting.autosave import Autosave
from napari_superpixel_crf.project import Entry, Marks, Project, load_project


def test_from_a_crash_to_a_folder_of_results(screen, sample, tmp_path, monkeypatch, request):
    raised = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: raised.append(error))
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    (images := tmp_path / "images").mkdir()
    out = tmp_path / "out"
    for name in "abc":
        tifffile.imwrite(images / f"{name}.tif", sample.image.data[..., 0])
    marks = {0: Marks(sample.strokes)}
    Autosave().write(Project((Entry("a", images / "a.tif", marks=marks), Entry("<b>lost", marks=marks))), 1)
    viewer = napari.Viewer()
    request.addfinalizer(viewer.close)
    window = Window(viewer)
    dock, panel = window.dock, window.dock.project

    def choose(path):
        (dialog,) = (dialog for dialog in dock.findChildren(QFileDialog) if dialog.isVisible())
        dialog.focusWidget().setText(str(path))
        dialog.accept()
        window.settle()

    def answer(reply):
        (box,) = (box for box in panel.findChildren(QMessageBox) if box.isVisible())
        QTest.mouseClick(box.button(QMessageBox.StandardButton[reply]), Qt.MouseButton.LeftButton)
        window.settle()

    def click_row(row):
        place = panel.list.visualItemRect(panel.list.item(row)).center()
        QTest.mouseClick(panel.list.viewport(), Qt.MouseButton.LeftButton, pos=place)
        window.settle()

    dock.tabs.setCurrentIndex(dock.tabs.count() - 1)
    assert dock.notice.isVisible()
    window.click(dock.notice.restore)
    assert not dock.notice.isVisible()
    np.testing.assert_array_equal(viewer.layers["a strokes"].data, sample.strokes)

    window.click(panel.add_folder)
    choose(images)
    window.click(panel.rank)
    assert panel.list.item(2).text().startswith("a · painted") and panel.list.currentRow() == 0
    click_row(2)
    assert dock.controller.entry.name == "a"

    window.click(panel.apply)
    choose(images)
    choose(out)
    np.testing.assert_array_equal(tifffile.imread(out / "a_mask.tif"), viewer.layers["a mask"].data)

    viewer.layers["a strokes"].paint((3, 3), 2)
    window.settle()
    assert all(re.search(r"doubt 0\.\d\d \(outdated\)$", panel.list.item(row).text()) for row in range(3))
    for reply, is_replaced in (("Cancel", False), ("Yes", True)):
        window.click(panel.apply)
        choose(images)
        choose(out)
        answer(reply)
        assert np.array_equal(tifffile.imread(out / "a_mask.tif"), viewer.layers["a mask"].data) == is_replaced

    click_row(3)
    window.click(panel.remove)
    answer("Yes")
    assert dock.tabs.tabText(4) == "Project*"
    window.click(panel.save)
    choose(tmp_path / "study")
    assert [entry.name for entry in load_project(tmp_path / "study.spcrfproj").entries] == ["a", "b", "c"]
    assert dock.tabs.tabText(4) == "Project"
    window.click(panel.new)
    assert panel.list.count() == 0 and not viewer.layers and not dock.notice.isVisible()
    assert panel.minimumSizeHint().width() <= 330 and panel.minimumSizeHint().height() <= 520
    assert not raised
