"""Dialogs and the progress bar, with no napari window."""

import threading

import pytest

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QDialogButtonBox, QFileDialog, QLineEdit, QMessageBox, QWidget

from napari_superpixel_crf.io.exports import EXPORTS
from napari_superpixel_crf.plugin._jobs import Jobs
from napari_superpixel_crf.plugin._qt import frame
from napari_superpixel_crf.plugin._qt.dialogs import ask_folder, ask_new_file


@pytest.fixture
def parent(screen):
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    yield (parent := QWidget())
    parent.deleteLater()


def enter(parent, path):
    (dialog,) = (dialog for dialog in parent.findChildren(QFileDialog) if dialog.isVisible())
    dialog.findChild(QLineEdit).setText(str(path))
    buttons = dialog.findChild(QDialogButtonBox)
    next(one for one in buttons.buttons() if buttons.buttonRole(one) == QDialogButtonBox.ButtonRole.AcceptRole).click()


@pytest.mark.parametrize("ending", [".spcrf", ".spcrfproj", *(export.ending for export in EXPORTS.values())])
def test_a_saved_file_has_its_extension_whatever_is_typed(parent, tmp_path, ending):
    chosen, extension = [], ending[ending.index(".") :]
    for typed in ("a", "masque L+S v1.2", "b.png", f"c{extension}"):
        ask_new_file(parent, "X" + ending, f"File (*{extension})", chosen.append)
        enter(parent, tmp_path / typed)
    assert chosen == [tmp_path / (stem + extension) for stem in ("a", "masque L+S v1.2", "b.png", "c")]


def test_a_typed_extension_still_chooses_the_format_of_a_mask(parent, tmp_path):
    chosen, names = [], ["a.TIFF", "a.nii", "a.nii.gz", "a.nrrd"]
    for name in names:
        ask_new_file(parent, "X_mask.tif", "Mask (*.tif)", chosen.append)
        enter(parent, tmp_path / name)
    assert [path.name for path in chosen] == names


@pytest.mark.parametrize("answer", ["Yes", "Cancel"])
def test_the_added_extension_replaces_no_file_unasked(parent, tmp_path, answer):
    chosen = []
    (tmp_path / "v1.2.tif").touch()
    ask_new_file(parent, "X.tif", "Mask (*.tif)", chosen.append)
    enter(parent, tmp_path / "v1.2")
    parent.findChild(QMessageBox).button(QMessageBox.StandardButton[answer]).click()
    assert chosen == [tmp_path / "v1.2.tif"] * (answer == "Yes")


@pytest.mark.parametrize("name", ["old", "new", "new/deeper", "résultats v1.2"])
def test_a_folder_for_results_may_be_new(parent, tmp_path, name):
    chosen = []
    (tmp_path / "old").mkdir()
    for typed in (tmp_path / name, name):
        ask_folder(parent, "Results", chosen.append, may_be_new=True)
        parent.findChildren(QFileDialog)[-1].setDirectory(str(tmp_path))
        enter(parent, typed)
    assert chosen == [tmp_path / name] * 2


def test_only_work_that_lasts_moves_the_progress_bar(screen, monkeypatch):
    jobs, reported, go = Jobs(), threading.Event(), threading.Event()
    status = frame.Status(jobs, lambda: None)
    jobs.run("job", lambda progress: (progress(0.5, "Half"), reported.set(), go.wait()), lambda _: None)
    reported.wait()
    shown = []
    for seconds in (1e6, 0):
        monkeypatch.setattr(frame, "QUIET_SECONDS", seconds)
        status.refresh()
        shown.append((status.bar.value(), status.bar.format()))
    go.set()
    assert shown == [(0, ""), (50, "Half")]
