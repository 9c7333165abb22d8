"""The "Describe" tab."""

from functools import partial

from qtpy.QtWidgets import QDoubleSpinBox, QLabel, QScrollArea, QTabWidget, QVBoxLayout, QWidget

from ..spcm.controller import SpcmController
from .parts import note, row, tooltip
from .spcm_charts import MatrixChart, SampleSheet
from .spcm_parts import Panel, TableView

DESCRIPTORS = "Descriptors (*.csv *.npz)"
_DICTIONARIES = "Superpixel dictionary (*.spcmdict)"
_SETTINGS = {
    "size": ("Sz", 2, 256, 0, "The side of a superpixel, in pixels."),
    "regularization": ("Reg", 0.001, 100, 3, "Higher makes superpixels squarer; lower lets them follow edges."),
    "n_classes": ("N", 2, 256, 0, "The number of superpixel classes."),
}


class DescribePanel(Panel):
    def __init__(self, controller: SpcmController) -> None:
        super().__init__(controller)
        self.settings: dict[str, QDoubleSpinBox] = {}
        settings = row()
        for key, (title, low, high, decimals, help) in _SETTINGS.items():
            self.settings[key] = box = QDoubleSpinBox()
            box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
            box.setStyleSheet("min-width: 40px; padding: 1px 2px")
            box.setDecimals(decimals)
            box.setRange(low, high)
            box.setSingleStep(0.05 if decimals else 1)
            box.setValue(controller.settings[key])
            box.setToolTip(tooltip(f"{help} A dictionary that you built or loaded keeps its own."))
            box.valueChanged.connect(partial(controller.settings.__setitem__, key))
            settings.addWidget(QLabel(title))
            settings.addWidget(box, stretch=1)
        self.describe = self.command(
            "Describe",
            "Show this image's superpixel classes, histogram and matrix. "
            "Unless you built or loaded a dictionary, one is fitted to this image.",
            controller.describe,
        )
        self.export = self.saver(
            "Export…",
            "Write the histogram and matrix. The name's extension chooses CSV, NPZ or a PNG plot.",
            "descriptor.csv",
            "Descriptor or plot (*.csv *.npz *.png)",
            controller.export_descriptor,
        )
        self.build = self.command("Build", "Fit a dictionary to the whole collection.", controller.build_dictionary)
        self.load = self.opener("Load…", "Use a saved dictionary.", _DICTIONARIES, controller.load_dictionary)
        self.save = self.saver(
            "Save…", "Save the dictionary.", "dictionary.spcmdict", _DICTIONARIES, controller.save_dictionary
        )
        self.clear = self.command("Clear", "Go back to fitting each image by itself.", controller.clear_dictionary)
        self.dictionary = note()

        self.matrix = MatrixChart(partial(self.attempt, controller.show_pairs))
        self.samples = SampleSheet()
        sheet = QScrollArea()
        sheet.setWidget(self.samples)
        sheet.setWidgetResizable(True)
        self.each = self.command(
            "Describe each object", "One descriptor for each label or shape of the region.", controller.describe_objects
        )
        self.export_objects = self.saver(
            "Export…",
            "Write each object's histogram and matrix.",
            "objects.csv",
            DESCRIPTORS,
            controller.export_objects,
        )
        self.objects = TableView("Each object's histogram. The export also has its matrix.")
        column = QVBoxLayout(objects := QWidget())
        column.setContentsMargins(0, 4, 0, 0)
        column.addLayout(row(self.each, self.export_objects))
        column.addWidget(self.objects)
        self.views = QTabWidget()
        for title, view in (("Matrix", self.matrix), ("Samples", sheet), ("Objects", objects)):
            self.views.addTab(view, title)

        layout = QVBoxLayout(self)
        layout.addLayout(settings)
        layout.addLayout(row(self.describe, self.export))
        layout.addWidget(self.views, stretch=1)
        layout.addWidget(self.dictionary)
        layout.addLayout(row(self.build, self.load, self.save, self.clear))

    def refresh(self) -> None:
        controller, dictionary = self.controller, self.controller.dictionary
        text = f"Dictionary {dictionary.name}. {dictionary.fitted_on}" if dictionary else "No dictionary yet."
        self.dictionary.setText(text)
        self.matrix.show_description(controller.description, controller.pair)
        self.samples.show_description(controller.description)
        self.objects.show_table(controller.objects_table)
        self.export.setEnabled(controller.description is not None)
        self.export_objects.setEnabled(controller.objects is not None)
        for widget in (self.save, self.clear):
            widget.setEnabled(dictionary is not None)
