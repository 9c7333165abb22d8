"""The preset, and a form made from the fields of `Settings`."""

from functools import partial
from typing import Any, Literal, get_args, get_origin

from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, LineEdit, SpinBox
from magicgui.widgets.bases import ValueWidget
from pydantic.fields import FieldInfo
from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QComboBox, QFormLayout, QWidget
from superqt import QCollapsible

from ...crf.settings import PRESETS, Settings
from ..controller import Controller
from .parts import tooltip


class SettingsPanel(QCollapsible):
    def __init__(self, controller: Controller) -> None:
        super().__init__("Settings")
        self.toggleButton().setToolTip(tooltip("The preset, superpixels, weights and clean-up."))
        self._controller = controller
        self._shown: Settings | None = None
        form = QFormLayout(content := QWidget())
        form.setContentsMargins(0, 0, 0, 0)
        self.preset = QComboBox()
        self.preset.addItems(list(PRESETS))
        self.preset.setToolTip(tooltip("Reset every setting below, and learn from the strokes."))
        self.preset.textActivated.connect(controller.choose_preset)
        form.addRow("Preset", self.preset)
        self.fields = {name: _editor(field) for name, field in Settings.model_fields.items()}
        for name, editor in self.fields.items():
            field = Settings.model_fields[name]
            editor.tooltip = tooltip(field.description or "")
            if isinstance(editor, LineEdit):  # half a name is no channel
                editor.native.editingFinished.connect(partial(self._typed, name))
            else:
                editor.changed.connect(partial(self._edited, name))
            form.addRow(field.title, editor.native)
        self.addWidget(content)
        for widget in (self.preset, *(editor.native for editor in self.fields.values())):
            widget.installEventFilter(_NoWheel(widget))

    def refresh(self) -> None:
        options = self._controller.options
        self.preset.setCurrentText(options.preset if options.fixed is None else options.fixed.preset)
        if options.active_settings is not self._shown:  # or a number would be reset while it is being typed
            self._shown = options.active_settings
            for name, editor in self.fields.items():
                value = getattr(self._shown, name)
                with editor.changed.blocked():
                    editor.value = _listed(value) if isinstance(value, tuple) else value

    def _typed(self, name: str) -> None:
        if self.fields[name].value != _listed(getattr(self._controller.options.active_settings, name)):
            self._edited(name, self.fields[name].value)

    def _edited(self, name: str, value: Any) -> None:
        self._shown = None  # a refused value is put back
        self._controller.change_settings(**{name: value})


class _NoWheel(QObject):
    """Lets the wheel scroll the dock, where it would change whichever setting passes under the pointer."""

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.Wheel:
            return False
        event.ignore()
        return True


def _listed(items: tuple[Any, ...]) -> str:
    return ", ".join(map(str, items))


def _editor(field: FieldInfo) -> ValueWidget:
    if get_origin(field.annotation) is tuple:
        return LineEdit()
    if get_origin(field.annotation) is Literal:
        return ComboBox(choices=get_args(field.annotation))
    if field.annotation is bool:
        return CheckBox()
    bounds = {
        end: getattr(rule, name)
        for rule in field.metadata
        for name, end in (("ge", "min"), ("gt", "min"), ("le", "max"), ("lt", "max"))
        if hasattr(rule, name)
    }
    editor: ValueWidget = (SpinBox if field.annotation is int else FloatSpinBox)(value=field.default, **bounds)
    editor.native.setKeyboardTracking(False)  # typing 12 should not try 1 first
    return editor
