"""The "SPCM" dock."""

from typing import Any

from napari.components import ViewerModel
from qtpy.QtWidgets import QAbstractSpinBox, QLabel, QPlainTextEdit, QScrollArea, QSpinBox, QTabWidget, QWidget

from ...spcm.classifier_validation import CrossValidation
from .._spcm.classifying import Classifying
from .._spcm.controller import SpcmController
from .._spcm.describing import Describing, DictionarySettings
from .dialogs import folder_button, open_button, save_button
from .frame import Dock, Status, Tabs, unwrapped
from .legend import Legend
from .parts import Choice, Form, axes_field, button, column, labelled, note, row, switch, tooltip
from .spcm_charts import MatrixChart, SampleSheet
from .spcm_gallery import FindPanel
from .tables import PredictionsView, TableView

_DESCRIPTORS = "Descriptors (*.csv *.npz)"
_DICTIONARIES = "Superpixel dictionary (*.spcmdict)"
_CLASSIFIERS = "Texture classifier (*.spcmclf)"
_TABLES = "Table (*.csv)"
_PLAIN_TITLES = {"size": "Size", "regularization": "Squareness", "n_classes": "Classes"}


class SpcmDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        self.controller = controller = SpcmController(unwrapped(napari_viewer), autosave=True)
        self.inputs = InputsPanel(controller)
        self.describe = DescribePanel(controller.describing)
        self.search = SearchPanel(controller.describing)
        self.more = FindPanel(controller.finding)
        self.classify = ClassifyPanel(controller.classifying)
        self.evaluate = EvaluatePanel(controller)
        self.searches = Searches(self.more, self.search)
        pages = {
            "Describe": self.describe,
            "Search": self.searches,
            "Classify": self.classify,
            "Evaluate": self.evaluate,
        }
        tabs = Tabs({title: [page] for title, page in pages.items()})
        super().__init__(controller.workspace, self.inputs, tabs, Status(controller.jobs, controller.jobs.cancel))


class InputsPanel(QWidget):
    def __init__(self, controller: SpcmController) -> None:
        super().__init__()
        self._subject = subject = controller.subject
        self._collection = collection = controller.collection
        self.image = Choice(
            "The image to work on, which is the topmost visible one. Choosing another hides those above it.",
            subject.select,
        )
        self.axes = Choice(
            "What the layer's axes are, in order: Z is depth, T is time and C is channel.", subject.set_axes, fits=True
        )
        self.region = Choice(
            "A Labels or Shapes layer that limits what is described, searched for and classified.", subject.set_region
        )
        self.layers = button("Layers", "Use the open image layers as the collection.", collection.use_layers)
        self.folder = folder_button(
            "Folder…",
            "Use a folder of images, or a folder with one folder for each class.",
            "Folder of images",
            collection.use_files,
        )
        self.csv = open_button(
            "CSV…", "Use a list of files, with their classes and patients.", "Image list (*.csv)", collection.use_files
        )
        self.summary = note()
        self.file_axes = axes_field(
            "axes",
            "Such as ZYX or CYX, for files that do not say what their axes are.",
            collection.file_axes,
            collection.set_file_axes,
        )
        self.file_axes.setMaximumWidth(48)
        image = row(self.image, self.axes, stretch=self.image)
        form = labelled({"Image": image, "Region": self.region, "Collection": row(self.layers, self.folder, self.csv)})
        self.setLayout(column(form, row(self.summary, self.file_axes, stretch=self.summary)))

    def refresh(self) -> None:
        subject = self._subject
        files = self._collection.files
        self.image.offer_layers(subject.images, subject.image)
        self.axes.offer(subject.axis_choices, subject.axes)
        self.axes.setVisible(self.axes.count() > 1)
        self.region.offer_layers(subject.regions, subject.region, none="The whole image")
        self.summary.setText(files.summary if files else f"Open layers: {self.image.count()}")


