"""The "Tissue map" dock."""

from functools import partial
from pathlib import Path

import numpy as np
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

from ...io.annotations import ANNOTATION_ENDINGS
from ...io.tissue import TISSUE_EXPORTS
from ...objects.measure import Columns
from .._tissue.controller import TissueController
from .._tissue.drawing import TOOLS
from .classes import ClassesPanel
from .dialogs import ask_folder, ask_new_file, confirm, open_button, save_button
from .exports import ExportChoice, file_filter
from .frame import Tabs, is_running, unwrapped
from .image_panel import ImagePanel
from .painting_dock import PaintingDock
from .parts import Choice, NumberBox, button, column, group, labelled, note, row, switch
from .project_tab import ProjectPanel
from .strokes import StrokesPanel
from .tables import TableView

_MODELS = "Texture classifier (*.spcmclf)"
_ANNOTATIONS = f"QuPath annotations ({' '.join('*' + ending for ending in ANNOTATION_ENDINGS)})"
_HEADINGS = {"area_mm2": "mm²", "volume_mm3": "mm³"}
_MOST_ROWS = 8


class TissueDock(PaintingDock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        self.controller = controller = TissueController(unwrapped(napari_viewer), autosave=True, deferred=is_running())
        self.image = ImagePanel(controller)
        self.slide = SlidePanel(controller)
        self.painting = RegionsPanel(controller)
        self.map = MapPanel(controller)
        self.model = ModelPanel(controller)
        self.classes = ClassesPanel(controller)
        self.project = ProjectPanel(controller)
        paint = [self.image, self.slide, self.painting, self.map, self.model, self.classes]
        super().__init__(controller, Tabs({"Paint": paint, "Project": [self.project]}))


class AreasTable(TableView):
    """As high as its rows."""

    def __init__(self) -> None:
        super().__init__("The area of each class, and its share of the classified tissue. Glass counts in neither.")
        self.setSortingEnabled(False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hide()

    def _columns(self, table: Columns) -> Columns:  # type: ignore[override]
        if not table:
            return {}
        sizes = {
            heading: table[name] for name, heading in _HEADINGS.items() if np.isfinite(table.get(name, np.nan)).all()
        }
        shown = {"Class": table["name"], **(sizes or {"Pixels": table["pixels"]}), "%": (100 * table["share"]).round(1)}
        return {"order": table["class"]} | shown

    def _fit_columns(self, is_new_layout: bool) -> None:
        top, side = self.horizontalHeader(), self.verticalHeader()
        assert top is not None and side is not None
        top.hideSection(0)
        top.setSectionResizeMode(top.ResizeMode.Stretch)
        rows = min(self.rows.rowCount(), _MOST_ROWS)
        self.setFixedHeight(top.sizeHint().height() + rows * side.defaultSectionSize() + 2 * self.frameWidth())
        self.setVisible(bool(rows))


class SlidePanel(QWidget):
    """It shows only while a slide is chosen."""

    def __init__(self, controller: TissueController) -> None:
        super().__init__()
        self._controller = controller
        self.view = button(
            "Work on this view",
            "Read the part on show at the resolution, to paint on. The strokes of all views train one model.",
            controller.slides.work_on_view,
        )
        self.apply = button(
            "Map the whole slide…",
            "Choose a folder for the map, its outlines and its table. A run that was stopped goes on where it was.",
            lambda: ask_folder(self, "Folder for the slide's map", self._map, may_be_new=True),
        )
        self.areas = AreasTable()
        self.setLayout(column(group("Slide", row(self.view, self.apply), self.areas)))

    def refresh(self) -> None:
        whole = self._controller.whole_slide
        self.setVisible(self._controller.slides.slide is not None)
        self.areas.show_table(whole.areas)

    def _map(self, folder: Path) -> None:
        apply = partial(self._controller.whole_slide.map, folder)
        question = f"{folder} has an earlier map of this slide. Replace it? This cannot be undone."
        apply(on_clash=partial(confirm, self, "Replace the map", question, partial(apply, overwrite=True)))


class RegionsPanel(StrokesPanel):
    _controller: TissueController

    def __init__(self, controller: TissueController) -> None:
        self.tool = Choice(
            "Paint with a brush, or outline a region. A double click ends a polygon.", controller.painting.take_tool
        )
        self.undo = button("Undo", "Take back the last stroke or shape in this image.", controller.undo)
        self.annotations = open_button(
            "From QuPath…",
            "Paint the annotations of a GeoJSON file. Their classifications become classes.",
            _ANNOTATIONS,
            controller.annotations.read,
        )
        self.remark = note()
        super().__init__(controller, row(self.tool, self.undo, self.annotations), self.remark)

    def refresh(self) -> None:
        super().refresh()
        self.tool.offer(TOOLS, self._controller.painting.tool)
        self.remark.setText(self._controller.annotations.remark)
        self.remark.setVisible(bool(self.remark.text()))


class MapPanel(QWidget):
    def __init__(self, controller: TissueController) -> None:
        super().__init__()
        self._controller = controller
        self.areas = AreasTable()
        self.confidence = switch(
            "Confidence",
            "Show how sure each class is, from dark to yellow.",
            lambda on: controller.choose(confidence=on),
        )
        self.shapes = button("Make shapes", "Add the map as a Shapes layer.", controller.make_shapes)
        self.kind = ExportChoice(TISSUE_EXPORTS, "table")
        self.export = button("Export…", "Write the chosen file for this image.", self._ask)
        lines = row(self.confidence, self.shapes), row(self.kind, self.export, stretch=self.kind)
        self.setLayout(column(group("Map of this image", self.areas, *lines)))

    def refresh(self) -> None:
        controller = self._controller
        self.areas.show_table(controller.outcome.areas if controller.outcome else None)
        self.confidence.setChecked(controller.options.confidence)
        for widget in (self.shapes, self.export):
            widget.setEnabled(controller.loop.has_result)

    def _ask(self) -> None:
        kind = self.kind.value
        ask_new_file(
            self,
            self._controller.export_name(kind),
            file_filter(TISSUE_EXPORTS[kind]),
            partial(self._controller.export, kind),
        )


class ModelPanel(QWidget):
    def __init__(self, controller: TissueController) -> None:
        super().__init__()
        self._controller = controller
        self.resolution = NumberBox(
            "The size of a pixel as the model sees it. Larger is quicker, and sees wider patterns and less detail.",
            " µm per pixel",
            "Automatic",
            controller.set_resolution,
        )
        self.learning = switch(
            "Learn from strokes",
            "When this is off the model stays as it is, on any image, and strokes only correct the map.",
            controller.set_learning,
        )
        self.load = open_button("Load model…", "Apply a saved model as it is.", _MODELS, controller.load_model)
        self.save = save_button(
            "Save model…",
            "Save the model for other slides, or for the command line.",
            lambda: controller.loop.file_stem + ".spcmclf",
            _MODELS,
            controller.save_model,
        )
        lines = labelled({"Resolution": self.resolution}), self.learning, row(self.load, self.save)
        self.setLayout(column(group("Model", *lines)))

    def refresh(self) -> None:
        controller = self._controller
        options = controller.options
        outcome = controller.outcome
        self.resolution.show_value(options.active_resolution)
        self.resolution.setEnabled(options.fixed is None and (outcome is None or bool(outcome.image.spacing_mm)))
        self.learning.setChecked(options.fixed is None)
        self.save.setEnabled(controller.loop.has_result)
