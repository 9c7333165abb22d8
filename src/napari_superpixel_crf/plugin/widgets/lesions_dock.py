"""The "Lesions" dock."""

from napari.components import ViewerModel
from qtpy.QtWidgets import QTabWidget

from ..lesions.controller import LesionsController
from .job_dock import JobDock
from .lesions_panels import IndexPanel, QueryPanel, WeightsPanel


class LesionsDock(JobDock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # napari hands out a proxy that wraps every layer anew, and the controller tells layers apart by identity.
        self.controller = controller = LesionsController(getattr(napari_viewer, "__wrapped__", napari_viewer))
        self.index, self.query, self.weights = IndexPanel(controller), QueryPanel(controller), WeightsPanel(controller)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.query, "Search")
        self.tabs.addTab(self.weights, "Judgements")
        self.assemble(controller, self.index, self.tabs, [self.index, self.query, self.weights])
