"""The "Compare" tab: L+S beside the full CRF, scores, and layers that explain the result."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QHideEvent, QShowEvent
from qtpy.QtWidgets import QGridLayout, QLabel, QSizePolicy, QWidget

from ...comparison import percent
from ...crf.result import VARIANTS
from ...labels import classes_by_value
from .._localize.analysis import CUES
from .._localize.compare import Mode
from .._localize.explain import INTEREST_REGIONS, PAINT_NEXT, POTENTIALS, PROBABILITY
from ..controller import Controller
from .dialogs import save_button
from .frame import main_window
from .label_files import labels_button
from .legend import Legend
from .parts import Choice, MenuButton, MenuItem, button, column, group, labelled, note, row, switch, tooltip

_MODES: dict[Mode, tuple[str, str]] = {
    "difference": ("Difference", "What the full CRF gains and loses against L+S, in one layer."),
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
_VARIANTS_MEAN = f"L+S is the model without the cues “{CUES['contrast']}” (C) and “{CUES['interest']}” (R)."
_FIGURES = "PNG (*.png);;PDF (*.pdf);;SVG (*.svg)"


class ComparePanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.comparer = controller.comparer
        self.explainer = controller.explainer
        self.modes = {
            mode: button(
                text, f"{help} Click again to get your view back.", partial(self._toggle, mode), checkable=True
            )
            for mode, (text, help) in _MODES.items()
        }
        self.truth = Choice("A Labels layer with the true mask, classes or numbered objects.", self.comparer.set_truth)
        self.values = MenuButton("Values", "Choose which of the ground truth's values are the object.", self._meanings)
        self.open_truth = labels_button(
            "Open truth…",
            "Take the ground truth from a mask file, a DICOM SEG or an RTSTRUCT.",
            self.comparer.open_truth,
        )
        self.errors = switch(
            "Errors",
            "Show what each variant gets wrong against the ground truth, in place of their difference.",
            self.comparer.set_errors,
        )
        self.legend = Legend("The colours of the difference layer. Full is the full CRF.")
        self.meaning = note()
        self.scores = _Table(("Pixel %", "Object %"), list(VARIANTS))
        self.verdict = note()
        self.export = save_button(
            "Export figure…",
            "Save the comparison as PNG, PDF or SVG.",
            lambda: f"{controller.loop.file_stem}_comparison.png",
            _FIGURES,
            self.comparer.export,
        )
        truth = labelled({"Ground truth": row(self.truth, self.values, stretch=self.truth)})
        views = row(*self.modes.values(), self.errors)
        files = row(self.open_truth, self.export)
        comparing = (views, self.legend, truth, self.meaning, self.scores, self.verdict, files)

        self.layers = {role: switch(*words, partial(self.explainer.show, role)) for role, words in _LAYERS.items()}
        self.object_class = Choice("The object class whose potentials are shown.", self.explainer.set_class)
        self.charges = _Table(("Background", "Object"), ("L", "S", "C", "R", "total"), corner="At pointer")
        help = "What each potential charges the superpixel under the pointer for each label. The lower total wins."
        self.charges.setToolTip(tooltip(help))
        self.explainer.pointer_moved.connect(self._show_charges)
        choices = QGridLayout()
        for index, choice in enumerate((*self.layers.values(), self.object_class)):
            choices.addWidget(choice, *divmod(index, 2))

        layout = column(group("L+S against the full CRF", *comparing), group("Explain", choices, self.charges))
        layout.addStretch()
        self.setLayout(layout)

    def refresh(self) -> None:
        comparer = self.comparer
        outcome = self._controller.outcome
        for mode, widget in self.modes.items():
            widget.setChecked(mode == comparer.mode)
        self.export.setEnabled(self._controller.loop.has_result)
        self.truth.offer_layers(comparer.truths, comparer.truth, none="None")
        self.errors.setEnabled(comparer.truth is not None)
        self.errors.setChecked(comparer.errors and comparer.truth is not None and comparer.mode == "difference")
        self.legend.show_entries(comparer.legend, lines=(len(comparer.legend) + 1) // 2)
        self.values.setEnabled(comparer.known is not None)
        self.meaning.setVisible(comparer.known is not None)
        self.meaning.setText(comparer.known.summary if comparer.known else "")
        self._show_comparison(self._controller.loop.has_result)
        for role, box in self.layers.items():
            box.setChecked(role in self.explainer.roles)
        values = outcome.model.object_classes if outcome else ()
        classes = classes_by_value(values, self._controller.options.classes)
        self.object_class.offer(values, self.explainer.value, lambda value: classes[value].name)
        self.object_class.setVisible(len(values) > 1)
        self._show_charges()

    def showEvent(self, event: QShowEvent | None) -> None:
        self.explainer.set_hovering(True)
        main_window(self).installEventFilter(self)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        # The dock of a closing window goes only after the canvas, when it is too late to take layers away.
        if event is not None and event.type() == QEvent.Type.Close:
            self.comparer.end()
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
            step = "Choose a view or a ground truth." if has_result else "Paint background and object first."
            text = f"{_VARIANTS_MEAN} {step}"
        else:
            text = (
                comparison.verdict if scores else f"{comparison.summary} {self.comparer.problem or comparison.verdict}"
            )
        self.verdict.setText(text)

    def _toggle(self, mode: Mode) -> None:
        self.comparer.set_mode("off" if mode == self.comparer.mode else mode)

    def _show_charges(self) -> None:
        charged = self.explainer.hovered
        columns = (*POTENTIALS, "total")
        self.charges.fill(
            [[short_number(charged[name][label]) if charged else "–" for name in columns] for label in (0, 1)]
        )

    def _meanings(self) -> Iterator[MenuItem]:
        comparer = self.comparer
        yield "Automatic", comparer.object_values == "auto", partial(comparer.set_object_values, "auto")
        if comparer.known is not None:
            chosen = comparer.known.object_values
            yield "Numbered objects", chosen is None, partial(comparer.set_object_values, "numbered")
            for value in comparer.known.values:
                yield f"{value} is object", value in (chosen or ()), partial(comparer.toggle_object_value, value)


def short_number(value: float) -> str:
    """With fewer decimals as it grows, so that five fit side by side in a narrow dock."""
    power = f"{value:.0e}".replace("e+0", "e").replace("e+", "e")
    return next((text for decimals in (2, 1, 0) if len(text := f"{value:.{decimals}f}") <= 4), power)


class _Table(QWidget):
    """A few numbers under fixed headings."""

    def __init__(self, rows: Sequence[str], columns: Sequence[str], corner: str = "Accuracy") -> None:
        super().__init__()
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        self.cells = [[QLabel() for _ in columns] for _ in rows]
        for cell in chain(*self.cells):  # a number must not widen the dock as the pointer moves
            cell.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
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
