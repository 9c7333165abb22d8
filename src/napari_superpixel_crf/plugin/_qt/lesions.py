"""The "Lesions" dock."""

from functools import partial

from napari.components import ViewerModel
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QLabel, QLineEdit, QListWidget, QListWidgetItem, QWidget

from ...lesions.index import SUFFIX
from .._lesions import Hit, LesionsController
from .._source import whole_name
from .dialogs import MODELS, ask_file, ask_folder, confirm, folder_button, open_button, save_button
from .frame import Dock, Status, Tabs, unwrapped
from .lesion_judgements import JudgementsPanel, show_lines
from .lesion_pictures import LesionCard, brief_figures, lesion_pixmap
from .parts import Choice, button, column, labelled, note, row, switch, tooltip

_INDEXES = f"Lesion index (*{SUFFIX})"
_THUMBNAIL = QSize(56, 56)
_VERDICTS = {None: "", True: ", marked similar", False: ", marked not similar"}


class LesionsDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        self.controller = controller = LesionsController(unwrapped(napari_viewer))
        self.index = IndexPanel(controller)
        self.query = QueryPanel(controller)
        self.studies = StudiesPanel(controller)
        self.weights = JudgementsPanel(controller)
        tabs = Tabs({"Search": [self.query], "Studies": [self.studies], "Judgements": [self.weights]})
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
        self.source = Choice("Where the lesions of the next studies come from.", self._choose_source)
        self.position = switch(
            "Position",
            "Whether the place of a lesion in the body counts. Turn this off for crops around a lesion.",
            self._choose_position,
        )
        self.suv = switch("PET in SUV", "Read a PET of unknown unit as SUV, from now on.", controller.declare_suv)
        self.structures = QLineEdit(", ".join(controller.state.rois))
        self.structures.setPlaceholderText("Structures")
        self.structures.setToolTip(tooltip("The lesions in a DICOM SEG or RTSTRUCT, as for --roi: GTVp, GTVn or GTV*."))
        self.structures.textChanged.connect(controller.use_structures)
        self.summary = note()
        warning = QLabel("<b>For research, not diagnosis.</b>")
        buttons = row(self.folder, self.load, self.save)
        self.setLayout(
            column(warning, self.source, row(self.position, self.suv, self.structures), buttons, self.summary)
        )

    def refresh(self) -> None:
        controller = self._controller
        model = self._controller.state.model_path
        found = f"Lesions found by {model.name if model else 'a model…'}"
        self.source.offer(
            (False, True), model is not None, lambda by_model: found if by_model else "Lesions from mask files"
        )
        self.position.setChecked(controller.state.position)
        self.suv.setChecked(controller.state.declares_suv)
        self.summary.setText(controller.summary)
        self.summary.setToolTip(
            "".join(tooltip(f"{path.name}: {why}") for path, why in controller.state.failures.items())
        )
        self.save.setEnabled(controller.state.index is not None)

    def _choose_position(self, position: bool) -> None:
        controller = self._controller
        if controller.state.index is None:
            controller.use_position(position)
            return
        self.refresh()
        question = (
            f"Position is fixed when studies are indexed. Index a folder with it {'on' if position else 'off'}? "
            "Judgements on the same studies are kept."
        )
        index = partial(controller.index_folder, position=position)
        confirm(self, "Position", question, lambda: ask_folder(self, "Folder of studies", index))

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
        self.image = Choice("An open PET-CT to search with.", controller.select_image)
        self.labels = Choice(
            "The Labels layer with its lesions. The most prominent one is the query.", controller.subject.set_region
        )
        self.by_image = button("Find similar", "Rank the studies by the open lesion.", controller.query_image)
        self.hits = QListWidget()
        self.hits.setToolTip(tooltip("The most similar studies first. Double-click one to open it."))
        self.hits.setIconSize(_THUMBNAIL)
        self.hits.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.hits.currentRowChanged.connect(lambda _: self._show_chosen())
        self.hits.itemDoubleClicked.connect(lambda _: self.open.click())
        self.open = button("Open", "Open this study at its lesion.", self._open)
        help = "Mark this hit as {} the indexed case, and learn the weights again. Press again to take the mark back."
        self.similar = button("Similar", help.format("like"), lambda: self._judge(True))
        self.unlike = button("Not similar", help.format("unlike"), lambda: self._judge(False))
        self.query_card, self.hit_card = LesionCard(), LesionCard()
        self._shown: list[Hit] = []

        by_case = row(self.case, self.by_case, stretch=self.case)
        by_image = row(self.labels, self.by_image, stretch=self.labels)
        queries = labelled({"Case": by_case, "Image": self.image, "Labels": by_image})
        cards = row(self.query_card, self.hit_card)
        self.setLayout(column(queries, cards, row(self.open, self.similar, self.unlike), self.hits, stretch=self.hits))

    def refresh(self) -> None:
        controller = self._controller
        names = list(controller.state.index.names) if controller.state.index else []
        self.case.offer(names, self.case.value if self.case.value in names else next(iter(names), None))
        self.image.offer(controller.subject.images, controller.subject.image, lambda layer: whole_name(layer.name))
        self.labels.offer_layers(controller.regions, controller.region)
        if controller.state.hits is not self._shown:
            self._show_hits(controller.state.hits)
        for position, hit in enumerate(self._shown):
            item = self.hits.item(position)
            assert item is not None
            verdict = _VERDICTS[controller.verdict(hit.name)]
            item.setText(f"{position + 1}. {hit.name}\n{brief_figures(hit.case)}\ndistance {hit.distance:.3f}{verdict}")
        self.by_case.setEnabled(bool(names))
        self.by_image.setEnabled(bool(names))
        self._show_chosen()

    def _show_hits(self, hits: list[Hit]) -> None:
        """The chosen hit stays chosen when new weights move it."""
        chosen = self._hit() if self._controller.query is self.query_card.case else ""
        self.hits.setCurrentRow(-1)
        self.hits.clear()
        self._shown = hits
        for hit in hits:
            pixmap = lesion_pixmap(hit.case, _THUMBNAIL.width())
            icon = QIcon(pixmap)
            icon.addPixmap(pixmap, QIcon.Mode.Selected)  # or Qt would tint the uptake's colours
            self.hits.addItem(item := QListWidgetItem(icon, ""))
            if hit.name == chosen:
                self.hits.setCurrentItem(item)
        if hits and self.hits.currentRow() < 0:
            self.hits.setCurrentRow(0)

    def _open(self) -> None:
        controller, name = self._controller, self._hit()
        if controller.is_located(name):
            controller.open_hit(name)
        else:
            ask_folder(self, f"The folder that holds {name}", partial(controller.locate_studies, then_open=name))

    def _judge(self, similar: bool) -> None:
        hit = self._hit()
        self._controller.judge(hit, None if self._controller.verdict(hit) is similar else similar)

    def _hit(self) -> str:
        return self._shown[position].name if (position := self.hits.currentRow()) >= 0 else ""

    def _show_chosen(self) -> None:
        hit = self._shown[position] if (position := self.hits.currentRow()) >= 0 else None
        self.query_card.show_case(f"Query: {self._controller.state.query_name}", self._controller.query)
        self.hit_card.show_case(f"Hit {position + 1}: {self._hit()}", hit.case if hit else None)
        self.open.setEnabled(hit is not None)
        for widget in (self.similar, self.unlike):
            widget.setEnabled(hit is not None and self._controller.case is not None)


