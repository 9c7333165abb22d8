"""What a tissue map gives: the area and the outlines of each class, and its files."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._files import PathLike
from ..errors import InputError
from ..image import Array, Image
from ..labels import MAX_CLASS, PaintClass, classes_by_value
from ..objects._outlines import Section, trace_sections
from ..objects._simplify import simplified
from ..objects.measure import Columns
from ..spcm.tissue import TissueMap
from ._rois import feature, write_features
from ._tables import write_table
from .exports import Export
from .lazy import LazyImage, fits_in_memory
from .masks import write_labels, write_probability
from .records import Record, software

SLIDE_RESOLUTION = 2.0
"""The µm per pixel at which a slide is mapped unless the user chooses: 5× magnification."""
OUTLINED_PIXELS = 2**24
"""A larger plane is outlined from every nth row and column."""
_TOLERANCE = 1.0  # outlined pixels
_COUNTED_AT_ONCE = 2**18  # `bincount` makes a 64-bit copy

TISSUE_EXPORTS = {
    "labels": Export("Tissue map (TIFF)", "_tissue.tif", "Each pixel's class number, or 0, with the pixel size."),
    "confidence": Export("Confidence (TIFF)", "_confidence.tif", "How sure each pixel's class is, from 0 to 1."),
    "geojson": Export("Regions for QuPath (GeoJSON)", "_tissue.geojson", "Annotations with their class and colour."),
    "table": Export("Areas (CSV)", "_areas.csv", "The area of each class, and its share of the classified tissue."),
}
"""Each kind that `export_tissue` takes, in the order of a menu."""


def usual_resolution(lazy: LazyImage) -> float | None:
    """Choose the resolution to train at, if the user does not.

    Parameters
    ----------
    lazy
        The first training image.

    Returns
    -------
    float or None
        Its own µm per pixel, but at least `SLIDE_RESOLUTION` if it is too large to read whole. None with no pixel size.
    """
    if not (microns := lazy.header.pixel_microns):
        return None
    return max(microns, 0 if fits_in_memory(lazy) else SLIDE_RESOLUTION)


def area_table(labels: Array, image: Image, legend: Sequence[PaintClass] = ()) -> Columns:
    """Measure each class of a tissue map. What has no class counts in no area.

    Parameters
    ----------
    labels
        Class numbers in the image's spatial shape, with 0 for no class.
    image
        The image that was mapped. Only its shape and pixel size count.
    legend
        The classes to list, such as `TextureClassifier.legend`. Any other in the map is listed by its number.

    Returns
    -------
    Columns
        A row for each class: ``class``, ``name``, ``area_mm2`` (``volume_mm3`` in 3D; NaN with no pixel size),
        ``pixels``, and ``share`` of the classified pixels (NaN if there are none).

    Raises
    ------
    InputError
        If the labels have another shape than the image, or are not class numbers.
    """
    _check_shape(labels, image)
    return areas_of_counts(class_counts(labels), image, legend)


def class_counts(labels: Array) -> Array:
    """Count the pixels of each class.

    Parameters
    ----------
    labels
        Class numbers from 0 to 32.

    Returns
    -------
    ndarray
        33 counts, indexed by class number.

    Raises
    ------
    InputError
        If the labels are not such numbers.
    """
    flat = _checked(labels).ravel()
    counts = np.zeros(MAX_CLASS + 1, np.int64)
    for start in range(0, len(flat), _COUNTED_AT_ONCE):
        piece = flat[start : start + _COUNTED_AT_ONCE]
        ends = np.append(np.flatnonzero(piece[1:] != piece[:-1]), len(piece) - 1)  # by runs, as a map has long ones
        counts += np.bincount(piece[ends], np.diff(ends, prepend=-1), len(counts)).astype(np.int64)
    return counts


def areas_of_counts(counts: Array, image: Image, legend: Sequence[PaintClass] = ()) -> Columns:
    """Make the `area_table` of a map that was counted in parts.

    Parameters
    ----------
    counts
        The sum of the parts' `class_counts`.
    image
        Gives the size of the counted pixels.
    legend
        The classes to list.

    Returns
    -------
    Columns
        As `area_table` gives them.
    """
    known = classes_by_value((np.flatnonzero(counts[1:]) + 1).tolist(), legend)
    values = np.array(sorted(known), int)
    pixels = counts[values]
    return {
        "class": values,
        "name": np.array([known[value].name for value in values.tolist()], str),
        "area_mm2" if image.ndim == 2 else "volume_mm3": pixels * math.prod(image.spacing_mm or [math.nan]),
        "pixels": pixels,
        "share": pixels / (pixels.sum() or math.nan),
    }


@dataclass(frozen=True)
class ClassOutline:
    """One connected piece of a class, in one slice.

    Attributes
    ----------
    kind
        Its class.
    rings
        The outer ring and then each hole, as (n, 2) corners in (y, x) with pixel centres at whole numbers.
    z
        Its slice, or None in a 2D map.
    """

    kind: PaintClass
    rings: list[Array]
    z: int | None = None

    @property
    def polygon(self) -> Array:
        """The corners of one napari polygon, which has holes where a path goes there and back. In 3D, (z, y, x)."""
        outer, *holes = self.rings
        there_and_back = [part for hole in holes for part in (hole, hole[:1], outer[:1])]
        path = np.concatenate([outer, outer[:1], *there_and_back]) if holes else outer
        return path if self.z is None else np.insert(path, 0, self.z, axis=1)


def outline_step(shape: Sequence[int]) -> int:
    """Tell how coarsely a map is outlined.

    Parameters
    ----------
    shape
        That of the map.

    Returns
    -------
    int
        The n of every nth row and column that `class_outlines` takes.
    """
    return math.ceil(math.sqrt(math.prod(shape[-2:]) / OUTLINED_PIXELS))


def class_outlines(
    labels: Array,
    legend: Sequence[PaintClass] = (),
    shape: Sequence[int] | None = None,
    downsample: Sequence[float] | Array | None = None,
) -> list[ClassOutline]:
    """Outline the classes of a map as simple polygons with holes, to within one of the map's pixels.

    A plane of over 16 megapixels is outlined from every nth row and column.

    Parameters
    ----------
    labels
        Class numbers of shape (y, x) or (z, y, x), with 0 for no class.
    legend
        The name and colour of each class number.
    shape
        That of the image at full resolution, in whose pixels the outlines are given. By default the map's own.
    downsample
        The image's pixels in one of the map's, as (y, x). By default the map covers the image exactly.

    Returns
    -------
    list of ClassOutline
        In order of class number.

    Raises
    ------
    InputError
        If the labels are not class numbers.
    """
    sides = np.array((shape or labels.shape)[-2:])
    step = outline_step(labels.shape)
    scale = step * (sides / labels.shape[-2:] if downsample is None else np.array(downsample))
    middle = [min(step // 2, length - 1) for length in labels.shape[-2:]]
    sections = trace_sections(_checked(labels[..., middle[0] :: step, middle[1] :: step]))
    known = classes_by_value({section.id for section in sections}, legend)
    outlines = []
    for value, z, pieces in sections:
        rings = iter(simplified([ring for piece in pieces for ring in piece], _TOLERANCE))
        for piece in pieces:
            own = [np.minimum(next(rings)[:, ::-1] * scale, sides) - 0.5 for _ in piece]
            outlines.append(ClassOutline(known[value], own, z if labels.ndim == 3 else None))
    return outlines


def write_outlines(path: PathLike, outlines: Sequence[ClassOutline]) -> None:
    """Save outlines atomically, as GeoJSON with one QuPath annotation for each.

    Parameters
    ----------
    path
        The file to write.
    outlines
        From `class_outlines`.

    Raises
    ------
    InputError
        If the file cannot be written.
    """

    def annotation(outline: ClassOutline) -> dict[str, Any]:
        rings = [(ring[:, ::-1] + 0.5).round(2) for ring in outline.rings]
        return feature(Section(outline.kind.value, outline.z or 0, [rings]), outline.kind, {"objectType": "annotation"})

    write_features(path, list(map(annotation, outlines)), software=software())


def legend_record(legend: Sequence[PaintClass]) -> Record:
    """Make what a map's file records, so that its classes can be found by name.

    Parameters
    ----------
    legend
        The classes.

    Returns
    -------
    dict
        ``classes``: the ``value``, ``name`` and ``colour`` of each.
    """
    return {"classes": [{"value": kind.value, "name": kind.name, "colour": kind.colour} for kind in legend]}


def export_tissue(
    kind: str, path: PathLike, image: Image, tissue: TissueMap, legend: Sequence[PaintClass] = ()
) -> None:
    """Write a tissue map to a file, atomically.

    Parameters
    ----------
    kind
        A key of `TISSUE_EXPORTS`: ``"labels"``, ``"confidence"``, ``"geojson"`` or ``"table"``.
    path
        The file to write. For arrays, its extension chooses TIFF, NIfTI or NRRD.
    image
        The image that was mapped, which gives the pixel size.
    tissue
        Its map.
    legend
        The name and colour of each class number.

    Raises
    ------
    InputError
        If the kind is unknown, the map has another shape than the image, or the file cannot be written.
    """
    _check_shape(tissue.labels, image)
    place = image.spacing, image.spacing_unit, image.geometry
    match kind:
        case "labels":
            write_labels(path, tissue.labels, *place, legend_record(legend))
        case "confidence":
            write_probability(path, tissue.confidence, *place)
        case "geojson":
            write_outlines(path, class_outlines(tissue.labels, legend))
        case "table":
            write_table(path, area_table(tissue.labels, image, legend))
        case _:
            raise InputError(f"There is no export called {kind!r}; choose one of {', '.join(TISSUE_EXPORTS)}.")


def _check_shape(labels: Array, image: Image) -> None:
    if labels.shape != image.shape:
        raise InputError(f"The map has shape {labels.shape} but the image {image.shape}; use its image.")


def _checked(labels: Array) -> Array:
    if labels.dtype.kind not in "bui" or labels.min(initial=0) < 0 or labels.max(initial=0) > MAX_CLASS:
        raise InputError(f"A tissue map holds whole numbers from 0 to {MAX_CLASS}; give a map of classes.")
    return labels.astype(np.uint8, copy=False)
