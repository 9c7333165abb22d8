"""The panels of the "Lesions" dock."""

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QGridLayout, QLabel, QListWidget, QListWidgetItem, QSizePolicy, QVBoxLayout

from ...lesions.index import SUFFIX
from ..lesions.controller import Hit, LesionsController
from .parts import button, note, row, switch, tooltip
from .spcm_charts import qt_picture
from .spcm_parts import CommandPanel, FolderChooser, choice, offer

_INDEXES = f"Lesion index (*{SUFFIX})"
_THUMBNAIL = QSize(64, 64)
_VERDICTS = {None: "", True: "\nmarked similar", False: "\nmarked not similar"}
_PLOT_WIDTH = 310


class IndexPanel(CommandPanel):
    def __init__(self, controller: LesionsController) -> None:
        super().__init__(controller)
        self.controller = controller
        self.folder = button(
            "Index folder…",
            "Describe the most prominent lesion of each study in a folder. Each study is a folder of its own.",
            lambda: FolderChooser(self).choose(controller.index_folder),
        )
        self.load = self.opener("Load…", "Use a saved index.", _INDEXES, controller.load_index)
        self.save = self.saver(
            "Save…", "Save the index, with its marks and weights.", f"studies{SUFFIX}", _INDEXES, controller.save_index
        )
        self.source = choice("Where the lesions of the next folder come from.")
        self.source.activated.connect(self._choose_source)
        self.position = switch(
            "Position",
            "Let the place of a lesion in the body count. Turn this off before indexing crops around a lesion.",
            controller.use_position,
        )
        self.position.setChecked(controller.position)
        self.summary = note()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(QLabel("<b>For research, not diagnosis.</b>"))
        layout.addLayout(line := row(self.source, self.position))
        line.setStretch(0, 1)
        layout.addLayout(row(self.folder, self.load, self.save))
        layout.addWidget(self.summary)

    def refresh(self) -> None:
        controller, model = self.controller, self.controller.model_path
        sources = ["Lesions from mask files", f"Lesions found by {model.name if model else 'a model…'}"]
        offer(self.source, sources, int(model is not None))
        self.summary.setText(controller.summary)
        self.summary.setToolTip("".join(tooltip(f"{path.name}: {why}") for path, why in controller.failures.items()))
        self.save.setEnabled(controller.index is not None)

    def _choose_source(self, position: int) -> None:
        self.controller.use_model(None)
        if position:
            FolderChooser(self).open("Superpixel CRF model (*.spcrf)", self.controller.use_model)