class StudiesPanel(QWidget):
    def __init__(self, controller: LesionsController) -> None:
        super().__init__()
        self._controller = controller
        self.add = folder_button("Add…", "Add one study to the index.", "The study's folder", controller.add_study)
        self.remove = button("Remove", "Take the chosen study out of the index. Its files stay.", self._remove)
        self.locate = folder_button(
            "Locate…", "Say where the studies are, after a move.", "Folder of studies", controller.locate_studies
        )
        self.list = QListWidget()
        self.list.setSpacing(3)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.currentRowChanged.connect(lambda position: self.remove.setEnabled(position >= 0))
        self._names: list[str] = []
        self.setLayout(column(row(self.add, self.remove, self.locate), self.list, stretch=self.list))

    def refresh(self) -> None:
        index = self._controller.state.index
        cases = index.cases if index else {}
        show_lines(self.list, [f"{name}\n{brief_figures(case)}" for name, case in cases.items()])
        self._names = list(cases)
        self.add.setEnabled(index is not None)
        self.locate.setEnabled(index is not None)
        self.remove.setEnabled(self.list.currentRow() >= 0)

    def _remove(self) -> None:
        name = self._names[self.list.currentRow()]
        remove = partial(self._controller.remove_study, name)
        if count := len(self._controller.state.review.on(name)):
            question = f"Remove {name}, and with it {count} judgement(s)? They come back if you add it again here."
            confirm(self, "Remove", question, remove)
        else:
            remove()
