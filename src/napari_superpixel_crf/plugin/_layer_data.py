"""From `Image` to napari's layer data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.utils.colormaps import Colormap, ensure_colormap

from ..image import Image
from ..io._formats.raster import Raster
from ..io.lazy import LazyImage
from ._source import CHANNEL_NAMES, SOURCE

_LENGTHS = ("Å", "pm", "nm", "µm", "mm", "cm", "m", "km", "inch")
_CHUNK = 2048  # pixels along a side; also the most that the coarsest level of a lazy layer has
_WINDOWS = {"HU": (-160, 240), "SUV": (0, 10)}  # soft tissue, and the usual range of FDG
_NO_PET = "#0a4678"

LayerData = tuple[Any, dict[str, Any], str]


def as_layer_data(image: Image, name: str) -> list[LayerData]:
    """One layer for a grey or 8-bit RGB image, or else one for each channel. Each stands for the whole image."""
    unit = image.spacing_unit if image.spacing_unit in _LENGTHS else None  # napari refuses a unit that it does not know
    common = {"scale": image.spacing, "units": (unit or "pixel",) * image.ndim, "metadata": {SOURCE: image}}
    if image.geometry:
        common["translate"] = image.geometry.standard_origin[-image.ndim :]
    if looks := _scan_looks(image):
        names = [f"{name} {channel}" for channel in image.channel_names or ("CT", "PET")] if len(looks) > 1 else [name]
        return [
            (image.data[..., index], common | look | {"name": own, "rgb": False, "metadata": {SOURCE: image}}, "image")
            for index, (own, look) in enumerate(zip(names, looks, strict=True))
        ]
    if image.n_channels == 1:
        return [(image.data[..., 0], common | {"name": name, "rgb": False}, "image")]
    if image.n_channels == 3 and image.data.dtype == np.uint8:
        return [(image.data, common | {"name": name, "rgb": True}, "image")]
    channels = image.channel_names or range(1, image.n_channels + 1)
    return [(image.data, common | {"name": [f"{name} {channel}" for channel in channels], "channel_axis": -1}, "image")]


def series_layer_data(frames: Sequence[Image], name: str) -> list[LayerData]:
    """One layer for a time series, with its axes labelled. A single frame is laid out as by `as_layer_data`."""
    first = frames[0]
    if len(frames) == 1:
        return as_layer_data(first, name)
    return [_one_layer([np.stack([frame.data for frame in frames])], first, name)]


def lazy_layer_data(frames: Sequence[LazyImage], name: str) -> list[LayerData]:
    """One multiscale layer that reads only what is on show. Coarse levels that the file lacks skip pixels."""
    import dask.array as da

    first = frames[0]
    chunks = (*(1, _CHUNK, _CHUNK)[-first.ndim :], -1)
    meta = np.empty(0, first.dtype)
    levels = [
        da.stack([da.from_array(view, chunks, name=False, fancy=False, meta=meta) for view in views])
        for views in zip(*(frame.levels for frame in frames), strict=True)
    ]
    while max(levels[-1].shape[-3:-1]) > _CHUNK:
        levels.append(levels[-1][..., ::2, ::2, :])
    return [_one_layer(levels, first.header, name)]


def stored_layer_data(raster: Raster, name: str) -> LayerData:
    """A stack whose axes are for the user to name. Any of them may be its depth, so each has that step."""
    level = raster.levels[0]
    (depth, *steps) = raster.calibration.spacing(3)
    pixels = level.read()
    axes = level.axes
    rgb = axes.endswith("S") and pixels.shape[-1] in (3, 4)
    scale = [dict(zip("YX", steps, strict=True)).get(axis, depth) for axis in axes[: len(axes) - rgb]]
    unit = raster.calibration.unit if raster.calibration.unit in _LENGTHS else "pixel"
    return pixels, {"name": name, "rgb": rgb, "scale": scale, "units": (unit,) * len(scale)}, "image"


def _one_layer(levels: list[Any], like: Image, name: str) -> LayerData:
    """From arrays with time first and channels last. Either axis is left out if its length is 1."""
    axes = "T" + "ZYX"[-like.ndim :]
    if len(levels[0]) == 1:
        levels = [level[0] for level in levels]
        axes = axes[1:]
    rgb = like.n_channels == 3 and like.data.dtype == np.uint8
    if like.n_channels == 1:
        levels = [level[..., 0] for level in levels]
    elif not rgb:
        levels = [np.moveaxis(level, -1, 0) for level in levels]
        axes = "C" + axes
    leading = len(axes) - like.ndim
    unit = like.spacing_unit if like.spacing_unit in _LENGTHS else "pixel"
    placement = {"scale": (1,) * leading + like.spacing, "units": ("pixel",) * leading + (unit,) * like.ndim}
    options = {"name": name, "rgb": rgb, "axis_labels": tuple(axes), "multiscale": len(levels) > 1, **placement}
    options["metadata"] = {CHANNEL_NAMES: like.channel_names}
    return levels if len(levels) > 1 else levels[0], options, "image"


def _pet_colours(image: Image) -> Colormap | str:
    """Where the PET does not reach it is NaN, which would look like SUV 0."""
    if image.pet is None or image.pet.coverage == 1:
        return "inferno"
    return Colormap(ensure_colormap("inferno").colors, name="PET gaps", nan_color=_NO_PET)


def _scan_looks(image: Image) -> list[dict[str, Any]]:
    """How to show each channel of a CT, a PET or both; nothing for any other image."""
    by_unit = tuple({"HU": "CT", "SUV": "PET"}.get(unit) for unit in image.channel_units or ())
    kinds = next((own for own in (by_unit, image.channel_names) if own in (("CT",), ("PET",), ("CT", "PET"))), ())
    looks = []
    for kind, unit in zip(kinds, image.channel_units or ("",) * len(kinds), strict=False):
        look: dict[str, Any] = (
            {"colormap": _pet_colours(image), "blending": "additive"} if kind == "PET" else {"colormap": "gray"}
        )
        looks.append(look | {"contrast_limits": _WINDOWS.get(unit)})
    return looks
