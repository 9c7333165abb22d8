"""The "Lesions" dock."""

import numpy as np
from napari.components import ViewerModel
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QLabel, QListWidget, QListWidgetItem, QSizePolicy, QWidget

from ...lesions.index import SUFFIX
from .._lesions import Hit, LesionsController
from .dialogs import MODELS, ask_file, folder_button, open_button, save_button
from .frame import Dock, Status, Tabs, unwrapped
from .parts import Choice, button, column, labelled, note, row, switch, tooltip
from .spcm_charts import qt_picture

_INDEXES = f"Lesion index (*{SUFFIX})"
_THUMBNAIL = QSize(64, 64)
_VERDICTS = {None: "", True: "\nmarked similar", False: "\nmarked not similar"}
_PLOT_WIDTH = 310


class LesionsDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        self.controller = controller = LesionsController(unwrapped(napari_viewer))
        self.index = IndexPanel(controller)
        self.query = QueryPanel(controller)
        self.weights = WeightsPanel(controller)
        tabs = Tabs({"Search": [self.query], "Judgements": [self.weights]})
        super().__init__(controller.workspace, self.index, tabs, Status(controller.jobs, controller.jobs.cancel))


class IndexPanel(QWidget):
    def __init__(self, controller: LesionsController) -> None:
        super().__init__()
        self._controller = controller
        self.folder = folder_button(
            "Index folder…",
            "Describe the most prominent lesion of each study in a folder. Each study is a folder of its own.",
            "Folder of studies",
            controller.index_folder,
        )
        self.load = open_button("Load…", "Use a saved index.", _INDEXES, controller.load_index)
        self.save = save_button(
            "Save…",
            "Save the index, with its judgements and weights.",
            f"studies{SUFFIX}",
            _INDEXES,
            controller.save_index,
        )
        self.source = Choice("Where the lesions of the next folder come from.", self._choose_source)
        self.position = switch(
            "Position",
            "Let the place of a lesion in the body count. Turn this off before indexing crops around a lesion.",
            controller.use_position,
        )
        self.position.setChecked(controller.state.position)
        self.summary = note()
        warning = QLabel("<b>For research, not diagnosis.</b>")
        sources = row(self.source, self.position, stretch=self.source)
        self.setLayout(column(warning, sources, row(self.folder, self.load, self.save), self.summary))

    def refresh(self) -> None:
        controller = self._controller
        model = self._controller.state.model_path
        found = f"Lesions found by {model.name if model else 'a model…'}"
        self.source.offer(
            (False, True), model is not None, lambda by_model: found if by_model else "Lesions from mask files"
        )
        self.summary.setText(controller.summary)
        self.summary.setToolTip(
            "".join(tooltip(f"{path.name}: {why}") for path, why in controller.state.failures.items())
        )
        self.save.setEnabled(controller.state.index is not None)

    def _choose_source(self, by_model: bool) -> None:
        self._controller.use_model(None)
        if by_model:
            ask_file(self, MODELS, self._controller.use_model)


class QueryPanel(QWidget):
    def __init__(self, controller: LesionsController) -> None:
        super().__init__()
        self._controller = controller
        self.case = Choice("An indexed study to search with.")
        self.by_case = button("Find similar", "Rank the other studies.", lambda: controller.query_case(self.case.value))
        self.image = Choice("An open PET-CT to search with.", controller.subject.select)
        self.labels = Choice(
            "The Labels layer with its lesions. The most prominent one is the query.", controller.subject.set_region
        )
        self.by_image = button("Find similar", "Rank the studies by the open lesion.", controller.query_image)
        self.hits = QListWidget()
        self.hits.setToolTip(tooltip("The most similar studies first. Double-click one to open it."))
        self.hits.setIconSize(_THUMBNAIL)
        self.hits.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.hits.currentRowChanged.connect(lambda _: self._enable())
        self.hits.itemDoubleClicked.connect(lambda _: self.open.click())
        self.open = button("Open", "Open this study at its lesion.", lambda: controller.open_hit(self._hit()))
        help = "Mark this hit as {} the query, and learn the weights again. Press again to take the mark back."
        self.similar = button("Similar", help.format("like"), lambda: self._judge(True))
        self.unlike = button("Not similar", help.format("unlike"), lambda: self._judge(False))
        self._shown: list[Hit] = []

        by_case = row(self.case, self.by_case, stretch=self.case)
        by_image = row(self.labels, self.by_image, stretch=self.labels)
        queries = labelled({"Case": by_case, "Image": self.image, "Labels": by_image})
        self.setLayout(column(queries, self.hits, row(self.open, self.similar, self.unlike), stretch=self.hits))

    def refresh(self) -> None:
        controller = self._controller
        names = list(controller.state.index.names) if controller.state.index else []
        self.case.offer(names, self.case.value if self.case.value in names else next(iter(names), None))
        self.image.offer_layers(controller.subject.images, controller.subject.image)
        self.labels.offer_layers(controller.regions, controller.subject.region)
        if controller.state.hits is not self._shown:
            self._show_hits(controller.state.hits)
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

    def _judge(self, similar: bool) -> None:
        hit = self._hit()
        self._controller.judge(hit, None if self._controller.verdict(hit) is similar else similar)

    def _hit(self) -> str:
        return self._shown[position].name if (position := self.hits.currentRow()) >= 0 else ""

    def _enable(self) -> None:
        is_chosen = self.hits.currentRow() >= 0
        for widget in (self.open, self.similar, self.unlike):
            widget.setEnabled(is_chosen)


class WeightsPanel(QWidget):
    def __init__(self, controller: LesionsController) -> None:
        super().__init__()
        self._controller = controller
        self.load = open_button(
            "Load CSV…",
            "Add a table of similar and dissimilar cases to the judgements, and learn the weights again.",
            "Judgements (*.csv)",
            controller.load_judgements,
        )
        self.evaluate = button(
            "Plot", "Plot precision against recall for the judged cases, beside the baselines.", controller.evaluate
        )
        self.save = save_button(
            "Save plot…", "Write the plot at full size.", "precision-recall.png", "Plot (*.png)", controller.save_plot
        )
        self.plot = QLabel()
        self.plot.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._shown: bytes | None = b""
        self.setLayout(column(row(self.load, self.evaluate, self.save), self.plot, stretch=self.plot))

    def refresh(self) -> None:
        png = self._controller.state.plot
        self.load.setEnabled(self._controller.state.index is not None)
        self.evaluate.setEnabled(self._controller.state.index is not None)
        self.save.setEnabled(png is not None)
        if png is not self._shown:
            self._shown = png
            if png is None:
                self.plot.setText("Mark hits or load a CSV, then press Plot.")
            else:
                pixmap = QPixmap()
                pixmap.loadFromData(png)
                self.plot.setPixmap(pixmap.scaledToWidth(_PLOT_WIDTH, Qt.TransformationMode.SmoothTransformation))
