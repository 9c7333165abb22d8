"""Saving and loading the model, and exporting results."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QFileDialog, QGroupBox, QVBoxLayout, QWidget

from ...io.exports import EXPORTS
from ..controller import Controller
from .dialogs import confirm
from .parts import button, row, switch, tooltip

_MODELS = "Superpixel CRF model (*.spcrf)"
_PATTERN = r"\*(\.[\w.]+)"  # an extension in a file dialog's filter
_ARRAYS = (".tif", ".tiff", ".nii", ".nii.gz", ".nrrd")  # the name chooses among these, whichever was suggested


class FileChooser:
    """File dialogs that start in the folder that was last used."""

    _folder: Path | None = None

    def __init__(self, parent: QWidget) -> None:
        self._parent = parent

    def open(self, kinds: str, action: Callable[[Path], object]) -> None:
        self._dialog(kinds, QFileDialog.FileMode.ExistingFile, action).open()

    def save(self, name: str, kinds: str, action: Callable[[Path], object]) -> None:
        """Suggests `name`, and adds its extension to a name that has none of this kind."""
        usual = _extension(name)
        endings = (usual, *re.findall(_PATTERN, kinds), *(_ARRAYS if usual in _ARRAYS else ()))

        def complete(path: Path) -> None:
            # Qt takes whatever follows a dot for an extension, as in "mask v1.2".
            whole = path if path.name.lower().endswith(endings) else path.with_name(path.name + usual)
            if whole != path and whole.exists():
                confirm(self._parent, "Replace", f"{whole.name} exists already. Replace it?", partial(action, whole))
            else:
                action(whole)

        dialog = self._dialog(kinds, QFileDialog.FileMode.AnyFile, complete)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(usual)
        dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(re.findall(_PATTERN, kind)[0]))
        dialog.selectFile(name)
        dialog.open()

    def _dialog(self, kinds: str, mode: QFileDialog.FileMode, action: Callable[[Path], object]) -> QFileDialog:
        def chosen(name: str) -> None:
            FileChooser._folder = Path(name).parent
            action(Path(name))

        dialog = QFileDialog(self._parent, directory=str(self._folder or Path.cwd()), filter=kinds)
        dialog.setFileMode(mode)
        dialog.fileSelected.connect(chosen)
        dialog.finished.connect(dialog.deleteLater)
        return dialog


class FilesPanel(QGroupBox):
    def __init__(self, controller: Controller) -> None:
        super().__init__("Model and mask")
        self._controller = controller
        self.learning = switch(
            "Learn from strokes",
            "When this is off the model stays as it is, on any image, and strokes only correct the mask.",
            controller.set_learning,
        )
        self.load = button(
            "Load model…",
            "Apply a saved model as it is.",
            lambda: FileChooser(self).open(_MODELS, controller.load_model),
        )
        self.save = button(
            "Save model…",
            "Save the model for other images, or for the command line.",
            lambda: FileChooser(self).save(_model_name(controller), _MODELS, controller.save_model),
        )
        self.export_mask = button(
            "Export mask…",
            "Write the mask as a TIFF. The Objects tab has NIfTI, NRRD and the other exports.",
            lambda: _ask_to_export(self, controller, "mask"),
        )
        layout = QVBoxLayout(self)
        layout.addLayout(row(self.learning, self.export_mask))
        layout.addLayout(row(self.load, self.save))

    def refresh(self) -> None:
        self.learning.setChecked(self._controller.options.fixed is None)
        for widget in (self.save, self.export_mask):
            widget.setEnabled(_has_result(self._controller))


class ExportRow(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.kind = QComboBox()
        self.kind.setToolTip(tooltip("What to export."))
        self.kind.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        for index, (kind, export) in enumerate(EXPORTS.items()):
            self.kind.addItem(export.title, kind)
            self.kind.setItemData(index, tooltip(export.help), Qt.ItemDataRole.ToolTipRole)
        self.kind.setCurrentIndex(self.kind.findData("table"))
        self.button = button(
            "Export…",
            "Write the chosen file, with your edits.",
            lambda: _ask_to_export(self, controller, self.kind.currentData()),
        )
        layout = row(self.kind, self.button)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setStretch(0, 1)
        self.setLayout(layout)

    def refresh(self) -> None:
        self.button.setEnabled(_has_result(self._controller))


def _ask_to_export(parent: QWidget, controller: Controller, kind: str) -> None:
    title, ending, _ = EXPORTS[kind]
    kinds = f"{title} (*{_extension(ending)})"
    FileChooser(parent).save(controller.export_name(kind), kinds, partial(controller.export, kind))


def _extension(name: str) -> str:
    return ".nii.gz" if name.endswith(".nii.gz") else "." + name.rpartition(".")[2]


def _model_name(controller: Controller) -> str:
    return (controller.document.file_stem if controller.document else "") + ".spcrf"


def _has_result(controller: Controller) -> bool:
    return controller.outcome is not None and controller.outcome.result is not None
