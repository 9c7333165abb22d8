"""The tabs that work on the collection: "Search", "Classify" and "Evaluate"."""

from typing import Any

from qtpy.QtWidgets import QCheckBox, QPlainTextEdit, QSpinBox, QVBoxLayout

from ...spcm.classifier_validation import CrossValidation
from ..spcm.controller import SpcmController
from .parts import note, row, tooltip
from .spcm_charts import Legend
from .spcm_describe import DESCRIPTORS
from .spcm_parts import Panel, PredictionsView, TableView, choice, offer

_CLASSIFIERS = "Texture classifier (*.spcmclf)"


class SearchPanel(Panel):
    def __init__(self, controller: SpcmController) -> None:
        super().__init__(controller)
        self.search = self.command(
            "Find similar", "Rank the collection by its distance from the image or its region.", controller.search
        )
        self.export = self.saver(
            "Export descriptors…",
            "Write the descriptor of each image that was searched.",
            "descriptors.csv",
            DESCRIPTORS,
            controller.export_collection,
        )
        self.query = note()
        self.matches = TableView("The nearest images. Double-click one to open it.")
        self.matches.doubleClicked.connect(self._open)
        layout = QVBoxLayout(self)
        layout.addLayout(row(self.search, self.export))
        layout.addWidget(self.query)
        layout.addWidget(self.matches)

    def refresh(self) -> None:
        self.query.setText(f"Nearest to {self.controller.query}:" if self.controller.matches else "")
        self.matches.show_table(self.controller.matches)
        self.export.setEnabled(bool(self.controller.matches))

    def _open(self, index: Any) -> None:
        rows = self.matches.rows
        self.attempt(self.controller.open_match, str(rows.columns["image"][rows.ids[index.row()]]))


class ClassifyPanel(Panel):
    def __init__(self, controller: SpcmController) -> None:
        super().__init__(controller)
        self.train = self.command("Train", "Train a classifier on the collection's classes.", controller.train)
        self.load = self.opener("Load…", "Use a saved classifier.", _CLASSIFIERS, controller.load_classifier)
        self.save = self.saver(
            "Save…", "Save the classifier.", "texture.spcmclf", _CLASSIFIERS, controller.save_classifier
        )
        self.classes = note()
        self.one = self.command("Classify image", "Give the whole image's probabilities.", controller.classify_image)
        self.all = self.command("Classify collection", "Classify each of its images.", controller.classify_collection)
        self.predictions = PredictionsView("The most likely class, its probability p, and then that of each class.")
        self.export = self.saver(
            "Export table…", "Write this table.", "classes.csv", "Table (*.csv)", controller.export_predictions
        )
        self.target = choice("The class whose evidence the heat map shows.")
        self.heat_map = self.command(
            "Heat map",
            "Show the superpixel pairs that tell the classes apart.",
            self._show_heat_map,
        )
        self.window_size = QSpinBox()
        self.window_size.setRange(0, 8192)
        self.window_size.setSingleStep(32)
        self.window_size.setSpecialValueText("auto window")
        self.window_size.setSuffix(" px")
        self.window_size.setToolTip(tooltip("The side of the sliding window. Auto follows the training images."))
        self.class_map = self.command(
            "Class map",
            "Classify a large image in sliding windows.",
            lambda: controller.show_class_map(self.window_size.value() or None),
        )
        layout = QVBoxLayout(self)
        layout.addLayout(row(self.train, self.load, self.save))
        layout.addWidget(self.classes)
        layout.addLayout(row(self.one, self.all))
        layout.addWidget(self.predictions, stretch=1)
        layout.addWidget(self.export)
        for setting, action in ((self.target, self.heat_map), (self.window_size, self.class_map)):
            layout.addLayout(line := row(setting, action))
            line.setStretch(0, 3)
            line.setStretch(1, 2)
        self.legend = Legend()
        layout.addWidget(self.legend)

    def refresh(self) -> None:
        classifier = self.controller.classifier
        names = list(map(str, classifier.classes)) if classifier else []
        self.classes.setText(f"The classifier knows {len(names)} classes." if names else "No classifier yet.")
        current = self.target.currentText()
        offer(self.target, ["The predicted class", *names], names.index(current) + 1 if current in names else 0)
        self.legend.show_entries(self.controller.legend)
        self.predictions.show_table(self.controller.predictions)
        self.export.setEnabled(bool(self.controller.predictions))
        for widget in (self.save, self.one, self.all, self.heat_map, self.class_map):
            widget.setEnabled(classifier is not None)

    def _show_heat_map(self) -> None:
        assert self.controller.classifier is not None
        self.controller.show_heat_map([None, *self.controller.classifier.classes][self.target.currentIndex()])


class EvaluatePanel(Panel):
    def __init__(self, controller: SpcmController) -> None:
        super().__init__(controller)
        self.whole_grid = QCheckBox("The paper's whole grid")
        self.whole_grid.setToolTip(tooltip("Try each Sz, Reg and N of the paper, not just those of the Describe tab."))
        self.evaluate = self.command(
            "Evaluate",
            "Cross-validate 5-NN on the collection, beside LBP and GLCM. Each patient stays on one side of a split.",
            lambda: controller.evaluate(self.whole_grid.isChecked()),
        )
        self.validate = self.command(
            "Cross-validate the classifier",
            "Train and test the Classify tab's kind of classifier on up to five folds of the collection. "
            "Each patient stays in one fold.",
            controller.validate_classifier,
        )
        self.summary = QPlainTextEdit()
        self.summary.setReadOnly(True)
        self.scores = PredictionsView("The accuracy of each method and setting, or each held-out image's class.")
        self.table = self.saver(
            "Export table…", "Write the scores.", "scores.csv", "Table (*.csv)", controller.export_evaluation
        )
        self.plot = self.saver(
            "Save plot…", "Plot accuracy against N.", "accuracy.png", "Plot (*.png)", controller.export_evaluation
        )
        layout = QVBoxLayout(self)
        layout.addLayout(row(self.whole_grid, self.evaluate))
        layout.addWidget(self.validate)
        layout.addWidget(self.summary, stretch=1)
        layout.addWidget(self.scores, stretch=1)
        layout.addLayout(row(self.table, self.plot))

    def refresh(self) -> None:
        result = self.controller.evaluation
        if (text := result.summary if result else "") != self.summary.toPlainText():
            self.summary.setPlainText(text)
        self.scores.show_table(self.controller.scores)
        self.table.setEnabled(result is not None)
        self.plot.setEnabled(result is not None and not isinstance(result, CrossValidation))
