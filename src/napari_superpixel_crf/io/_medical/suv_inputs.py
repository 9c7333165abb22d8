"""What the user says about a PET's units, patient and dose, and the file that keeps it."""

import json
import re
from datetime import time
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ..._files import PathLike, atomic_path, opening
from ...errors import InputError

SUV_FILE = "suv.json"
KILOGRAMS = 0.005, 350  # from a mouse
CENTIMETRES = 20, 250
MEGABECQUERELS = 0.01, 20_000
HALF_LIVES = 5, 1e8  # seconds; from rubidium-82 to the sodium-22 of phantoms


def _within(limits: tuple[float, float], title: str) -> Any:
    return Field(None, ge=limits[0], le=limits[1], title=title)


class SuvInputs(BaseModel):
    """What replaces or completes a PET's header. A field that is None is left to the header.

    Attributes
    ----------
    units
        Of the stored values: ``"Bq/mL"``, ``"kBq/mL"`` or ``"SUV"``.
    weight_kg, height_cm, sex
        The patient's. Height and sex (``"M"``, ``"F"`` or ``"O"``) are needed only to convert another kind of SUV.
    dose_mbq
        The activity at the time of the injection.
    injection_time, scan_time
        Times of day, as ``"HH:MM"`` or ``"HH:MM:SS"``. The second is the time to which the values are decay-corrected.
    delay_min
        From the injection to the scan. It stands in for both times, and may be longer than a day.
    half_life_s
        Of the nuclide: 6586.2 for fluorine-18.

    Raises
    ------
    InputError
        If a field is unknown, or its value is not possible.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    units: Literal["Bq/mL", "kBq/mL", "SUV"] | None = Field(None, title="Stored units")
    weight_kg: float | None = _within(KILOGRAMS, "Weight (kg)")
    height_cm: float | None = _within(CENTIMETRES, "Height (cm)")
    sex: Literal["M", "F", "O"] | None = Field(None, title="Sex")
    dose_mbq: float | None = _within(MEGABECQUERELS, "Dose (MBq)")
    injection_time: str | None = Field(None, title="Injection time")
    scan_time: str | None = Field(None, title="Scan time")
    delay_min: float | None = Field(None, ge=0, title="Delay (min)")
    half_life_s: float | None = _within(HALF_LIVES, "Half-life (s)")

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            name = first["loc"][0]
            if name not in SuvInputs.model_fields:
                raise InputError(f"SUV has no input {name!r}; use {', '.join(SuvInputs.model_fields)}.") from None
            cure = first["msg"].removeprefix("Value error, ").replace("Input", "it")
            raise InputError(f"{name} cannot be {first['input']!r}; {cure}.") from None

    @property
    def given(self) -> dict[str, Any]:
        """The fields that are not None."""
        return self.model_dump(exclude_none=True)

    def changed(self, **fields: Any) -> "SuvInputs":
        """Replace some fields.

        Parameters
        ----------
        **fields
            Their new values. None leaves one to the header again.

        Returns
        -------
        SuvInputs
            A checked copy.
        """
        return SuvInputs(**self.given | fields)

    @field_validator("injection_time", "scan_time")
    @classmethod
    def _time_of_day(cls, text: str | None) -> str | None:
        if text is None:
            return None
        if not (parts := re.fullmatch(r"(\d\d?):(\d\d)(?::(\d\d))?", text.strip())):
            raise ValueError("give a time of day such as 09:30 or 14:05:30, with no date")
        hour, minute, second = map(int, parts.groups("0"))
        return time(hour, minute, second).isoformat()


def read_suv_inputs(file: PathLike) -> SuvInputs:
    """Read what was supplied for a study.

    Parameters
    ----------
    file
        The study's `suv_file`.

    Returns
    -------
    SuvInputs
        With no field given if there is no such file.

    Raises
    ------
    InputError
        If the file is damaged, or holds a value that is not possible.
    """
    file = Path(file)
    if not file.exists():
        return SuvInputs()
    with opening(file):
        content = file.read_bytes()
    try:
        return SuvInputs(**json.loads(content))
    except InputError as error:
        raise InputError(f"In {file}, {error}") from None
    except (ValueError, TypeError):
        raise InputError(f'{file} is not JSON like {{"weight_kg": 70}}; correct it, or delete it.') from None


def write_suv_inputs(file: PathLike, inputs: SuvInputs) -> None:
    """Keep what was supplied, atomically, so that every later reading of the study uses it.

    Parameters
    ----------
    file
        The study's `suv_file`. It is replaced.
    inputs
        All that is supplied.

    Raises
    ------
    InputError
        If the file cannot be written.
    """
    with atomic_path(file) as temporary:
        temporary.write_text(json.dumps(inputs.given, indent=2) + "\n", encoding="utf-8")
