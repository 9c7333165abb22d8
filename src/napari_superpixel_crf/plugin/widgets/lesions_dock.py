"""The "Lesions" dock."""

from napari.components import ViewerModel
from qtpy.QtWidgets import QTabWidget

from ..lesions.controller import LesionsController
from .job_dock import JobDock, JobStatus, unwrapped
from .lesions_panels import IndexPanel, QueryPanel, WeightsPanel


class LesionsDock(JobDock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self.controller = controller = LesionsController(unwrapped(napari_viewer))
        self.index, self.query, self.weights = IndexPanel(controller), QueryPanel(controller), WeightsPanel(controller)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.query, "Search")
        self.tabs.addTab(self.weights, "Judgements")
        status = JobStatus(controller, controller.cancel)
        self.assemble(controller, self.index, self.tabs, status, [self.index, self.query, self.weights])
