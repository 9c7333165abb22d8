"""From the values of a PET slice to body-weight SUV, by its DICOM header."""

import math
import re
from datetime import datetime, timedelta
from typing import Any

from . import medical_module

_PHILIPS_SUV_FACTOR = 0x70531000
_PHILIPS_ACTIVITY_FACTOR = 0x70531009
_GE_SCAN_START = 0x0009100D
SUV_TAGS = (
    *("Units", "SUVType", "DecayCorrection", "CorrectedImage", "Manufacturer", "TimezoneOffsetFromUTC"),
    *("RadiopharmaceuticalInformationSequence", "PatientWeight", "PatientSize", "PatientSex"),
    *("SeriesDate", "SeriesTime", "AcquisitionDate", "AcquisitionTime", "FrameReferenceTime", "ActualFrameDuration"),
    *(_PHILIPS_SUV_FACTOR, _PHILIPS_ACTIVITY_FACTOR, _GE_SCAN_START),
)
_LEAST_BECQUERELS = 1e4  # no dose is this small, so a smaller number is in MBq
_MOST_KILOGRAMS = 1000  # and a larger weight is in grams
_MOST_METRES = 3  # and a larger height is in centimetres
_LEAST_LEFT = 2**-10
_DAY = timedelta(days=1)
_SOON = timedelta(minutes=1)

_DATE, _HOUR, _MINUTE = 8, 10, 12  # the digits of a date-time that is precise to each


class NotConvertible(Exception):
    """The header does not give SUV. The message says why."""


def suv_factors(headers: list[Any]) -> list[float]:
    """What each slice's rescaled values are multiplied by."""
    try:
        first = min((_moment(h, "Acquisition") for h in headers if h.get("AcquisitionTime")), default=None)
        return [_factor(header, first) for header in headers]
    except (ValueError, TypeError, OverflowError, ZeroDivisionError) as error:
        raise NotConvertible("a time or number in its header is not valid") from error


def _factor(header: Any, first: datetime | None) -> float:
    """`first` is when the earliest slice of the series was acquired."""
    units = header.get("Units")
    if units == "GML":
        kind = header.get("SUVType") or "BW"
        return 1.0 if kind == "BW" else _weight(header) / _reference_mass(header, kind)
    if units == "CM2ML":
        area = 0.007184 * _weight(header) ** 0.425 * _height(header) ** 0.725  # Du Bois, in m²
        return 1000 * _weight(header) / (1e4 * area)
    if units == "BQML":
        return _per_activity(header, first)
    if units == "CNTS" and (factor := float(_private(header, "PHILIPS", _PHILIPS_SUV_FACTOR) or 0)):
        return factor
    if units == "CNTS" and (factor := float(_private(header, "PHILIPS", _PHILIPS_ACTIVITY_FACTOR) or 0)):
        return factor * _per_activity(header, first)
    raise NotConvertible("its units are not those of activity or SUV")


def _per_activity(header: Any, first: datetime | None) -> float:
    """Grams of patient for each becquerel that is left of the dose at the time to which the values refer."""
    if header.get("CorrectedImage") and "ATTN" not in header.CorrectedImage:
        raise NotConvertible("it is not corrected for attenuation")
    drug = _required(header, "RadiopharmaceuticalInformationSequence")[0]
    dose = _positive(drug, "RadionuclideTotalDose")
    dose *= 1e6 if dose < _LEAST_BECQUERELS else 1
    if _required(header, "DecayCorrection") != "ADMIN":
        rate = math.log(2) / _positive(drug, "RadionuclideHalfLife")
        reference = _reference_time(header, first, rate)
        left = math.exp(-rate * (reference - _injection(header, drug, reference, rate)).total_seconds())
        if left < _LEAST_LEFT:
            raise NotConvertible("its injection is over ten half-lives before its scan, so a date or time is wrong")
        dose *= left
    return 1000 * _weight(header) / dose


def _reference_time(header: Any, first: datetime | None, rate: float) -> datetime:
    if header.DecayCorrection == "NONE":
        return _mean_activity_time(header, rate)
    if header.DecayCorrection != "START":
        raise NotConvertible("its kind of decay correction is unknown")
    if stated := _private(header, "GE", _GE_SCAN_START):
        return _local_time(header, stated)
    start = _moment(header, "Series")
    if first is None or start - first < timedelta(seconds=1):
        return start
    # A series that was processed later carries the time of that, so the start is worked out from the frame.
    return _mean_activity_time(header, rate) - timedelta(milliseconds=_positive(header, "FrameReferenceTime"))


def _mean_activity_time(header: Any, rate: float) -> datetime:
    """When the activity equalled its mean over the frame."""
    decay = rate * _positive(header, "ActualFrameDuration") / 1000
    return _moment(header, "Acquisition") + timedelta(seconds=math.log(decay / -math.expm1(-decay)) / rate)


