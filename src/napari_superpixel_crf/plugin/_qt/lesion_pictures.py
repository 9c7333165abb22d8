"""A lesion's picture and figures in the "Lesions" dock."""

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QLabel, QWidget
from scipy import ndimage

from ...lesions._lesion import OUTLINE, THUMBNAIL_SIDE
from ...lesions.index import Case
from .parts import column, note, tooltip
from .spcm_charts import qt_picture


def lesion_pixmap(case: Case, side: int) -> QPixmap:
    rgba = np.dstack([case.thumbnail, np.full(case.thumbnail.shape[:2], 255, np.uint8)])
    if side < THUMBNAIL_SIDE:  # or the outline would fade
        rgba[ndimage.binary_dilation((case.thumbnail == OUTLINE).all(axis=-1)), :3] = OUTLINE
    return QPixmap.fromImage(qt_picture(rgba)).scaledToWidth(side, Qt.TransformationMode.SmoothTransformation)


def brief_figures(case: Case) -> str:
    """The highest uptake and the volume."""
    return ", ".join(case.figures(["suv_max", "volume_ml"])).replace("Volume ", "")


class LesionCard(QWidget):
    """A title, the outlined lesion, and its figures."""

    def __init__(self) -> None:
        super().__init__()
        self.case: Case | None = None
        self.title = note()
        self.picture = QLabel()
        self.picture.setToolTip(
            tooltip("The lesion's central slice with a margin of 40 mm. PET colours reach up to its own maximum.")
        )
        self.figures = note()
        self.setLayout(layout := column(self.title, self.picture, self.figures))
        layout.addStretch()

    def show_case(self, title: str, case: Case | None) -> None:
        self.title.setText(title if case else "")
        self.figures.setText("\n".join(case.figures()) if case else "")
        if case is not self.case:
            self.case = case
            self.picture.setPixmap(lesion_pixmap(case, THUMBNAIL_SIDE) if case else QPixmap())
