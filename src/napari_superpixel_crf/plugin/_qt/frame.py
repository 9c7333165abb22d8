"""The frame of every dock, which ticks its jobs when they signal, and shows their status."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol, cast

from napari.components import LayerList, ViewerModel
from qtpy.QtCore import QEvent, QObject, QSize, Qt, QThread, QTimer, Signal
from qtpy.QtWidgets import QFrame, QOpenGLWidget, QProgressBar, QScrollArea, QTabWidget, QWidget

from .._jobs import Jobs
from .._workspace import Workspace
from .parts import button, column, note, row
from .placing import share_place

QUIET_SECONDS = 0.3
"""Work gets no bar and no Cancel until it has lasted this long, as any change to them repaints the window."""
_BAR_MS = 100


class Panel(Protocol):
    def refresh(self) -> None:
        """Show the controller's state. This sets off no command."""


def unwrapped(viewer: ViewerModel) -> ViewerModel:
    """napari hands out a proxy that wraps every layer anew, and controllers tell layers apart by identity."""
    return getattr(viewer, "__wrapped__", viewer)


def is_running() -> bool:
    """Whether the event loop runs, so that a user waits. A script that comes before it expects its layers at once."""
    thread = QThread.currentThread()
    return thread is not None and thread.loopLevel() > 0


def main_window(widget: QWidget) -> QWidget:
    """`QWidget.window` would stop at a floating dock."""
    while parent := widget.parentWidget():
        widget = parent
    return widget


class Status(QWidget):
    """The message, the progress bar, and Cancel. `remark` gives what to add to the message."""

    def __init__(
        self, jobs: Jobs, cancel: Callable[[], object], *buttons: QWidget, remark: Callable[[], str] = str
    ) -> None:
        super().__init__()
        self._jobs = jobs
        self._remark = remark
        self.message = note()
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.bar = QProgressBar()
        self.cancel = button("Cancel", "Stop the work in progress. The layers stay.", cancel)
        self.setLayout(column(self.message, row(self.bar, self.cancel, *buttons)))
        self._bar_timer = _single_shot(self, self._show_progress)

    def refresh(self) -> None:
        jobs = self._jobs
        self.message.setText(jobs.message + self._remark())
        style = "border-left: 3px solid #e5484d; padding-left: 4px" if jobs.failed else ""
        if style != self.message.styleSheet():
            self.message.setStyleSheet(style)
        self._show_progress()

    def show_progress_soon(self) -> None:
        if not self._bar_timer.isActive():
            self._bar_timer.start(_BAR_MS)

    def _show_progress(self) -> None:
        jobs = self._jobs
        is_slow = jobs.is_working and jobs.seconds_at_work >= QUIET_SECONDS
        if jobs.is_working and not is_slow:
            self.show_progress_soon()
        self.cancel.setEnabled(is_slow)
        report = jobs.report if is_slow else None
        self.bar.setValue(round(100 * report.done) if report else 0)
        self.bar.setFormat(report.step if report else "")


class Tabs(QTabWidget):
    """Pages of panels, which scroll up and down if the window is low."""

    def __init__(self, pages: dict[str, Sequence[QWidget]]) -> None:
        super().__init__()
        self.panels = [panel for panels in pages.values() for panel in panels]
        for title, panels in pages.items():
            content = QWidget()
            content.setLayout(layout := column(*panels))
            layout.setContentsMargins(2, 4, 2, 2)
            if len(panels) > 1:
                layout.addStretch()
            self.addTab(_Page(content), title)

    def show_panel(self, panel: QWidget) -> None:
        pages = map(self.widget, range(self.count()))
        self.setCurrentWidget(next(page for page in pages if page and page.isAncestorOf(panel)))


