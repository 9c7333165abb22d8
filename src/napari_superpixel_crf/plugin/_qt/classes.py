"""A brush for each class, and the form that changes the classes."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QKeySequence, QShortcut
from qtpy.QtWidgets import QColorDialog, QGridLayout, QLineEdit, QPushButton, QSizePolicy, QWidget
from superqt import QCollapsible

from ...labels import PaintClass
from .._painting.controller import AnyController
from .parts import Choice, button, switch, tooltip

_COLUMNS = 3
_KEYS = ["", *(f"{modifier}-{digit}" for modifier in ("Shift", "Alt") for digit in range(1, 10))]


class BrushGrid(QWidget):
    def __init__(self, controller: AnyController) -> None:
        super().__init__()
        self._controller = controller
        self._shown: tuple[PaintClass, ...] = ()
        self.brushes: dict[int, QPushButton] = {}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)

    def refresh(self) -> None:
        if self._shown != self._controller.options.classes:
            self._shown = self._controller.options.classes
            for brush in self.brushes.values():
                brush.hide()  # which also frees its key
                brush.deleteLater()
            self.brushes = {kind.value: self._brush(kind) for kind in self._shown}
            for index, brush in enumerate(self.brushes.values()):
                self._grid.addWidget(brush, *divmod(index, _COLUMNS))
        for value, brush in self.brushes.items():
            brush.setChecked(self._controller.painting.brush == value)

    def _brush(self, kind: PaintClass) -> QPushButton:
        role = f", {'an object' if kind.is_object else 'a background'} class" * _has_objects(self._controller)
        help = f"Paint {kind.name}{role}."
        help += f" Key: {kind.key}." if kind.key else ""
        paint = partial(self._controller.painting.paint, kind.value)
        brush = button(kind.name.replace("&", "&&"), help, paint, checkable=True)
        brush.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)  # a long name must not widen the dock
        brush.setStyleSheet(
            f"QPushButton {{ border-bottom: 3px solid {kind.colour} }}"
            f"QPushButton:checked {{ background: {kind.colour}; color: black }}"
        )
        return brush


class ClassKeys:
    """Each class's key picks its brush for as long as `owner` is on screen, whichever layer is active."""

    def __init__(self, controller: AnyController, owner: QWidget) -> None:
        self._controller = controller
        self._owner = owner
        self._shortcuts: list[QShortcut] = []
        controller.loop.events.classes.connect(self._bind)
        self._bind()

    def _bind(self) -> None:
        for shortcut in self._shortcuts:
            shortcut.setEnabled(False)
            shortcut.deleteLater()
        self._shortcuts = []
        for kind in self._controller.options.classes:
            shortcut = QShortcut(QKeySequence(kind.key.replace("Control", "Ctrl").replace("-", "+")), self._owner)
            shortcut.setContext(Qt.ShortcutContext.WindowShortcut)
            for signal in (shortcut.activated, shortcut.activatedAmbiguously):  # two docks take turns at one key
                signal.connect(partial(self._controller.painting.paint, kind.value))
            self._shortcuts.append(shortcut)


class ClassRow:
    def __init__(self, controller: AnyController, value: int) -> None:
        self._change = partial(controller.change_class, value)
        self._colour = ""
        self.name = QLineEdit()
        self.name.setToolTip(tooltip(f"The name of class {value}, also in tables and exports."))
        self.name.editingFinished.connect(lambda: self._change(name=self.name.text()))
        self.colour = button("", "Choose the colour of its strokes.", self._ask_colour)
        self.colour.setFixedWidth(24)
        self.key = Choice("The key that picks its brush.", lambda key: self._change(key=key), fits=True)
        self.is_object = switch(
            "Object", "Outline, count and measure the regions of this class.", lambda on: self._change(is_object=on)
        )
        self.widgets: tuple[QWidget, ...] = (self.colour, self.name, self.key)
        self.widgets += (self.is_object,) * _has_objects(controller)
        if value > controller.loop.work.n_lasting:
            self.remove = button(
                "×", "Remove this class, if it has no strokes.", lambda: controller.remove_class(value)
            )
            self.remove.setFixedWidth(24)
            self.widgets += (self.remove,)

    def show(self, kind: PaintClass) -> None:
        if not self.name.hasFocus():
            self.name.setText(kind.name)
        if kind.colour != self._colour:
            self._colour = kind.colour
            self.colour.setStyleSheet(f"QPushButton {{ background: {kind.colour} }}")
        self.key.offer(dict.fromkeys([*_KEYS, kind.key]), kind.key)
        self.is_object.setChecked(kind.is_object)

    def _ask_colour(self) -> None:
        dialog = QColorDialog(QColor(self._colour), self.name)
        dialog.colorSelected.connect(lambda colour: self._change(colour=colour.name()))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()


class ClassesPanel(QCollapsible):
    def __init__(self, controller: AnyController) -> None:
        super().__init__("Classes")
        objects = ", and which classes are objects" * _has_objects(controller)
        self.toggleButton().setToolTip(tooltip(f"Names, colours and keys{objects}."))
        self._controller = controller
        self.rows: dict[int, ClassRow] = {}
        self._grid = QGridLayout(content := QWidget())
        self._grid.setContentsMargins(0, 0, 0, 0)
        self.add = button("Add class", "Add a further class to paint.", controller.add_class)
        self.addWidget(content)
        self.addWidget(self.add)

    def refresh(self) -> None:
        classes = {kind.value: kind for kind in self._controller.options.classes}
        if list(classes) != list(self.rows):
            for row in self.rows.values():
                for widget in row.widgets:
                    widget.hide()
                    widget.deleteLater()
            self.rows = {value: ClassRow(self._controller, value) for value in classes}
            for line, row in enumerate(self.rows.values()):
                for column, widget in enumerate(row.widgets):
                    self._grid.addWidget(widget, line, column)
            if self.isExpanded():
                self.expand(animate=False)  # to its new height
        for value, row in self.rows.items():
            row.show(classes[value])


def _has_objects(controller: AnyController) -> bool:
    return controller.loop.work.kind == "objects"
