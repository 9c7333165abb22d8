"""Other programs' DICOM SEG and RTSTRUCT files, and a brute-force reading of ours that shares no code with it."""

import numpy as np
import pydicom
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage, SegmentationStorage, generate_uid
from skimage.measure import points_in_poly

from napari_superpixel_crf.crf.result import Result
from napari_superpixel_crf.crf.settings import PRESETS


def result_of(objects):
    """Odd ids are of class 2, and even ones of class 3."""
    classes = np.where(objects > 0, 3 - objects % 2, 1).astype(np.uint8)
    return Result(objects, PRESETS["auto"], None, lambda: classes, lambda: np.where(objects > 0, 0.75, 0.25))


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def save(path, dataset, signature=True):
    dataset.SOPInstanceUID = generate_uid()
    dataset.file_meta = FileMetaDataset()
    if signature:
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, implicit_vr=True, enforce_file_format=signature)
    return path


def write_rtstruct(path, rois, study="1.2.3", frame="1.2.4", series=None, signature=True):
    """`rois` are the rings of (x, y, z) under each name, numbered from 1. A ring of one position is a point."""
    dataset = item(SOPClassUID=RTStructureSetStorage, Modality="RTSTRUCT", StudyInstanceUID=study)
    dataset.StructureSetROISequence = [
        item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame) for number, name in enumerate(rois, 1)
    ]
    dataset.ROIContourSequence = [
        item(ReferencedROINumber=number, ContourSequence=list(map(_contour, rings)))
        for number, rings in enumerate(rois.values(), 1)
    ]
    if series:
        studies = [item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=series)])]
        dataset.ReferencedFrameOfReferenceSequence = [item(RTReferencedStudySequence=studies)]
    return save(path, dataset, signature)


def _contour(ring):
    kind = "CLOSED_PLANAR" if len(ring) > 1 else "POINT"
    return item(ContourGeometricType=kind, ContourData=np.ravel(ring).astype(float).round(4).tolist())


def square(x, y, zs):
    """Rings between two x and two y, at each z."""
    return [[(x[0], y[0], z), (x[1], y[0], z), (x[1], y[1], z), (x[0], y[1], z)] for z in zs]


def write_seg(path, names, frames, kind="BINARY", spacing=(2, 1), axes=(1, 0, 0, 0, 1, 0), apart=None, **tags):
    """`frames` are (segment number, position, pixels), and `names` a dict by segment number."""
    pixels = np.array([own for _, _, own in frames], np.uint8)
    dataset = item(SOPClassUID=SegmentationStorage, Modality="SEG", SegmentationType=kind, MaximumFractionalValue=200)
    dataset.update({"StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4", **tags})
    dataset.NumberOfFrames, dataset.Rows, dataset.Columns = pixels.shape
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation, dataset.PixelRepresentation = 1, "MONOCHROME2", 0
    dataset.BitsAllocated = dataset.BitsStored = 1 if kind == "BINARY" else 8
    dataset.PixelData = (np.packbits(pixels, bitorder="little") if kind == "BINARY" else pixels).tobytes()
    dataset.SegmentSequence = [item(SegmentNumber=number, SegmentLabel=name) for number, name in names.items()]
    dataset.SharedFunctionalGroupsSequence = [
        item(
            PixelMeasuresSequence=[item(PixelSpacing=list(spacing), SpacingBetweenSlices=apart)],
            PlaneOrientationSequence=[item(ImageOrientationPatient=list(axes))],
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=list(position))],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
        )
        for number, position, _ in frames
    ]
    return save(path, dataset)


def decode(path, slices):
    """The ids in each of the source's files, found by the file's references and checked against its positions."""
    dataset = pydicom.dcmread(path)
    headers = {header.SOPInstanceUID: header for header in map(pydicom.dcmread, slices)}
    planes = {uid: np.zeros((header.Rows, header.Columns), int) for uid, header in headers.items()}
    for number, uid, mask in (_segments if dataset.Modality == "SEG" else _rois)(dataset, headers):
        planes[uid] += number * mask
    return np.array(list(planes.values()))


def _segments(dataset, headers):
    ids = {own.SegmentNumber: int(own.TrackingID) for own in dataset.SegmentSequence}
    shared = dataset.SharedFunctionalGroupsSequence[0]
    bits = np.unpackbits(np.frombuffer(dataset.PixelData, np.uint8), bitorder="little").astype(int)
    masks = np.resize(bits, (dataset.NumberOfFrames, dataset.Rows, dataset.Columns))
    for frame, mask in zip(dataset.PerFrameFunctionalGroupsSequence, masks, strict=True):
        uid = frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID
        source = headers[uid]
        assert np.allclose(frame.PlanePositionSequence[0].ImagePositionPatient, source.ImagePositionPatient)
        assert np.allclose(shared.PlaneOrientationSequence[0].ImageOrientationPatient, source.ImageOrientationPatient)
        assert shared.PixelMeasuresSequence[0].PixelSpacing == source.PixelSpacing
        owner = frame if "SegmentIdentificationSequence" in frame else shared
        yield ids[owner.SegmentIdentificationSequence[0].ReferencedSegmentNumber], uid, mask


def _rois(dataset, headers):
    """Contours are added up, so a hole must be a keyhole."""
    for roi in dataset.ROIContourSequence:
        for contour in roi.get("ContourSequence", ()):
            source = headers[contour.ContourImageSequence[0].ReferencedSOPInstanceUID]
            across, down = np.reshape(source.ImageOrientationPatient, (2, 3))
            offsets = np.reshape(contour.ContourData, (contour.NumberOfContourPoints, 3)) - source.ImagePositionPatient
            assert np.abs(offsets @ np.cross(across, down)).max() < 1e-3
            ring = np.column_stack([offsets @ down, offsets @ across]) / source.PixelSpacing
            shape = source.Rows, source.Columns
            inside = points_in_poly(np.indices(shape).reshape(2, -1).T, ring).reshape(shape)
            yield int(roi.ReferencedROINumber), source.SOPInstanceUID, inside
