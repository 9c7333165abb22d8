"""How a PET's SUV was derived, and the dialog that corrects it."""

from typing import get_args

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QLineEdit, QWidget

from ...errors import InputError
from ...image import Image
from ...io.suv import SuvInputs
from ...pet import SuvDerivation
from .._localize.pet import PetTools
from .parts import Choice, button, column, group, labelled, note, switch, tooltip, warn

_UNBROKEN = str.maketrans(" -", "\N{NO-BREAK SPACE}\N{NON-BREAKING HYPHEN}")
_HELP = {
    "units": "Of the values in the file.",
    "weight_kg": "The patient's.",
    "height_cm": "Needed only to convert lean-body or body-surface SUV.",
    "sex": "Needed only to convert lean-body or ideal-weight SUV.",
    "dose_mbq": "The activity at the time of the injection.",
    "injection_time": "A time of day, such as 09:30 or 09:30:15.",
    "scan_time": "The time of day to which the values are decay-corrected.",
    "delay_min": "From the injection to the scan. It stands in for both times.",
    "half_life_s": "6586.2 for fluorine-18.",
}


class PetPanel(QWidget):
    """It shows only for an image with a PET."""

    def __init__(self, tools: PetTools) -> None:
        super().__init__()
        self._tools = tools
        self.derivation = note()
        self.derivation.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.notices = note()
        warn(self.notices)
        self.correct = button(
            "Correct SUV…",
            "Supply or correct the stored units, weight, dose or times of a study that was opened from its folder.",
            lambda: SuvDialog(self, tools).open(),
        )
        self.setLayout(column(group("PET", self.derivation, self.notices, self.correct)))

    def refresh(self) -> None:
        scan = self._tools.scan
        self.setVisible(scan is not None)
        if scan is not None:
            self.derivation.setText(_derivation_text(scan))
            self.notices.setText(notices := _notices_text(scan))
            self.notices.setVisible(bool(notices))
            self.correct.setEnabled(self._tools.can_correct)


class SuvDialog(QDialog):
    """An empty field shows what is in use, and leaves that to the study's files."""

    def __init__(self, parent: QWidget, tools: PetTools) -> None:
        super().__init__(parent)
        self.setWindowTitle("Correct SUV")
        self._tools = tools
        derivation = (tools.scan and tools.scan.suv) or SuvDerivation()
        self.fields = {name: _field(name, tools.supplied, derivation) for name in SuvInputs.model_fields}
        self.with_study = switch(
            "Save with the study, as suv.json",
            "Write into the study's folder, so that every project and command uses these. Otherwise this project does.",
        )
        intro = note()
        intro.setText("Fill in only what is missing or wrong.")
        self.problem = note()
        warn(self.problem)
        self.problem.hide()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        form = labelled({field.title or name: self.fields[name] for name, field in SuvInputs.model_fields.items()})
        self.setLayout(layout := column(intro, form, self.with_study, self.problem, buttons))
        layout.setContentsMargins(10, 10, 10, 10)
        self.finished.connect(self.deleteLater)

    def accept(self) -> None:
        """It stays open, with all that was typed, while a value is not possible."""
        typed = {
            name: own.value if isinstance(own, Choice) else own.text().strip() for name, own in self.fields.items()
        }
        try:
            inputs = SuvInputs(**{name: value for name, value in typed.items() if value})
        except InputError as error:
            self.problem.setText(str(error))
            self.problem.show()
        else:
            self._tools.correct(inputs, self.with_study.isChecked())
            super().accept()


def _field(name: str, supplied: SuvInputs, derivation: SuvDerivation) -> Choice | QLineEdit:
    value = getattr(supplied, name)
    in_use = getattr(derivation, "source_units" if name == "units" else name, None)
    hint = "missing" if name in derivation.missing else "" if value is not None else _as_text(in_use)
    if words := get_args(get_args(SuvInputs.model_fields[name].annotation)[0]):
        choice = Choice(_HELP[name], fits=True)
        choice.offer([None, *words], value, lambda word: word or f"As in the files ({hint})".removesuffix(" ()"))
        return choice
    field = QLineEdit(_as_text(value))
    field.setPlaceholderText(hint)
    field.setToolTip(tooltip(_HELP[name]))
    return field


def _as_text(value: float | str | None) -> str:
    return f"{value:.7g}" if isinstance(value, float) else value or ""


def _derivation_text(scan: Image) -> str:
    if scan.suv is None:
        return "The image states its PET in SUV." if "SUV" in scan.units else "Stored units: unknown"
    first, *others = (line for line in scan.suv.lines() if line not in scan.suv.notices)
    return "\n".join(filter(None, [first, ",  ".join(line.translate(_UNBROKEN) for line in others)]))


def _notices_text(scan: Image) -> str:
    notices = list(scan.notices)
    if scan.suv is None and "SUV" not in scan.units:
        notices.insert(0, "The PET is not in SUV, because nothing states its units.")
    if scan.pet and scan.pet.coverage < 1:
        notices.append("That part is tinted blue.")
    return " ".join(notices)
