"""The dates and times of a PET header, as the clock at the scanner showed them (DICOM PS3.5, table 6.2-1)."""

import re
from datetime import datetime, timedelta
from typing import Any

from .extras import medical_module

_DAY = timedelta(days=1)
_DATE, _HOUR, _MINUTE = 8, 10, 12  # the digits of a date-time that is precise to each


def local_time(header: Any, text: object) -> datetime:
    """A date-time in the header's own time zone. If that is not stated, it is taken to be the value's."""
    moment = medical_module("pydicom.valuerep").DT(str(text).strip())
    clock = datetime.combine(moment.date(), moment.time())
    zone = str(header.get("TimezoneOffsetFromUTC") or "").strip()
    if moment.tzinfo is None or not zone:
        return clock
    return clock - moment.utcoffset() + datetime.strptime(zone, "%z").utcoffset()


def joined(date: object, time: object) -> datetime:
    """From a date and a time of day. Files from before DICOM 3 have dots in one and colons in the other."""
    return local_time({}, str(date).strip().replace(".", "") + str(time).strip().replace(":", ""))


def dated_injection(header: Any, drug: Any) -> datetime | None:
    """When the injection began, if the header gives its day and its time. A date-time may end after any part."""
    stated = str(drug.get("RadiopharmaceuticalStartDateTime") or "").strip()
    time, digits = drug.get("RadiopharmaceuticalStartTime"), len(re.split(r"\D", stated)[0])
    if digits < _DATE or (digits < _HOUR and not time):
        return None
    if digits < _HOUR:
        return joined(stated[:_DATE], time)
    moment = local_time(header, stated)
    is_in_unknown_zone = bool(re.search("[+-]", stated)) and not header.get("TimezoneOffsetFromUTC")
    if not time or (digits >= _MINUTE and not is_in_unknown_zone):
        return moment
    # The time of day is always local, so the date-time only has to settle the day.
    same_day = joined(f"{moment:%Y%m%d}", time)
    return same_day + round((moment - same_day) / _DAY) * _DAY
