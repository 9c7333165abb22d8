"""The "Paint" tab: the slide, the brushes, the potentials, the model and its settings."""

from pathlib import Path

from qtpy.QtWidgets import QWidget
from superqt import QCollapsible

from ...crf.settings import PRESETS, Settings
from .._localize.analysis import CUES
from .._localize.slides import ENDING
from ..controller import Controller
from .dialogs import MODELS, open_button, save_button
from .objects_tab import ask_to_export
from .parts import Choice, Form, button, column, group, labelled, note, row, switch, tooltip, warn
from .pretrained_box import PretrainedBox
from .strokes import StrokesPanel

_PRESET_TITLES = {"auto": "Automatic", "cells": "Cells (paper)", "pet-ct": "PET-CT (paper)"}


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
        self.warning = note()
        warn(self.warning)
        self.setLayout(column(group("Slide", self.warning, self.view, self.apply)))

    def refresh(self) -> None:
        self.setVisible(self._controller.slides.slide is not None)
        self.apply.setEnabled(self._controller.loop.has_result)
        self.warning.setText(warning := self._controller.slides.warning)
        self.warning.setVisible(bool(warning))

    def _name(self) -> str:
        slide = self._controller.slides.slide
        return (Path(slide.name).name if slide else "") + ENDING


class PaintingPanel(StrokesPanel):
    _controller: Controller

    def __init__(self, controller: Controller) -> None:
        self.fills = switch(
            "Click to fill",
            "A click labels a whole superpixel, and a drag moves the view.",
            controller.painting.set_fills,
        )
        self.superpixels = switch(
            "Show superpixels",
            "Show the small regions that the model labels. Their size is under Settings.",
            lambda on: controller.choose(superpixels=on),
        )
        super().__init__(controller, row(self.fills, self.superpixels))

    def refresh(self) -> None:
        super().refresh()
        self.fills.setChecked(self._controller.painting.fills)
        self.superpixels.setChecked(self._controller.options.superpixels)


class WithinPanel(QWidget):
    """It shows only while the viewer has a tissue map, or the project waits for one."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.tissue = Choice(
            "Keep the objects whose centre lies in this class of a tissue map.", controller.within.choose
        )
        self.counts = save_button(
            "Counts…",
            "Save the number of objects, the class's area and the objects per mm².",
            lambda: controller.loop.file_stem + "_counts.csv",
            "Counts (*.csv)",
            controller.export_counts,
        )
        self.awaited = note()
        warn(self.awaited)
        choosing = row(self.tissue, self.counts, stretch=self.tissue)
        self.setLayout(column(group("Only within", choosing, self.awaited)))

    def refresh(self) -> None:
        within = self._controller.within
        choices = within.choices
        self.tissue.offer(
            [None, *choices], within.chosen, lambda own: f"{own.name} ({own.layer.name})" if own else "Everywhere"
        )
        self.counts.setEnabled(self._controller.loop.has_result)
        if awaited := within.awaited:
            self.awaited.setText(
                f"This image counts everywhere. {awaited.name} is kept for {awaited.image}, and needs {awaited.layer}."
            )
        self.awaited.setVisible(awaited is not None)
        self.setVisible(bool(choices or awaited))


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
        preset = options.preset if options.fixed is None else options.fixed.preset
        self.preset.offer(PRESETS, preset, lambda name: _PRESET_TITLES.get(name, name))
        self.form.show(options.active_settings)
