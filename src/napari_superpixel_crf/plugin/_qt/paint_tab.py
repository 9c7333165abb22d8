"""The "Paint" tab: the image, the brushes, the potentials, the model and its settings."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QWidget
from superqt import QCollapsible

from ...crf.settings import PRESETS, Settings
from ...errors import UnitsError
from ...image import Image
from .._axes import axis_choices
from .._localize.analysis import CUES
from .._localize.slides import ENDING
from ..controller import Controller
from .classes import BrushGrid
from .dialogs import MODELS, open_button, save_button
from .objects_tab import ask_to_export
from .parts import Choice, Form, MenuButton, MenuItem, button, column, group, labelled, note, row, switch, tooltip
from .pixel_size import PixelSizeDialog
from .pretrained_box import PretrainedBox

_UNITS: dict[tuple[str, ...] | None, str] = {
    None: "Units: as in the file",
    ("SUV",): "Units: PET in SUV",
    ("HU", "SUV"): "Units: CT in HU, PET in SUV",
    ("SUV", "HU"): "Units: PET in SUV, CT in HU",
}


class ImagePanel(QWidget):
    def __init__(self, controller: Controller) -> None:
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


class SlidePanel(QWidget):
    """It shows only while a slide is chosen."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.view = button(
            "Work on this view",
            "Copy the part on show at full resolution, to paint on. The strokes of all views train one model.",
            controller.slides.work_on_view,
        )
        self.apply = save_button(
            "Apply to the whole slide…",
            "Find the objects in tiles, and save them with a mask and a table.",
            self._name,
            "Pyramidal OME-TIFF (*.ome.tif)",
            controller.slides.apply,
        )
        self.setLayout(column(group("Slide", self.view, self.apply)))

    def refresh(self) -> None:
        self.setVisible(self._controller.slides.slide is not None)
        self.apply.setEnabled(self._controller.loop.has_result)

    def _name(self) -> str:
        slide = self._controller.slides.slide
        return (Path(slide.name).name if slide else "") + ENDING


class PaintingPanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        tools = controller.painting
        self.grid = BrushGrid(controller)
        self.erase = button("Erase", "Rub strokes out.", partial(tools.paint, 0), checkable=True)
        self.clear = button("Clear", "Erase all strokes on this image. Undo brings them back.", tools.clear_strokes)
        self.shapes = button(
            "Use shapes",
            "Paint the selected shapes of your Shapes layer, or all of them, with the class that was chosen last.",
            tools.paint_shapes,
        )
        self.fills = switch(
            "Click to fill", "A click labels a whole superpixel, and a drag moves the view.", tools.set_fills
        )
        self.superpixels = switch(
            "Show superpixels",
            "Show the small regions that the model labels. Their size is under Settings.",
            lambda on: controller.choose(superpixels=on),
        )
        lines = (self.grid, row(self.erase, self.clear, self.shapes), row(self.fills, self.superpixels))
        self.setLayout(column(group("Strokes", *lines)))

    def refresh(self) -> None:
        tools = self._controller.painting
        self.grid.refresh()
        self.erase.setChecked(tools.brush == 0)
        self.shapes.setEnabled(tools.shapes is not None)
        self.fills.setChecked(tools.fills)
        self.superpixels.setChecked(self._controller.options.superpixels)
        self.setEnabled(self._controller.entry is not None)


class PotentialsPanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.contrast = switch(
            CUES["contrast"],
            "Judge each region against this image's own objects and background: the contrast potential, C.",
            lambda on: controller.choose(contrast=on),
        )
        self.interest = switch(
            CUES["interest"],
            "Let the parts of one blob support each other: the interest-region potential, R.",
            lambda on: controller.choose(interest=on),
        )
        self.pretrained = PretrainedBox(controller.pretrained)
        self.setLayout(column(group("Cues", row(self.contrast, self.interest), self.pretrained)))

    def refresh(self) -> None:
        self.contrast.setChecked(self._controller.options.contrast)
        self.interest.setChecked(self._controller.options.interest)
        self.pretrained.refresh()


class FilesPanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.learning = switch(
            "Learn from strokes",
            "When this is off the model stays as it is, on any image, and strokes only correct the mask.",
            controller.set_learning,
        )
        self.load = open_button("Load model…", "Apply a saved model as it is.", MODELS, controller.load_model)
        self.save = save_button(
            "Save model…",
            "Save the model for other images, or for the command line.",
            lambda: controller.loop.file_stem + ".spcrf",
            MODELS,
            controller.save_model,
        )
        self.export_mask = button(
            "Export mask…",
            "Write the mask as a TIFF. The Objects tab has NIfTI, NRRD and the other exports.",
            lambda: ask_to_export(self, controller, "mask"),
        )
        self.setLayout(column(group("Model and mask", row(self.learning, self.export_mask), row(self.load, self.save))))

    def refresh(self) -> None:
        self.learning.setChecked(self._controller.options.fixed is None)
        self.save.setEnabled(self._controller.loop.has_result)
        self.export_mask.setEnabled(self._controller.loop.has_objects)


class SettingsPanel(QCollapsible):
    def __init__(self, controller: Controller) -> None:
        super().__init__("Settings")
        self.toggleButton().setToolTip(tooltip("The preset, superpixels, weights and clean-up."))
        self._controller = controller
        self.preset = Choice("Reset every setting below, and learn from the strokes.", controller.choose_preset)
        self.form = Form(Settings, controller.change_settings, without=["pretrained"])
        content = QWidget()
        content.setLayout(labelled({"Preset": self.preset, **self.form.lines}))
        self.addWidget(content)

    def refresh(self) -> None:
        options = self._controller.options
        self.preset.offer(PRESETS, options.preset if options.fixed is None else options.fixed.preset)
        self.form.show(options.active_settings)


def _size_text(image: Image) -> str:
    return f"{image.spacing[-1]:.4g} {image.spacing_unit}…" if image.spacing_unit else "Pixel size…"


def _describe(image: Image) -> str:
    size = " × ".join(map(str, image.shape))
    units = " + ".join(unit or "no unit" for unit in image.channel_units or ()) if image.n_channels <= 2 else ""
    return f"{image.ndim}D, {size}, " + (units or f"{image.n_channels} channel{'s' * (image.n_channels > 1)}")
