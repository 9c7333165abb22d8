"""Dialogs that leave the window running: folders and questions."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QFileDialog, QLineEdit, QMessageBox, QWidget


class _NewFolderDialog(QFileDialog):
    """Also takes the name of a folder that does not exist, which Qt and the systems' own dialogs refuse."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent, title)
        self.setOption(QFileDialog.Option.DontUseNativeDialog)
        name, buttons = self.findChild(QLineEdit), self.findChild(QDialogButtonBox)
        assert name is not None and buttons is not None
        choose = buttons.button(QDialogButtonBox.StandardButton.Open)
        assert choose is not None
        name.textChanged.connect(lambda: choose.setEnabled(True))

    def accept(self) -> None:
        QDialog.accept(self)


def ask_folder(parent: QWidget, title: str, action: Callable[[Path], object], may_be_new: bool = False) -> None:
    """A new folder is left for `action` to make."""
    dialog = (_NewFolderDialog if may_be_new else QFileDialog)(parent, title)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    dialog.accepted.connect(lambda: action(Path(dialog.selectedFiles()[0])))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()


def confirm(parent: QWidget, title: str, question: str, action: Callable[[], object]) -> None:
    """Do `action` on Yes. Enter cancels."""
    choices = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, title, question, choices.Yes | choices.Cancel, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(choices.Cancel)
    box.finished.connect(lambda answer: action() if answer == choices.Yes else None)
    box.finished.connect(box.deleteLater)
    box.open()
