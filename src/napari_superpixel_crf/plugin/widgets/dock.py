"""The "Localize" dock."""

from itertools import chain
from typing import Any

from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QSize, Qt, QTimer
from qtpy.QtWidgets import QFrame, QScrollArea, QTabWidget, QVBoxLayout, QWidget

from ..controller import Controller
from .classes import ClassesPanel, ClassKeys
from .compare import ComparePanel
from .files import FilesPanel
from .objects import ObjectsPanel
from .painting import ImagePanel, PaintingPanel
from .potentials import PotentialsPanel
from .settings import SettingsPanel
from .slides import SlidePanel
from .status import StatusPanel
from .study import StudyNotice, StudyPanel

_TICK_MS = 8


class _Column(QScrollArea):
    """Scrolls up and down, and is always wide enough for its content beside the scroll bar."""

    def minimumSizeHint(self) -> QSize:
        content, bar = self.widget(), self.verticalScrollBar()
        assert content is not None and bar is not None
        return QSize(content.minimumSizeHint().width() + bar.sizeHint().width(), super().minimumSizeHint().height())


class LocalizeDock(QWidget):
    """Holds the tabs, and ticks the controller while it is busy."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # napari hands out a proxy that wraps every layer anew, and the controller tells layers apart by identity.
        self.controller = controller = Controller(getattr(napari_viewer, "__wrapped__", napari_viewer))
        self.image = ImagePanel(controller)
        self.slide = SlidePanel(controller)
        self.classes = ClassesPanel(controller)
        self._keys = ClassKeys(controller, self)
        self.painting = PaintingPanel(controller)
        self.potentials = PotentialsPanel(controller)
        self.files = FilesPanel(controller)
        self.settings = SettingsPanel(controller)
        self.status = StatusPanel(controller)
        self.tabs = QTabWidget()
        self._pages: list[tuple[Any, ...]] = []
        self._add_tab(
            "Paint", self.image, self.slide, self.painting, self.potentials, self.files, self.classes, self.settings
        )
        self.compare = ComparePanel(controller)
        self._add_tab("Compare", self.compare)
        self.objects = ObjectsPanel(controller)
        self._add_tab("Objects", self.objects)
        self.study = StudyPanel(controller)
        self._add_tab("Study", self.study)
        self.notice = StudyNotice(self.study.files)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.addWidget(self.notice)
        layout.addWidget(self.tabs, stretch=1)
        layout.addWidget(self.status)

        self._is_stale = True
        self._timer = QTimer(self)
        self._timer.setInterval(_TICK_MS)
        self._timer.timeout.connect(self._tick)
        controller.events.changed.connect(self._wake)
        self.destroyed.connect(lambda: controller.close())
        self._wake()  # for the jobs that began before anything was listening
        self._tick()

    @property
    def is_idle(self) -> bool:
        """Whether the layers and the panels show the outcome of everything that has happened."""
        return not self._timer.isActive()

    def event(self, event: QEvent) -> bool:  # type: ignore[override]
        # Closing a dock only takes its widget away; no close event comes.
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.controller.close()
        return super().event(event)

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
        self._pages.append(panels)

    def _wake(self) -> None:
        self._is_stale = True
        if not self._timer.isActive():
            self._timer.start()

    def _tick(self) -> None:
        self.controller.tick()
        # Python code here takes turns with the work that the user is waiting for, so idle ticks do little.
        if self._is_stale or not self.controller.busy:
            self._is_stale = False
            for panel in chain([self.notice], *self._pages):
                panel.refresh()
        self.status.refresh()
        if not self.controller.busy:
            self._timer.stop()