class QueryPanel(CommandPanel):
    def __init__(self, controller: LesionsController) -> None:
        super().__init__(controller)
        self.controller = controller
        self.case = choice("An indexed study to search with.")
        self.by_case = self.command(
            "Find similar", "Rank the other studies.", lambda: controller.query_case(self.case.currentText())
        )
        self.image = choice("An open PET-CT to search with.")
        self.image.activated.connect(lambda position: controller.select(controller.images[position]))
        self.labels = choice("The Labels layer with its lesions. The most prominent one is the query.")
        self.labels.activated.connect(lambda position: controller.set_region(controller.regions[position]))
        self.by_image = self.command("Find similar", "Rank the studies by the open lesion.", controller.query_image)
        self.hits = QListWidget()
        self.hits.setToolTip(tooltip("The most similar studies first. Double-click one to open it."))
        self.hits.setIconSize(_THUMBNAIL)
        self.hits.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.hits.currentRowChanged.connect(lambda _: self._enable())
        self.hits.itemDoubleClicked.connect(lambda _: self.open.click())
        self.open = self.command("Open", "Open this study at its lesion.", lambda: controller.open_hit(self._hit()))
        help = "Mark this hit as {} the query, and learn the weights again. Press again to take the mark back."
        self.similar = self.command("Similar", help.format("like"), lambda: self._mark(True))
        self.unlike = self.command("Not similar", help.format("unlike"), lambda: self._mark(False))
        self._shown: list[Hit] = []

        grid = QGridLayout()
        lines = {"Case": (self.case, self.by_case), "Image": (self.image,), "Labels": (self.labels, self.by_image)}
        for line, (title, widgets) in enumerate(lines.items()):
            for column, widget in enumerate((QLabel(title), *widgets)):
                grid.addWidget(widget, line, column)
        grid.setColumnStretch(1, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 4, 2, 2)
        layout.setSpacing(4)
        layout.addLayout(grid)
        layout.addWidget(self.hits, stretch=1)
        layout.addLayout(row(self.open, self.similar, self.unlike))

    def refresh(self) -> None:
        controller, case = self.controller, self.case.currentText()
        names = list(controller.index.names) if controller.index else []
        offer(self.case, names, names.index(case) if case in names else 0)
        for box, layers, chosen in (
            (self.image, controller.images, controller.image),
            (self.labels, controller.regions, controller.region),
        ):
            offer(box, [layer.name for layer in layers], layers.index(chosen) if chosen in layers else -1)
        if controller.hits is not self._shown:
            self._show_hits(controller.hits)
        for position, hit in enumerate(self._shown):
            item = self.hits.item(position)
            assert item is not None
            verdict = _VERDICTS[controller.verdict(hit.name)]
            item.setText(f"{position + 1}. {hit.name}\ndistance {hit.distance:.3f}{verdict}")
        self.by_case.setEnabled(bool(names))
        self.by_image.setEnabled(bool(names))
        self._enable()

    def _show_hits(self, hits: list[Hit]) -> None:
        """The chosen hit stays chosen when new weights move it."""
        chosen = self._hit()
        self.hits.clear()
        self._shown = hits
        for hit in hits:
            rgba = np.dstack([hit.thumbnail, np.full(hit.thumbnail.shape[:2], 255, np.uint8)])
            pixmap = QPixmap.fromImage(qt_picture(rgba)).scaled(_THUMBNAIL, Qt.AspectRatioMode.KeepAspectRatio)
            icon = QIcon(pixmap)
            icon.addPixmap(pixmap, QIcon.Mode.Selected)  # or Qt would tint the uptake's colours
            self.hits.addItem(item := QListWidgetItem(icon, ""))
            if hit.name == chosen:
                self.hits.setCurrentItem(item)

    def _mark(self, similar: bool) -> None:
        hit = self._hit()
        self.controller.mark(hit, None if self.controller.verdict(hit) is similar else similar)

    def _hit(self) -> str:
        return self._shown[position].name if (position := self.hits.currentRow()) >= 0 else ""

    def _enable(self) -> None:
        is_chosen = self.hits.currentRow() >= 0
        for widget in (self.open, self.similar, self.unlike):
            widget.setEnabled(is_chosen)


class WeightsPanel(CommandPanel):
    def __init__(self, controller: LesionsController) -> None:
        super().__init__(controller)
        self.controller = controller
        self.load = self.opener(
            "Load CSV…",
            "Add a table of similar and dissimilar cases to the marks, and learn the weights again.",
            "Judgements (*.csv)",
            controller.load_judgements,
        )
        self.evaluate = self.command(
            "Plot", "Plot precision against recall for the judged cases, beside the baselines.", controller.evaluate
        )
        self.save = self.saver(
            "Save plot…", "Write the plot at full size.", "precision-recall.png", "Plot (*.png)", controller.save_plot
        )
        self.plot = QLabel()
        self.plot.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._shown: bytes | None = b""
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 4, 2, 2)
        layout.addLayout(row(self.load, self.evaluate, self.save))
        layout.addWidget(self.plot, stretch=1)

    def refresh(self) -> None:
        png = self.controller.plot
        self.load.setEnabled(self.controller.index is not None)
        self.evaluate.setEnabled(self.controller.index is not None)
        self.save.setEnabled(png is not None)
        if png is not self._shown:
            self._shown = png
            if png is None:
                self.plot.setText("Mark hits or load a CSV, then press Plot.")
            else:
                pixmap = QPixmap()
                pixmap.loadFromData(png)
                self.plot.setPixmap(pixmap.scaledToWidth(_PLOT_WIDTH, Qt.TransformationMode.SmoothTransformation))
