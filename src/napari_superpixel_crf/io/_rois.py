"""Objects' outlines as ImageJ's ROIs and as QuPath's GeoJSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from zipfile import ZipFile

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from .._files import PathLike, atomic_path
from ..image import Array
from ..labels import PaintClass
from ..objects._outlines import Section, trace_sections
from ..objects.measure import Columns

# The segment types of java.awt.geom.PathIterator.
_MOVE = 0
_LINE = 1
_CLOSE = 4


def write_rois(path: PathLike, objects: Array, classes: Mapping[int, PaintClass], frame: int | None = None) -> None:
    """Save one ROI for each object in each slice, atomically. `classes` gives each id's class."""
    rois = (_roi(section, classes[section.id], objects.ndim == 3, frame) for section in trace_sections(objects))
    with atomic_path(path) as temporary, ZipFile(temporary, "w") as archive:
        for roi in rois:
            archive.writestr(f"{roi.name}.roi", roi.tobytes())


def _roi(section: Section, kind: PaintClass, in_volume: bool, frame: int | None) -> ImagejRoi:
    rings = [ring for piece in section.pieces for ring in piece]
    # The name becomes a file name in the zip, so the user's class name stays out of it.
    name = f"{section.id:05}-z{section.z + 1:04}" if in_volume else f"{section.id:05}"
    if len(rings) == 1:
        roi = ImagejRoi.frompoints(rings[0], name=name)
        roi.roitype = ROI_TYPE.POLYGON
    else:
        roi = _composite(rings, name)
    roi.stroke_color = bytes.fromhex(f"ff{kind.colour[1:]}")
    # Not as its group: ImageJ would then show the group's colour.
    roi.props = f"class: {kind.value}\n"
    # Positions count from 1, and 0 means all.
    roi.z_position = section.z + 1 if in_volume else 0
    roi.t_position = 0 if frame is None else frame + 1
    return roi


def _composite(rings: list[Array], name: str) -> ImagejRoi:
    """ImageJ keeps holes and separate pieces in one path, which it stores under the type of a rectangle."""
    segments = []
    for ring in rings:
        steps = np.column_stack([np.full(len(ring), _LINE), ring])
        steps[0, 0] = _MOVE
        segments.append(np.append(steps, _CLOSE))
    path = np.concatenate(segments).astype(np.float32)
    corners = np.concatenate(rings).astype(int)
    (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    return ImagejRoi(
        roitype=ROI_TYPE.RECT,
        name=name,
        left=left,
        top=top,
        right=right,
        bottom=bottom,
        multi_coordinates=path,
        shape_roi_size=len(path),
    )


def write_geojson(
    path: PathLike, objects: Array, classes: Mapping[int, PaintClass], table: Columns, frame: int | None = None
) -> None:
    """Save one detection for each object in each slice, atomically.

    `classes` gives each id's class. The numbers in `table`, which has an ``id`` column, become its measurements.
    Its ``kind``, if it has one, becomes a subclass.
    """
    numeric = {name: values.astype(float).tolist() for name, values in table.items() if values.dtype.kind in "buif"}
    measurements = {
        number: {name: values[row] for name, values in numeric.items() if math.isfinite(values[row])}
        for row, number in enumerate(table["id"].tolist())
    }
    kinds = dict(zip(table["id"].tolist(), table["kind"].tolist(), strict=True)) if "kind" in table else {}
    features = [
        feature(
            section,
            _subclass(classes[section.id], kinds.get(section.id)),
            {"objectType": "detection", "name": str(section.id), "measurements": measurements[section.id]},
            frame or 0,
        )
        for section in trace_sections(objects)
    ]
    write_features(path, features)


def write_features(path: PathLike, features: list[dict[str, Any]], **members: Any) -> None:
    """Save a FeatureCollection atomically, with any further `members` first."""
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps({**members, "type": "FeatureCollection", "features": features}), "ascii")


def _subclass(own: PaintClass, kind: str | None) -> PaintClass:
    """As QuPath writes one: ``Nucleus: positive``."""
    return replace(own, name=f"{own.name}: {kind}") if kind else own


def feature(section: Section, kind: PaintClass, properties: dict[str, Any], frame: int = 0) -> dict[str, Any]:
    """One of QuPath's objects, of this class."""
    polygons = [[[*ring.tolist(), ring[0].tolist()] for ring in piece] for piece in section.pieces]
    is_one = len(polygons) == 1
    return {
        "type": "Feature",  # with no "id", which QuPath takes for a UUID
        "geometry": {
            "type": "Polygon" if is_one else "MultiPolygon",
            "coordinates": polygons[0] if is_one else polygons,
            "plane": {"c": -1, "z": section.z, "t": frame},
        },
        "properties": {
            **properties,
            "classification": {"name": kind.name, "color": list(bytes.fromhex(kind.colour[1:]))},
        },
    }
