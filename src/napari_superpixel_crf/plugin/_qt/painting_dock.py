"""The frame of a dock that learns from strokes."""

from collections.abc import Callable, Sequence

from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget

from .._painting.controller import AnyController
from .classes import ClassKeys
from .frame import Dock, Status, Tabs, main_window
from .parts import button
from .project_tab import ProjectNotice


class PaintingDock(Dock):
    """With the offer of unsaved work, Update, and the classes' keys. The last tab is the project's."""

    def __init__(
        self, controller: AnyController, tabs: Tabs, remark: Callable[[], str] = str, switches: Sequence[QWidget] = ()
    ) -> None:
        self._controller = controller
        self._follows_tabs = False
        self.notice = ProjectNotice(controller.files)
        self.update_button = button("Update", "Read the image again and redo the result.", controller.update)
        status = Status(controller.jobs, controller.cancel, self.update_button, *switches, remark=remark)
        super().__init__(controller.workspace, self.notice, tabs, status)
        self._keys = ClassKeys(controller, self)

    def showEvent(self, event: QShowEvent | None) -> None:
        if not self._follows_tabs and isinstance(window := main_window(self), QMainWindow):
            self._follows_tabs = True
            window.tabifiedDockWidgetActivated.connect(self._raised)

    def _raised(self, frame: QDockWidget) -> None:
        if frame is self.parentWidget():
            self._controller.painting.take_over()

    def refresh(self) -> None:
        super().refresh()
        self.update_button.setEnabled(self._controller.entry is not None)
        last, title = self.tabs.count() - 1, "Project" + "*" * self._controller.files.is_unsaved
        if title != self.tabs.tabText(last):  # or the whole dock is laid out and painted again
            self.tabs.setTabText(last, title)
