"""Dialogs that leave the window running: files, folders and questions."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QFileDialog, QLineEdit, QMessageBox, QPushButton, QWidget

from .parts import button

Action = Callable[[Path], object]
MODELS = "Superpixel CRF model (*.spcrf)"
_PATTERN = r"\*(\.[\w.]+)"  # an extension in a file dialog's filter
_ARRAYS = (".tif", ".tiff", ".nii", ".nii.gz", ".nrrd")  # the name chooses among these, whichever was suggested
_last_folder: Path | None = None


def open_button(text: str, help: str, kinds: str, action: Action) -> QPushButton:
    widget: QPushButton = button(text, help, lambda: ask_file(widget, kinds, action))
    return widget


def save_button(text: str, help: str, name: str | Callable[[], str], kinds: str, action: Action) -> QPushButton:
    widget: QPushButton = button(
        text, help, lambda: ask_new_file(widget, name if isinstance(name, str) else name(), kinds, action)
    )
    return widget


def folder_button(text: str, help: str, title: str, action: Action) -> QPushButton:
    widget: QPushButton = button(text, help, lambda: ask_folder(widget, title, action))
    return widget


def ask_file(parent: QWidget, kinds: str, action: Action) -> None:
    _set_up(QFileDialog(parent, filter=kinds), QFileDialog.FileMode.ExistingFile, action).open()


def ask_new_file(parent: QWidget, name: str, kinds: str, action: Action) -> None:
    """Suggests `name`, and adds its extension to a name that has none of this kind."""
    usual = extension(name)
    endings = (usual, *re.findall(_PATTERN, kinds), *(_ARRAYS if usual in _ARRAYS else ()))

    def complete(path: Path) -> None:
        # Qt takes whatever follows a dot for an extension, as in "mask v1.2".
        whole = path if path.name.lower().endswith(endings) else path.with_name(path.name + usual)
        if whole != path and whole.exists():
            confirm(parent, "Replace", f"{whole.name} exists already. Replace it?", partial(action, whole))
        else:
            action(whole)

    dialog = _set_up(QFileDialog(parent, filter=kinds), QFileDialog.FileMode.AnyFile, complete)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(usual)
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(re.findall(_PATTERN, kind)[0]))
    dialog.selectFile(name)
    dialog.open()


def ask_folder(parent: QWidget, title: str, action: Action, may_be_new: bool = False) -> QFileDialog:
    """A new folder is left for `action` to make."""
    dialog = (_NewFolderDialog if may_be_new else QFileDialog)(parent, title)
    _set_up(dialog, QFileDialog.FileMode.Directory, action)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    dialog.open()
    return dialog


def confirm(parent: QWidget, title: str, question: str, action: Callable[[], object]) -> None:
    """Do `action` on Yes. Enter cancels."""
    choices = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, title, question, choices.Yes | choices.Cancel, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(choices.Cancel)
    box.finished.connect(lambda answer: action() if answer == choices.Yes else None)
    box.finished.connect(box.deleteLater)
    box.open()


def extension(name: str) -> str:
    return ".nii.gz" if name.endswith(".nii.gz") else "." + name.rpartition(".")[2]


def _set_up(dialog: QFileDialog, mode: QFileDialog.FileMode, action: Action) -> QFileDialog:
    """It starts in the folder that was last used."""

    def accepted() -> None:
        global _last_folder
        path = Path(dialog.selectedFiles()[0])
        _last_folder = path.parent
        action(path)

    dialog.setDirectory(str(_last_folder or Path.cwd()))
    dialog.setFileMode(mode)
    dialog.accepted.connect(accepted)
    dialog.finished.connect(dialog.deleteLater)
    return dialog


class _NewFolderDialog(QFileDialog):
    """Also takes the name of a folder that does not exist, which Qt and the systems' own dialogs refuse."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent, title)
        self.setOption(QFileDialog.Option.DontUseNativeDialog)
        name = self.findChild(QLineEdit)
        buttons = self.findChild(QDialogButtonBox)
        assert name is not None and buttons is not None
        choose = buttons.button(QDialogButtonBox.StandardButton.Open)
        assert choose is not None
        name.textChanged.connect(lambda: choose.setEnabled(True))

    def accept(self) -> None:
        QDialog.accept(self)