def _injection(header: Any, drug: Any, scan: datetime, rate: float) -> datetime:
    """A dynamic scan starts before the injection, so that may be as late as the end of the frame."""
    start = _moment(header, "Acquisition") if header.get("AcquisitionTime") else scan
    end = max(scan, start + timedelta(milliseconds=float(header.get("ActualFrameDuration") or 0)))
    if injection := _dated_injection(header, drug):
        if injection > end:
            raise NotConvertible("its injection is later than its scan")
        return injection
    injection = _date_time(f"{scan:%Y%m%d}", _required(drug, "RadiopharmaceuticalStartTime"))
    if injection > end:
        return injection - _DAY  # given before midnight
    if injection - scan > _SOON and math.exp(-rate * _DAY.total_seconds()) > _LEAST_LEFT:
        raise NotConvertible("its injection has no date, and may have been during the scan or on the day before")
    return injection


def _reference_mass(header: Any, kind: str) -> float:
    """The kilograms to which another kind of SUV refers (DICOM PS3.3, C.8.9.1.1.3)."""
    weight, height = _weight(header), _height(header)
    squared = (weight / height) ** 2
    index = weight / (height / 100) ** 2
    female_james = 1.07 * weight - 148 * squared
    masses = {
        "LBM": (1.10 * weight - 120 * squared, female_james),
        "LBMJAMES128": (1.10 * weight - 128 * squared, female_james),
        "LBMJANMA": (9270 * weight / (6680 + 216 * index), 9270 * weight / (8780 + 244 * index)),
        "IBW": (48.0 + 1.06 * (height - 152), 45.5 + 0.91 * (height - 152)),
    }
    if kind not in masses:
        raise NotConvertible("its kind of SUV is unknown")
    male, female = masses[kind]
    return {"M": male, "F": female}.get(_required(header, "PatientSex"), (male + female) / 2)


def _weight(header: Any) -> float:
    weight = _positive(header, "PatientWeight")
    return weight / 1000 if weight > _MOST_KILOGRAMS else weight


def _height(header: Any) -> float:
    """In centimetres."""
    height = _positive(header, "PatientSize")
    return height if height > _MOST_METRES else 100 * height


def _moment(header: Any, event: str) -> datetime:
    date = header.get(f"{event}Date") or _required(header, "SeriesDate")
    return _date_time(date, _required(header, f"{event}Time"))


def _private(header: Any, maker: str, tag: int) -> str:
    """A maker's own field, which comes as bytes if the file does not give its type."""
    if tag not in header or not str(header.get("Manufacturer", "")).upper().startswith(maker):
        return ""
    value = header[tag].value or ""
    return (value.decode() if isinstance(value, bytes) else str(value)).strip(" \0")


def _required(header: Any, keyword: str) -> Any:
    if (value := header.get(keyword)) in (None, "", []):
        raise NotConvertible(f"its header has no {keyword}")
    return value


def _positive(header: Any, keyword: str) -> float:
    if not 0 < (value := float(_required(header, keyword))) < math.inf:
        raise NotConvertible(f"its {keyword} is not a positive number")
    return value


def _local_time(header: Any, text: object) -> datetime:
    """A date-time in the header's own time zone. If that is not stated, it is taken to be the value's."""
    moment = medical_module("pydicom.valuerep").DT(str(text).strip())
    clock = datetime.combine(moment.date(), moment.time())
    zone = str(header.get("TimezoneOffsetFromUTC") or "").strip()
    if moment.tzinfo is None or not zone:
        return clock
    return clock - moment.utcoffset() + datetime.strptime(zone, "%z").utcoffset()


def _date_time(date: object, time: object) -> datetime:
    """From a date and a time of day. Files from before DICOM 3 have dots in one and colons in the other."""
    return _local_time({}, str(date).strip().replace(".", "") + str(time).strip().replace(":", ""))


def _dated_injection(header: Any, drug: Any) -> datetime | None:
    """When the injection began, if the header gives its day and its time. A date-time may end after any part."""
    stated = str(drug.get("RadiopharmaceuticalStartDateTime") or "").strip()
    time = drug.get("RadiopharmaceuticalStartTime")
    digits = len(re.split(r"\D", stated)[0])
    if digits < _DATE or (digits < _HOUR and not time):
        return None
    if digits < _HOUR:
        return _date_time(stated[:_DATE], time)
    moment = _local_time(header, stated)
    is_in_unknown_zone = bool(re.search("[+-]", stated)) and not header.get("TimezoneOffsetFromUTC")
    if not time or (digits >= _MINUTE and not is_in_unknown_zone):
        return moment
    # The time of day is always local, so the date-time only has to settle the day.
    same_day = _date_time(f"{moment:%Y%m%d}", time)
    return same_day + round((moment - same_day) / _DAY) * _DAY
