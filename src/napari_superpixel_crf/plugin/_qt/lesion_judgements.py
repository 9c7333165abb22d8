"""The "Lesions" dock's Judgements tab: merging, disagreements, and the plot."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QLabel, QListWidget, QSizePolicy, QWidget

from ...lesions._merging import Pair
from ...lesions.index import SUFFIX
from .._lesions import LesionsController
from .dialogs import open_button, save_button
from .parts import button, column, group, row

_WORDS = {None: "withdrawn", True: "similar", False: "not similar"}
_PLOT_WIDTH = 300


def show_lines(listing: QListWidget, lines: list[str]) -> None:
    """The selection stays unless the lines change."""
    if lines != [item.text() for item in map(listing.item, range(listing.count())) if item]:
        listing.clear()
        listing.addItems(lines)


class JudgementsPanel(QWidget):
    def __init__(self, controller: LesionsController) -> None:
        super().__init__()
        self._controller = controller
        self.load = open_button(
            "Merge…",
            "Add the judgements of a table or of another index, and learn the weights again. None is replaced.",
            f"Judgements (*.csv *{SUFFIX})",
            controller.load_judgements,
        )
        self.evaluate = button(
            "Plot", "Plot precision against recall for the judged cases, beside the baselines.", controller.evaluate
        )
        self.save = save_button(
            "Save plot…", "Write the plot at full size.", "precision-recall.png", "Plot (*.png)", controller.save_plot
        )
        self.disputes = QListWidget()
        self.disputes.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.disputes.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.disputes.itemSelectionChanged.connect(self._enable)
        self.keep = button("Keep the index's", "For the chosen pairs.", lambda: self._settle(keep=True))
        self.take = button("Take the other", "For the chosen pairs.", lambda: self._settle(keep=False))
        self.disagreements = group("Judgements that disagree", self.disputes, row(self.keep, self.take))
        self.plot = QLabel()
        self.plot.setAlignment(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop)
        self.plot.setSizePolicy(QSizePolicy.Policy.Minimum, QSizePolicy.Policy.Minimum)
        self._pairs: list[Pair] = []
        self._shown: bytes | None = b""
        buttons = row(self.load, self.evaluate, self.save)
        self.setLayout(column(buttons, self.disagreements, self.plot, stretch=self.plot))

    def refresh(self) -> None:
        state = self._controller.state
        self.load.setEnabled(state.index is not None)
        self.evaluate.setEnabled(state.index is not None)
        self.save.setEnabled(state.plot is not None)
        lines = [
            f"{' and '.join(pair)}\nThis index: {_WORDS[state.review.judgements[pair]]}\n"
            f"{one.source}: {_WORDS[one.similar]}"
            for pair, one in state.review.disputes.items()
        ]
        self._pairs = list(state.review.disputes)
        show_lines(self.disputes, lines)
        self.disagreements.setVisible(bool(lines))
        self._enable()
        self._show_plot(state.plot[1] if state.plot else None)

    def _show_plot(self, png: bytes | None) -> None:
        if png is not self._shown:
            self._shown = png
            if png is None:
                self.plot.setText("Mark hits or merge a table, then press Plot.")
            else:
                pixmap = QPixmap()
                pixmap.loadFromData(png)
                ratio = self.devicePixelRatioF()
                pixmap = pixmap.scaledToWidth(round(_PLOT_WIDTH * ratio), Qt.TransformationMode.SmoothTransformation)
                pixmap.setDevicePixelRatio(ratio)
                self.plot.setPixmap(pixmap)

    def _settle(self, keep: bool) -> None:
        pairs = [self._pairs[self.disputes.row(item)] for item in self.disputes.selectedItems()]
        self._controller.settle_disputes(pairs, keep)

    def _enable(self) -> None:
        for widget in (self.keep, self.take):
            widget.setEnabled(bool(self.disputes.selectedItems()))
