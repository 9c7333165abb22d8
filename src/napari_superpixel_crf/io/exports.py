"""Every file that a result can be written to, among them ImageJ's ROIs and QuPath's GeoJSON."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._files import PathLike
from ..crf.result import Result
from ..errors import InputError
from ..image import Array, Image
from ..labels import DEFAULT_CLASSES, PaintClass, classes_by_value
from ..lesions.table import LESION_UNITS, has_suv, lesion_table
from ..objects.measure import Columns, column_units, measure, object_classes
from ._rois import write_geojson, write_rois
from ._tables import write_table
from .masks import write_labels, write_probability


def export(
    kind: str,
    path: PathLike,
    image: Image,
    result: Result,
    classes: Sequence[PaintClass] = DEFAULT_CLASSES,
    frame: int | None = None,
) -> None:
    """Write a result to a file, atomically.

    Parameters
    ----------
    kind
        A key of `EXPORTS`, such as ``"objects"``, ``"table"``, ``"rois"`` or ``"geojson"``.
    path
        The file to write. For arrays, its extension chooses TIFF, NIfTI or NRRD.
    image
        The image that was predicted, which gives the pixel size and the intensities.
    result
        Its result.
    classes
        The name and colour of each class number.
    frame
        The image's index in a time series, for outlines.

    Raises
    ------
    InputError
        If the kind is unknown, the result has another shape than the image, or the file cannot be written.
    """
    if result.objects.shape != image.shape:
        raise InputError(f"The result has shape {result.objects.shape} but the image {image.shape}; use its image.")
    if kind not in _KINDS:
        raise InputError(f"There is no export called {kind!r}; choose one of {', '.join(_KINDS)}.")
    write, _ = _KINDS[kind]
    write(path, _Content(image, result, classes, frame))


def object_table(image: Image, result: Result, classes: Sequence[PaintClass] = DEFAULT_CLASSES) -> Columns:
    """Measure and name a result's objects.

    Parameters
    ----------
    image
        The image that was predicted.
    result
        Its result.
    classes
        The name and colour of each class number.

    Returns
    -------
    Columns
        ``id``, ``class`` and then the `measurements`, each an array with a row for each object.
    """
    columns = measurements(result.objects, image)
    names = np.array([kind.name for kind in _classes_by_id(result, classes).values()], str)
    return {"id": columns["id"], "class": names} | columns


def measurements(objects: Array, image: Image) -> Columns:
    """Measure numbered objects, and in a PET in SUV also as lesions.

    Parameters
    ----------
    objects
        Ids of the image's spatial shape, with 0 for the background.
    image
        Gives the pixel size and the intensities.

    Returns
    -------
    Columns
        The columns of `objects.measure.measure`. Any lesion columns come first, where a narrow table shows them.
    """
    return (lesion_table(objects, image) if has_suv(image) else {}) | measure(objects, image)


def with_units(table: Columns, image: Image) -> Columns:
    """Put units into a table's names, such as ``area (µm²)``.

    Parameters
    ----------
    table
        From `object_table` or `measurements`.
    image
        The image that was measured.

    Returns
    -------
    Columns
        The same arrays under their new names, without the column ``unit``.
    """
    units = column_units(image) | LESION_UNITS
    titles = {name: f"{name.removesuffix('_' + unit.lower())} ({unit})" for name, unit in units.items()}
    return {titles.get(name, name): table[name] for name in table if name != "unit"}


class Export(NamedTuple):
    """How one kind of export is offered.

    Attributes
    ----------
    title
        Its name in a menu.
    ending
        What follows the image's name in the file's usual name.
    help
        A sentence on what the file holds.
    """

    title: str
    ending: str
    help: str


def _classes_by_id(result: Result, classes: Sequence[PaintClass]) -> dict[int, PaintClass]:
    values = object_classes(result.objects, result.classes)
    ids = np.flatnonzero(values)
    known = classes_by_value(np.unique(values[ids]).tolist(), classes)
    return {number: known[value] for number, value in zip(ids.tolist(), values[ids].tolist(), strict=True)}


class _Content(NamedTuple):
    """All that a writer may need."""

    image: Image
    result: Result
    classes: Sequence[PaintClass]
    frame: int | None

    def write_array(self, write: Callable[..., None], path: PathLike, array: Array) -> None:
        """Call one of the writers of `masks`, with the image's pixel size and the result's settings."""
        record = {"settings": self.result.settings.model_dump()}
        write(path, array, self.image.spacing, self.image.spacing_unit, self.image.geometry, record)


def _write_mask(path: PathLike, content: _Content) -> None:
    content.write_array(write_labels, path, content.result.mask)


def _write_objects(path: PathLike, content: _Content) -> None:
    content.write_array(write_labels, path, content.result.objects)


def _write_probability(path: PathLike, content: _Content) -> None:
    content.write_array(write_probability, path, content.result.probability)


def _write_table(path: PathLike, content: _Content) -> None:
    write_table(path, object_table(content.image, content.result, content.classes))


def _write_rois(path: PathLike, content: _Content) -> None:
    write_rois(path, content.result.objects, _classes_by_id(content.result, content.classes), content.frame)


def _write_geojson(path: PathLike, content: _Content) -> None:
    image, result, classes, frame = content
    table = with_units(measurements(result.objects, image), image)
    write_geojson(path, result.objects, _classes_by_id(result, classes), table, frame)


# A new kind of export needs its writer above, and a line here.
_KINDS = {
    "mask": (
        _write_mask,
        Export("Mask (TIFF)", "_mask.tif", "1 in every object and 0 elsewhere, with the image's pixel size."),
    ),
    "objects": (
        _write_objects,
        Export("Objects (TIFF)", "_objects.tif", "Each object's id in its pixels, with the image's pixel size."),
    ),
    "mask-nifti": (
        _write_mask,
        Export("Mask (NIfTI)", "_mask.nii.gz", "1 in every object and 0 elsewhere, on the scan's own grid."),
    ),
    "mask-nrrd": (
        _write_mask,
        Export("Mask (NRRD)", "_mask.nrrd", "1 in every object and 0 elsewhere, on the scan's own grid."),
    ),
    "objects-nifti": (
        _write_objects,
        Export("Objects (NIfTI)", "_objects.nii.gz", "Each object's id, on the scan's own grid."),
    ),
    "objects-nrrd": (
        _write_objects,
        Export("Objects (NRRD)", "_objects.nrrd", "Each object's id, on the scan's own grid."),
    ),
    "probability": (
        _write_probability,
        Export("Probability (TIFF)", "_probability.tif", "The chance that each pixel is in an object."),
    ),
    "table": (_write_table, Export("Table (CSV)", "_objects.csv", "The class and measurements of each object.")),
    "rois": (_write_rois, Export("Outlines for ImageJ (ROI zip)", "_rois.zip", "Opens in ImageJ's ROI Manager.")),
    "geojson": (
        _write_geojson,
        Export("Outlines for QuPath (GeoJSON)", "_objects.geojson", "Detections with class and measurements."),
    ),
}


EXPORTS = {kind: description for kind, (_, description) in _KINDS.items()}
"""Each kind that `export` takes, in the order of the dock's menu."""
