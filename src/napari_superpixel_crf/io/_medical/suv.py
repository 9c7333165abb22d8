"""From the values of a PET to body-weight SUV, by its DICOM header and what the user has supplied."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import Any, TypeVar

from ...pet import SuvDerivation
from . import pet_header
from .pet_header import DAY, GE_SCAN_START, LEAST_LEFT, NotConvertible, positive, private, required
from .suv_inputs import CENTIMETRES, HALF_LIVES, KILOGRAMS, MEGABECQUERELS, SuvInputs

Value = TypeVar("Value")

_PHILIPS_SUV_FACTOR = 0x70531000
_PHILIPS_ACTIVITY_FACTOR = 0x70531009
SUV_TAGS = (
    *("Units", "SUVType", "DecayCorrection", "CorrectedImage", "Manufacturer", "TimezoneOffsetFromUTC"),
    *("RadiopharmaceuticalInformationSequence", "PatientWeight", "PatientSize", "PatientSex"),
    *("SeriesDate", "SeriesTime", "AcquisitionDate", "AcquisitionTime", "FrameReferenceTime", "ActualFrameDuration"),
    *(_PHILIPS_SUV_FACTOR, _PHILIPS_ACTIVITY_FACTOR, GE_SCAN_START),
)
_LEAST_BECQUERELS = 1e4  # no dose is this small, so a smaller number is in MBq
_MOST_KILOGRAMS = 1000  # and a larger weight is in grams
_MOST_METRES = 3  # and a larger height is in centimetres
_DOSES_PER_KILOGRAM = 0.02, 2000  # MBq; a usual dose in kBq, taken for Bq, gives 0.005
_HIGH_MASS_INDEX, _MOST_MASS_INDEX = 45, 90  # kg/m²; a weight in pounds multiplies it by 2.2
_BECQUERELS = {"Bq/mL": 1.0, "kBq/mL": 1000.0}
_DECAY_INPUTS = ("injection_time", "scan_time", "delay_min", "half_life_s")
_ANY_DAY = date(2000, 1, 1)
_FAULTS = (ValueError, TypeError, OverflowError, ZeroDivisionError)


def derive_suv(headers: list[Any], inputs: SuvInputs, stated_by: str) -> tuple[list[float], SuvDerivation]:
    """What each slice's rescaled values are multiplied by, and how that came about. With a problem, they are all 1."""
    acquired = (_known(pet_header.event_time, header, "Acquisition") for header in headers)
    first = min(filter(None, acquired), default=None)
    slices = [_Slice(header, inputs, first) for header in headers]
    derivation = slices[0].derivation("user" if inputs.units else stated_by)
    try:
        factors = [own.factor() for own in slices]
    except (NotConvertible, *_FAULTS) as error:
        problem = str(error) if isinstance(error, NotConvertible) else "a time or number in its header is not valid"
        return [1.0] * len(headers), replace(derivation, problem=problem, missing=slices[0].missing())
    return factors, replace(derivation, factor=factors[0])


