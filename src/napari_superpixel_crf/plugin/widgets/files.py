"""Saving and loading the model, and exporting results."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QGroupBox, QVBoxLayout

from ..controller import Controller
from .parts import button, row, switch

_MODELS = "Superpixel CRF model (*.spcrf)"
_TIFFS = "TIFF (*.tif *.tiff)"


class FilesPanel(QGroupBox):
    def __init__(self, controller: Controller) -> None:
        super().__init__("Model and export")
        self._controller = controller
        self._folder: Path | None = None
        self.learning = switch(
            "Learn from strokes",
            "When this is off the model stays as it is, on any image, and strokes only correct the mask.",
            controller.set_learning,
        )
        self.load = button("Load model…", "Apply a saved model as it is.", self._load)
        self.save = button(
            "Save model…",
            "Save the model for other images, or for the command line.",
            lambda: self._save(_MODELS, ".spcrf", controller.save_model),
        )
        self.export_mask = button(
            "Export mask…",
            "Write the mask as a TIFF with the image's pixel size.",
            lambda: self._save(_TIFFS, "_mask.tif", partial(controller.export, "mask")),
        )
        self.export_objects = button(
            "Export objects…",
            "Write the numbered objects as a TIFF with the image's pixel size.",
            lambda: self._save(_TIFFS, "_objects.tif", partial(controller.export, "objects")),
        )
        layout = QVBoxLayout(self)
        layout.addWidget(self.learning)
        layout.addLayout(row(self.load, self.save))
        layout.addLayout(row(self.export_mask, self.export_objects))

    def refresh(self) -> None:
        outcome = self._controller.outcome
        self.learning.setChecked(self._controller.options.fixed is None)
        for widget in (self.save, self.export_mask, self.export_objects):
            widget.setEnabled(outcome is not None and outcome.result is not None)

    def _load(self) -> None:
        self._ask(self._dialog(_MODELS, QFileDialog.FileMode.ExistingFile), self._controller.load_model)

    def _save(self, kinds: str, ending: str, action: Callable[[Path], None]) -> None:
        dialog = self._dialog(kinds, QFileDialog.FileMode.AnyFile)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(ending.rpartition(".")[2])
        if document := self._controller.document:
            dialog.selectFile(document.file_stem + ending)
        self._ask(dialog, action)

    def _dialog(self, kinds: str, mode: QFileDialog.FileMode) -> QFileDialog:
        dialog = QFileDialog(self, directory=str(self._folder or Path.cwd()), filter=kinds)
        dialog.setFileMode(mode)
        return dialog

    def _ask(self, dialog: QFileDialog, action: Callable[[Path], None]) -> None:
        def chosen(name: str) -> None:
            self._folder = Path(name).parent
            action(Path(name))

        dialog.fileSelected.connect(chosen)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()
