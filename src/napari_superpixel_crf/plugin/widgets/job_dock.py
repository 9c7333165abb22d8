"""The frame of a dock whose commands run in the background."""

from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import QEvent, QTimer
from qtpy.QtWidgets import QProgressBar, QVBoxLayout, QWidget

from ..spcm.workspace import Workspace
from .parts import button, row
from .spcm_parts import note

_TICK_MS = 20


class JobDock(QWidget):
    """Ticks the controller while it is busy, and shows its message and progress."""

    def assemble(self, controller: Workspace, top: QWidget, body: QWidget, panels: Sequence[Any]) -> None:
        """Lay the dock out and start it. The `panels` are refreshed after each change."""
        self._workspace, self._panels = controller, panels
        self.message, self.bar = note(), QProgressBar()
        self.cancel = button("Cancel", "Stop the work in progress. The layers stay.", controller.cancel)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.addWidget(top)
        layout.addWidget(body, stretch=1)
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
            self._workspace.close()
        return super().event(event)

    def _wake(self) -> None:
        self._is_stale = True
        if not self._timer.isActive():
            self._timer.start()

    def _tick(self) -> None:
        controller = self._workspace
        controller.tick()
        if self._is_stale:
            self._is_stale = False
            for panel in self._panels:
                panel.refresh()
            self.message.setText(controller.message)
            self.message.setStyleSheet("border-left: 3px solid #e5484d; padding-left: 4px" * controller.failed)
        done, step = controller.runner.progress or (0.0, "")
        self.bar.setValue(round(100 * done))
        self.bar.setFormat(step)
        self.cancel.setEnabled(controller.runner.busy)
        if not controller.busy:
            self._timer.stop()
