"""The image that is painted on: its layer, channels, axes and pixel size."""

from collections.abc import Iterator
from functools import partial

from qtpy.QtWidgets import QWidget

from ...errors import UnitsError
from ...image import Image
from .._axes import axis_choices
from .._painting.controller import AnyController
from .parts import Choice, MenuButton, MenuItem, button, column, group, note, row, tooltip
from .pixel_size import PixelSizeDialog

_UNITS: dict[tuple[str, ...] | None, str] = {
    None: "Units: as in the file",
    ("SUV",): "Units: PET in SUV",
    ("HU", "SUV"): "Units: CT in HU, PET in SUV",
    ("SUV", "HU"): "Units: PET in SUV, CT in HU",
}


class ImagePanel(QWidget):
    def __init__(self, controller: AnyController) -> None:
        super().__init__()
        self._controller = controller
        self.image = Choice("The image to work on. Each image keeps its own strokes.", controller.select)
        self.channels = MenuButton("Channels", "Read other layers of the same shape as channels.", self._channel_items)
        self.summary = note()
        self.summary.setToolTip(tooltip("How the layer is read."))
        self.axes = Choice(
            "What the layer's axes are, in order: Z is depth, T time, C channel, 1 unused.",
            controller.set_axes,
            fits=True,
        )
        self.units = Choice(
            "Say that a PET is in SUV, if its file does not. No value is converted.", controller.set_units
        )
        self.pixel_size = button("", "The size of a pixel, for tables and exports. Click to set it.", self._ask_size)
        choosing = row(self.image, self.channels, stretch=self.image)
        self.setLayout(
            column(
                group(
                    "Image", choosing, row(self.summary, self.pixel_size, self.axes, stretch=self.summary), self.units
                )
            )
        )

    def refresh(self) -> None:
        controller = self._controller
        entry = controller.entry
        layer = entry.image if entry else None
        self.image.offer_layers(controller.workspace.images, layer)
        self.axes.offer(axis_choices(layer) if layer else [], entry.axes if entry else "")
        self.axes.setVisible(self.axes.count() > 1)
        self.channels.setEnabled(bool(controller.channel_choices))
        text = _describe(controller.outcome.image) if controller.outcome else ""
        self.summary.setText(text + (f", frame {entry.time}" if text and entry and "T" in entry.axes else ""))
        self.pixel_size.setEnabled(controller.outcome is not None)
        self.pixel_size.setText(_size_text(controller.outcome.image) if controller.outcome else "Pixel size…")
        self._show_units()

    def _ask_size(self) -> None:
        assert self._controller.outcome is not None
        PixelSizeDialog(self, self._controller, self._controller.outcome.image).open()

    def _show_units(self) -> None:
        """Only for a scan that lacks a unit, or an image that was refused for want of one."""
        controller = self._controller
        declared = controller.entry.units if controller.entry else None
        image = controller.outcome.image if controller.outcome else None
        lacks_unit = image is not None and image.geometry is not None and not all(image.channel_units or ("",))
        is_refused = isinstance(controller.jobs.error, UnitsError)
        choices = [units for units in _UNITS if not (units and image) or len(units) == image.n_channels]
        self.units.offer(choices, declared if declared in choices else None, _UNITS.__getitem__)
        self.units.setVisible(len(choices) > 1 and bool(declared or lacks_unit or is_refused))

    def _channel_items(self) -> Iterator[MenuItem]:
        controller = self._controller
        chosen = controller.entry.channels if controller.entry else []
        for layer in controller.channel_choices:
            toggled = [other for other in controller.channel_choices if (other in chosen) != (other is layer)]
            yield layer.name, layer in chosen, partial(controller.set_channels, toggled)


def _size_text(image: Image) -> str:
    return f"{image.spacing[-1]:.4g} {image.spacing_unit}…" if image.spacing_unit else "Pixel size…"


def _describe(image: Image) -> str:
    size = " × ".join(map(str, image.shape))
    units = " + ".join(unit or "no unit" for unit in image.channel_units or ()) if image.n_channels <= 2 else ""
    return f"{image.ndim}D, {size}, " + (units or f"{image.n_channels} channel{'s' * (image.n_channels > 1)}")