class DescribePanel(QWidget):
    def __init__(self, describing: Describing) -> None:
        super().__init__()
        self._state = describing.state
        self.form = Form(DictionarySettings, describing.change_settings)
        for name, editor in self.form.fields.items():
            field = DictionarySettings.model_fields[name]
            editor.native.setToolTip(tooltip(f"{field.description} The paper calls it {field.title}."))
            editor.native.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
            editor.native.setStyleSheet("min-width: 40px; padding: 1px 2px")
        self.describe = button(
            "Describe",
            "Show this image's superpixel classes, histogram and matrix. "
            "Unless you built or loaded a dictionary, one is fitted to this image.",
            describing.describe,
        )
        self.export = save_button(
            "Export…",
            "Write the histogram and matrix. The name's extension chooses CSV, NPZ or a PNG plot.",
            "descriptor.csv",
            "Descriptor or plot (*.csv *.npz *.png)",
            describing.export_descriptor,
        )
        self.build = button("Build", "Fit a dictionary to the whole collection.", describing.build_dictionary)
        self.load = open_button("Load…", "Use a saved dictionary.", _DICTIONARIES, describing.load_dictionary)
        self.save = save_button(
            "Save…", "Save the dictionary.", "dictionary.spcmdict", _DICTIONARIES, describing.save_dictionary
        )
        self.clear = button("Clear", "Go back to fitting each image by itself.", describing.clear_dictionary)
        self.dictionary = note()

        self.matrix = MatrixChart(describing.show_pairs)
        self.samples = SampleSheet()
        sheet = QScrollArea()
        sheet.setWidget(self.samples)
        sheet.setWidgetResizable(True)
        self.each = button(
            "Describe each object", "One descriptor for each label or shape of the region.", describing.describe_objects
        )
        self.export_objects = save_button(
            "Export…",
            "Write each object's histogram and matrix.",
            "objects.csv",
            _DESCRIPTORS,
            describing.export_objects,
        )
        self.objects = TableView("Each object's histogram. The export also has its matrix.")
        objects = QWidget()
        objects.setLayout(column(row(self.each, self.export_objects), self.objects))
        self.views = QTabWidget()
        for title, view in (("Matrix", self.matrix), ("Samples", sheet), ("Objects", objects)):
            self.views.addTab(view, title)

        settings = row(
            *(column(QLabel(_PLAIN_TITLES[name]), editor.native) for name, editor in self.form.fields.items())
        )
        files = row(self.build, self.load, self.save, self.clear)
        actions = row(self.describe, self.export)
        self.setLayout(column(settings, actions, self.views, self.dictionary, files, stretch=self.views))

    def refresh(self) -> None:
        state = self._state
        dictionary = state.dictionary
        self.form.show(state.settings)
        text = f"Dictionary {dictionary.name}. {dictionary.fitted_on}" if dictionary else "No dictionary yet."
        self.dictionary.setText(text)
        self.matrix.show_description(state.description, state.pair)
        self.samples.show_description(state.description)
        self.objects.show_table(state.objects_table)
        self.export.setEnabled(state.description is not None)
        self.export_objects.setEnabled(state.objects is not None)
        for widget in (self.save, self.clear):
            widget.setEnabled(dictionary is not None)


class Searches(QTabWidget):
    def __init__(self, places: FindPanel, images: "SearchPanel") -> None:
        super().__init__()
        self._panels = places, images
        self.addTab(places, "Similar places")
        self.addTab(images, "Similar images")

    def refresh(self) -> None:
        for panel in self._panels:
            panel.refresh()


class SearchPanel(QWidget):
    def __init__(self, describing: Describing) -> None:
        super().__init__()
        self._describing = describing
        self.search = button(
            "Find similar", "Rank the collection by its distance from the image or its region.", describing.search
        )
        self.export = save_button(
            "Export descriptors…",
            "Write the descriptor of each image that was searched.",
            "descriptors.csv",
            _DESCRIPTORS,
            describing.export_collection,
        )
        self.query = note()
        self.matches = TableView("The nearest images. Double-click one to open it.")
        self.matches.doubleClicked.connect(self._open)
        self.setLayout(column(row(self.search, self.export), self.query, self.matches, stretch=self.matches))

    def refresh(self) -> None:
        state = self._describing.state
        self.query.setText(f"Nearest to {state.query}:" if state.matches else "")
        self.matches.show_table(state.matches)
        self.export.setEnabled(bool(state.matches))

    def _open(self, index: Any) -> None:
        rows = self.matches.rows
        self._describing.open_match(str(rows.columns["image"][rows.ids[index.row()]]))


