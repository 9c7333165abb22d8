"""What a study keeps of its PET: its own voxels, and how their values became SUV."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .geometry import Geometry

_MOST_SUV = 5000  # a whole dose that stays in 15 mL at the injection site
_MOST_MEDIAN = 15  # twice that of a brain
_LEAST_MEAN = 0.02
_LEAST_MAXIMUM = 0.1
_MOST_KILOGRAMS = 400
_MOST_SHARE_OF_DOSE = 1.5
_BODY_HU = -500
_SAMPLES = 200_000


@dataclass(frozen=True, eq=False)
class Pet:
    """A PET on its own grid, which is where SUV is measured.

    Attributes
    ----------
    values
        Shape (z, y, x), in the standard order and in the unit of the image's channel ``"PET"``.
    geometry
        Its grid.
    coverage
        The share of the whole CT's voxels that it reaches. At the others, the image's channel is NaN.
    """

    values: NDArray[Any] = field(repr=False)
    geometry: Geometry
    coverage: float = 1.0


@dataclass(frozen=True)
class SuvDerivation:
    """How a PET's stored values became body-weight SUV, or why they did not. It holds no name and no date.

    What is unknown is None.

    Attributes
    ----------
    source_units
        Of the stored values, such as ``"Bq/mL"`` or ``"SUV"``. Empty if nothing says.
    stated_by
        What gave those units: ``"DICOM header"``, ``"file name"`` or ``"user"``.
    weight_kg, height_cm
        The patient's.
    dose_mbq
        The activity at the time of the injection.
    injection_time, scan_time
        Times of day, as ``"HH:MM:SS"``. The second is the time to which the values refer.
    delay_min
        From the one to the other.
    half_life_s
        Of the nuclide.
    decay_factor
        The share of the dose that is left at `scan_time`.
    factor
        What the stored values were multiplied by. Where slices differ, this and the times are the first one's.
    supplied
        The fields of `io.suv.SuvInputs` that the user gave.
    missing
        Those that are needed, and that nothing gives.
    problem
        Why the values are not called SUV, as a clause. Empty if they are.
    notes
        Sentences on what was assumed or left unused.
    """

    source_units: str = ""
    stated_by: str = ""
    weight_kg: float | None = None
    height_cm: float | None = None
    dose_mbq: float | None = None
    injection_time: str | None = None
    scan_time: str | None = None
    delay_min: float | None = None
    half_life_s: float | None = None
    decay_factor: float | None = None
    factor: float | None = None
    supplied: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    problem: str = ""
    notes: tuple[str, ...] = ()

    @property
    def notices(self) -> tuple[str, ...]:
        """The problem and the notes, as sentences."""
        return ((f"The PET is not in SUV, because {self.problem}.",) if self.problem else ()) + self.notes

    def lines(self) -> list[str]:
        """Describe it for the user.

        Returns
        -------
        list of str
            A line for each thing that is known or missing, such as ``"Weight: 70 kg (supplied)"``, then the `notices`.
        """
        source = f"{self.source_units}, by the {self.stated_by}" if self.source_units else "unknown"
        lines = [f"Stored units: {source}"]
        for name, (title, template) in _LINES.items():
            if name == "decay_factor" and self.decay_factor == 1 and self.delay_min is None:
                lines.append("Decay: corrected to the injection")
            elif (value := getattr(self, name)) is not None:
                lines.append(f"{title}: {template.format(value)}" + " (supplied)" * (name in self.supplied))
            elif name in self.missing:
                lines.append(f"{title}: missing")
        return [*lines, *self.notices]


_LINES = {
    "weight_kg": ("Weight", "{:g} kg"),
    "height_cm": ("Height", "{:g} cm"),
    "dose_mbq": ("Dose", "{:g} MBq"),
    "injection_time": ("Injection", "{}"),
    "scan_time": ("Scan", "{}"),
    "delay_min": ("Delay", "{:.1f} min"),
    "half_life_s": ("Half-life", "{:g} s"),
    "decay_factor": ("Decay factor", "{:.4f}"),
    "factor": ("Factor to SUV", "{:.6g}"),
}


def why_not_suv(
    values: NDArray[Any], ct: NDArray[Any] | None = None, voxel_ml: float | None = None, weight_kg: float | None = None
) -> str:
    """Tell whether values can be body-weight SUV. A hot bladder or injection site can.

    Parameters
    ----------
    values
        Of any shape. NaN is left out.
    ct
        HU in the same shape, which shows where the body is.
    voxel_ml
        The volume of a voxel, if the values are a volume.
    weight_kg
        The patient's weight.

    Returns
    -------
    str
        The cause as a clause, or nothing if they are plausible.
    """
    highest = float(np.fmax.reduce(values, axis=None))
    if not highest > 0:
        return ""
    if not _LEAST_MAXIMUM <= highest <= _MOST_SUV:
        return f"its highest value would be SUV {highest:,.6g}, where {_LEAST_MAXIMUM} to {_MOST_SUV:,} is possible"
    grid = (slice(None, None, math.ceil((values.size / _SAMPLES) ** (1 / values.ndim))),) * values.ndim
    sample = values[grid]
    body = sample[sample > 0 if ct is None else (ct[grid] > _BODY_HU) & np.isfinite(sample)]
    if body.size and (median := np.median(body)) > _MOST_MEDIAN:
        return f"half of the body would be above SUV {median:,.4g}, where about 1 is usual"
    if body.size and ct is not None and (mean := body.mean()) < _LEAST_MEAN:
        return f"the body's mean would be SUV {mean:.2g}, where about 1 is usual"
    # SUV sums to the patient's weight if the scan holds the whole dose.
    kilograms = values.sum(where=values > 0, dtype=float) * (voxel_ml or 0) / 1000
    if kilograms > (_MOST_SHARE_OF_DOSE * weight_kg if weight_kg else _MOST_KILOGRAMS):
        return f"it would hold more than the injected dose, unless the patient weighs {kilograms:,.0f} kg"
    return ""
