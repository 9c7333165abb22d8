"""Every file that a result can be written to, among them ImageJ's ROIs and QuPath's GeoJSON."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .._files import PathLike
from ..crf.assayed import assay_of, related
from ..crf.result import Result
from ..errors import InputError
from ..geometry import Geometry
from ..image import Array, Image
from ..labels import DEFAULT_CLASSES, PaintClass, classes_by_value
from ..objects._kinds import kinds, named_ids
from ..objects._relations import count_column
from ..objects._suv import LESION_UNITS, derivation_columns
from ..objects.assay import Assay
from ..objects.measure import Columns, column_units, measurements, object_classes
from ._grids import Grid, grid_of, objects_on, values_on
from ._medical.rtstruct import write_rtstruct
from ._medical.seg import write_seg
from ._rois import write_geojson, write_rois
from ._tables import write_table
from .masks import write_labels, write_probability

DICOM_KINDS = ("seg", "rtstruct")
"""The only kinds of `export` that carry identifiers. They need an image that was read from DICOM."""
NAMES_PATIENT = "DICOM SEG and RTSTRUCT files name the patient and the study, as their source does."
"""What to tell whoever exports one of `DICOM_KINDS`."""


def export(
    kind: str,
    path: PathLike,
    image: Image,
    result: Result,
    classes: Sequence[PaintClass] = DEFAULT_CLASSES,
    frame: int | None = None,
    grid: Grid | None = None,
) -> None:
    """Write a result to a file, atomically.

    The kinds ``"seg"`` and ``"rtstruct"`` name the patient and the study. No other does.

    Parameters
    ----------
    kind
        A key of `EXPORTS`, such as ``"objects"``, ``"classes"``, ``"table"``, ``"rois"`` or ``"geojson"``.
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
    grid
        ``"ct"`` or ``"pet"``: the series of a study on whose voxels the file lies. By default the image's own, which
        for a study are the CT's. It does not change a table.

    Raises
    ------
    InputError
        If the kind is unknown, the result has another shape than the image, the image has no such grid or is not from
        the DICOM that the kind needs, or the file cannot be written.
    """
    if result.objects.shape != image.shape:
        raise InputError(f"The result has shape {result.objects.shape} but the image {image.shape}; use its image.")
    check_export(kind, image, grid)
    write, _ = _KINDS[kind]
    write(path, _Content(image, result, classes, frame, grid_of(image, grid)))


def check_export(kind: str, image: Image, grid: Grid | None = None) -> None:
    """Refuse what `export` could not write for this image, before there is a result.

    Parameters
    ----------
    kind
        A key of `EXPORTS`.
    image
        The image to predict.
    grid
        As for `export`.

    Raises
    ------
    InputError
        If the kind is unknown or does not suit the grid, or the image has no such grid or is not from DICOM.
    """
    if kind not in _KINDS:
        raise InputError(f"There is no export called {kind!r}; choose one of {', '.join(_KINDS)}.")
    onto = grid_of(image, grid)
    if kind in DICOM_KINDS and not (onto and onto.files):
        raise InputError(
            f"A DICOM {kind.upper()} refers to the scan's DICOM files, but the image was not read from any; "
            "open the DICOM study, or save NIfTI or NRRD."
        )
    if kind in ("rois", "geojson") and onto is not image.geometry:
        raise InputError("Outlines for ImageJ and QuPath lie on the image's own grid; export a mask for the PET's.")


def grid_notices(image: Image, result: Result, grid: Grid | None) -> tuple[str, ...]:
    """Tell which objects an `export` on this grid lacks.

    Parameters
    ----------
    image
        The image that was predicted.
    result
        Its result.
    grid
        As for `export`.

    Returns
    -------
    tuple of str
        A sentence if any object lies beyond the grid, or only in voxels that others take.
    """
    onto, own, objects = grid_of(image, grid), image.geometry, result.objects
    if not onto or not own or onto is own:
        return ()
    lost = ", ".join(map(str, np.setdiff1d(objects[objects > 0], objects_on(onto, objects, own))))
    return (f"Lesion(s) {lost} have no voxel of their own on the PET's grid; the CT's has them.",) if lost else ()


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
        ``id``, ``class`` and then the `measurements`, each an array with a row for each object. Under an assay
        there are also ``kind`` and the columns of the links and the ring.
    """
    assay = assay_of(result)
    values = object_classes(result.objects, result.classes)
    columns = measurements(result.objects, image)
    columns |= related(columns, result.objects, values, image, assay)
    return with_names(columns, values, image, assay, classes, named_ids(assay.examples, result.objects, image))


def with_names(
    columns: Columns,
    values: Array,
    image: Image,
    assay: Assay,
    classes: Sequence[PaintClass],
    named: Sequence[int] = (),
) -> Columns:
    """Make an object table of measurements, by naming each object's class and kind.

    Parameters
    ----------
    columns
        The measurements, with those of the links and the ring.
    values
        Each id's class number.
    image
        The measured image. Only its pixel size and channels count.
    assay
        Has the kinds.
    classes
        The name of each class number.
    named
        For each of the assay's examples, its id in this image or 0.

    Returns
    -------
    Columns
        As `object_table` gives them.
    """
    present, which = np.unique(values[columns["id"]], return_inverse=True)
    known = classes_by_value(present.tolist(), classes)
    table = {"id": columns["id"], "class": np.array([known[value].name for value in present.tolist()], str)[which]}
    if assay.examples:
        table["kind"] = kinds(columns, values, image, assay, named)
    titles = count_titles(assay, classes)
    return (
        table | {titles.get(name, name): own for name, own in columns.items()} | derivation_columns(image, len(which))
    )


