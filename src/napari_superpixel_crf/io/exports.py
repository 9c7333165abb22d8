"""Every file that a result can be written to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..classes import DEFAULT_CLASSES, PaintClass, classes_by_value
from ..crf.result import Result
from ..errors import InputError
from ..files import PathLike
from ..image import Array, Image
from ..lesions.table import LESION_UNITS, has_suv, lesion_table
from ..objects.measure import Columns, column_units, measure, object_classes
from .geojson import write_geojson
from .masks import write_labels, write_probability
from .rois import write_rois
from .tables import write_table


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
