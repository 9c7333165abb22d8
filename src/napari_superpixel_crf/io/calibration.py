"""Pixel sizes and channel names in the metadata of TIFF files."""

import math
import re
from dataclasses import dataclass, field
from xml.etree import ElementTree

import tifffile

MICROMETRE = "µm"
_SPELLINGS = {
    **dict.fromkeys(("um", "μm", "micron", "microns", "micrometer", "micrometre"), MICROMETRE),
    "angstrom": "Å",
    "nanometer": "nm",
    "millimeter": "mm",
    "centimeter": "cm",
    "meter": "m",
}
_MICROMETRES = {"Å": 1e-4, "nm": 1e-3, MICROMETRE: 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6, "inch": 25_400.0}
_RESOLUTION_UNITS: dict[int, str] = {tifffile.RESUNIT.INCH: "inch", tifffile.RESUNIT.CENTIMETER: "cm"}
# Graphics programs stamp 72 to 1200 dpi on every file, which says nothing about the specimen.
_LARGEST_PLAIN_PIXEL = 20.0  # µm


@dataclass(frozen=True)
class Calibration:
    """The pixel size along those of the axes Z, Y and X for which the file states one."""

    steps: dict[str, float] = field(default_factory=dict)
    unit: str | None = None

    def spacing(self, ndim: int) -> tuple[float, ...]:
        """An axis with no stated size takes that of X."""
        return tuple(self.steps.get(axis, self.steps.get("X", 1.0)) for axis in "ZYX"[-ndim:])


def read_metadata(tiff: tifffile.TiffFile) -> tuple[Calibration, list[str]]:
    """The calibration and channel names of the first series. The names are empty if the file has none."""
    if tiff.ome_metadata:
        return _from_ome(tiff.ome_metadata)
    page = tiff.series[0].keyframe
    steps = {axis: _step(page, axis) for axis in "YX"}
    if tiff.is_svs and (stated := re.search(r"\|\s*MPP\s*=\s*(\d*\.?\d+)", page.description)):
        return in_one_unit(dict.fromkeys(steps, float(stated[1])), dict.fromkeys(steps, MICROMETRE)), []
    if imagej := tiff.imagej_metadata:
        steps["Z"] = float(imagej.get("spacing", 1.0))  # ImageJ leaves out a spacing of 1
        units = {axis: _unescape(str(imagej.get(f"{axis.lower()}unit", imagej.get("unit", "")))) for axis in steps}
        # There is one label for each plane, so they name channels only where the planes are the channels.
        labels = imagej.get("Labels", []) if imagej.get("channels") == imagej.get("images") else []
        names = [labels] if isinstance(labels, str) else labels
        return in_one_unit(steps, units), [name.partition("\n")[0] for name in names]
    if unit := _RESOLUTION_UNITS.get(page.resolutionunit):
        steps = {axis: step * _MICROMETRES[unit] for axis, step in steps.items()}
        if steps["X"] <= _LARGEST_PLAIN_PIXEL:
            return in_one_unit(steps, dict.fromkeys(steps, MICROMETRE)), []
    return Calibration(), []


def in_millimetres(unit: str | None) -> float:
    """The length of a unit, or 1 if it is unknown."""
    return _MICROMETRES.get(_standard(unit or "") or "", 1e3) / 1e3


def imagej_unit(unit: str | None) -> str:
    """A unit as ImageJ stores it: in printable ASCII, with escapes for the rest."""
    return re.sub(r"[^ -~]", lambda match: f"\\u{ord(match[0]):04X}", _standard(unit or "") or "pixel")


def _unescape(text: str) -> str:
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda match: chr(int(match[1], 16)), text)


def _standard(unit: str) -> str | None:
    return None if unit in ("", "pixel", "pixels") else _SPELLINGS.get(unit, unit)


def _step(page: tifffile.TiffPage, axis: str) -> float:
    pixels, length = page.tags.valueof(f"{axis}Resolution", (1, 1))
    return length / pixels if pixels else math.nan


def _from_ome(xml: str) -> tuple[Calibration, list[str]]:
    pixels = ElementTree.fromstring(xml).find(".//{*}Pixels")
    if pixels is None:  # the metadata is in a companion file
        return Calibration(), []
    steps = {axis: float(pixels.get(f"PhysicalSize{axis}", "nan")) for axis in "ZYX"}
    units = {axis: pixels.get(f"PhysicalSize{axis}Unit", MICROMETRE) for axis in steps}
    return in_one_unit(steps, units), [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]


def in_one_unit(steps: dict[str, float], units: dict[str, str]) -> Calibration:
    """Express every usable step in the unit of X."""
    steps = {axis: step for axis, step in steps.items() if 0 < step < math.inf}
    if "X" not in steps:
        return Calibration()
    unit = _standard(units["X"])
    for axis in steps:
        own = _standard(units[axis])
        if own in _MICROMETRES and unit in _MICROMETRES:
            steps[axis] *= _MICROMETRES[own] / _MICROMETRES[unit]
    return Calibration(steps, unit)
