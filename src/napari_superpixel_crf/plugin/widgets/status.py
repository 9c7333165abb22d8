"""The message, the progress bar, and Cancel."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QProgressBar, QSizePolicy, QVBoxLayout, QWidget

from ..controller import Controller
from ..outline_view import MAX_DRAWN
from .parts import button, row


class StatusPanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.message = QLabel()
        self.message.setTextFormat(Qt.TextFormat.PlainText)  # it quotes the names of layers and files
        self.message.setWordWrap(True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.bar = QProgressBar()
        self.cancel = button("Cancel", "Stop the work in progress. The strokes and layers stay.", controller.cancel)
        self.update_button = button("Update", "Read the image again and redo the result.", controller.update)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.message)
        layout.addLayout(row(self.bar, self.cancel, self.update_button))

    def refresh(self) -> None:
        controller = self._controller
        text = controller.message
        if controller.outlines.is_partial and not controller.failed:
            text += f" Only outlines in view are drawn, at most {MAX_DRAWN:,}."
        self.message.setText(text)
        style = "border-left: 3px solid #e5484d; padding-left: 4px" if controller.failed else ""
        if style != self.message.styleSheet():
            self.message.setStyleSheet(style)
        done, step = controller.runner.progress or (0.0, "")
        self.bar.setValue(round(100 * done))
        self.bar.setFormat(step)
        self.cancel.setEnabled(controller.runner.busy)
        self.update_button.setEnabled(controller.document is not None)
