"""The choice of image, of how it is read, and of brush."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QGroupBox, QLabel, QMenu, QVBoxLayout

from ...image import Image
from ..axes import readings
from ..controller import Controller
from .classes import BrushGrid
from .parts import button, row, switch, tooltip

_UNITS: dict[str, tuple[str, ...] | None] = {
    "Units: as in the file": None,
    "Units: PET in SUV": ("SUV",),
    "Units: CT in HU, PET in SUV": ("HU", "SUV"),
    "Units: PET in SUV, CT in HU": ("SUV", "HU"),
}


class ImagePanel(QGroupBox):
    def __init__(self, controller: Controller) -> None:
        super().__init__("Image")
        self._controller = controller
        self.image = QComboBox()
        self.image.setToolTip(tooltip("The image to work on. Each image keeps its own strokes."))
        self.image.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.image.activated.connect(lambda index: controller.select(controller.images[index]))
        self.channels = button("Channels", "Read other layers of the same shape as channels.", lambda: None)
        self.channel_menu = QMenu(self)
        self.channel_menu.aboutToShow.connect(self._list_channels)
        self.channels.setMenu(self.channel_menu)
        self.reading = QLabel()
        self.reading.setTextFormat(Qt.TextFormat.PlainText)
        self.reading.setToolTip(tooltip("How the layer is read."))
        self.axes = QComboBox()
        self.axes.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.axes.setToolTip(tooltip("What the layer's axes are, in order: Z is depth, T time, C channel, 1 unused."))
        self.axes.textActivated.connect(controller.set_axes)
        self.units = QComboBox()
        self.units.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.units.setToolTip(tooltip("Say that a PET is in SUV, if its file does not. No value is converted."))
        self.units.textActivated.connect(lambda text: controller.set_units(_UNITS[text]))
        layout = QVBoxLayout(self)
        for wide, narrow in ((self.image, self.channels), (self.reading, self.axes)):
            layout.addLayout(line := row(wide, narrow))
            line.setStretch(0, 1)
        layout.addWidget(self.units)

    def refresh(self) -> None:
        controller, document = self._controller, self._controller.document
        layer = document.image if document else None
        _offer(self.image, [image.name for image in controller.images], layer.name if layer else "")
        _offer(self.axes, readings(layer) if layer else [], document.axes if document else "")
        self.axes.setVisible(self.axes.count() > 1)
        self.channels.setEnabled(bool(controller.channel_choices))
        text = _describe(controller.outcome.image) if controller.outcome else ""
        self.reading.setText(text + (f", frame {document.time}" if text and document and "T" in document.axes else ""))
        self._show_units()

    def _show_units(self) -> None:
        """Only for a scan that lacks a unit, or an image that was refused for want of SUV."""
        controller, document = self._controller, self._controller.document
        declared = document.units if document else None
        image = controller.outcome.image if controller.outcome else None
        lacks_unit = image is not None and image.geometry is not None and not all(image.channel_units or ("",))
        is_refused = document is not None and controller.failed and "SUV" in controller.message
        texts = [text for text, units in _UNITS.items() if not (units and image) or len(units) == image.n_channels]
        _offer(self.units, texts, next((text for text in texts if _UNITS[text] == declared), texts[0]))
        self.units.setVisible(len(texts) > 1 and bool(declared or lacks_unit or is_refused))

    def _list_channels(self) -> None:
        controller = self._controller
        chosen = controller.document.channels if controller.document else []
        self.channel_menu.clear()
        for layer in controller.channel_choices:
            action = self.channel_menu.addAction(layer.name.replace("&", "&&"))
            assert action is not None
            action.setCheckable(True)
            action.setChecked(layer in chosen)
            toggled = [other for other in controller.channel_choices if (other in chosen) != (other is layer)]
            action.triggered.connect(lambda checked=False, layers=toggled: controller.set_channels(layers))


class PaintingPanel(QGroupBox):
    def __init__(self, controller: Controller) -> None:
        super().__init__("Strokes")
        self._controller = controller
        self.grid = BrushGrid(controller)
        self.erase = button("Erase", "Rub strokes out.", partial(controller.paint, 0))
        self.erase.setCheckable(True)
        self.clear = button(
            "Clear", "Erase all strokes on this image. Undo brings them back.", controller.clear_strokes
        )
        self.shapes = button(
            "Use shapes",
            "Paint the selected shapes of your Shapes layer, or all of them, with the class that was chosen last.",
            controller.paint_shapes,
        )
        self.fills = switch(
            "Click to fill", "A click labels a whole superpixel, and a drag moves the view.", controller.set_fills
        )
        self.superpixels = switch(
            "Show superpixels",
            "Show the regions that the CRF labels. Their size is under Settings.",
            lambda on: controller.choose(superpixels=on),
        )
        layout = QVBoxLayout(self)
        layout.addWidget(self.grid)
        layout.addLayout(row(self.erase, self.clear, self.shapes))
        layout.addLayout(row(self.fills, self.superpixels))

    def refresh(self) -> None:
        controller = self._controller
        self.grid.refresh()
        self.erase.setChecked(controller.brush == 0)
        self.shapes.setEnabled(controller.shapes is not None)
        self.fills.setChecked(controller.fills)
        self.superpixels.setChecked(controller.options.superpixels)
        self.setEnabled(controller.document is not None)


def _offer(box: QComboBox, choices: list[str], current: str) -> None:
    if choices != [box.itemText(index) for index in range(box.count())]:
        box.clear()
        box.addItems(choices)
    box.setCurrentIndex(choices.index(current) if current in choices else -1)


def _describe(image: Image) -> str:
    size = " × ".join(map(str, image.shape))
    units = " + ".join(unit or "no unit" for unit in image.channel_units or ()) if image.n_channels <= 2 else ""
    return f"{image.ndim}D, {size}, " + (units or f"{image.n_channels} channel{'s' * (image.n_channels > 1)}")
