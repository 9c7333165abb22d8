"""DICOM RT Structure Set (RTSTRUCT) files."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._files import PathLike
from ...errors import InputError
from ...geometry import Geometry
from ...image import Array
from ...labels import PaintClass
from ...objects._outlines import trace_sections
from ..records import PRODUCT
from . import medical_module
from .contours import enclosed, keyhole
from .derived import decimal, item, lesions_of, new_series, save, source_of
from .structures import Contents, Drawing, Structure, flat_indices, indices_of

_SERIES_NUMBER = 301
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # by custom, as a study has no class of its own any more
_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_SAME_PLANE = 0.1  # of a slice
_FARTHEST = 2**15  # voxels from the scan's first


def write_rtstruct(path: PathLike, objects: Array, grid: Geometry, classes: Mapping[int, PaintClass]) -> None:
    """Save numbered objects, which are in the standard order, as one ROI for each id of `classes`."""
    uids = medical_module("pydicom.uid")
    lesions = lesions_of(classes)
    with source_of(grid) as source:
        first = source.slices[0]
        contours: dict[int, list[Any]] = {}
        for section in trace_sections(grid.to_stored(objects)):
            rings = (keyhole(outer, holes) for outer, *holes in section.pieces)
            contours.setdefault(section.id, []).extend(_contour(ring, source.slices[section.z]) for ring in rings)
        instance = medical_module("highdicom").SOPClass(
            study_instance_uid=first.StudyInstanceUID,
            sop_class_uid=uids.RTStructureSetStorage,
            modality="RTSTRUCT",
            transfer_syntax_uid=uids.ImplicitVRLittleEndian,  # the explicit one limits a contour to 64 kB
            **new_series(_SERIES_NUMBER),
        )
        instance.OperatorsName = instance.PositionReferenceIndicator = None
        instance.FrameOfReferenceUID = first.FrameOfReferenceUID
        instance.StructureSetLabel = "Lesions"
        instance.StructureSetDate = instance.InstanceCreationDate
        instance.StructureSetTime = instance.InstanceCreationTime
        instance.ApprovalStatus = "UNAPPROVED"
        instance.ReferencedFrameOfReferenceSequence = [_frame_reference(source.slices)]
        instance.StructureSetROISequence = [
            item(
                ROINumber=lesion.id,
                ROIName=lesion.name,
                ReferencedFrameOfReferenceUID=first.FrameOfReferenceUID,
                ROIGenerationAlgorithm="SEMIAUTOMATIC",
            )
            for lesion in lesions
        ]
        instance.ROIContourSequence = [
            item(ReferencedROINumber=lesion.id, ROIDisplayColor=list(lesion.colour)) for lesion in lesions
        ]
        for own in instance.ROIContourSequence:
            if own.ReferencedROINumber in contours:
                own.ContourSequence = contours[own.ReferencedROINumber]
        instance.RTROIObservationsSequence = [
            item(ObservationNumber=own.id, ReferencedROINumber=own.id, RTROIInterpretedType=None, ROIInterpreter=None)
            for own in lesions
        ]
        save(path, instance, source)


def rtstruct_contents(dataset: Any) -> Contents:
    """Points and open lines enclose nothing, so ROIs with no other contour are left out."""
    contours: dict[int, list[Any]] = {}
    for roi in dataset.ROIContourSequence:
        closed = [own for own in roi.get("ContourSequence", ()) if own.ContourGeometricType in _CLOSED]
        contours.setdefault(int(roi.ReferencedROINumber), []).extend(closed)
    rois = {int(roi.ROINumber): roi for roi in dataset.StructureSetROISequence}
    spare = max(rois, default=0) + 1  # an ROI may have the number 0
    structures = [
        Structure(number, number if number > 0 else spare - number, roi.get("ROIName", ""))
        for number, roi in rois.items()
        if contours.get(number)
    ]
    series = {
        own.get("SeriesInstanceUID")
        for frame in dataset.get("ReferencedFrameOfReferenceSequence", ())
        for study in frame.get("RTReferencedStudySequence", ())
        for own in study.get("RTReferencedSeriesSequence", ())
    }
    frames = {number: roi.get("ReferencedFrameOfReferenceUID") for number, roi in rois.items()}
    return Contents(structures, frames, series, partial(_draw, dataset, contours, bool(series)))


def _image_reference(header: Any) -> Any:
    return item(ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID)


def _frame_reference(slices: Sequence[Any]) -> Any:
    first = slices[0]
    series = item(SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=list(map(_image_reference, slices)))
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=first.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    return item(FrameOfReferenceUID=first.FrameOfReferenceUID, RTReferencedStudySequence=[study])


def _contour(ring: Array, header: Any) -> Any:
    """`ring` is measured from the outer corner of the slice's first pixel."""
    steps = np.array(header.ImageOrientationPatient, float).reshape(2, 3).T * np.array(header.PixelSpacing, float)[::-1]
    points = np.array(header.ImagePositionPatient, float) + (ring - 0.5) @ steps.T
    return item(
        ContourImageSequence=[_image_reference(header)],
        ContourGeometricType="CLOSED_PLANAR",
        NumberOfContourPoints=len(points),
        ContourData=list(map(decimal, points.ravel().tolist())),
    )


