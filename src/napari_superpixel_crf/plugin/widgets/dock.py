"""The "Localize" dock."""

from napari.components import ViewerModel
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QFrame, QScrollArea, QTabWidget, QVBoxLayout, QWidget

from ..._collector import postponed

with postponed():  # these imports would set off a full collection while the user waits for the dock
    from ..controller import Controller
    from .classes import ClassesPanel, ClassKeys
    from .compare import ComparePanel
    from .files import FilesPanel
    from .job_dock import JobDock, unwrapped
    from .objects import ObjectsPanel
    from .painting import ImagePanel, PaintingPanel
    from .potentials import PotentialsPanel
    from .settings import SettingsPanel
    from .slides import SlidePanel
    from .status import StatusPanel
    from .study import StudyNotice, StudyPanel


class _Column(QScrollArea):
    """Scrolls up and down, and is always wide enough for its content beside the scroll bar."""

    def minimumSizeHint(self) -> QSize:
        content, bar = self.widget(), self.verticalScrollBar()
        assert content is not None and bar is not None
        return QSize(content.minimumSizeHint().width() + bar.sizeHint().width(), super().minimumSizeHint().height())


class LocalizeDock(JobDock):
    tick_ms = 8  # a stroke's result waits for a tick at each step

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self.controller = controller = Controller(unwrapped(napari_viewer))
        self.image = ImagePanel(controller)
        self.slide = SlidePanel(controller)
        self.classes = ClassesPanel(controller)
        self._keys = ClassKeys(controller, self)
        self.painting = PaintingPanel(controller)
        self.potentials = PotentialsPanel(controller)
        self.files = FilesPanel(controller)
        self.settings = SettingsPanel(controller)
        self.tabs = QTabWidget()
        self._in_tabs: list[QWidget] = []
        self._add_tab(
            "Paint", self.image, self.slide, self.painting, self.potentials, self.files, self.classes, self.settings
        )
        self.compare = ComparePanel(controller)
        self._add_tab("Compare", self.compare)
        self.objects = ObjectsPanel(controller)
        self._add_tab("Objects", self.objects)
        self.study = StudyPanel(controller)
        self._add_tab("Study", self.study)
        self.study.unsaved_changed.connect(self._mark_study)
        self.notice = StudyNotice(self.study.files)
        self.assemble(controller, self.notice, self.tabs, StatusPanel(controller), [self.notice, *self._in_tabs])

    def _mark_study(self, is_unsaved: bool) -> None:
        self.tabs.setTabText(self.tabs.count() - 1, "Study" + "*" * is_unsaved)

    def _add_tab(self, title: str, *panels: QWidget) -> None:
        column = QVBoxLayout(content := QWidget())
        column.setContentsMargins(2, 4, 2, 0)
        for panel in panels:
            column.addWidget(panel)
        column.addStretch()
        page = _Column()
        page.setWidget(content)
        page.setWidgetResizable(True)
        page.setFrameShape(QFrame.Shape.NoFrame)
        page.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.tabs.addTab(page, title)
        self._in_tabs += panels
