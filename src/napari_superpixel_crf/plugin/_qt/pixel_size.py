"""The dialog that states an image's pixel size."""

from typing import Any, Literal

from pydantic import BaseModel, Field
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QWidget

from ...geometry import PixelSize, millimetres
from ...image import Image
from .._painting.controller import AnyController
from .parts import Form, column, labelled

_LEAST = 0.0001


class _Stated(BaseModel, frozen=True):
    x: float = Field(default=1.0, ge=_LEAST, le=1e6, title="Width", description="Of one pixel.")
    y: float = Field(default=1.0, ge=_LEAST, le=1e6, title="Height", description="Of one pixel.")
    z: float = Field(default=1.0, ge=_LEAST, le=1e6, title="Slice step", description="From one slice to the next.")
    unit: Literal["nm", "µm", "mm"] = Field(default="µm", title="Unit", description="Of these lengths.")
    for_all: bool = Field(
        default=True,
        title="Also for images without one",
        description="Use it for every other image of the project, and of a folder run, whose file has no pixel size.",
    )


class PixelSizeDialog(QDialog):
    def __init__(self, parent: QWidget, controller: AnyController, image: Image) -> None:
        super().__init__(parent)
        self.setWindowTitle("Pixel size")
        self._controller = controller
        self._ndim = image.ndim
        unit = image.spacing_unit if image.spacing_unit in ("nm", "mm") else "µm"
        factor = (millimetres(image.spacing_unit) or 1e-3) / (millimetres(unit) or 1)
        steps = {axis: step * factor for axis, step in zip("xyz", image.spacing[::-1], strict=False)}
        self._stated = _Stated().model_copy(update={**steps, "unit": unit})
        self.form = Form(_Stated, self._change)
        self.form.show(self._stated)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        lines = self.form.lines
        if image.ndim == 2:
            del lines["Slice step"]
        self.setLayout(layout := column(labelled(lines), buttons))
        layout.setContentsMargins(10, 10, 10, 10)
        self.accepted.connect(self._apply)
        self.finished.connect(self.deleteLater)

    def _change(self, **changes: Any) -> None:
        if "x" in changes and self._stated.x == self._stated.y:  # square pixels stay square
            changes["y"] = changes["x"]
        self._stated = self._stated.model_copy(update=changes)
        self.form.show(self._stated)

    def _apply(self) -> None:
        stated = self._stated
        size = PixelSize((stated.z, stated.y, stated.x)[-self._ndim :], stated.unit)
        self._controller.set_pixel_size(size, stated.for_all)
