"""The brushes, the eraser and the use of shapes."""

from functools import partial

from qtpy.QtWidgets import QWidget

from .._painting.controller import AnyController
from .classes import BrushGrid
from .parts import Part, button, column, group, row


class StrokesPanel(QWidget):
    """A dock's own `lines` go below the common ones."""

    def __init__(self, controller: AnyController, *lines: Part) -> None:
        super().__init__()
        self._controller = controller
        tools = controller.painting
        self.grid = BrushGrid(controller)
        self.erase = button("Erase", "Rub strokes out.", partial(tools.paint, 0), checkable=True)
        self.clear = button("Clear", "Erase all strokes on this image. Undo brings them back.", tools.clear_strokes)
        self.shapes = button(
            "Use shapes",
            "Paint the selected shapes of your Shapes layer, or all of them, with the class that was chosen last.",
            tools.paint_shapes,
        )
        self.setLayout(column(group("Strokes", self.grid, row(self.erase, self.clear, self.shapes), *lines)))

    def refresh(self) -> None:
        tools = self._controller.painting
        self.grid.refresh()
        self.erase.setChecked(tools.brush == 0)
        self.shapes.setEnabled(tools.shapes is not None)
        self.setEnabled(self._controller.entry is not None)
