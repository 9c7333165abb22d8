"""Choosing a label file, and the structures in it."""

from collections.abc import Callable, Sequence
from functools import partial

from qtpy.QtWidgets import QDialog, QDialogButtonBox, QListWidget, QListWidgetItem, QPushButton, QWidget

from .dialogs import open_button
from .parts import column, note

_LABELS = "Labels, DICOM SEG or RTSTRUCT (*.tif *.tiff *.png *.nii *.nii.gz *.nrrd *.dcm);;All files (*)"


def labels_button(text: str, help: str, read: Callable[..., object]) -> QPushButton:
    """`read` takes the path, and a way to `ask` for structures."""

    def ask(names: Sequence[str], action: Callable[[Sequence[str]], object]) -> None:
        StructuresDialog(widget, names, action).open()

    widget: QPushButton = open_button(text, help, _LABELS, partial(read, ask=ask))
    return widget


class StructuresDialog(QDialog):
    def __init__(self, parent: QWidget, names: Sequence[str], action: Callable[[Sequence[str]], object]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Structures")
        question = note()
        question.setText("Select the structures that are lesions.")
        structures = QListWidget()
        structures.setSelectionMode(QListWidget.SelectionMode.MultiSelection)
        self.items = [QListWidgetItem(name, structures) for name in names]
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        ok = buttons.button(QDialogButtonBox.StandardButton.Ok)
        assert ok is not None
        ok.setEnabled(False)
        structures.itemSelectionChanged.connect(lambda: ok.setEnabled(bool(self._selected())))
        self.setLayout(layout := column(question, structures, buttons))
        layout.setContentsMargins(10, 10, 10, 10)
        self.accepted.connect(lambda: action(self._selected()))
        self.finished.connect(self.deleteLater)

    def _selected(self) -> list[str]:
        return [item.text() for item in self.items if item.isSelected()]
