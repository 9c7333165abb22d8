"""The "Localize" dock."""

from napari.components import ViewerModel

from ..controller import Controller
from .classes import ClassesPanel, ClassKeys
from .compare_tab import ComparePanel
from .frame import Dock, Status, Tabs, unwrapped
from .objects_tab import ObjectsPanel
from .paint_tab import FilesPanel, ImagePanel, PaintingPanel, PotentialsPanel, SettingsPanel, SlidePanel
from .parts import button
from .project_tab import ProjectNotice, ProjectPanel
from .proofread_tab import ProofreadPanel
from .score_panel import ScorePanel


class LocalizeDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        self.controller = controller = Controller(unwrapped(napari_viewer), autosave=True)
        self.notice = ProjectNotice(controller.files)
        self.image = ImagePanel(controller)
        self.slide = SlidePanel(controller)
        self.painting = PaintingPanel(controller)
        self.potentials = PotentialsPanel(controller)
        self.score = ScorePanel(controller.scores)
        self.files = FilesPanel(controller)
        self.classes = ClassesPanel(controller)
        self.settings = SettingsPanel(controller)
        self.proofread = ProofreadPanel(controller)
        self.compare = ComparePanel(controller)
        self.objects = ObjectsPanel(controller)
        self.project = ProjectPanel(controller)
        self.update_button = button("Update", "Read the image again and redo the result.", controller.update)
        paint = [
            self.image,
            self.slide,
            self.painting,
            self.score,
            self.potentials,
            self.files,
            self.classes,
            self.settings,
        ]
        tabs = Tabs(
            {
                "Paint": paint,
                "Proofread": [self.proofread],
                "Objects": [self.objects],
                "Compare": [self.compare],
                "Project": [self.project],
            }
        )
        status = Status(controller.jobs, controller.cancel, self.update_button, remark=controller.outlines.remark)
        super().__init__(controller.workspace, self.notice, tabs, status)
        self._keys = ClassKeys(controller, self)

    def refresh(self) -> None:
        super().refresh()
        self.update_button.setEnabled(self.controller.entry is not None)
        self.tabs.setTabText(self.tabs.count() - 1, "Project" + "*" * self.controller.files.is_unsaved)
