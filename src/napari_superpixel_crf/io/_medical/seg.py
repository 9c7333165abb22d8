"""DICOM Segmentation (SEG) files."""

import logging
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from ..._files import PathLike
from ...errors import InputError
from ...geometry import Geometry
from ...image import Array
from ...labels import PaintClass
from ..records import PRODUCT
from . import medical_module
from .derived import NO_LESION, Lesion, lesions_of, new_series, save, source_of
from .structures import Contents, Drawing, Structure, flat_indices, indices_of

_SERIES_NUMBER = 300
_SAME_PLACE = 0.1  # of a voxel
_SAME_SLICE = 0.4  # frames follow the slices that they refer to, which may be a little uneven


def write_seg(path: PathLike, objects: Array, grid: Geometry, classes: Mapping[int, PaintClass]) -> None:
    """Save numbered objects, which are in the standard order, as one binary segment for each id of `classes`."""
    if grid.size[0] * grid.size[1] < 8:  # highdicom would pack such frames wrongly
        raise InputError("The scan's slices have fewer than 8 pixels, too few for a SEG; save RTSTRUCT or NIfTI.")
    highdicom = medical_module("highdicom")
    logging.getLogger("highdicom.base").setLevel(logging.WARNING)  # it logs the source's UID
    lesions = lesions_of(classes)
    numbers = np.zeros(lesions[-1].id + 1, np.min_scalar_type(len(lesions)))  # segments count from 1 with no gap
    numbers[[lesion.id for lesion in lesions]] = range(1, len(lesions) + 1)
    with source_of(grid) as source:
        count = len(source.slices) if objects.any() else 1  # or every empty slice would be stored
        segmentation = highdicom.seg.Segmentation(
            source.slices[:count],
            numbers[grid.to_stored(objects)[:count]],
            "BINARY",
            [_description(number, lesion) for number, lesion in enumerate(lesions, 1)],
            content_label="LESIONS",
            **new_series(_SERIES_NUMBER),
        )
        save(path, segmentation, source)


def seg_contents(dataset: Any) -> Contents:
    """Our own files keep each lesion's id as its segment's tracking ID."""
    is_own = dataset.get("Manufacturer") == PRODUCT
    background = dataset.get("PixelPaddingValue", 0) if dataset.SegmentationType == "LABELMAP" else None
    structures = []
    for segment in dataset.SegmentSequence:
        number, name, tracked = segment.SegmentNumber, segment.get("SegmentLabel", ""), segment.get("TrackingID", "")
        if number != background and not (is_own and name == NO_LESION):
            structures.append(Structure(number, int(tracked) if is_own and tracked.isdecimal() else number, name))
    series = {own.get("SeriesInstanceUID") for own in dataset.get("ReferencedSeriesSequence", ())}
    frames = {structure.number: dataset.get("FrameOfReferenceUID") for structure in structures}
    return Contents(structures, frames, series, partial(_draw, dataset))


def _description(number: int, lesion: Lesion) -> Any:
    highdicom = medical_module("highdicom")
    code = highdicom.sr.CodedConcept
    return highdicom.seg.SegmentDescription(
        number,
        lesion.name,
        code("49755003", "SCT", "Morphologically abnormal structure"),
        code("52988006", "SCT", "Lesion"),
        "SEMIAUTOMATIC",
        highdicom.AlgorithmIdentificationSequence(
            PRODUCT, code("123110", "DCM", "Artificial Intelligence"), version(PRODUCT)
        ),
        tracking_uid=highdicom.UID(),
        tracking_id=str(lesion.id),
        display_color=highdicom.color.CIELabColor.from_rgb(*lesion.colour),
    )


