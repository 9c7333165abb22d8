"""The SPCM dock's search for more places like a region, with its gallery of matches."""

from collections.abc import Callable, Sequence

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QWidget

from .._spcm.finding import Finding, Hit, place_of
from .parts import button, column, note, row, switch, tooltip
from .spcm_charts import qt_picture

_SIDE = 60  # screen pixels


class Thumbnails(QListWidget):
    """A click or an arrow key picks one."""

    def __init__(self, pick: Callable[[Hit], object]) -> None:
        super().__init__()
        self._hits: Sequence[Hit] = ()
        self._pick = pick
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setMovement(QListWidget.Movement.Static)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setIconSize(QSize(_SIDE, _SIDE))
        self.setGridSize(cell := QSize(_SIDE + 6, _SIDE + self.fontMetrics().height() + 8))
        self.setMinimumHeight(cell.height() + 8)
        self.currentRowChanged.connect(self._picked)
        self.itemClicked.connect(lambda item: self._picked(self.row(item)))  # also the current one, to go back to it

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def show_hits(self, hits: Sequence[Hit], captions: Sequence[str]) -> None:
        if len(hits) == len(self._hits) and all(new is old for new, old in zip(hits, self._hits, strict=True)):
            return
        self._hits = ()
        self.clear()
        for hit, caption in zip(hits, captions, strict=True):
            picture = QPixmap.fromImage(qt_picture(hit.picture)).scaled(
                self.iconSize(), Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
            )
            icon = QIcon(picture)
            icon.addPixmap(picture, QIcon.Mode.Selected)  # or Qt would tint the stain
            item = QListWidgetItem(icon, caption)
            item.setToolTip(tooltip(place_of(hit)))
            self.addItem(item)
        self._hits = hits

    def _picked(self, index: int) -> None:
        if 0 <= index < len(self._hits):
            self._pick(self._hits[index])


class FindPanel(QWidget):
    def __init__(self, finding: Finding) -> None:
        super().__init__()
        self._state = finding.state
        self.search = button(
            "Find more like this",
            "Map how much each place is like the region, and list the best. Of a Shapes layer it takes the selected or "
            "newest shape, and of a Labels layer the largest piece of the selected label.",
            finding.find,
        )
        self.in_collection = switch(
            "Collection", "Also search the other images of the collection.", finding.include_collection
        )
        self.here_title, self.elsewhere_title = note(), note()
        self.here, self.elsewhere = Thumbnails(finding.show_hit), Thumbnails(finding.show_hit)
        self.here.currentRowChanged.connect(self.elsewhere.clearSelection)
        self.elsewhere.currentRowChanged.connect(self.here.clearSelection)
        top = row(self.search, self.in_collection, stretch=self.search)
        self.setLayout(column(top, self.here_title, self.here, self.elsewhere_title, self.elsewhere))

    def refresh(self) -> None:
        gallery = self._state.gallery
        self.in_collection.setChecked(self._state.in_collection)
        here = [gallery.region, *gallery.here] if gallery else []
        elsewhere = gallery.elsewhere if gallery else []
        self.here_title.setText(f"In {gallery.region.name}:" if gallery else "Draw a shape around some tissue first.")
        self.here.show_hits(here, ["region" if at == 0 else f"{hit.similarity:.2f}" for at, hit in enumerate(here)])
        self.elsewhere_title.setText(f"In {gallery.images.title}:" if gallery else "")
        self.elsewhere.show_hits(elsewhere, [f"{hit.similarity:.2f}" for hit in elsewhere])
        for widget in (self.elsewhere_title, self.elsewhere):
            widget.setVisible(bool(elsewhere))
