"""Pixel sizes and channel names in the metadata of each TIFF dialect."""

import math
import re
from typing import Any
from xml.etree import ElementTree

import tifffile

from ..lengths import MICROMETRE, standard_unit
from .calibration import Calibration, in_micrometres, in_one_unit

_RESOLUTION_UNITS: dict[int, str] = {tifffile.RESUNIT.INCH: "inch", tifffile.RESUNIT.CENTIMETER: "cm"}
# Graphics programs stamp 72 to 1200 dpi on every file, which says nothing about the specimen.
_LARGEST_PLAIN_PIXEL = 20.0  # µm

Metadata = tuple[Calibration, list[str]]
"""The names are empty if the file has none."""


def read_metadata(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> Metadata:
    page = series.keyframe
    pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels") if tiff.ome_metadata else None
    if pixels is not None:
        return _from_ome(pixels)
    if series.kind == "mmstack":
        return _from_micro_manager((tiff.micromanager_metadata or {})["Summary"])
    if lsm := tiff.lsm_metadata:
        names = lsm.get("ChannelColors", {}).get("ColorNames", [])
        return in_micrometres({axis: lsm[f"VoxelSize{axis}"] for axis in "ZYX"}, "m"), names
    if tiff.is_svs and (stated := re.search(r"\|\s*MPP\s*=\s*(\d*\.?\d+)", page.description)):
        return in_micrometres(dict.fromkeys("YX", float(stated[1]))), []
    if imagej := tiff.imagej_metadata:
        return _from_imagej(imagej, page)
    names = [_qptiff_name(own.aspage().description) for own in series if own] if series.kind == "qpi" else []
    return _from_resolution(page), names


def position_labels(tiff: tifffile.TiffFile) -> list[str]:
    """Micro-Manager's names for the stage positions, as either of its versions keeps them."""
    summary = (tiff.micromanager_metadata or {})["Summary"]
    positions = summary.get("StagePositions") or summary.get("InitialPositionList") or []
    return [str(position.get("label") or position.get("Label") or "") for position in positions]


def imagej_unit(unit: str | None) -> str:
    """A unit as ImageJ stores it: in printable ASCII, with escapes for the rest."""
    return re.sub(r"[^ -~]", lambda match: f"\\u{ord(match[0]):04X}", standard_unit(unit) or "pixel")


def _from_ome(pixels: ElementTree.Element) -> Metadata:
    steps = {axis: float(pixels.get(f"PhysicalSize{axis}", "nan")) for axis in "ZYX"}
    units = {axis: pixels.get(f"PhysicalSize{axis}Unit", MICROMETRE) for axis in steps}
    return in_one_unit(steps, units), [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]


def _from_micro_manager(summary: dict[str, Any]) -> Metadata:
    steps = dict.fromkeys("YX", summary.get("PixelSize_um", 0)) | {"Z": summary.get("z-step_um", 0)}
    return in_micrometres(steps), summary.get("ChNames", [])


def _from_imagej(imagej: dict[str, Any], page: tifffile.TiffPage) -> Metadata:
    steps = _steps(page) | {"Z": float(imagej.get("spacing", 1.0))}  # ImageJ leaves out a spacing of 1
    units = {axis: _unescape(str(imagej.get(f"{axis.lower()}unit", imagej.get("unit", "")))) for axis in steps}
    labels, n_channels = imagej.get("Labels", []), imagej.get("channels", 1)
    titles = [label.partition("\n")[0] for label in labels] if n_channels > 1 and isinstance(labels, list) else []
    # Each plane has a label, so they name the channels only if they repeat with them.
    names = titles[:n_channels]
    return in_one_unit(steps, units), names if titles == names * (len(titles) // n_channels) else []


def _from_resolution(page: tifffile.TiffPage) -> Calibration:
    unit = _RESOLUTION_UNITS.get(page.resolutionunit)
    calibration = in_micrometres(_steps(page), unit) if unit else Calibration()
    return calibration if calibration.steps.get("X", 0) <= _LARGEST_PLAIN_PIXEL else Calibration()


def _qptiff_name(description: str) -> str:
    """A multiplexed scan uses each filter again in every cycle, so the marker is the better name."""
    page = ElementTree.fromstring(description)
    return (page.findtext("Biomarker") or "").strip() or page.findtext("Name", "")


def _steps(page: tifffile.TiffPage) -> dict[str, float]:
    ratios = {axis: page.tags.valueof(f"{axis}Resolution", (1, 1)) for axis in "YX"}
    return {axis: length / pixels if pixels else math.nan for axis, (pixels, length) in ratios.items()}


def _unescape(text: str) -> str:
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda match: chr(int(match[1], 16)), text)
