"""Small builders shared by the panels. They listen to the user's clicks only, so `refresh` sets off nothing."""

from collections.abc import Callable
from html import escape

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QPushButton, QSizePolicy, QWidget


def tooltip(text: str) -> str:
    """As rich text, which Qt wraps."""
    return f"<p>{escape(text)}</p>"


def button(text: str, help: str, action: Callable[[], object]) -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(tooltip(help))
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves napari's keys, such as undo, with the canvas
    widget.clicked.connect(lambda: action())
    return widget


def switch(text: str, help: str, action: Callable[[bool], object]) -> QCheckBox:
    widget = QCheckBox(text)
    widget.setToolTip(tooltip(help))
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    widget.clicked.connect(lambda: action(widget.isChecked()))
    return widget


def note() -> QLabel:
    """Wrapped plain text, which may quote users' names and never widens the dock."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def row(*widgets: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout
