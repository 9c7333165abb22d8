import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from drawn import decode, result_of
from scans import BIRTH_DATE, NAME, write_file, write_series

from napari_superpixel_crf import Image, InputError, read_image
from napari_superpixel_crf.io.exports import DICOM_KINDS, export, grid_notices
from napari_superpixel_crf.io.masks import read_labels
from napari_superpixel_crf.labels import DEFAULT_CLASSES, PaintClass
from napari_superpixel_crf.lesions.table import lesion_table

each_kind = pytest.mark.parametrize("kind", DICOM_KINDS)
AXES = {
    "supine": (1, 0, 0, 0, 1, 0),
    "prone": (-1, 0, 0, 0, -1, 0),
    "feet first": (-1, 0, 0, 0, 1, 0),
    "on the side": (0, 1, 0, -1, 0, 0),
    "coronal": (1, 0, 0, 0, 0, -1),
    "sagittal": (0, 1, 0, 0, 0, -1),
    "oblique": (0.8, 0.6, 0, -0.576, 0.768, 0.28),
}


def tangle(shape=(3, 11, 13)):
    """Ids with gaps, and with holes, islands in holes, single voxels and voxels that meet at corners."""
    ids = np.random.default_rng(0).choice([0, 1, 2, 7], shape, p=[0.12, 0.76, 0.06, 0.06])
    ids[0, :7, :7], ids[0, 1:6, 1:6], ids[0, 2:5, 2:5], ids[0, 3, 3] = 4, 0, 4, 0
    ids[-1, -1, -1] = 300
    return ids


def scan_of_ids(folder, ids, **tags):
    """A series whose values are the ids, so that reading it puts them in the image's order."""
    slices = write_series(folder, ids, origin=(-201.3, 17.77, -1403.5), **{"FrameOfReferenceUID": "1.2.4"} | tags)
    image = read_image(folder)
    return slices, image, image.data[..., 0].astype(np.int32)


@each_kind
@pytest.mark.parametrize("axes", AXES.values(), ids=AXES)
def test_every_orientation_reads_back_unchanged(tmp_path, kind, axes):
    slices, image, objects = scan_of_ids(tmp_path / "ct", tangle(), axes=axes, spacing=(3.27, 0.976562, 1.3))
    export(kind, tmp_path / "a.dcm", image, result_of(objects))
    np.testing.assert_array_equal(decode(tmp_path / "a.dcm", slices), tangle())
    np.testing.assert_array_equal(read_labels(tmp_path / "a.dcm", image.geometry), objects)


@each_kind
@pytest.mark.parametrize("ids", [tangle()[:1], tangle() * 0, np.arange(270).reshape(1, 15, 18)], ids=["1", "0", "269"])
def test_one_slice_no_lesion_and_many_read_back(tmp_path, kind, ids):
    slices, image, objects = scan_of_ids(tmp_path / "ct", ids)
    export(kind, tmp_path / "a.dcm", image, result_of(objects))
    np.testing.assert_array_equal(decode(tmp_path / "a.dcm", slices), ids)
    np.testing.assert_array_equal(read_labels(tmp_path / "a.dcm", image.geometry), objects)


@each_kind
def test_slightly_uneven_slices_read_back(tmp_path, kind):
    depths = np.cumsum([0, 3.2, 3.2, 3.2, 3, 3, 3, 3]).round(1).tolist()
    _, image, objects = scan_of_ids(
        tmp_path / "ct", tangle((8, 8, 8)), ImagePositionPatient=lambda z: [0, 0, depths[z]]
    )
    export(kind, tmp_path / "a.dcm", image, result_of(objects))
    np.testing.assert_array_equal(read_labels(tmp_path / "a.dcm", image.geometry), objects)


