"""The choice of image, region and collection."""

from qtpy.QtWidgets import QComboBox, QGridLayout, QLabel, QLineEdit

from ..spcm.controller import SpcmController
from .parts import button, note, row, tooltip
from .spcm_parts import FolderChooser, Panel, choice, offer


class InputsPanel(Panel):
    def __init__(self, controller: SpcmController) -> None:
        super().__init__(controller)
        self.image = choice(
            "The image to work on, which is the topmost visible one. Choosing another hides those above it."
        )
        self.image.activated.connect(lambda index: controller.select(controller.images[index]))
        self.axes = choice("What the layer's axes are, in order: Z is depth, T is time and C is channel.")
        self.axes.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.axes.textActivated.connect(controller.set_axes)
        self.region = choice("A Labels or Shapes layer that limits what is described. Its labels are the objects.")
        self.region.activated.connect(lambda index: controller.set_region([None, *controller.regions][index]))
        self.layers = button("Layers", "Use the open image layers as the collection.", controller.use_layers)
        self.folder = button(
            "Folder…",
            "Use a folder of images, or a folder with one folder for each class.",
            lambda: FolderChooser(self).choose(controller.use_files),
        )
        self.csv = self.opener(
            "CSV…", "Use a list of files, with their classes and patients.", "Image list (*.csv)", controller.use_files
        )
        self.summary = note()
        self.file_axes = QLineEdit(controller.file_axes or "")
        self.file_axes.setPlaceholderText("axes")
        self.file_axes.setMaximumWidth(48)
        self.file_axes.setToolTip(tooltip("Such as ZYX or CYX, for files that do not say what their axes are."))
        self.file_axes.textChanged.connect(controller.set_file_axes)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(4)
        lines = row(self.image, self.axes), row(self.region), row(self.layers, self.folder, self.csv)
        for index, (title, line) in enumerate(zip(("Image", "Region", "Collection"), lines, strict=True)):
            grid.addWidget(QLabel(title), index, 0)
            grid.addLayout(line, index, 1)
        lines[0].setStretch(0, 1)
        grid.addLayout(row(self.summary, self.file_axes), 3, 0, 1, 2)
        grid.setColumnStretch(1, 1)

    def refresh(self) -> None:
        controller = self.controller
        images, regions, readings = controller.images, controller.regions, controller.readings
        chosen = images.index(controller.image) if controller.image in images else -1
        offer(self.image, [layer.name for layer in images], chosen)
        offer(self.axes, readings, readings.index(controller.axes) if readings else -1)
        self.axes.setVisible(len(readings) > 1)
        chosen = regions.index(controller.region) + 1 if controller.region in regions else 0
        offer(self.region, ["The whole image", *(layer.name for layer in regions)], chosen)
        self.summary.setText(controller.files.summary if controller.files else f"Open layers: {len(images)}")
