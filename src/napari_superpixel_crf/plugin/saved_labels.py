"""Saving a Labels layer under File > Save, and opening saved labels where they were."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari import layers

from ..errors import InputError
from ..io.masks import write_labels
from ..io.pyramids import is_pyramid_name, write_pyramid
from ..io.records import LABELS
from .conversion import GEOMETRY, geometry, layer_spacing
from .layer_data import LayerData

SETTINGS = "superpixel-crf settings"
"""The key, in a layer's metadata, of the settings that made it."""


def write_layers(path: str, selected: list[LayerData]) -> list[str]:
    """napari prefers the writer that names fewest kinds of layer. This one names a second, to leave napari's first."""
    if len(selected) > 1:
        raise InputError("Calibrated labels are saved one layer at a time; select only the Labels layer.")
    return write_layer(path, *selected[0][:2])


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write the finest level. The layer's whole geometry is recorded, since TIFF has a place only for its scale."""
    labels = data[0] if isinstance(data, Sequence) else data
    if labels.ndim not in (2, 3):
        raise InputError(f"The layer has {labels.ndim} axes; save labels with 2 or 3, or choose napari's own writer.")
    layer = layers.Labels(np.zeros((1,) * labels.ndim, np.uint8), **{name: attributes[name] for name in GEOMETRY})
    placement = {name: np.asarray(value).tolist() for name, value in geometry(layer).items() if name != "units"}
    record = {"placement": placement | {"units": [str(unit) for unit in layer.units]}}
    if SETTINGS in attributes["metadata"]:
        record["settings"] = attributes["metadata"][SETTINGS]
    spacing = layer_spacing(layer, "ZYX"[-layer.ndim :])
    if is_pyramid_name(path):
        write_pyramid(path, labels, *spacing, record)
    else:
        write_labels(path, labels, *spacing, record=record)
    return [path]


def as_saved(image: LayerData, record: dict[str, Any]) -> LayerData:
    """An opened file as the kind of layer that its record names, in the place where it was."""
    data, opened, kind = image
    attributes = opened | {key: value for key, value in record.get("placement", {}).items() if key in GEOMETRY}
    if record["content"] != LABELS:
        return data, attributes, kind
    attributes = {key: value for key, value in attributes.items() if key in ("name", "multiscale", *GEOMETRY)}
    return data, attributes | {"metadata": {SETTINGS: record["settings"]} if "settings" in record else {}}, "labels"