@dataclass(frozen=True)
class _Slice:
    """A header under the user's `inputs`. `first` is when the earliest slice of its series was acquired."""

    header: Any
    inputs: SuvInputs
    first: datetime | None

    def factor(self) -> float:
        units, scale = self.source()
        if units in ("Bq/mL", "kBq/mL", "counts"):
            return scale * self._per_activity()
        return scale * self._to_body_weight(units) * (self._dose_correction() or 1)

    def source(self) -> tuple[str, float]:
        """The stored units, and the factor from them to Bq/mL or to some kind of SUV."""
        if self.inputs.units:
            return self.inputs.units, _BECQUERELS.get(self.inputs.units, 1.0)
        units = self.header.get("Units")
        if units == "GML":
            kind = self.header.get("SUVType") or "BW"
            if kind not in ("BW", "LBM", "LBMJAMES128", "LBMJANMA", "IBW"):
                raise NotConvertible("its kind of SUV is unknown")
            return "SUV" if kind == "BW" else f"SUV {kind}", 1.0
        if units in ("BQML", "CM2ML"):
            return "Bq/mL" if units == "BQML" else "SUV BSA", 1.0
        for name, tag in (("counts scaled to SUV", _PHILIPS_SUV_FACTOR), ("counts", _PHILIPS_ACTIVITY_FACTOR)):
            if units == "CNTS" and (scale := float(private(self.header, "PHILIPS", tag) or 0)):
                return name, scale
        raise NotConvertible("its units are not those of activity or SUV" if units else "nothing states its units")

    def derivation(self, stated_by: str) -> SuvDerivation:
        """All that is known, but for the outcome."""
        units = self._units()
        scan, injection, delay = _known(self._scan), _known(self._injection), _known(self._delay)
        return SuvDerivation(
            source_units=units,
            stated_by=stated_by if units else "",
            weight_kg=_known(self._weight),
            height_cm=_known(self._height),
            dose_mbq=_known(self._dose),
            injection_time=self._injection_clock() if injection is None else f"{injection:%H:%M:%S}",
            scan_time=None if scan is None else f"{scan:%H:%M:%S}",
            delay_min=None if delay is None else delay / 60,
            half_life_s=_known(self._half_life),
            decay_factor=_known(self._decay),
            supplied=tuple(self.inputs.given),
            notes=self._notes(),
        )

    def missing(self) -> tuple[str, ...]:
        """The inputs that would give what the factor lacks."""
        units = self._units()
        needs: dict[str, Callable[[], Any]] = {"weight_kg": self._weight} if units else {"units": self.source}
        if units.startswith("SUV "):
            needs |= {"height_cm": self._height} | ({} if units == "SUV BSA" else {"sex": self._sex})
        elif units and "SUV" not in units:
            needs["dose_mbq"] = self._dose
            if not self._refers_to_injection():
                needs["half_life_s"] = self._half_life
                if self.inputs.delay_min is None:
                    needs |= {"injection_time": self._injection_clock, "scan_time": self._scan}
        return tuple(name for name, find in needs.items() if _known(find) is None)

    def _units(self) -> str:
        return (_known(self.source) or ("",))[0]

    def _notes(self) -> tuple[str, ...]:
        units, given = self._units(), self.inputs.given
        weight, height = _known(self._weight), _known(self._height)
        stated_weight = _known(positive, self.header, "PatientWeight") or 0
        stated_dose = _known(positive, self._drug(), "RadionuclideTotalDose") or math.inf
        notes = {
            "The header's weight is taken as grams.": stated_weight > _MOST_KILOGRAMS and "weight_kg" not in given,
            "The header's dose is taken as MBq.": stated_dose < _LEAST_BECQUERELS and "dose_mbq" not in given,
            "The weight is high for the height; check that it is in kg, and not in pounds.": (
                weight and height and _mass_index(weight, height) > _HIGH_MASS_INDEX
            ),
            "The supplied weight changes nothing: the values are SUV already, by an unknown weight.": (
                units.endswith("SUV") and "weight_kg" in given and not stated_weight
            ),
            "The supplied dose and times change nothing: the values are SUV already, by an unknown dose.": (
                "SUV" in units and given.keys() & {"dose_mbq", *_DECAY_INPUTS} and self._dose_correction() is None
            ),
            "The supplied times and half-life change nothing: the values are decay-corrected to the injection.": (
                given.keys() & _DECAY_INPUTS and self._refers_to_injection()
            ),
        }
        return tuple(note for note, applies in notes.items() if applies)

    def _per_activity(self) -> float:
        """Grams of patient for each becquerel that is left of the dose at the time to which the values refer."""
        if self.header.get("CorrectedImage") and "ATTN" not in self.header.CorrectedImage:
            raise NotConvertible("it is not corrected for attenuation")
        weight, dose, height = self._weight(), self._dose(), _known(self._height)
        _checked(dose / weight, _DOSES_PER_KILOGRAM, "dose for its weight", "MBq/kg")
        if height and height > 100 and _mass_index(weight, height) > _MOST_MASS_INDEX:
            raise NotConvertible(f"a weight of {weight:g} kg does not fit a height of {height:g} cm")
        return 1000 * weight / (1e6 * dose * self._decay())

    def _to_body_weight(self, units: str) -> float:
        """The scanner divided by what the header says, so a supplied value stands in there only for a missing one."""
        stated = replace(self, inputs=SuvInputs())
        if not units.startswith("SUV ") and not self.inputs.weight_kg:
            return 1.0
        weight = _known(stated._stated_weight) or self._weight()
        if not units.startswith("SUV "):
            return self._weight() / weight
        height = _known(stated._height) or self._height()
        if units == "SUV BSA":
            area = 0.007184 * weight**0.425 * height**0.725  # Du Bois, in m²
            return float(1000 * self._weight() / (1e4 * area))
        sex = _known(stated._sex) or self._sex()
        return self._weight() / _reference_mass(units.removeprefix("SUV "), weight, height, sex)

    def _dose_correction(self) -> float | None:
        """For values that the scanner has divided by the header's dose, if both that and the true one are known."""
        stated = replace(self, inputs=SuvInputs())
        return _known(lambda: stated._dose() * stated._decay() / (self._dose() * self._decay()))

    def _drug(self) -> Any:
        return (self.header.get("RadiopharmaceuticalInformationSequence") or [{}])[0]

    def _stated_weight(self) -> float:
        weight = positive(self.header, "PatientWeight")
        return weight / 1000 if weight > _MOST_KILOGRAMS else weight

    def _weight(self) -> float:
        return self.inputs.weight_kg or _checked(self._stated_weight(), KILOGRAMS, "weight", "kg")

    def _height(self) -> float:
        height = self.inputs.height_cm or positive(self.header, "PatientSize")
        return _checked(height if height > _MOST_METRES else 100 * height, CENTIMETRES, "height", "cm")

    def _sex(self) -> str:
        return self.inputs.sex or str(required(self.header, "PatientSex"))

    def _dose(self) -> float:
        if self.inputs.dose_mbq:
            return self.inputs.dose_mbq
        dose = positive(self._drug(), "RadionuclideTotalDose")
        return _checked(dose if dose < _LEAST_BECQUERELS else dose / 1e6, MEGABECQUERELS, "dose", "MBq")

    def _half_life(self) -> float:
        half_life = self.inputs.half_life_s or positive(self._drug(), "RadionuclideHalfLife")
        return _checked(half_life, HALF_LIVES, "half-life", "s")

    def _rate(self) -> float:
        return math.log(2) / self._half_life()

    def _refers_to_injection(self) -> bool:
        return bool(self.header.get("DecayCorrection") == "ADMIN")

    def _decay(self) -> float:
        if self._refers_to_injection():
            return 1.0
        if (left := math.exp(-self._rate() * self._delay())) < LEAST_LEFT:
            raise NotConvertible(
                f"its injection is {self._delay() / 3600:,.1f} hours, or over ten half-lives, before its scan"
            )
        return left

    def _delay(self) -> float:
        """In seconds."""
        if self.inputs.delay_min is not None:
            return 60 * self.inputs.delay_min + self._since_start().total_seconds()
        return (self._scan() - self._injection()).total_seconds()

    def _since_start(self) -> timedelta:
        """A supplied time is the scan's start, but values without decay correction refer to their own frame."""
        if self.header.get("DecayCorrection") != "NONE" or self.first is None:
            return timedelta()
        return pet_header.reference_time(self.header, self.first, self._rate()) - self.first

    def _scan(self) -> datetime:
        if not self.inputs.scan_time:
            return pet_header.reference_time(self.header, self.first, _known(self._rate) or math.nan)
        stated = self.first or _known(pet_header.event_time, self.header, "Series")
        return _on_day(stated or _ANY_DAY, self.inputs.scan_time) + self._since_start()

    def _injection_clock(self) -> str | None:
        """The injection's time of day, also where it does not fit the scan's."""
        stated = _known(pet_header.dated_injection, self.header, self._drug())
        if not stated and (clock := self._drug().get("RadiopharmaceuticalStartTime")):
            stated = _known(pet_header.date_time, f"{_ANY_DAY:%Y%m%d}", clock)
        return self.inputs.injection_time or (None if stated is None else f"{stated:%H:%M:%S}")

    def _injection(self) -> datetime:
        scan = self._scan()
        if not (self.inputs.injection_time or self.inputs.scan_time):
            return pet_header.injection_time(self.header, self._drug(), scan, self._rate())
        if not (clock := self._injection_clock()):
            raise NotConvertible("nothing gives the time of its injection")
        dated = _known(pet_header.dated_injection, self.header, self._drug())
        # Anonymizing often spoils the dates, so they count only where the times of day cannot tell.
        is_dated = dated is not None and pet_header.outlasts_a_day(self._rate())
        injection = _on_day(dated if dated and is_dated else scan, clock)
        if injection > scan and is_dated:
            raise NotConvertible("its injection is later than its scan")
        return injection - DAY if injection > scan else injection


