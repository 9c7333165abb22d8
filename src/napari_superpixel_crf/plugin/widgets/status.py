"""The status of the "Localize" dock, which adds Update and a remark on outlines."""

from qtpy.QtCore import Qt

from ..controller import Controller
from ..outline_view import MAX_DRAWN
from .job_dock import JobStatus
from .parts import button


class StatusPanel(JobStatus):
    def __init__(self, controller: Controller) -> None:
        update = button("Update", "Read the image again and redo the result.", controller.update)
        super().__init__(controller, controller.cancel, update)
        self._controller, self.update_button = controller, update
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def refresh(self, remark: str = "") -> None:
        controller = self._controller
        if controller.outlines.is_partial and not controller.failed:
            remark += f" Only outlines in view are drawn, at most {MAX_DRAWN:,}."
        super().refresh(remark)
        self.update_button.setEnabled(controller.document is not None)
