"""The pages of the "Objects" tab that set the assay: Filter, Kinds and Around."""

import math
from contextlib import suppress

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QHideEvent, QIcon, QPixmap, QShowEvent
from qtpy.QtWidgets import QDoubleSpinBox, QLabel, QLineEdit, QListWidget, QListWidgetItem, QSizePolicy, QWidget

from ...errors import InputError
from ...io.exports import count_titles, with_units
from ...labels import classes_by_value, object_values
from ...objects._filtering import filter_range
from .._localize.assaying import kind_colour
from ..controller import Controller
from .histogram import Histogram
from .parts import Choice, button, column, labelled, note, row, tooltip

_OPEN = (-math.inf, math.inf)


def _text_field(hint: str, help: str) -> QLineEdit:
    """It takes the room that is left, and never widens the dock."""
    field = QLineEdit()
    field.setPlaceholderText(hint)
    field.setToolTip(tooltip(help))
    field.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    field.setMinimumWidth(48)
    return field


class FilterPage(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._tools = controller.objects
        self._shown: object = None
        self.column = Choice("The measurement to filter by. Those that have a filter come first.", self._chosen)
        self.among = Choice("The class whose objects this filter acts on.", self._chosen)
        self.histogram = Histogram(
            "How many objects have each value. Drag the ends of the range to keep. Locked objects always stay.",
            self._set_range,
        )
        self.low = self._field("The lowest value to keep. Leave it empty for no limit.")
        self.high = self._field("The highest value to keep. Leave it empty for no limit.")
        self.remove = button("Remove", "Remove the filter on this measurement.", lambda: self._set_range(*_OPEN))
        self.state = note()
        ends = row(QLabel("Keep"), self.low, QLabel("to"), self.high, self.remove)
        for field in (self.low, self.high):
            ends.setStretchFactor(field, 1)
        self.setLayout(column(row(self.column, self.among, stretch=self.column), self.histogram, ends, self.state))

    def refresh(self) -> None:
        measured = self._tools.measured
        options = self._controller.options
        self.setEnabled(measured is not None)
        values = object_values(options.classes)
        filtered = [rule.object_class for rule in options.assay.filters if rule.object_class]
        known = classes_by_value(filtered, options.classes)
        choices = dict.fromkeys([None, *(values if len(values) > 1 else ()), *filtered])
        among = self.among.value if self.among.value in choices else None
        self.among.offer(choices, among, lambda value: known[value].name if value else "All classes")
        self.among.setVisible(len(choices) > 1)
        if measured is None:
            self._shown = None
            self.histogram.show_values(np.zeros(0), *_OPEN)
            self.state.setText("")
            return
        active = [rule.column for rule in options.assay.filters if rule.object_class == among]
        names = list(dict.fromkeys([*active, *(name for name in measured.unfiltered if name != "id")]))
        usual = next(name for name in (*active, "area", "volume_ml", "volume") if name in names)
        name = self.column.value if self.column.value in names else usual
        titles = dict(zip(measured.unfiltered, with_units(measured.unfiltered, measured.outcome.image), strict=True))
        titles |= count_titles(options.assay, options.classes)
        self.column.offer(names, name, lambda own: "✓ " * (own in active) + titles.get(own, own))
        rule = self._tools.assay.filter_on(name, among)
        self.remove.setEnabled(rule is not None)
        total = len(measured.classes)
        count = len(options.assay.filters)
        kept = f"{count} filter{'s' * (count != 1)}: {len(measured.table['id']):,} of {total:,} objects are kept."
        self.state.setText(kept if count else "Drag an end of the histogram.")
        if (shown := (measured, name, among, rule)) != self._shown:  # or a number would be reset as it is typed
            self._shown = shown
            ends = _OPEN
            with suppress(InputError):  # the dock's message says that the units differ
                ends = filter_range(rule, measured.outcome.image) if rule else _OPEN
            own = measured.unfiltered.get(name, np.full(total, np.nan))
            self.histogram.show_values(own[measured.classes == among] if among else own, *ends)
            for field, end in zip((self.low, self.high), ends, strict=True):
                if not (field.hasFocus() and field.isModified()):
                    field.setText(f"{end:.10g}" if math.isfinite(end) else "")

    def _field(self, help: str) -> QLineEdit:
        field = _text_field("any", help)
        field.editingFinished.connect(self._typed)
        return field

    def _chosen(self, _: object) -> None:
        self.refresh()

    def _typed(self) -> None:
        fields = (self.low, self.high)
        if not any(field.isModified() for field in fields):
            return
        for field in fields:
            field.setModified(False)
        try:
            low, high = (float(field.text().strip() or end) for field, end in zip(fields, _OPEN, strict=True))
        except ValueError:
            self._tools.jobs.say("That is not a number; type one like 12.5, or leave it empty.", failed=True)
        else:
            self._set_range(low, high)

    def _set_range(self, low: float, high: float) -> None:
        self._shown = None  # a refused range is put back
        low_end, high_end = (None if math.isinf(end) else end for end in (low, high))
        self._tools.assay.set_filter(self.column.value, low_end, high_end, self.among.value)


class KindsPage(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._tools = tools = controller.objects
        self._tints = controller.tints
        self._took_tints = False
        self._kinds: tuple[str, ...] = ()
        self._lines: list[str] = []
        self.name = _text_field("Such as positive", "Type the name of a kind, or click one in the list.")
        self.name.textChanged.connect(lambda _: self.refresh())
        self.name.returnPressed.connect(lambda: tools.name(self.name.text()))
        self.give = button(
            "Name selected",
            "Make the selected objects examples of this kind. Two or three of each kind sort all the others.",
            lambda: tools.name(self.name.text()),
        )
        self.kinds = QListWidget()
        self.kinds.setToolTip(tooltip("The count and share of each kind in this image. Click one to use its name."))
        self.kinds.setFixedHeight(72)
        self.kinds.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.kinds.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.kinds.itemClicked.connect(lambda item: self.name.setText(self._kinds[self.kinds.row(item)]))
        self.take_back = button(
            "Take name back", "The selected objects are examples no more.", lambda: tools.name(None)
        )
        self.forget = button(
            "Remove kind",
            "Take back this name from every object of every image.",
            lambda: tools.assay.forget_kind(self.name.text().strip()),
        )
        self.state = note()
        naming = row(self.name, self.give, stretch=self.name)
        self.setLayout(column(naming, self.kinds, row(self.take_back, self.forget), self.state))

    def showEvent(self, event: QShowEvent | None) -> None:
        """Kinds are told by their stain, which a tint would hide."""
        self._took_tints = self._tints.are_shown
        self._tints.show(False)

    def hideEvent(self, event: QHideEvent | None) -> None:
        if self._took_tints:
            self._tints.show(True)

    def refresh(self) -> None:
        tools = self._tools
        assay = tools.assay.current
        self._kinds = assay.kinds
        counts = tools.measured.kinds if tools.measured else {}
        lines = []
        for kind in self._kinds:
            count, share = counts.get(kind, (0, math.nan))
            found = "" if math.isnan(share) else f"{count:,} ({100 * share:.1f} %), "
            lines.append(f"{kind}: {found}{sum(example.kind == kind for example in assay.examples)} named")
        if lines != self._lines:
            self._lines = lines
            self.kinds.clear()
            for place, line in enumerate(lines):
                swatch = QPixmap(12, 12)
                swatch.fill(QColor(kind_colour(place)))
                self.kinds.addItem(QListWidgetItem(QIcon(swatch), line))
        self.give.setEnabled(bool(tools.selected and self.name.text().strip()))
        self.take_back.setEnabled(bool(tools.selected and self._kinds))
        self.forget.setEnabled(self.name.text().strip() in self._kinds)
        hints = ("Select a few objects, and name them.", "Now name a few of another kind.", "Name any that are wrong.")
        self.state.setText(hints[min(len(self._kinds), 2)])


class AroundPage(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        tools = controller.objects.assay
        self.ring = QDoubleSpinBox()
        self.ring.setRange(0, 10_000)
        self.ring.setSpecialValueText("None")
        self.ring.setKeyboardTracking(False)
        self.ring.setToolTip(tooltip("Also measure a ring of this width around each object, such as its cytoplasm."))
        self.ring.valueChanged.connect(lambda width: tools.set_ring(width))
        self.child = Choice("The class of the inner objects, such as nuclei or spots.", lambda _: self.refresh())
        self.holder = Choice(
            "The class that holds them, such as cells. The table then has parents, counts and ratios.",
            lambda parent: tools.link(self.child.value, parent),
        )
        self.state = note()
        self.setLayout(layout := column(labelled({"Ring": self.ring, "Class": self.child, "Lies in": self.holder})))
        layout.addWidget(self.state)
        layout.addStretch()

    def refresh(self) -> None:
        options = self._controller.options
        measured = self._controller.objects.measured
        self.setEnabled(measured is not None)
        ring = options.assay.ring
        image = measured.outcome.image if measured else None
        unit = ring.unit if ring else image.spacing_unit if image and image.spacing_mm else None
        shown = ring.width if ring else 0, f" {unit or 'px'}"
        if (self.ring.value(), self.ring.suffix()) != shown:
            self.ring.blockSignals(True)
            self.ring.setValue(shown[0])
            self.ring.setSuffix(shown[1])
            self.ring.blockSignals(False)
        links = {link.child: link.parent for link in options.assay.links}
        values = list(dict.fromkeys([*object_values(options.classes), *links, *links.values()]))
        names = {value: kind.name for value, kind in classes_by_value(values, options.classes).items()}
        child = self.child.value if self.child.value in values else values[0]
        self.child.offer(values, child, names.__getitem__)
        holders = [None, *(value for value in values if value != child)]
        self.holder.offer(holders, links.get(child), lambda value: names[value] if value else "Nothing")
        for choice in (self.child, self.holder):
            choice.setEnabled(len(values) > 1)
        linked = " ".join(f"{names[inner]} lies in {names[outer]}." for inner, outer in links.items())
        self.state.setText(linked if len(values) > 1 else "Links need two object classes; see Classes under Paint.")
