"""Fields of a PET's DICOM header, and the times of its injection and its scan."""

import math
import re
from datetime import datetime, timedelta
from typing import Any

from . import medical_module

GE_SCAN_START = 0x0009100D
LEAST_LEFT = 2**-10
DAY = timedelta(days=1)
_SOON = timedelta(minutes=1)

_DATE, _HOUR, _MINUTE = 8, 10, 12  # the digits of a date-time that is precise to each


class NotConvertible(Exception):
    """The header does not give SUV. The message says why."""


def reference_time(header: Any, first: datetime | None, rate: float) -> datetime:
    if required(header, "DecayCorrection") == "NONE":
        return _mean_activity_time(header, rate)
    if header.DecayCorrection != "START":
        raise NotConvertible("its kind of decay correction is unknown")
    if stated := private(header, "GE", GE_SCAN_START):
        return _local_time(header, stated)
    start = event_time(header, "Series")
    if first is None or start - first < timedelta(seconds=1):
        return start
    # A series that was processed later carries the time of that, so the start is worked out from the frame.
    return _mean_activity_time(header, rate) - timedelta(milliseconds=positive(header, "FrameReferenceTime"))


def _mean_activity_time(header: Any, rate: float) -> datetime:
    """When the activity equalled its mean over the frame."""
    decay = rate * positive(header, "ActualFrameDuration") / 1000
    return event_time(header, "Acquisition") + timedelta(seconds=math.log(decay / -math.expm1(-decay)) / rate)


def injection_time(header: Any, drug: Any, scan: datetime, rate: float) -> datetime:
    """A dynamic scan starts before the injection, so that may be as late as the end of the frame."""
    start = event_time(header, "Acquisition") if header.get("AcquisitionTime") else scan
    end = max(scan, start + timedelta(milliseconds=float(header.get("ActualFrameDuration") or 0)))
    if injection := dated_injection(header, drug):
        if injection > end:
            raise NotConvertible("its injection is later than its scan")
        return injection
    injection = date_time(f"{scan:%Y%m%d}", required(drug, "RadiopharmaceuticalStartTime"))
    if injection > end:
        return injection - DAY  # given before midnight
    if injection - scan > _SOON and outlasts_a_day(rate):
        raise NotConvertible("its injection has no date, and may have been during the scan or on the day before")
    return injection


def outlasts_a_day(rate: float) -> bool:
    return math.exp(-rate * DAY.total_seconds()) > LEAST_LEFT


def event_time(header: Any, event: str) -> datetime:
    date = header.get(f"{event}Date") or required(header, "SeriesDate")
    return date_time(date, required(header, f"{event}Time"))


def private(header: Any, maker: str, tag: int) -> str:
    """A maker's own field, which comes as bytes if the file does not give its type."""
    if tag not in header or not str(header.get("Manufacturer", "")).upper().startswith(maker):
        return ""
    value = header[tag].value or ""
    return (value.decode() if isinstance(value, bytes) else str(value)).strip(" \0")


def required(header: Any, keyword: str) -> Any:
    if (value := header.get(keyword)) in (None, "", []):
        raise NotConvertible(f"nothing gives its {keyword}")
    return value


def positive(header: Any, keyword: str) -> float:
    if not 0 < (value := float(required(header, keyword))) < math.inf:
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


def date_time(date: object, time: object) -> datetime:
    """From a date and a time of day. Files from before DICOM 3 have dots in one and colons in the other."""
    return _local_time({}, str(date).strip().replace(".", "") + str(time).strip().replace(":", ""))


def dated_injection(header: Any, drug: Any) -> datetime | None:
    """When the injection began, if the header gives its day and its time. A date-time may end after any part."""
    stated = str(drug.get("RadiopharmaceuticalStartDateTime") or "").strip()
    time = drug.get("RadiopharmaceuticalStartTime")
    digits = len(re.split(r"\D", stated)[0])
    if digits < _DATE or (digits < _HOUR and not time):
        return None
    if digits < _HOUR:
        return date_time(stated[:_DATE], time)
    moment = _local_time(header, stated)
    is_in_unknown_zone = bool(re.search("[+-]", stated)) and not header.get("TimezoneOffsetFromUTC")
    if not time or (digits >= _MINUTE and not is_in_unknown_zone):
        return moment
    # The time of day is always local, so the date-time only has to settle the day.
    same_day = date_time(f"{moment:%Y%m%d}", time)
    return same_day + round((moment - same_day) / DAY) * DAY
