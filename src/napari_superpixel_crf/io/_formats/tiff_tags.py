"""What a TIFF's tags mean: pixel sizes and channel names in each dialect, and the colours of its samples."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG

from ...errors import InputError
from ...geometry import MICROMETRE, standard_unit
from ...image import Array
from .raster import Calibration, in_micrometres, in_one_unit

_RESOLUTION_UNITS: dict[int, str] = {tifffile.RESUNIT.INCH: "inch", tifffile.RESUNIT.CENTIMETER: "cm"}
# Graphics programs stamp 72 to 1200 dpi on every file, which says nothing about the specimen.
_LARGEST_PLAIN_PIXEL = 20.0  # µm

_Metadata = tuple[Calibration, list[str]]
"""The names are empty if the file has none."""

_JPEG = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_AS_STORED = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, PHOTOMETRIC.MASK, PHOTOMETRIC.CFA)
_LUMA = (0.299, 0.587, 0.114)
_CMYK = 1  # the ink set
# From XYZ, in units of the D50 white, to linear sRGB with Bradford's adaptation.
_TO_SRGB = np.array([[3.13386, -1.61687, -0.49061], [-0.97877, 1.91614, 0.03345], [0.07195, -0.22899, 1.40524]])
_D50 = np.array([0.96422, 1.0, 0.82521])
_LAB_KNEE = 6 / 29


def read_metadata(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> _Metadata:
    """The calibration and channel names of a series, from whichever dialect the file has."""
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


def _from_ome(pixels: ElementTree.Element) -> _Metadata:
    steps = {axis: float(pixels.get(f"PhysicalSize{axis}", "nan")) for axis in "ZYX"}
    units = {axis: pixels.get(f"PhysicalSize{axis}Unit", MICROMETRE) for axis in steps}
    return in_one_unit(steps, units), [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]


def _from_micro_manager(summary: dict[str, Any]) -> _Metadata:
    steps = dict.fromkeys("YX", summary.get("PixelSize_um", 0)) | {"Z": summary.get("z-step_um", 0)}
    return in_micrometres(steps), summary.get("ChNames", [])


def _from_imagej(imagej: dict[str, Any], page: tifffile.TiffPage) -> _Metadata:
    steps = _steps(page) | {"Z": float(imagej.get("spacing", 1.0))}  # ImageJ leaves out a spacing of 1
    units = {axis: _unescape(str(imagej.get(f"{axis.lower()}unit", imagej.get("unit", "")))) for axis in steps}
    labels = imagej.get("Labels", [])
    n_channels = imagej.get("channels", 1)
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


def colour_conversion(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> Callable[[Array], Array] | None:
    """A function of pixels with their samples last, or None if they mean what they say. Extra samples stay."""
    kind = page.photometric
    if kind in _AS_STORED or kind == PHOTOMETRIC.LINEAR_RAW or "PhotometricInterpretation" not in page.tags:
        return None
    top = 2**page.bitspersample - 1
    if kind == PHOTOMETRIC.MINISWHITE:
        return None if _only_looks_inverted(tiff, page) else partial(_on_first, 1, partial(_inverted, top))
    if kind == PHOTOMETRIC.SEPARATED:
        is_cmyk = page.samplesperpixel - len(page.extrasamples) == 4 and page.tags.valueof("InkSet", _CMYK) == _CMYK
        return partial(_on_first, 4, _from_cmyk) if is_cmyk else None
    if kind == PHOTOMETRIC.YCBCR and _is_decoded_to_rgb(page):
        return None
    if kind == PHOTOMETRIC.YCBCR and page.subsampling in (None, (1, 1)):
        weights = _ratios(page, "YCbCrCoefficients") or _LUMA
        codes = _ratios(page, "ReferenceBlackWhite") or (0, top, *((top + 1) / 2, top) * 2)
        return partial(_on_first, 3, partial(_from_ycbcr, weights, codes))
    if kind in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB) and page.samplesperpixel >= 3:
        return partial(_on_first, 3, partial(_from_lab, kind == PHOTOMETRIC.CIELAB))
    name = "subsampled YCbCr" if kind == PHOTOMETRIC.YCBCR else getattr(kind, "name", kind)
    raise InputError(f"{tiff.filehandle.path} stores colour as {name}, which cannot be read; save it as RGB or grey.")


def _only_looks_inverted(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> bool:
    """ImageJ marks an inverting display table this way, and tifffile every boolean array. Both mean the values."""
    return tiff.is_imagej or (page.bitspersample == 1 and (tiff.is_shaped or page.software == "tifffile.py"))


def _is_decoded_to_rgb(page: tifffile.TiffPage) -> bool:
    if page.compression in _JPEG:
        return page.planarconfig == PLANARCONFIG.CONTIG
    return page.compression in tifffile.TIFF.IMAGE_COMPRESSIONS


def _ratios(page: tifffile.TiffPage, tag: str) -> tuple[float, ...]:
    numbers = page.tags.valueof(tag, ())
    return tuple(above / below for above, below in zip(numbers[::2], numbers[1::2], strict=True))


def _on_first(count: int, convert: Callable[[Array], Array], samples: Array) -> Array:
    return np.concatenate([convert(samples[..., :count]), samples[..., count:]], axis=-1)


def _inverted(top: int, grey: Array) -> Array:
    if grey.dtype.kind in "bi":
        return ~grey
    return np.asarray(grey.dtype.type(_white(grey) if grey.dtype.kind == "f" else top) - grey)


def _from_cmyk(inks: Array) -> Array:
    paper = 1 - inks / np.float32(_white(inks))
    return _like(inks, paper[..., :3] * paper[..., 3:])


def _from_ycbcr(weights: tuple[float, ...], codes: tuple[float, ...], samples: Array) -> Array:
    blacks, whites = np.array(codes, np.float32).reshape(3, 2).T
    luma, blue_excess, red_excess = np.moveaxis((samples - blacks) / (whites - blacks), -1, 0)
    half = (_white(samples) - 1) / 2 / _white(samples)  # 127 of 255
    red = luma + red_excess * half * (2 - 2 * weights[0])
    blue = luma + blue_excess * half * (2 - 2 * weights[2])
    green = (luma - weights[0] * red - weights[2] * blue) / weights[1]
    return _like(samples, np.stack([red, green, blue], axis=-1))


def _from_lab(is_signed: bool, samples: Array) -> Array:
    if samples.dtype.kind == "f":
        lightness = samples[..., 0]
        opponents = samples[..., 1:]
    else:
        count = np.float32(_white(samples) + 1)
        lightness = samples[..., 0] * (100 / (count - 1))
        shifted = (samples[..., 1:] + count / 2 * is_signed) % count
        opponents = (shifted / count - 0.5) * 256
    y = (lightness + 16) / 116
    roots = np.stack([y + opponents[..., 0] / 500, y, y - opponents[..., 1] / 200], axis=-1)
    relative = np.where(roots > _LAB_KNEE, roots**3, 3 * _LAB_KNEE**2 * (roots - 4 / 29))
    linear = (relative @ (_TO_SRGB * _D50).T.astype(np.float32)).clip(0, 1)
    return _like(samples, np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear))


def _white(samples: Array) -> int:
    return 1 if samples.dtype.kind == "f" else int(np.iinfo(samples.dtype).max)


def _like(samples: Array, shares: Array) -> Array:
    """Values from 0 to 1 in the type of `samples`."""
    values = shares.clip(0, 1) * _white(samples)
    return (values if samples.dtype.kind == "f" else np.rint(values)).astype(samples.dtype)