class Dock(QWidget):
    """Lays out the `top`, the `tabs` and the `status`, refreshes them after each change, and closes the workspace."""

    _was_shown = False

    def __init__(self, workspace: Workspace, top: QWidget, tabs: Tabs, status: Status) -> None:
        super().__init__()
        self.tabs = tabs
        self.status = status
        self._workspace = workspace
        self._jobs = workspace.jobs
        self._panels = cast(list[Panel], [top, *tabs.panels, status])
        self._is_stale = True
        self.setLayout(layout := column(top, tabs, status, stretch=tabs))
        layout.setContentsMargins(6, 6, 6, 6)
        self._timer = _single_shot(self, self._tick)
        self._relay = _Relay(self._jobs)
        self._relay.woken.connect(self._wake, Qt.ConnectionType.QueuedConnection)  # type: ignore[call-arg]
        self._relay.progressed.connect(status.show_progress_soon)
        self._jobs.changed.connect(self._changed)
        self.destroyed.connect(lambda: _close(workspace))
        self.refresh()
        self._schedule()

    @property
    def is_idle(self) -> bool:
        """Whether the layers and the panels show the outcome of everything that has happened."""
        return not self._is_stale and not self._jobs.busy

    def refresh(self) -> None:
        self._is_stale = False
        for panel in self._panels:
            panel.refresh()

    def event(self, event: QEvent) -> bool:  # type: ignore[override]
        # Closing a dock only takes its widget away; no close event comes.
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self._workspace.close()
        elif event.type() == QEvent.Type.Show:
            if not self._was_shown:  # afterwards its place is the user's choice
                self._was_shown = True
                _single_shot(self, lambda: share_place(self, Dock)).start(0)
            canvas = main_window(self).findChild(QOpenGLWidget)
            if canvas is not None and canvas.findChild(_ContextGuard) is None:
                _ContextGuard(canvas, self._workspace.viewer.layers)
        return super().event(event)

    def _changed(self) -> None:
        self._is_stale = True
        self._schedule()

    def _wake(self) -> None:
        """A timer would fire only after the window is painted, and a stroke's work should start before that."""
        if self._jobs.has_notes:
            self._tick()
        else:
            self._schedule()

    def _schedule(self) -> None:
        seconds = 0 if self._is_stale else self._jobs.next_tick
        if seconds is not None:
            self._timer.start(math.ceil(1000 * seconds))

    def _tick(self) -> None:
        try:
            self._jobs.tick()
            if self._is_stale:
                self.refresh()
        finally:
            self._schedule()


def _close(workspace: Workspace) -> None:
    jobs = workspace.jobs
    for signal in (jobs.changed, jobs.woken, jobs.progressed):  # the widgets have gone, and at exit the relay too
        signal.disconnect()
    workspace.close()


def _single_shot(parent: QObject, call: Callable[[], None]) -> QTimer:
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.timeout.connect(call)
    return timer


class _Relay(QObject):
    """Carries signals from any thread to the window's. It has no parent, as a job may outlive its dock."""

    woken = Signal()
    progressed = Signal()

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        jobs.woken.connect(lambda: self.woken.emit())
        jobs.progressed.connect(lambda: self.progressed.emit())


class _Page(QScrollArea):
    """Always wide enough for its content beside the scroll bar."""

    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def minimumSizeHint(self) -> QSize:
        content = self.widget()
        bar = self.verticalScrollBar()
        assert content is not None and bar is not None
        return QSize(content.minimumSizeHint().width() + bar.sizeHint().width(), super().minimumSizeHint().height())


class _ContextGuard(QObject):
    """Makes the canvas current before each removal of a layer, for as long as the canvas lives.

    napari frees a removed layer's OpenGL objects at once, in whichever context is current. After the window has been
    painted that can be Qt's own and not the canvas's, and a later draw then crashes in the driver.
    """

    def __init__(self, canvas: QOpenGLWidget, stack: LayerList) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        stack.events.removing.connect(self._make_current)

    def _make_current(self) -> None:
        self._canvas.makeCurrent()
