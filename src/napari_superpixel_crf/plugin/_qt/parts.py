"""Small widgets and layouts. They listen to the user's input only, so showing a state in them sets off nothing."""

from collections.abc import Callable, Container, Iterable
from functools import partial
from html import escape
from typing import Any, Literal, TypeVar, get_args, get_origin

from magicgui.widgets import LineEdit, create_widget
from magicgui.widgets.bases import ValueWidget
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

Layout = TypeVar("Layout", bound=QBoxLayout)
Part = QWidget | QLayout
MenuItem = tuple[str, bool, Callable[[], object]]
"""Its text, whether it is ticked, and its action."""


def tooltip(text: str) -> str:
    """As rich text, which Qt wraps."""
    return f"<p>{escape(text)}</p>"


def row(*parts: Part, stretch: Part | None = None) -> QHBoxLayout:
    return _filled(QHBoxLayout(), parts, stretch)


def column(*parts: Part, stretch: Part | None = None) -> QVBoxLayout:
    return _filled(QVBoxLayout(), parts, stretch)


def group(title: str, *parts: Part, stretch: Part | None = None) -> QGroupBox:
    box = QGroupBox(title)
    box.setLayout(layout := column(*parts, stretch=stretch))
    layout.setContentsMargins(4, 8, 4, 4)
    return box


def labelled(lines: dict[str, Part]) -> QFormLayout:
    """Each part beside its title."""
    form = QFormLayout()
    form.setContentsMargins(0, 0, 0, 0)
    form.setVerticalSpacing(4)
    form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, part in lines.items():
        form.addRow(title, part)
    return form


def button(text: str, help: str, action: Callable[[], object], checkable: bool = False) -> QPushButton:
    widget = QPushButton(text)
    _explain(widget, help)
    widget.setCheckable(checkable)
    widget.clicked.connect(lambda: action())
    return widget


def switch(text: str, help: str, action: Callable[[bool], object] = lambda _: None) -> QCheckBox:
    widget = QCheckBox(text)
    _explain(widget, help)
    widget.clicked.connect(lambda: action(widget.isChecked()))
    return widget


