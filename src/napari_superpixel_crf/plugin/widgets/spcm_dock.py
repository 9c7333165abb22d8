"""The "SPCM" dock."""

from napari.components import ViewerModel
from qtpy.QtWidgets import QTabWidget

from ..spcm.controller import SpcmController
from .job_dock import JobDock, JobStatus, unwrapped
from .spcm_collection import ClassifyPanel, EvaluatePanel, SearchPanel
from .spcm_describe import DescribePanel
from .spcm_inputs import InputsPanel


class SpcmDock(JobDock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self.controller = controller = SpcmController(unwrapped(napari_viewer))
        self.inputs = InputsPanel(controller)
        self.describe, self.search = DescribePanel(controller), SearchPanel(controller)
        self.classify, self.evaluate = ClassifyPanel(controller), EvaluatePanel(controller)
        self.tabs = QTabWidget()
        pages = {"Describe": self.describe, "Search": self.search, "Classify": self.classify, "Evaluate": self.evaluate}
        for title, page in pages.items():
            column = page.layout()
            assert column is not None
            column.setContentsMargins(2, 4, 2, 2)
            column.setSpacing(4)
            self.tabs.addTab(page, title)
        status = JobStatus(controller, controller.cancel)
        self.assemble(controller, self.inputs, self.tabs, status, [self.inputs, *pages.values()])
