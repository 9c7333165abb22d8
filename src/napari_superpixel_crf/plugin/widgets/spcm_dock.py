"""The "SPCM" dock."""

from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QTimer
from qtpy.QtWidgets import QProgressBar, QTabWidget, QVBoxLayout, QWidget

from ..spcm.controller import SpcmController
from .parts import button, row
from .spcm_collection import ClassifyPanel, EvaluatePanel, SearchPanel
from .spcm_describe import DescribePanel
from .spcm_inputs import InputsPanel
from .spcm_parts import note

_TICK_MS = 20


class SpcmDock(QWidget):
    """Holds the tabs, and ticks the controller while it is busy."""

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
        self.message, self.bar = note(), QProgressBar()
        self.cancel = button("Cancel", "Stop the work in progress. The layers stay.", controller.cancel)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.addWidget(self.inputs)
        layout.addWidget(self.tabs, stretch=1)
        layout.addWidget(self.message)
        layout.addLayout(row(self.bar, self.cancel))

        self._is_stale = True
        self._timer = QTimer(self)
        self._timer.setInterval(_TICK_MS)
        self._timer.timeout.connect(self._tick)
        controller.events.changed.connect(self._wake)
        self.destroyed.connect(lambda: controller.close())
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

    def _wake(self) -> None:
        self._is_stale = True
        if not self._timer.isActive():
            self._timer.start()

    def _tick(self) -> None:
        controller = self.controller
        controller.tick()
        if self._is_stale:
            self._is_stale = False
            for panel in (self.inputs, self.describe, self.search, self.classify, self.evaluate):
                panel.refresh()
            self.message.setText(controller.message)
            self.message.setStyleSheet("border-left: 3px solid #e5484d; padding-left: 4px" * controller.failed)
        done, step = controller.runner.progress or (0.0, "")
        self.bar.setValue(round(100 * done))
        self.bar.setFormat(step)
        self.cancel.setEnabled(controller.runner.busy)
        if not controller.busy:
            self._timer.stop()