def note() -> QLabel:
    """Wrapped plain text, which may quote users' names and never widens the dock."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def warn(label: QLabel) -> None:
    """Mark a note as one to heed."""
    label.setStyleSheet("border-left: 3px solid #f5a524; padding-left: 4px")


def axes_field(hint: str, help: str, axes: str | None, action: Callable[[str | None], object]) -> QLineEdit:
    """For the axes of files that do not say what theirs are."""
    field = QLineEdit(axes or "")
    field.setPlaceholderText(hint)
    field.setToolTip(tooltip(help))
    field.textChanged.connect(lambda text: action(text.strip().upper() or None))
    return field


class Choice(QComboBox):
    """A list of values with names. Long names widen it only if it `fits` them."""

    def __init__(self, help: str, action: Callable[[Any], object] = lambda _: None, fits: bool = False) -> None:
        super().__init__()
        self._values: list[Any] = []
        _explain(self, help)
        policy = QComboBox.SizeAdjustPolicy
        self.setSizeAdjustPolicy(policy.AdjustToContents if fits else policy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(0 if fits else 6)
        self.installEventFilter(_NoWheel(self))
        self.activated.connect(lambda: action(self.value))

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self.currentIndex() >= 0 else None

    def offer(self, values: Iterable[Any], chosen: Any, name: Callable[[Any], str] = str) -> None:
        """Show these values. The box is blank if the `chosen` is not among them."""
        self._values = list(values)
        texts = list(map(name, self._values))
        if texts != list(map(self.itemText, range(self.count()))):
            self.clear()
            self.addItems(texts)
        self.setCurrentIndex(self._values.index(chosen) if chosen in self._values else -1)

    def offer_layers(self, layers: Iterable[Any], chosen: Any, none: str = "") -> None:
        """With `none`, that text comes first and stands for no layer."""
        self.offer([*[None] * bool(none), *layers], chosen, lambda layer: none if layer is None else layer.name)


class NumberBox(QDoubleSpinBox):
    """A positive number with its unit. At 0 it shows the text `none`, which stands for None."""

    def __init__(self, help: str, unit: str, none: str, action: Callable[[float | None], object]) -> None:
        super().__init__()
        self.setToolTip(tooltip(help))
        self.setRange(0, 10_000)
        self.setSingleStep(0.5)
        self.setSuffix(unit)
        self.setSpecialValueText(none)
        self.setKeyboardTracking(False)
        self.installEventFilter(_NoWheel(self))
        self.valueChanged.connect(lambda value: action(value or None))

    def show_value(self, value: float | None) -> None:
        if round(value or 0, self.decimals()) != self.value():  # or a number would be reset while it is being typed
            self.blockSignals(True)
            self.setValue(value or 0)
            self.blockSignals(False)


class MenuButton(QPushButton):
    """A menu of ticks, which asks for its items each time that it opens."""

    def __init__(self, text: str, help: str, items: Callable[[], Iterable[MenuItem]]) -> None:
        super().__init__(text)
        _explain(self, help)
        self._items = items
        self.choices = QMenu(self)
        self.choices.aboutToShow.connect(self._fill)
        self.setMenu(self.choices)

    def _fill(self) -> None:
        self.choices.clear()
        for text, is_ticked, choose in self._items():
            action = self.choices.addAction(text.replace("&", "&&"))
            assert action is not None
            action.setCheckable(True)
            action.setChecked(is_ticked)
            action.triggered.connect(lambda checked=False, choose=choose: choose())


class Form:
    """An editor for each field of a settings model, by its type, bounds and description.

    A field's ``json_schema_extra`` may give words to show for its values: for choices, a least value of "0", or "".
    """

    def __init__(self, model: type[BaseModel], change: Callable[..., object], without: Container[str] = ()) -> None:
        self._change = change
        self._shown: BaseModel | None = None
        self._titles = {name: field.title or name for name, field in model.model_fields.items()}
        self.fields = {name: _editor(field) for name, field in model.model_fields.items() if name not in without}
        for name, editor in self.fields.items():
            if isinstance(editor, LineEdit):  # half a name means nothing yet
                editor.native.editingFinished.connect(partial(self._edited, name))
            else:
                editor.changed.connect(partial(self._edited, name), max_args=0)

    @property
    def lines(self) -> dict[str, Part]:
        """The editors by title."""
        return {self._titles[name]: editor.native for name, editor in self.fields.items()}

    def show(self, settings: BaseModel) -> None:
        if settings is not self._shown:  # or a number would be reset while it is being typed
            self._shown = settings
            for name, editor in self.fields.items():
                with editor.changed.blocked():
                    editor.value = _as_edited(getattr(settings, name))

    def _edited(self, name: str) -> None:
        value = self.fields[name].value
        if self._shown is None or value != _as_edited(getattr(self._shown, name)):
            self._shown = None  # a refused value is put back
            self._change(**{name: value})


def _as_edited(value: Any) -> Any:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else value


def _editor(field: FieldInfo) -> ValueWidget:
    kind = get_origin(field.annotation)
    names: dict[Any, Any] = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    options: dict[str, Any] = {"tooltip": tooltip(field.description or "")}
    for rule in field.metadata:
        ends = {"ge": "min", "gt": "min", "le": "max", "lt": "max"}
        options |= {end: getattr(rule, name) for name, end in ends.items() if hasattr(rule, name)}
    if kind is Literal:
        options["choices"] = [(names.get(value, value), value) for value in get_args(field.annotation)]
    if field.annotation is float and 0 < options.get("min", 0) < 0.01:
        options["step"] = options["min"]  # which also sets the decimals
    is_named_count = field.annotation is int and "0" in names
    if is_named_count:  # the box for whole numbers can show no word
        options["step"] = 1
    annotation = str if kind in (tuple, Literal) else float if is_named_count else field.annotation
    editor: Any = create_widget(_as_edited(field.default), annotation, options=options)
    if field.annotation in (int, float):
        editor.native.setKeyboardTracking(False)  # typing 12 should not try 1 first
        editor.native.setSpecialValueText(names.get("0", ""))
    if is_named_count:
        editor.native.setDecimals(0)
    if kind is tuple:
        editor.native.setPlaceholderText(names.get("", ""))
    editor.native.installEventFilter(_NoWheel(editor.native))
    return editor


class _NoWheel(QObject):
    """Lets the wheel scroll the dock, where it would change whichever setting passes under the pointer."""

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.Wheel:
            return False
        event.ignore()
        return True


def _explain(widget: QWidget, help: str) -> None:
    widget.setToolTip(tooltip(help))
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves napari's keys, such as undo, with the canvas


def _filled(layout: Layout, parts: Iterable[Part], stretch: Part | None) -> Layout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        if isinstance(part, QLayout):
            layout.addLayout(part, int(part is stretch))
        else:
            layout.addWidget(part, int(part is stretch))
    return layout
