"""What a header says about pixel size and channel names, in one form for all formats."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..lengths import MICROMETRE, MICROMETRES, standard_unit

COLOURS = ("red", "green", "blue")
# What programs put in place of a name: a position, Bio-Formats' "c:1/3 - title", or the file that a plane came from.
_MADE_UP = re.compile(r"|channel[ _:]*\d+(:\d+)*|c:\d+(/\d+.*)?|.*\.(tiff?|png|jpe?g|czi|nd2|lif|lsm)\b.*", re.I)


@dataclass(frozen=True)
class Calibration:
    """The pixel size along those of the axes Z, Y and X for which the file states one."""

    steps: dict[str, float] = field(default_factory=dict)
    unit: str | None = None

    def spacing(self, ndim: int) -> tuple[float, ...]:
        """An axis with no stated size takes that of X."""
        return tuple(self.steps.get(axis, self.steps.get("X", 1.0)) for axis in "ZYX"[-ndim:])

    def exchanged(self, first: str, second: str) -> "Calibration":
        """With these two axes in each other's place."""
        steps = dict(zip("ZYX", self.spacing(3), strict=True))
        return Calibration(steps | {first: steps[second], second: steps[first]}, self.unit)


def in_one_unit(steps: Mapping[str, float], units: Mapping[str, str]) -> Calibration:
    """Express every usable step in the unit of X. A sign only tells which way the stage moved."""
    sizes = {axis: abs(step) for axis, step in steps.items() if 0 < abs(step) < math.inf}
    if "X" not in sizes:
        return Calibration()
    unit = standard_unit(units["X"])
    for axis in sizes:
        own = standard_unit(units[axis])
        if own in MICROMETRES and unit in MICROMETRES:
            sizes[axis] *= MICROMETRES[own] / MICROMETRES[unit]
    return Calibration(sizes, unit)


def in_micrometres(steps: Mapping[str, float], unit: str = MICROMETRE) -> Calibration:
    """From steps that are all in one known `unit`."""
    scaled = {axis: float(step) * MICROMETRES[unit] for axis, step in steps.items()}
    return in_one_unit(scaled, dict.fromkeys(steps, MICROMETRE))


def real_names(stated: Sequence[str], n_channels: int) -> tuple[str, ...] | None:
    """The names by which a model may know these channels, or None if none says more than its position."""
    names = [name.strip() for name in stated]
    counts = ([str(number) for number in range(first, first + n_channels)] for first in (0, 1))
    if len(names) != n_channels or names in counts or all(map(_MADE_UP.fullmatch, names)):
        return None
    return tuple(f"channel_{number}" if _MADE_UP.fullmatch(name) else name for number, name in enumerate(names, 1))
