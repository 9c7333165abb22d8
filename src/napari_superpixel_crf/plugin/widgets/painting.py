"""The choice of image and of brush."""

from functools import partial

from qtpy.QtWidgets import QComboBox, QGroupBox, QLabel, QVBoxLayout

from ...image import Image
from ..controller import Controller
from .parts import button, row, switch, tooltip


class PaintingPanel(QGroupBox):
    def __init__(self, controller: Controller) -> None:
        super().__init__("Paint")
        self._controller = controller
        self.image = QComboBox()
        self.image.setToolTip(tooltip("The image to work on. Each image keeps its own strokes."))
        self.image.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.image.activated.connect(lambda index: controller.select(controller.images[index]))
        self.reading = QLabel()
        self.reading.setToolTip(
            tooltip("How the layer is read. If channels were taken for depth, open the file with Superpixel CRF.")
        )

        self.brushes = {}
        for kind in controller.options.classes:
            value = kind.value
            self.brushes[value] = brush = button(kind.name, kind.name, partial(controller.paint, value))
            brush.setStyleSheet(
                f"QPushButton {{ border-bottom: 3px solid {kind.colour} }}"
                f"QPushButton:checked {{ background: {kind.colour}; color: black }}"
            )
        self.brushes[0] = button("Erase", "Rub strokes out.", partial(controller.paint, 0))
        for brush in self.brushes.values():
            brush.setCheckable(True)
        self.clear = button(
            "Clear", "Erase all strokes on this image. Undo brings them back.", controller.clear_strokes
        )
        self.superpixels = switch(
            "Superpixels",
            "Show the regions that the CRF labels. Their size is under Settings.",
            lambda on: controller.choose(superpixels=on),
        )

        layout = QVBoxLayout(self)
        layout.addWidget(self.image)
        layout.addWidget(self.reading)
        layout.addLayout(row(*(self.brushes[value] for value in (1, 2, 3))))
        layout.addLayout(row(self.superpixels, self.brushes[0], self.clear))

    def refresh(self) -> None:
        controller, document = self._controller, self._controller.document
        names = [layer.name for layer in controller.images]
        if names != [self.image.itemText(index) for index in range(self.image.count())]:
            self.image.clear()
            self.image.addItems(names)
        self.image.setCurrentIndex(names.index(document.name) if document and document.name in names else -1)
        self.reading.setText(_describe(controller.outcome.image) if controller.outcome else "")
        for value, brush in self.brushes.items():
            brush.setChecked(document is not None and document.brush == value)
        self.superpixels.setChecked(controller.options.superpixels)
        self.setEnabled(bool(names))


def _describe(image: Image) -> str:
    size = " × ".join(map(str, image.shape))
    return f"{image.ndim}D, {size}, {image.n_channels} channel{'s' * (image.n_channels > 1)}"