def count_titles(assay: Assay, classes: Sequence[PaintClass]) -> dict[str, str]:
    """Name the columns that count children after their classes.

    Parameters
    ----------
    assay
        Has the links.
    classes
        The name of each class number.

    Returns
    -------
    dict of str to str
        Such as ``"count_Spot"`` for ``"count_class_3"``, which is what a filter calls it. Empty if names repeat.
    """
    known = classes_by_value((link.child for link in assay.links), classes)
    titles = {count_column(link.child): f"count_{known[link.child].name}" for link in assay.links}
    return titles if len(set(titles.values())) == len(titles) else {}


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


def label_kinds(with_classes: bool) -> tuple[str, ...]:
    """Name the label files that a folder run or a slide gives.

    Parameters
    ----------
    with_classes
        Whether the model has several object classes.

    Returns
    -------
    tuple of str
        Each is a kind of `export`, an attribute of `Result`, and the ending of the file's name.
    """
    return ("mask", "objects", "classes") if with_classes else ("mask", "objects")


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
    onto: Geometry | None

    @property
    def is_moved(self) -> bool:
        return self.onto is not self.image.geometry

    def moved(self, array: Array, move: Callable[[Geometry, Array, Geometry], Array] = objects_on) -> Array:
        """One of the result's arrays on the grid of the file."""
        own = self.image.geometry
        return move(self.onto, array, own) if self.onto and own and self.is_moved else array

    def write_array(self, write: Callable[..., None], path: PathLike, array: Array) -> None:
        """Call one of the writers of `masks`, with the grid's pixel size and the result's settings."""
        record = {"settings": self.result.settings.model_dump()}
        size = self.image.spacing, self.image.spacing_unit
        if self.onto and self.is_moved:
            size = self.onto.standard_spacing[-array.ndim :], "mm"
        write(path, array, *size, self.onto, record)


def _write_mask(path: PathLike, content: _Content) -> None:
    mask = content.moved(content.result.objects) > 0 if content.is_moved else content.result.mask
    content.write_array(write_labels, path, mask)


def _write_objects(path: PathLike, content: _Content) -> None:
    content.write_array(write_labels, path, content.moved(content.result.objects))


def _write_classes(path: PathLike, content: _Content) -> None:
    result = content.result
    classes = content.moved(result.classes, values_on)
    if content.is_moved:  # some objects hold no centre of a voxel
        objects = content.moved(result.objects)
        classes = np.where(objects, object_classes(result.objects, result.classes)[objects], classes)
    content.write_array(write_labels, path, classes)


def _write_probability(path: PathLike, content: _Content) -> None:
    content.write_array(write_probability, path, content.moved(content.result.probability, partial(values_on, order=1)))


def _write_dicom(write: Callable[..., None], path: PathLike, content: _Content) -> None:
    write(path, content.moved(content.result.objects), content.onto, _classes_by_id(content.result, content.classes))


def _write_table(path: PathLike, content: _Content) -> None:
    write_table(path, object_table(content.image, content.result, content.classes))


def _write_rois(path: PathLike, content: _Content) -> None:
    write_rois(path, content.result.objects, _classes_by_id(content.result, content.classes), content.frame)


def _write_geojson(path: PathLike, content: _Content) -> None:
    image, result, classes, frame, _ = content
    table = with_units(object_table(image, result, classes), image)
    write_geojson(path, result.objects, _classes_by_id(result, classes), table, frame)


# A new kind of export needs its writer above, and a line here.
_KINDS: dict[str, tuple[Callable[[PathLike, _Content], None], Export]] = {
    "mask": (
        _write_mask,
        Export("Mask (TIFF)", "_mask.tif", "1 in every object and 0 elsewhere, with the image's pixel size."),
    ),
    "objects": (
        _write_objects,
        Export("Objects (TIFF)", "_objects.tif", "Each object's id in its pixels, with the image's pixel size."),
    ),
    "classes": (
        _write_classes,
        Export("Classes (TIFF)", "_classes.tif", "Each pixel's class number as painted, with 1 for the background."),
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
    "seg": (
        partial(_write_dicom, write_seg),
        Export("DICOM SEG (names the patient)", "_seg.dcm", f"A segment for each lesion. {NAMES_PATIENT}"),
    ),
    "rtstruct": (
        partial(_write_dicom, write_rtstruct),
        Export("DICOM RTSTRUCT (names the patient)", "_rtstruct.dcm", f"An ROI for each lesion. {NAMES_PATIENT}"),
    ),
}


EXPORTS = {kind: description for kind, (_, description) in _KINDS.items()}
"""Each kind that `export` takes, in the order of the dock's menu."""