def test_the_files_name_their_source_and_each_lesion(tmp_path):
    owner = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Jörg", "AccessionNumber": "A7"}
    slices, image, objects = scan_of_ids(tmp_path / "ct", np.array([[[0, 5, 0, 0], [8, 0, 0, 0]]] * 2), **owner)
    classes = (*DEFAULT_CLASSES[:2], PaintClass(3, "a\\b\n" + "淋巴" * 30, "#ff0000", is_object=True))
    for kind in DICOM_KINDS:
        export(kind, tmp_path / kind, image, result_of(objects), classes)
    seg, rt = (pydicom.dcmread(tmp_path / kind) for kind in DICOM_KINDS)
    sources = list(map(pydicom.dcmread, slices))
    for own in (seg, rt):
        assert (own.PatientName, own.PatientBirthDate, own.AccessionNumber) == ("Müller^Jörg", BIRTH_DATE, "A7")
        assert (own.PatientID, own.StudyInstanceUID, own.FrameOfReferenceUID) == ("1", "1.2.3", "1.2.4")
    of_seg = seg.ReferencedSeriesSequence[0]
    of_rt = rt.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0].RTReferencedSeriesSequence[0]
    assert of_seg.SeriesInstanceUID == of_rt.SeriesInstanceUID == sources[0].SeriesInstanceUID
    assert len({seg.SeriesInstanceUID, rt.SeriesInstanceUID, of_seg.SeriesInstanceUID}) == 3
    for references in (of_seg.ReferencedInstanceSequence, of_rt.ContourImageSequence):
        assert {own.ReferencedSOPInstanceUID for own in references} == {own.SOPInstanceUID for own in sources}
    names = ["Object 5", "a b " + "淋巴" * 9 + "淋 8"]
    assert [own.SegmentLabel for own in seg.SegmentSequence] == [own.ROIName for own in rt.StructureSetROISequence]
    assert [own.SegmentLabel for own in seg.SegmentSequence] == names
    assert rt.ROIContourSequence[1].ROIDisplayColor == [255, 0, 0]
    lab = np.divide(seg.SegmentSequence[1].RecommendedDisplayCIELabValue, (655.35, 257, 257)) - (0, 128, 128)
    np.testing.assert_allclose(lab, (53.2, 80.1, 67.2), atol=3)


@each_kind
@pytest.mark.parametrize("blank", [True, False])
def test_anonymised_sources_are_taken_as_they_are(tmp_path, kind, blank):
    slices = write_series(tmp_path / "ct", tangle(), PatientSex="UNKNOWN", FrameOfReferenceUID="")
    for path in slices:
        header = pydicom.dcmread(path)
        with pydicom.config.disable_value_validation():
            header.PatientBirthDate = "00000000"
            for keyword in ("PatientName", "PatientID", "PatientBirthDate", "FrameOfReferenceUID") * blank:
                delattr(header, keyword)
            header.save_as(path)
    image = read_image(tmp_path / "ct")
    export(kind, tmp_path / "a.dcm", image, result_of(tangle()))
    np.testing.assert_array_equal(read_labels(tmp_path / "a.dcm", image.geometry), tangle())
    saved = pydicom.dcmread(tmp_path / "a.dcm")
    assert saved.FrameOfReferenceUID.is_valid and saved.PatientName == ("" if blank else NAME)


@each_kind
def test_a_source_that_is_not_there_is_refused(tmp_path, kind):
    result = result_of(tangle())
    for image in (Image(tangle()), read_image(write_file(tmp_path / "ct.nii.gz", tangle().astype(np.int16)))):
        with pytest.raises(InputError, match="not read from any"):
            export(kind, tmp_path / "a.dcm", image, result)
    slices, image, _ = scan_of_ids(tmp_path / "ct", tangle())
    write_series(tmp_path / "ct", tangle(), origin=(9, 9, 9))
    with pytest.raises(InputError, match="has changed"):
        export(kind, tmp_path / "a.dcm", image, result)
    write_series(tmp_path / "ct", tangle(), StudyInstanceUID="")
    with pytest.raises(InputError, match="no StudyInstanceUID"):
        export(kind, tmp_path / "a.dcm", image, result)
    slices[0].unlink()
    with pytest.raises(InputError, match="Cannot open"):
        export(kind, tmp_path / "a.dcm", image, result)
    assert not (tmp_path / "a.dcm").exists()


def test_masks_on_the_pets_grid_are_the_voxels_that_the_table_measures(tmp_path):
    """Each PET voxel, stored from the patient's left, covers 3 by 3 of the CT's. Lesion 6 holds no centre of one."""
    pet = np.random.default_rng(0).integers(1000, 9000, (2, 4, 4))
    write_series(tmp_path / "a/CT", np.zeros((2, 12, 12)), spacing=(3, 1, 1))
    slices = write_series(tmp_path / "a/PET", pet, "PT", (3, 3, 3), (10, 10, 0), AXES["prone"])
    objects, expected = np.zeros((2, 12, 12), np.int32), np.zeros((2, 4, 4), int)
    objects[0, :6, 2:8], expected[0, 2:, 1:3] = 3, 3
    objects[1, 11, 0], expected[1, 0, 3] = 6, 6
    image, result = read_image(tmp_path / "a"), result_of(objects)
    means = [pet[expected == number].mean() / 1000 for number in (3, 6)]
    np.testing.assert_allclose(lesion_table(objects, image)["suv_mean"], means, 1e-4)
    classes = np.choose(expected // 3, (1, 2, 3))
    for kind, wanted in (("objects", expected), ("mask", expected > 0), ("classes", classes)):
        for name in ("a.nii.gz", "a.nrrd"):
            export(kind, tmp_path / name, image, result, grid="pet")
            saved = sitk.ReadImage(tmp_path / name)
            assert (saved.GetSpacing(), saved.GetOrigin()) == ((3, 3, 3), (10, 10, 0))
            np.testing.assert_array_equal(sitk.GetArrayFromImage(saved), wanted)
    export("objects", tmp_path / "a.tif", image, result, grid="pet")
    assert read_image(tmp_path / "a.tif").spacing == (3, 3, 3)
    np.testing.assert_array_equal(read_labels(tmp_path / "a.tif"), expected[:, ::-1, ::-1])
    export("probability", tmp_path / "p.tif", image, result, grid="pet")
    np.testing.assert_allclose(read_image(tmp_path / "p.tif").data[0, 0, :, 0], (0.25, 0.75, 0.75, 0.25), atol=1e-3)
    for kind in DICOM_KINDS:
        export(kind, tmp_path / "a.dcm", image, result, grid="pet")
        np.testing.assert_array_equal(decode(tmp_path / "a.dcm", slices), expected)
        np.testing.assert_array_equal(read_labels(tmp_path / "a.dcm", image.geometry.fused), expected[:, ::-1, ::-1])
        on_ct = expected[:, ::-1, ::-1].repeat(3, 1).repeat(3, 2)
        np.testing.assert_array_equal(read_labels(tmp_path / "a.dcm", image.geometry), on_ct)
    for kind, own, grid in (
        ("rois", image, "pet"),
        ("mask", image, "mr"),
        ("mask", read_image(tmp_path / "a/CT"), "pet"),
    ):
        with pytest.raises(InputError, match="grid"):
            export(kind, tmp_path / "b", own, result, grid=grid)


def test_lesions_that_the_pets_grid_cannot_hold_are_named(tmp_path):
    write_series(tmp_path / "a/CT", np.zeros((2, 12, 12)), spacing=(3, 1, 1))
    write_series(tmp_path / "a/PET", np.full((2, 3, 3), 1000), "PT", (3, 3, 3), (1, 1, 0))
    objects = np.zeros((2, 12, 12), np.int32)
    objects[0, 1, 1], objects[0, 0, 0], objects[1, 0, 0], objects[1, 11, 11] = 1, 2, 3, 4
    image, result = read_image(tmp_path / "a"), result_of(objects)
    assert grid_notices(image, result, "ct") == ()
    assert "Lesion(s) 2, 4 have" in grid_notices(image, result, "pet")[0]
    for kind in DICOM_KINDS:
        export(kind, tmp_path / "a.dcm", image, result, grid="pet")
        assert np.unique(read_labels(tmp_path / "a.dcm", image.geometry)).tolist() == [0, 1, 3]


def test_slices_of_less_than_a_byte_are_refused(tmp_path):
    _, image, objects = scan_of_ids(tmp_path / "ct", np.ones((2, 2, 3)))
    with pytest.raises(InputError, match="fewer than 8"):
        export("seg", tmp_path / "a.dcm", image, result_of(objects))


@pytest.mark.parametrize("kind", ["mask", "objects", "probability"])
def test_no_other_array_takes_a_dicom_name(tmp_path, kind):
    with pytest.raises(InputError, match="DICOM name"):
        export(kind, tmp_path / "a.DCM", Image(tangle()), result_of(tangle()))
