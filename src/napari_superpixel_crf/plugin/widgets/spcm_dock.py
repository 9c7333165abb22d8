"""The "SPCM" dock."""

from napari.components import ViewerModel
from qtpy.QtWidgets import QTabWidget

from ..spcm.controller import SpcmController
from .job_dock import JobDock
from .spcm_collection import ClassifyPanel, EvaluatePanel, SearchPanel
from .spcm_describe import DescribePanel
from .spcm_inputs import InputsPanel


class SpcmDock(JobDock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # napari hands out a proxy that wraps every layer anew, and the controller tells layers apart by identity.
        self.controller = controller = SpcmController(getattr(napari_viewer, "__wrapped__", napari_viewer))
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
        self.assemble(controller, self.inputs, self.tabs, [self.inputs, *pages.values()])