class ClassifyPanel(QWidget):
    def __init__(self, classifying: Classifying) -> None:
        super().__init__()
        self._classifying = classifying
        self.train = button("Train", "Train a classifier on the collection's classes.", classifying.train)
        self.load = open_button("Load…", "Use a saved classifier.", _CLASSIFIERS, classifying.load_classifier)
        self.save = save_button(
            "Save…", "Save the classifier.", "texture.spcmclf", _CLASSIFIERS, classifying.save_classifier
        )
        self.classes = note()
        self.painting = note()
        self.painting.setText("To train on regions that you paint, open Plugins > Superpixel CRF > Tissue map.")
        self.one = button(
            "Classify image", "Classify what is in the region, or else the whole image.", classifying.classify_image
        )
        self.all = button("Classify collection", "Classify each of its images.", classifying.classify_collection)
        self.predictions = PredictionsView("The most likely class, its probability p, and then that of each class.")
        self.export = save_button(
            "Export table…", "Write this table.", "classes.csv", _TABLES, classifying.export_predictions
        )
        self.target = Choice("The class whose evidence the heat map shows.")
        self.heat_map = button(
            "Heat map",
            "Show the superpixel pairs that tell the classes apart.",
            lambda: classifying.show_heat_map(self.target.value),
        )
        self.window_size = QSpinBox()
        self.window_size.setRange(0, 8192)
        self.window_size.setSingleStep(32)
        self.window_size.setSpecialValueText("auto window")
        self.window_size.setSuffix(" px")
        self.window_size.setToolTip(tooltip("The side of the sliding window. Auto follows the training images."))
        self.class_map = button(
            "Class map",
            "Give each place its class. Glass and unfamiliar tissue get none.",
            lambda: classifying.show_class_map(self.window_size.value() or None),
        )
        self.legend = Legend("The colours of the maps on show.")
        top = (row(self.train, self.load, self.save), self.classes, self.painting, row(self.one, self.all))
        heat_map = row(self.target, self.heat_map, stretch=self.target)
        class_map = row(self.window_size, self.class_map, stretch=self.window_size)
        bottom = (self.export, heat_map, class_map, self.legend)
        self.setLayout(column(*top, self.predictions, *bottom, stretch=self.predictions))

    def refresh(self) -> None:
        state = self._classifying.state
        names = list(state.classifier.classes) if state.classifier else []
        known = ", ".join(kind.name for kind in state.classifier.legend) if state.classifier else ""
        self.classes.setText(f"The classifier knows {known}." if known else "No classifier yet.")
        target = self.target.value if self.target.value in names else None
        self.target.offer([None, *names], target, lambda name: "The predicted class" if name is None else str(name))
        self.legend.show_entries(self._classifying.legend)
        self.predictions.show_table(state.predictions)
        self.export.setEnabled(bool(state.predictions))
        for widget in (self.save, self.one, self.all, self.class_map):
            widget.setEnabled(state.classifier is not None)
        for for_patches in (self.target, self.heat_map, self.window_size):
            for_patches.setEnabled(state.classifier is not None and not state.classifier.is_from_regions)


class EvaluatePanel(QWidget):
    def __init__(self, controller: SpcmController) -> None:
        super().__init__()
        classifying = controller.classifying
        self._state = classifying.state
        self._collection = controller.collection
        self.patients = Choice(
            "The list's column that says which images belong together. Each patient stays on one side of every split. "
            "Automatic goes by the usual headings, and by the files' names and folders.",
            controller.collection.set_patient_column,
        )
        self.whole_grid = switch(
            "The paper's whole grid",
            "Try all the paper's sizes, squarenesses and classes (Sz, Reg and N), not just the Describe tab's.",
        )
        self.evaluate = button(
            "Evaluate",
            "Cross-validate 5-NN on the collection, beside LBP and GLCM. Each patient stays on one side of a split.",
            lambda: classifying.evaluate(None if self.whole_grid.isChecked() else controller.describing.state.settings),
        )
        self.validate = button(
            "Cross-validate the classifier",
            "Train and test the Classify tab's kind of classifier on up to five folds of the collection. "
            "Each patient stays in one fold.",
            classifying.validate_classifier,
        )
        self.summary = QPlainTextEdit()
        self.summary.setReadOnly(True)
        self.scores = PredictionsView("The accuracy of each method and setting, or each held-out image's class.")
        self.table = save_button(
            "Export table…", "Write the scores.", "scores.csv", _TABLES, classifying.export_evaluation
        )
        self.plot = save_button(
            "Save plot…",
            "Plot accuracy against the number of superpixel classes (N).",
            "accuracy.png",
            "Plot (*.png)",
            classifying.export_evaluation,
        )
        top = row(self.whole_grid, self.evaluate)
        self.setLayout(
            column(
                labelled({"Patients": self.patients}),
                top,
                self.validate,
                self.summary,
                self.scores,
                row(self.table, self.plot),
            )
        )

    def refresh(self) -> None:
        result = self._state.evaluation
        columns = self._collection.patient_columns
        chosen = self._collection.patient_column if columns else None
        self.patients.offer([None, *columns], chosen, lambda name: "Automatic" if name is None else f"Column {name}")
        self.patients.setEnabled(bool(columns))
        if (text := result.summary if result else "") != self.summary.toPlainText():
            self.summary.setPlainText(text)
        self.scores.show_table(self._state.scores)
        self.table.setEnabled(result is not None)
        self.plot.setEnabled(result is not None and not isinstance(result, CrossValidation))
