"""The frame of every dock: a timer that ticks its controller, and the status of the background work."""

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QTimer
from qtpy.QtWidgets import QProgressBar, QVBoxLayout, QWidget

from ..scheduler import Scheduler
from .gl_context import guard_removals
from .parts import button, note, row

if TYPE_CHECKING:  # a dock does not wait for another's imports
    from ..controller import Controller
    from ..spcm.workspace import Workspace

QUIET_SECONDS = 0.3
"""Work shows no progress until it has lasted this long, as each step of the bar repaints the window at once."""


def unwrapped(viewer: ViewerModel) -> ViewerModel:
    """napari hands out a proxy that wraps every layer anew, and controllers tell layers apart by identity."""
    return getattr(viewer, "__wrapped__", viewer)


class JobStatus(QWidget):
    """The message, the progress bar, and Cancel."""

    def __init__(self, scheduler: Scheduler, cancel: Callable[[], object], *buttons: QWidget) -> None:
        super().__init__()
        self._scheduler = scheduler
        self._working_since: float | None = None
        self.message, self.bar = note(), QProgressBar()
        self.cancel = button("Cancel", "Stop the work in progress. The layers stay.", cancel)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.message)
        layout.addLayout(row(self.bar, self.cancel, *buttons))

    def refresh(self, remark: str = "") -> None:
        scheduler = self._scheduler
        self.message.setText(scheduler.message + remark)
        style = "border-left: 3px solid #e5484d; padding-left: 4px" if scheduler.failed else ""
        if style != self.message.styleSheet():
            self.message.setStyleSheet(style)
        done, step = self._lasting_progress() or (0.0, "")
        self.bar.setValue(round(100 * done))
        self.bar.setFormat(step)
        self.cancel.setEnabled(scheduler.runner.busy)

    def _lasting_progress(self) -> tuple[float, str] | None:
        progress, now = self._scheduler.runner.progress, time.monotonic()
        self._working_since = None if progress is None else self._working_since or now
        return progress if now - (self._working_since or now) >= QUIET_SECONDS else None


class JobDock(QWidget):
    """Ticks the controller while it is busy, and closes it with the dock."""

    tick_ms = 20

    def assemble(
        self, controller: "Controller | Workspace", top: QWidget, body: QWidget, status: Any, panels: Sequence[Any]
    ) -> None:
        """Lay the dock out and start it. The `panels` are refreshed after each change, the `status` at each tick."""
        self._controller, self._panels, self.status = controller, panels, status
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.addWidget(top)
        layout.addWidget(body, stretch=1)
        layout.addWidget(status)

        self._timer = QTimer(self)
        self._timer.setInterval(self.tick_ms)
        self._timer.timeout.connect(self._tick)
        controller.events.changed.connect(self._wake)
        self.destroyed.connect(lambda: controller.close())
        self._wake()  # for the jobs that began before anything was listening
        self._refresh()

    @property
    def is_idle(self) -> bool:
        """Whether the layers and the panels show the outcome of everything that has happened."""
        return not self._timer.isActive()

    def event(self, event: QEvent) -> bool:  # type: ignore[override]
        # Closing a dock only takes its widget away; no close event comes.
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self._controller.close()
        elif event.type() == QEvent.Type.Show:
            guard_removals(self, self._controller.viewer.layers)
        return super().event(event)

    def _wake(self) -> None:
        self._is_stale = True
        if not self._timer.isActive():
            self._timer.start()

    def _tick(self) -> None:
        self._controller.tick()
        self._refresh()

    def _refresh(self) -> None:
        # Python code here takes turns with the work that the user is waiting for, so idle ticks do little.
        if self._is_stale or not self._controller.busy:
            self._is_stale = False
            for panel in self._panels:
                panel.refresh()
        self.status.refresh()
        if not self._controller.busy:
            self._timer.stop()
