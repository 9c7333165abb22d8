"""Writing outlines as GeoJSON for QuPath."""

import json
import math
from collections.abc import Mapping
from typing import Any

from ..classes import PaintClass
from ..files import PathLike, atomic_path
from ..image import Array
from ..objects.measure import Columns
from ..objects.outlines import Section, trace_sections


def write_geojson(
    path: PathLike, objects: Array, classes: Mapping[int, PaintClass], table: Columns, frame: int | None = None
) -> None:
    """Save one detection for each object in each slice, atomically.

    `classes` gives each id's class. The numbers in `table`, which has an ``id`` column, become its measurements.
    """
    numeric = {name: values.astype(float).tolist() for name, values in table.items() if values.dtype.kind in "buif"}
    measurements = {
        number: {name: values[row] for name, values in numeric.items() if math.isfinite(values[row])}
        for row, number in enumerate(table["id"].tolist())
    }
    features = [
        _feature(section, classes[section.id], measurements[section.id], frame or 0)
        for section in trace_sections(objects)
    ]
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps({"type": "FeatureCollection", "features": features}), "ascii")


def _feature(section: Section, kind: PaintClass, measurements: dict[str, float], frame: int) -> dict[str, Any]:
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
            "objectType": "detection",
            "name": str(section.id),
            "classification": {"name": kind.name, "color": list(bytes.fromhex(kind.colour[1:]))},
            "measurements": measurements,
        },
    }
