"""The "Compare" tab: L+S beside the full CRF, scores, and layers that explain the result."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QHideEvent, QShowEvent
from qtpy.QtWidgets import (
    QComboBox,
    QFormLayout,
    QGridLayout,
    QGroupBox,
    QLabel,
    QMenu,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ...comparison import percent
from ...crf.result import VARIANTS
from ..compare import Comparer, Mode
from ..controller import Controller
from ..explain import INTEREST_REGIONS, PAINT_NEXT, POTENTIALS, PROBABILITY
from ..explain_layers import Explainer
from .files import FileChooser
from .parts import button, row, switch, tooltip

_MODES: dict[Mode, tuple[str, str]] = {
    "difference": ("Difference", "Yellow: gained by the full CRF. Magenta: lost. White: found by both."),
    "two panes": ("2 panes", "L+S and the full CRF side by side, with one camera."),
    "four panes": ("4 panes", "L+S, L+S+C, L+S+R and the full CRF, with one camera."),
}
_PULL = "Orange where it favours object, blue where it favours background."
_LAYERS = {
    PROBABILITY: ("Probability", "The chance that each pixel is in an object."),
    PAINT_NEXT: ("Paint next", "Rings around the places that the model is least sure of."),
    "local": ("Local (L)", f"The local potential. {_PULL}"),
    "smooth": ("Smoothness (S)", f"The pull of a superpixel's neighbours. {_PULL}"),
    "contrast": ("Contrast (C)", f"The contrast potential. {_PULL}"),
    "interest": ("Interest (R)", f"The interest-region potential. {_PULL}"),
    INTEREST_REGIONS: ("Interest regions", "The regions that the detector found, each in its own colour."),
}
_FIGURES = ("PNG (*.png)", "PDF (*.pdf)", "SVG (*.svg)")


class ComparePanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.comparer, self.explainer = Comparer(controller), Explainer(controller)
        self.modes = {
            mode: button(text, f"{help} Click again to get your view back.", partial(self._toggle, mode))
            for mode, (text, help) in _MODES.items()
        }
        for widget in self.modes.values():
            widget.setCheckable(True)
        self.truth = _Choice("A Labels layer with the true mask, classes or numbered objects.")
        self.truth.activated.connect(lambda index: self.comparer.set_truth(self.truth.values[index]))
        self.values = _ObjectValues(self.comparer)
        self.reading = QLabel()
        self.reading.setWordWrap(True)
        self.scores = _Table(("Pixel %", "Object %"), list(VARIANTS))
        self.verdict = QLabel()
        self.verdict.setWordWrap(True)
        self.verdict.setTextFormat(Qt.TextFormat.PlainText)
        self.export = button("Export figure…", "Save the comparison as PNG, PDF or SVG.", self._ask_for_file)
        comparing = QVBoxLayout(top := QGroupBox("L+S against the full CRF"))
        comparing.addLayout(row(*self.modes.values()))
        comparing.addLayout(form := QFormLayout())
        form.addRow("Ground truth", row(self.truth, self.values))
        for part in (self.reading, self.scores, self.verdict, self.export):
            comparing.addWidget(part)

        self.layers = {role: switch(*words, partial(self.explainer.show, role)) for role, words in _LAYERS.items()}
        self.object_class = _Choice("The object class whose potentials are shown.")
        self.object_class.activated.connect(lambda index: self.explainer.set_class(self.object_class.values[index]))
        self.charges = _Table(("Background", "Object"), ("L", "S", "C", "R", "total"), corner="At pointer")
        self.charges.setToolTip(
            tooltip(
                "What each potential charges the superpixel under the pointer for each label. The lower total wins."
            )
        )
        explaining = QGridLayout(bottom := QGroupBox("Explain"))
        for index, choice in enumerate((*self.layers.values(), self.object_class)):
            explaining.addWidget(choice, *divmod(index, 2))
        explaining.addWidget(self.charges, explaining.rowCount(), 0, 1, 2)

        for box in (comparing, explaining):
            box.setContentsMargins(2, 6, 2, 2)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(top)
        layout.addWidget(bottom)
        layout.addStretch()

    def refresh(self) -> None:
        comparer, outcome = self.comparer, self._controller.outcome
        has_result = outcome is not None and outcome.result is not None
        for mode, widget in self.modes.items():
            widget.setChecked(mode == comparer.mode)
        self.export.setEnabled(has_result)
        self.truth.offer([("None", None), *((layer.name, layer) for layer in comparer.truths)], comparer.truth)
        reading = comparer.reading
        self.values.setEnabled(reading is not None)
        self.reading.setVisible(reading is not None)
        self.reading.setText(reading.reading if reading else "")
        self._show_comparison(has_result)
        for role, box in self.layers.items():
            box.setChecked(role in self.explainer.roles)
        names = {kind.value: kind.name for kind in self._controller.options.classes}
        values = outcome.model.object_classes if outcome else ()
        self.object_class.offer([(names.get(value, f"Class {value}"), value) for value in values], self.explainer.value)
        self.object_class.setVisible(len(values) > 1)
        charged = self.explainer.hovered
        columns = (*POTENTIALS, "total")
        self.charges.fill(
            [[short_number(charged[name][label]) if charged else "–" for name in columns] for label in (0, 1)]
        )

    def showEvent(self, event: QShowEvent | None) -> None:
        self.explainer.set_hovering(True)
        window: QWidget = self
        while (parent := window.parentWidget()) is not None:  # `window()` would stop at a floating dock
            window = parent
        window.installEventFilter(self)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        # The dock of a closing window goes only after the canvas, when it is too late to take layers away.
        if event is not None and event.type() == QEvent.Type.Close:
            self.comparer.set_mode("off")
            for role in self.explainer.roles:
                self.explainer.show(role, False)
        return False

    def hideEvent(self, event: QHideEvent | None) -> None:
        self.explainer.set_hovering(False)

    def _show_comparison(self, has_result: bool) -> None:
        comparison = self.comparer.comparison
        scores = comparison.scores if comparison else None
        self.scores.setVisible(scores is not None)
        if scores is not None:
            self.scores.fill([[f"{percent(by[name])}" for name in VARIANTS] for by in (scores.pixels, scores.objects)])
            self.scores.setToolTip(tooltip(f"Accuracy is hits / (hits + missed + spurious). {scores.protocol}"))
        if comparison is None:
            text = "Choose a view or a ground truth." if has_result else "Paint background and object first."
        else:
            text = (
                comparison.verdict if scores else f"{comparison.summary} {self.comparer.problem or comparison.verdict}"
            )
        self.verdict.setText(text)

    def _toggle(self, mode: Mode) -> None:
        self.comparer.set_mode("off" if mode == self.comparer.mode else mode)

    def _ask_for_file(self) -> None:
        stem = self._controller.document.file_stem if self._controller.document else ""
        FileChooser(self).save(f"{stem}_comparison.png", ";;".join(_FIGURES), self.comparer.export)


def short_number(value: float) -> str:
    """With fewer decimals as it grows, so that five fit side by side in a narrow dock."""
    return next((text for decimals in (2, 1) if len(text := f"{value:.{decimals}f}") <= 4), f"{value:.0f}")


class _Choice(QComboBox):
    """A list that is rebuilt only when its entries change, and that long names do not widen."""

    def __init__(self, help: str) -> None:
        super().__init__()
        self.values: list[Any] = []
        self._texts: list[str] = []
        self.setToolTip(tooltip(help))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)

    def offer(self, entries: Sequence[tuple[str, Any]], chosen: Any) -> None:
        texts, self.values = [text for text, _ in entries], [value for _, value in entries]
        if texts != self._texts:
            self._texts = texts
            self.clear()
            self.addItems(texts)
        self.setCurrentIndex(self.values.index(chosen) if chosen in self.values else 0)


class _ObjectValues(QPushButton):
    """A menu of the ways to read the truth."""

    def __init__(self, comparer: Comparer) -> None:
        super().__init__("Values")
        self._comparer, self.choices = comparer, QMenu(self)
        self.setToolTip(tooltip("Choose which of the ground truth's values are the object."))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMenu(self.choices)
        self.choices.aboutToShow.connect(self._fill)

    def _fill(self) -> None:
        comparer, reading = self._comparer, self._comparer.reading
        self.choices.clear()
        self._add("Automatic", comparer.object_values == "auto", partial(comparer.set_object_values, "auto"))
        self.choices.addSeparator()
        if reading is not None:
            chosen = reading.object_values
            self._add("Numbered objects", chosen is None, partial(comparer.set_object_values, "numbered"))
            for value in reading.values:
                self._add(f"{value} is object", value in (chosen or ()), partial(comparer.toggle_object_value, value))

    def _add(self, text: str, is_checked: bool, choose: Callable[[], None]) -> None:
        action = self.choices.addAction(text)
        assert action is not None
        action.setCheckable(True)
        action.setChecked(is_checked)
        action.triggered.connect(lambda: choose())


class _Table(QWidget):
    """A few numbers under fixed headings."""

    def __init__(self, rows: Sequence[str], columns: Sequence[str], corner: str = "Accuracy") -> None:
        super().__init__()
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        self.cells = [[QLabel() for _ in columns] for _ in rows]
        lines = [[QLabel(f"<b>{text}</b>") for text in (corner, *columns)]]
        lines += [[QLabel(text), *cells] for text, cells in zip(rows, self.cells, strict=True)]
        for y, line in enumerate(lines):
            for x, label in enumerate(line):
                label.setAlignment(Qt.AlignmentFlag.AlignRight if x else Qt.AlignmentFlag.AlignLeft)
                grid.addWidget(label, y, x)
                grid.setColumnStretch(x, 1 if x else 0)

    def fill(self, texts: Sequence[Sequence[str]]) -> None:
        for cells, line in zip(self.cells, texts, strict=True):
            for cell, text in zip(cells, line, strict=True):
                cell.setText(text)
