"""The box "Pretrained", and its question about missing weights."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QMessageBox, QWidget

from .._localize.pretrained import Pretrained
from .dialogs import ask_folder
from .parts import note, row, switch


class PretrainedBox(QWidget):
    def __init__(self, pretrained: Pretrained) -> None:
        super().__init__()
        self._pretrained = pretrained
        self._is_asking = False
        self.box = switch(
            "Pretrained",
            "Also learn from the features of a pretrained network, DINOv2, for structures that show by shape or "
            "texture. It needs the extra “pretrained” and one download. No image leaves this computer.",
            pretrained.switch,
        )
        self.state = note()
        self.state.setWordWrap(False)  # a second line would move the buttons below
        self.setLayout(row(self.box, self.state, stretch=self.state))
        self.question: QMessageBox | None = None

    def refresh(self) -> None:
        pretrained = self._pretrained
        self.box.setChecked(pretrained.is_on)
        states = {
            "Not available": bool(pretrained.problem),
            "Computing features…": pretrained.is_computing,
            "May help: the score stays low": pretrained.is_suggested,
        }
        self.state.setText(next((text for text, holds in states.items() if holds), ""))
        if pretrained.question and not self._is_asking:
            self._ask()
        elif self.question is not None and not pretrained.question:  # a script has answered
            self.question.reject()

    def _ask(self) -> None:
        self._is_asking = True
        cancel = QMessageBox.StandardButton.Cancel
        self.question = box = QMessageBox(
            QMessageBox.Icon.Question, "Pretrained", self._pretrained.question, cancel, self
        )
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        download = box.addButton("Download", QMessageBox.ButtonRole.AcceptRole)
        choose = box.addButton("Choose a folder…", QMessageBox.ButtonRole.ActionRole)
        box.setDefaultButton(cancel)  # a stray Enter downloads nothing

        def answered() -> None:
            self.question = None
            if box.clickedButton() is choose:
                dialog = ask_folder(self, "The folder with the weights", self._pretrained.take_from)
                dialog.accepted.connect(lambda: setattr(self, "_is_asking", False))
                dialog.rejected.connect(self._ask)
                return
            self._is_asking = False
            if box.clickedButton() is download:
                self._pretrained.download()
            elif self._pretrained.question:
                self._pretrained.decline()

        box.finished.connect(answered)
        box.finished.connect(box.deleteLater)
        box.open()