def _known(find: Callable[..., Value], *arguments: Any) -> Value | None:
    try:
        return find(*arguments)
    except (NotConvertible, *_FAULTS):
        return None


def _checked(value: float, limits: tuple[float, float], name: str, unit: str) -> float:
    if not limits[0] <= value <= limits[1]:
        raise NotConvertible(f"its {name} of {value:,.6g} {unit} is not between {limits[0]:g} and {limits[1]:,.0f}")
    return value


def _on_day(day: date, clock: str) -> datetime:
    return datetime.combine(day, time.fromisoformat(clock))


def _mass_index(weight: float, height: float) -> float:
    return weight / (height / 100) ** 2


def _reference_mass(kind: str, weight: float, height: float, sex: str) -> float:
    """The kilograms to which another kind of SUV refers (DICOM PS3.3, C.8.9.1.1.3)."""
    squared = (weight / height) ** 2
    index = _mass_index(weight, height)
    female_james = 1.07 * weight - 148 * squared
    masses = {
        "LBM": (1.10 * weight - 120 * squared, female_james),
        "LBMJAMES128": (1.10 * weight - 128 * squared, female_james),
        "LBMJANMA": (9270 * weight / (6680 + 216 * index), 9270 * weight / (8780 + 244 * index)),
        "IBW": (48.0 + 1.06 * (height - 152), 45.5 + 0.91 * (height - 152)),
    }
    male, female = masses[kind]
    return {"M": male, "F": female}.get(sex, (male + female) / 2)
