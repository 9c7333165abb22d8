"""The "Localize" dock."""

from napari.components import ViewerModel

from .._localize.keys import TINT_KEY
from ..controller import Controller
from .classes import ClassesPanel
from .compare_tab import ComparePanel
from .frame import Tabs, is_running, unwrapped
from .image_panel import ImagePanel
from .objects_tab import ObjectsPanel
from .paint_tab import FilesPanel, PaintingPanel, PotentialsPanel, SettingsPanel, SlidePanel, WithinPanel
from .painting_dock import PaintingDock
from .parts import switch
from .pet_panel import PetPanel
from .project_tab import LocalizeProjectPanel
from .proofread_tab import ProofreadPanel
from .score_panel import ScorePanel


class LocalizeDock(PaintingDock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        self.controller = controller = Controller(unwrapped(napari_viewer), autosave=True, deferred=is_running())
        self.image = ImagePanel(controller)
        self.pet = PetPanel(controller.pet)
        self.slide = SlidePanel(controller)
        self.painting = PaintingPanel(controller)
        self.potentials = PotentialsPanel(controller)
        self.within = WithinPanel(controller)
        self.score = ScorePanel(controller.scores)
        self.files = FilesPanel(controller)
        self.classes = ClassesPanel(controller)
        self.settings = SettingsPanel(controller)
        self.proofread = ProofreadPanel(controller)
        self.compare = ComparePanel(controller)
        self.objects = ObjectsPanel(controller)
        self.project = LocalizeProjectPanel(controller)
        paint = [
            self.image,
            self.pet,
            self.slide,
            self.painting,
            self.within,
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
        self.tint = switch(
            "Tint",
            f"Untick it to see the image inside the outlines. Key: {TINT_KEY}.",
            controller.tints.show,
        )
        super().__init__(controller, tabs, controller.outlines.remark, [self.tint])

    def refresh(self) -> None:
        super().refresh()
        self.tint.setChecked(self.controller.tints.are_shown)
