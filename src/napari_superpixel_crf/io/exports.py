"""Every file that a result can be written to, among them ImageJ's ROIs and QuPath's GeoJSON."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from .._files import PathLike, atomic_path
from ..crf.result import Result
from ..errors import InputError
from ..image import Array, Image
from ..labels import DEFAULT_CLASSES, PaintClass, classes_by_value
from ..lesions.table import LESION_UNITS, has_suv, lesion_table
from ..objects._outlines import Section, trace_sections
from ..objects.measure import Columns, column_units, measure, object_classes
from ._tables import write_table
from .masks import write_labels, write_probability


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


_MOVE, _LINE, _CLOSE = 0, 1, 4  # the segment types of java.awt.geom.PathIterator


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
    path, corners = np.concatenate(segments).astype(np.float32), np.concatenate(rings).astype(int)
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


class Export(NamedTuple):
    title: str
    ending: str
    """What follows the image's name in the file's usual name."""
    help: str


EXPORTS = {
    "mask": Export("Mask (TIFF)", "_mask.tif", "1 in every object and 0 elsewhere, with the image's pixel size."),
    "objects": Export("Objects (TIFF)", "_objects.tif", "Each object's id in its pixels, with the image's pixel size."),
    "mask-nifti": Export("Mask (NIfTI)", "_mask.nii.gz", "1 in every object and 0 elsewhere, on the scan's own grid."),
    "mask-nrrd": Export("Mask (NRRD)", "_mask.nrrd", "1 in every object and 0 elsewhere, on the scan's own grid."),
    "objects-nifti": Export("Objects (NIfTI)", "_objects.nii.gz", "Each object's id, on the scan's own grid."),
    "objects-nrrd": Export("Objects (NRRD)", "_objects.nrrd", "Each object's id, on the scan's own grid."),
    "probability": Export("Probability (TIFF)", "_probability.tif", "The chance that each pixel is in an object."),
    "table": Export("Table (CSV)", "_objects.csv", "The class and measurements of each object."),
    "rois": Export("Outlines for ImageJ (ROI zip)", "_rois.zip", "Opens in ImageJ's ROI Manager."),
    "geojson": Export("Outlines for QuPath (GeoJSON)", "_objects.geojson", "Detections with class and measurements."),
}


def export(
    kind: str,
    path: PathLike,
    image: Image,
    result: Result,
    classes: Sequence[PaintClass] = DEFAULT_CLASSES,
    frame: int | None = None,
) -> None:
    """Write one of `EXPORTS` atomically. For arrays, the extension of `path` chooses TIFF, NIfTI or NRRD.

    `classes` names and colours the class numbers. `frame` is the image's index in a time series, for outlines.
    """
    if result.objects.shape != image.shape:
        raise InputError(f"The result has shape {result.objects.shape} but the image {image.shape}; use its image.")
    record = {"settings": result.settings.model_dump()}
    match kind:
        case "mask" | "mask-nifti" | "mask-nrrd":
            write_labels(path, result.mask, image.spacing, image.spacing_unit, image.geometry, record)
        case "objects" | "objects-nifti" | "objects-nrrd":
            write_labels(path, result.objects, image.spacing, image.spacing_unit, image.geometry, record)
        case "probability":
            write_probability(path, result.probability, image.spacing, image.spacing_unit, image.geometry, record)
        case "table":
            write_table(path, object_table(image, result, classes))
        case "rois":
            write_rois(path, result.objects, _classes_by_id(result, classes), frame)
        case "geojson":
            table = with_units(measurements(result.objects, image), image)
            write_geojson(path, result.objects, _classes_by_id(result, classes), table, frame)
        case _:
            raise InputError(f"There is no export called {kind!r}; choose one of {', '.join(EXPORTS)}.")


def object_table(image: Image, result: Result, classes: Sequence[PaintClass] = DEFAULT_CLASSES) -> Columns:
    """The columns of `measure`, with each object's class name after its id."""
    columns = measurements(result.objects, image)
    names = np.array([kind.name for kind in _classes_by_id(result, classes).values()], str)
    return {"id": columns["id"], "class": names} | columns


def with_units(table: Columns, image: Image) -> Columns:
    """The same table with units in its names, such as ``area (µm²)``, in place of the column ``unit``."""
    units = column_units(image) | LESION_UNITS
    titles = {name: f"{name.removesuffix('_' + unit.lower())} ({unit})" for name, unit in units.items()}
    return {titles.get(name, name): table[name] for name in table if name != "unit"}


def measurements(objects: Array, image: Image) -> Columns:
    """A PET's lesion columns come first, where a narrow table shows them."""
    return (lesion_table(objects, image) if has_suv(image) else {}) | measure(objects, image)


def _classes_by_id(result: Result, classes: Sequence[PaintClass]) -> dict[int, PaintClass]:
    values = object_classes(result.objects, result.classes)
    ids = np.flatnonzero(values)
    known = classes_by_value(np.unique(values[ids]).tolist(), classes)
    return {number: known[value] for number, value in zip(ids.tolist(), values[ids].tolist(), strict=True)}
