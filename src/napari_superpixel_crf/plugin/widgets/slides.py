"""The buttons for a slide, which show only while one is chosen."""

from pathlib import Path

from qtpy.QtWidgets import QGroupBox, QVBoxLayout

from ..controller import Controller
from ..slides import ENDING, SlideTools
from .files import FileChooser
from .parts import button


class SlidePanel(QGroupBox):
    def __init__(self, controller: Controller) -> None:
        super().__init__("Slide")
        self._controller, self.tools = controller, SlideTools(controller)
        self.view = button(
            "Work on this view",
            "Copy the part on show at full resolution, to paint on. The strokes of all views train one model.",
            self.tools.work_on_view,
        )
        self.apply = button(
            "Apply to the whole slide…", "Find the objects in tiles, and save them with a mask and a table.", self._ask
        )
        layout = QVBoxLayout(self)
        layout.addWidget(self.view)
        layout.addWidget(self.apply)

    def refresh(self) -> None:
        outcome = self._controller.outcome
        self.setVisible(self.tools.slide is not None)
        self.apply.setEnabled(outcome is not None and outcome.result is not None)

    def _ask(self) -> None:
        slide = self.tools.slide
        name = Path(slide.name).name if slide else ""
        FileChooser(self).save(name + ENDING, "Pyramidal OME-TIFF (*.ome.tif)", self.tools.apply)