def _draw(
    dataset: Any,
    contours: Mapping[int, Sequence[Any]],
    names_series: bool,
    numbers: Collection[int],
    geometry: Geometry,
    referenced: Geometry | None,
) -> Drawing:
    points = {n: [np.array(own.ContourData, float).reshape(-1, 3) for own in contours[n]] for n in numbers}
    rings = [ring for own in points.values() for ring in own]
    path = dataset.filename
    traced = referenced if dataset.get("Manufacturer") == PRODUCT else None  # ours stand for that grid's whole voxels
    grids = [grid for grid in (traced, geometry, geometry.fused) if grid and _flat_axis(rings, grid) is not None]
    if not grids:
        raise InputError(f"The contours in {path} cut through the slices of its image; draw them on the CT or the PET.")
    grid = grids[0]
    axis = _flat_axis(rings, grid) or 0
    indices = {number: [indices_of(ring, grid) for ring in own] for number, own in points.items()}
    if not all(np.abs(ring).max() < _FARTHEST for own in indices.values() for ring in own):
        raise InputError(f"The contours in {path} lie far outside its image; give the labels of this scan.")
    planes = {number: _by_plane(own, axis) for number, own in indices.items()}
    if referenced and _flat_axis(rings, referenced) == 2:
        slabs = [referenced.spacing[2]]
    else:  # the slices of another series may coincide with every second one of this
        slabs = [] if names_series and geometry.files else [step for own in grids if (step := _slab(rings, own))]
    gaps = np.concatenate([np.diff(list(own)) for own in planes.values()])
    thickness = slabs[0] / grid.spacing[axis] if slabs else min(gaps, default=1)
    subject = f"An ROI of {path}"
    return Drawing(grid, {n: flat_indices(_filled(own, axis, thickness), grid, subject) for n, own in planes.items()})


def _flat_axis(rings: Sequence[Array], grid: Geometry) -> int | None:
    """The stored axis, of x, y and z, along which no ring extends."""
    extents = np.max([np.ptp(indices_of(ring, grid), axis=0) for ring in rings], axis=0)
    return next((axis for axis in (2, 1, 0) if extents[axis] <= _SAME_PLANE), None)


def _slab(rings: Sequence[Array], grid: Geometry) -> float | None:
    """The distance between the grid's slices in mm, if every ring lies on one."""
    axis = _flat_axis(rings, grid) or 0
    depths = indices_of(np.array([ring[0] for ring in rings]), grid)[:, axis]
    return grid.spacing[axis] if np.abs(depths - np.rint(depths)).max() <= _SAME_PLANE else None


def _by_plane(rings: Sequence[Array], axis: int) -> dict[float, list[Array]]:
    """The rings of each depth, in order, with their other two coordinates."""
    planes: dict[float, list[Array]] = {}
    depth = -np.inf
    for ring in sorted(rings, key=lambda ring: ring[0, axis]):
        depth = ring[0, axis] if ring[0, axis] - depth > _SAME_PLANE else depth
        planes.setdefault(depth, []).append(np.delete(ring, axis, axis=1))
    return planes


def _filled(planes: Mapping[float, Sequence[Array]], axis: int, thickness: float) -> list[Array]:
    """Rows of (x, y, z). A plane stands for a slab, which meets its neighbour even if they are a little apart."""
    depths = np.array(list(planes))
    lows, highs = depths - thickness / 2, depths + thickness / 2
    meet = np.diff(depths) < 1.5 * thickness
    lows[1:][meet] = highs[:-1][meet] = ((depths[1:] + depths[:-1]) / 2)[meet]
    bounds = np.ceil(np.round([lows, highs], 3)).astype(int).T
    return [
        np.insert(inside, axis, index, axis=1)
        for inside, (start, stop) in zip(map(enclosed, planes.values()), bounds, strict=True)
        for index in range(start, stop)
    ]