def _draw(dataset: Any, numbers: Collection[int], geometry: Geometry, referenced: Geometry | None) -> Drawing:
    frames = dataset.PerFrameFunctionalGroupsSequence
    corners = np.array([_corners(dataset, frame) for frame in frames])
    choices = (referenced, _SAME_SLICE), (geometry, _SAME_PLACE), (geometry.fused, _SAME_PLACE)
    grids = (grid for grid, tolerance in choices if grid and _lies_on(grid, corners, dataset, tolerance))
    if (grid := next(grids, None)) is None:
        raise InputError(
            f"{dataset.filename} does not lie on the voxels of its image; save it on the CT's or the PET's grid."
        )
    parts: dict[int, list[Array]] = {number: [] for number in numbers}
    for frame, (first, *next_ones, _), pixels in zip(frames, corners, _pixels(dataset), strict=True):
        start, *ends = np.rint(indices_of(np.array([first, *next_ones]), grid)).astype(np.int32)
        for number, mask in _masks(dataset, frame, pixels, numbers):
            parts[number].append(start + np.argwhere(mask).astype(np.int32) @ (ends - start))
    subject = f"A segment of {dataset.filename}"
    return Drawing(grid, {number: flat_indices(own, grid, subject) for number, own in parts.items()})


def _group(dataset: Any, frame: Any, keyword: str) -> Any:
    """A functional group, which is the frame's own or shared by all."""
    return (frame.get(keyword) or dataset.SharedFunctionalGroupsSequence[0].get(keyword))[0]


def _corners(dataset: Any, frame: Any) -> Array:
    """The positions of a frame's first pixel, the next ones down and across, and its last."""
    first = np.array(_group(dataset, frame, "PlanePositionSequence").ImagePositionPatient, float)
    cosines = np.array(_group(dataset, frame, "PlaneOrientationSequence").ImageOrientationPatient, float)
    spacing = np.array(_group(dataset, frame, "PixelMeasuresSequence").PixelSpacing, float)
    steps = cosines.reshape(2, 3)[::-1] * spacing[:, np.newaxis]
    return np.asarray(first + [(0, 0), (1, 0), (0, 1), (dataset.Rows - 1, dataset.Columns - 1)] @ steps)


def _lies_on(grid: Geometry, corners: Array, dataset: Any, tolerance: float) -> bool:
    """Whether every pixel is one voxel of the grid, or of its continuation."""
    indices = indices_of(corners.reshape(-1, 3), grid).reshape(corners.shape)
    whole = np.rint(indices)
    steps = whole[:, 1:3] - whole[:, :1]
    last = whole[:, 0] + (dataset.Rows - 1, dataset.Columns - 1) @ steps
    across = float(np.abs(np.cross(*steps[0])) @ grid.spacing)
    measures = _group(dataset, dataset.PerFrameFunctionalGroupsSequence[0], "PixelMeasuresSequence")
    apart = abs(float(measures.get("SpacingBetweenSlices") or across))
    return bool(
        np.abs(indices - whole).max() <= tolerance
        and (np.abs(steps).sum(axis=-1) == 1).all()
        and (last == whole[:, 3]).all()
        and round(apart / across) <= 1  # thicker slices would leave stripes
    )


def _pixels(dataset: Any) -> Iterator[Array]:
    """One frame at a time, since a segment for each of many organs would not fit in memory."""
    if dataset.BitsAllocated != 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        yield from medical_module("pydicom.pixels").iter_pixels(dataset)
        return
    # pydicom misplaces frames of bits that do not start on a byte.
    packed, size = np.frombuffer(dataset.PixelData, np.uint8), dataset.Rows * dataset.Columns
    for start in range(0, int(dataset.get("NumberOfFrames", 1)) * size, size):
        bits = np.unpackbits(packed[start // 8 : (start + size + 7) // 8], bitorder="little")
        yield bits[start % 8 :][:size].reshape(dataset.Rows, dataset.Columns)


def _masks(dataset: Any, frame: Any, pixels: Array, numbers: Collection[int]) -> Iterator[tuple[int, Array]]:
    """The wanted segments in a frame. A fractional one counts from a half."""
    if dataset.SegmentationType == "LABELMAP":
        yield from ((number, pixels == number) for number in np.unique(pixels).tolist() if number in numbers)
    elif (number := _group(dataset, frame, "SegmentIdentificationSequence").ReferencedSegmentNumber) in numbers:
        yield number, pixels >= (dataset.MaximumFractionalValue if dataset.SegmentationType == "FRACTIONAL" else 1) / 2
