"""The switches of the two new potentials."""

from qtpy.QtWidgets import QGroupBox, QVBoxLayout

from ..controller import Controller
from .parts import row, switch


class PotentialsPanel(QGroupBox):
    def __init__(self, controller: Controller) -> None:
        super().__init__("Potentials")
        self._controller = controller
        self.contrast = switch(
            "Contrast (C)",
            "Judge each region against this image's own objects and background.",
            lambda on: controller.choose(contrast=on),
        )
        self.interest = switch(
            "Interest regions (R)",
            "Let the regions within one detected blob support each other.",
            lambda on: controller.choose(interest=on),
        )
        layout = QVBoxLayout(self)
        layout.addLayout(row(self.contrast, self.interest))

    def refresh(self) -> None:
        options = self._controller.options
        self.contrast.setChecked(options.contrast)
        self.interest.setChecked(options.interest)
