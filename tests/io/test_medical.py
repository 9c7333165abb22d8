import sys
from itertools import permutations, product

import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import encaps, uid
from scans import NAME, write_file, write_series, write_study

from napari_superpixel_crf import read_image
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.io._folders import find_images, pair_with_labels
from napari_superpixel_crf.io.masks import read_labels, write_labels

RAMP = np.arange(4 * 5 * 6, dtype=np.int16).reshape(4, 5, 6)
FLAT = np.full((3, 4, 4), 1000)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
@pytest.mark.parametrize("tilt", [0, 0.2])
def test_every_orientation_is_read_as_itk_orients_it_and_written_back_on_its_grid(tmp_path, suffix, tilt):
    turn = np.array([[np.cos(tilt), -np.sin(tilt), 0], [np.sin(tilt), np.cos(tilt), 0], [0, 0, 1]])
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        path = write_file(
            tmp_path / f"a{suffix}", RAMP, origin=(5, -9, 30), direction=turn @ np.eye(3)[:, order] * signs
        )
        image, source = read_image(path), sitk.ReadImage(path)
        expected = sitk.DICOMOrient(source, "LPS")
        np.testing.assert_array_equal(image.data[..., 0], sitk.GetArrayFromImage(expected))
        np.testing.assert_allclose(image.spacing[::-1], expected.GetSpacing(), atol=1e-5)
        np.testing.assert_allclose(image.geometry.standard_origin[::-1], expected.GetOrigin(), atol=1e-4)
        write_labels(out := tmp_path / f"b{suffix}", image.data[..., 0], geometry=image.geometry)
        written = sitk.ReadImage(out)
        assert written.IsSameImageGeometryAs(source, 1e-4, 1e-4)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(written), RAMP)


@pytest.mark.parametrize("suffix", [".nii", ".nrrd"])
@pytest.mark.parametrize("labels", [RAMP, RAMP[0]])
def test_labels_without_a_scan_keep_their_pixel_size(tmp_path, labels, suffix):
    spacing = (2000, 500, 250)[-labels.ndim :]
    write_labels(path := tmp_path / f"a{suffix}", labels, spacing, "µm")
    np.testing.assert_array_equal(read_labels(path), labels)
    assert read_image(path).spacing == pytest.approx(np.divide(spacing, 1000))


def test_nrrd_in_micrometres(tmp_path):
    header = (
        'NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nspacings: 1 1 4\nunits: "um" "um" "um"\nencoding: raw\n\n'
    )
    (tmp_path / "a.nrrd").write_bytes(header.encode() + bytes(8))
    assert read_image(tmp_path / "a.nrrd").spacing == pytest.approx((0.004, 0.001, 0.001))


def test_slices_go_by_position_and_each_has_its_own_slope(tmp_path):
    paths = write_series(tmp_path, RAMP, axes=(-1, 0, 0, 0, 1, 0), RescaleSlope=lambda i: i + 1, RescaleIntercept=-1024)
    write_series(tmp_path, FLAT, SeriesNumber=9, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    for image in (read_image(tmp_path), read_image(paths[0])):
        expected = RAMP * np.arange(1, 5)[:, None, None] - 1024
        np.testing.assert_array_equal(image.data[..., 0], expected[::-1, :, ::-1])
        assert (image.spacing, image.spacing_unit, image.channel_units) == ((3, 2, 1), "mm", ("HU",))


@pytest.mark.parametrize(
    ("tags", "suv"),
    [
        ({}, 1),
        ({"PatientWeight": 70_000, "drug": {"RadionuclideTotalDose": 140}}, 1),
        ({"DecayCorrection": "ADMIN"}, 0.5),
        ({"drug": {"RadiopharmaceuticalStartDateTime": "20240301090000"}}, 2),
        ({"SeriesTime": "003000", "AcquisitionTime": "003000", "drug": {"RadiopharmaceuticalStartTime": "233000"}}, 1),
        ({"SeriesTime": "150000", "ActualFrameDuration": 2000, "FrameReferenceTime": 1000}, 1),
        ({"DecayCorrection": "NONE", "ActualFrameDuration": 3_600_000}, 2 * np.log(2)),
        ({"Units": "GML", "RescaleSlope": 0.001}, 1),
        ({"Units": "GML", "SUVType": "LBMJAMES128", "RescaleSlope": 0.001}, 70 / 56.52),
        ({"Units": "GML", "SUVType": "IBW", "PatientSex": "F", "RescaleSlope": 0.001}, 70 / 66.43),
        ({"Units": "CM2ML", "RescaleSlope": 0.001}, 7 / 1.848),
    ],
)
def test_worked_examples_of_suv(tmp_path, tags, suv):
    write_series(tmp_path, FLAT, "PT", **tags)
    image = read_image(tmp_path)
    assert image.channel_units == ("SUV",)
    np.testing.assert_allclose(image.data, suv, rtol=1e-3)


@pytest.mark.parametrize(
    ("maker", "units", "tag", "value", "suv"),
    [
        ("Philips", "CNTS", 0x70531000, b"0.004 ", 4),
        ("Philips", "CNTS", 0x70531009, b"3 ", 3),
        ("GE MEDICAL SYSTEMS", "BQML", 0x0009100D, b"20240301120000", 2),
    ],
)
def test_makers_own_fields(tmp_path, maker, units, tag, value, suv):
    for path in write_series(tmp_path, FLAT, "PT", Manufacturer=maker, Units=units):
        data = pydicom.dcmread(path)
        data.add_new(tag, "UN", value)
        data.save_as(path)
    np.testing.assert_allclose(read_image(tmp_path).data, suv, rtol=1e-5)


@pytest.mark.parametrize(
    "tags",
    [
        {"PatientWeight": None},
        {"PatientWeight": lambda index: 70 * (index < 2)},
        {"Units": "CNTS"},
        {"Units": "GML", "SUVType": "LBM", "PatientSize": None},
        {"SeriesTime": None},
        {"CorrectedImage": ["DECY", "SCAT"]},
        {"drug": {"RadionuclideTotalDose": None}},
        {"drug": {"RadiopharmaceuticalStartDateTime": "20240302100000"}},
        {"drug": {"RadiopharmaceuticalStartDateTime": "20230301100000"}},
        {"drug": {"RadiopharmaceuticalStartDateTime": "20240227100000"}},
        {"drug": {"RadiopharmaceuticalStartTime": "110500"}},
    ],
)
def test_what_cannot_be_converted_is_kept_and_not_called_suv(tmp_path, caplog, tags):
    write_series(tmp_path, FLAT, "PT", **tags)
    image = read_image(tmp_path)
    assert image.channel_units is None
    assert (image.data == 1000).all()
    assert "not converted to SUV, because" in caplog.text


def test_pet_lands_on_the_ct_by_position_and_is_suv_only_if_stated(tmp_path):
    write_file(tmp_path / "ct.nii.gz", RAMP - 50)
    z, y, x = np.meshgrid(np.arange(6) * 4 - 4.0, np.arange(6) * 4 - 4.0, 12.0 - np.arange(6) * 4, indexing="ij")
    pet = write_file(
        tmp_path / "pet.nrrd", (x + 10 * y + 100 * z) / 100, (4, 4, 4), (12, -4, -4), np.diag([-1.0, 1, 1])
    )
    image = read_image(tmp_path)
    z, y, x = np.indices(RAMP.shape)
    np.testing.assert_allclose(image.data, np.stack([RAMP - 50, (x + 20 * y + 300 * z) / 100], -1), atol=1e-5)
    assert (image.channel_names, image.channel_units) == (("CT", "PET"), ("HU", ""))
    assert read_image(tmp_path, units=("HU", "SUV")).channel_units == ("HU", "SUV")
    pet.rename(tmp_path / "pet_suv.nrrd")
    write_file(tmp_path / "ct.nii.gz", RAMP)
    assert read_image(tmp_path).channel_units == ("", "SUV")


def test_labels_lie_on_the_grid_of_the_ct_or_the_pet(tmp_path):
    mask = write_study(tmp_path)
    image = read_image(tmp_path)
    expected = read_labels(mask, image.geometry)
    np.testing.assert_array_equal(expected, image.data[..., 1] > 4.5)
    coarse = sitk.GetArrayFromImage(sitk.ReadImage(mask))[:, ::2, ::2]
    on_pet = write_file(tmp_path / "b.nrrd", coarse, (4, 4, 3), (39, -6, 100), np.diag([-1.0, 1, -1]))
    np.testing.assert_array_equal(read_labels(on_pet, image.geometry), expected)
    with pytest.raises(InputError, match="on the image's grid"):
        read_labels(write_file(tmp_path / "c.nrrd", expected, (2, 2, 3)), image.geometry)


def test_studies_are_listed_as_images_and_hold_their_own_masks(tmp_path):
    masks = {tmp_path / "a.1": write_study(tmp_path / "a.1")}
    for name in ("ct", "pet", "mask_ct", "mask"):
        masks[tmp_path / "a.2"] = write_file(tmp_path / "a.2" / f"{name}.nii.gz", RAMP)
    masks[write_file(tmp_path / "b.nii.gz", RAMP)] = write_file(tmp_path / "b_mask.nrrd", RAMP)
    assert find_images(tmp_path) == list(masks)
    assert pair_with_labels(list(masks), tmp_path, "mask") == masks
    for study in list(masks)[:2]:
        assert find_images(study) == [study]
        assert pair_with_labels([study], study, "mask") == {study: masks[study]}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder, paths: write_series(folder, FLAT, SeriesNumber=7), "several series.*CT number 7 with 3 slices"),
        (lambda folder, paths: paths[2].unlink(), "missing slice.*between 3 and 9 mm"),
        (lambda folder, paths: (folder / "copy").write_bytes(paths[1].read_bytes()), "two slices at 3 mm"),
        (lambda folder, paths: paths[1].write_bytes(paths[1].read_bytes()[:-30]), "damaged"),
        (lambda folder, paths: write_series(folder, FLAT, "PT", origin=(0, 0, 500)), "do not overlap"),
        (lambda folder, paths: write_series(folder, FLAT, "PT", PatientID="2"), "different patient IDs"),
        (lambda folder, paths: write_series(folder, RAMP, ImagePositionPatient=lambda i: [0, i, 3 * i]), "gantry"),
        (lambda folder, paths: [path.unlink() for path in paths], "no DICOM series"),
    ],
)
def test_faults_of_a_folder_are_named(tmp_path, spoil, message):
    spoil(tmp_path, write_series(tmp_path, RAMP))
    with pytest.raises(InputError, match=message) as error:
        read_image(tmp_path)
    assert NAME not in str(error.value)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, suffix):
    path = write_file(tmp_path / f"a{suffix}", np.random.default_rng(0).random((20, 40, 40)))
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


@pytest.mark.parametrize(("module", "name"), [("nibabel", "mask.nii.gz"), ("SimpleITK", "CT"), ("pydicom", "CT")])
def test_without_the_extra_the_message_gives_the_command(tmp_path, monkeypatch, module, name):
    write_study(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r'pip install "napari-superpixel-crf\[medical\]"'):
        read_image(tmp_path / name)


def compress(path, syntax, encode):
    data = pydicom.dcmread(path)
    if encode is None:
        data.compress(syntax, encoding_plugin="pydicom")
    else:
        data.PixelData = encaps.encapsulate([bytes(encode(data.pixel_array))])
        data["PixelData"].VR, data["PixelData"].is_undefined_length = "OB", True
        data.file_meta.TransferSyntaxUID = syntax
    data.save_as(path)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.RLELossless, None),
        (uid.JPEGLosslessSV1, lambda a: imagecodecs.jpeg8_encode(a.view("u2"), lossless=True, bitspersample=16)),
        (uid.JPEGLSLossless, lambda a: imagecodecs.jpegls_encode(a.view("u2"))),
        (uid.JPEG2000Lossless, lambda a: imagecodecs.jpeg2k_encode(a, codecformat="j2k", reversible=True)),
    ],
)
def test_compressed_slices_are_read_exactly(tmp_path, syntax, encode):
    stored = np.random.default_rng(0).integers(-1000, 2000, (3, 32, 32))
    for path in write_series(tmp_path, stored, RescaleSlope=2, RescaleIntercept=-24):
        compress(path, syntax, encode)
    np.testing.assert_array_equal(read_image(tmp_path).data[..., 0], 2 * stored - 24)


def test_a_compression_that_cannot_be_decoded_is_named(tmp_path):
    compress(write_series(tmp_path, FLAT)[0], uid.MPEG2MPML, lambda pixels: pixels.tobytes())
    with pytest.raises(InputError, match=r"compression \(MPEG2.*without compression"):
        read_image(tmp_path)


@pytest.mark.parametrize("fault", ["frames", "bad value", "no header"])
def test_a_faulty_file_beside_a_slice_matters_only_in_its_own_series(tmp_path, fault):
    def spoil(source, target):
        data = pydicom.dcmread(source)
        data.NumberOfFrames = 77
        data.save_as(target)
        whole = target.read_bytes()
        spoiled = {"frames": whole, "bad value": whole.replace(b"IS\x02\x0077", b"??\x02\x0077")}
        target.write_bytes(spoiled.get(fault, whole[:132] + b"\x02\x00\x00\x00UL\x03\x00abc"))
        with pytest.raises(InputError, match=target.name):
            read_image(target)

    own, other = write_series(tmp_path / "own", RAMP), write_series(tmp_path / "other", FLAT)
    expected = read_image(own[0]).data
    spoil(other[0], tmp_path / "own/stranger.dcm")
    np.testing.assert_array_equal(read_image(own[0]).data, expected)
    if fault != "no header":
        spoil(own[-1], own[-1])
        with pytest.raises(InputError, match=own[-1].name):
            read_image(own[0])


def test_nrrd_with_a_unit_for_each_axis_and_a_negative_step(tmp_path):
    header = 'NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nspacings: 500 1 -4\nunits: "nm" "um" "mm"\n'
    (tmp_path / "a.nrrd").write_bytes(f"{header}encoding: raw\n\n".encode() + bytes(8))
    assert read_image(tmp_path / "a.nrrd").spacing == pytest.approx((4, 0.001, 0.0005))


@pytest.mark.parametrize(
    ("stated", "time", "zone"),
    [
        ("2024", "100000", None),
        ("202403", "1000", None),
        ("20240301", "10", None),
        ("20240301+0100", "100000.000", "+0100"),
        ("2024030110", "", None),
        ("202403011000", "", None),
        ("20240301100000.000000 ", "", None),
        ("20240301090000+0000", "", "+0100"),
        ("20240229233000-0500", "", "+0530"),
        ("20240301100000+0100", "", None),
        ("20240229230000+0000", "100000", None),
    ],
)
def test_every_form_of_the_injections_date_and_time(tmp_path, stated, time, zone):
    drug = {"RadiopharmaceuticalStartDateTime": stated, "RadiopharmaceuticalStartTime": time}
    write_series(tmp_path, FLAT, "PT", drug=drug, TimezoneOffsetFromUTC=zone)
    image = read_image(tmp_path)
    assert image.channel_units == ("SUV",)
    np.testing.assert_allclose(image.data, 1, rtol=1e-5)


@pytest.mark.parametrize(("half_life", "delay"), [(3600, 30), (3600, 240), (45_720, 30), (45_720, 240)])
def test_an_injection_during_the_scan_counts_unless_the_day_before_is_as_likely(tmp_path, half_life, delay):
    drug = {"RadiopharmaceuticalStartTime": f"11{delay // 60:02}{delay % 60:02}", "RadionuclideHalfLife": half_life}
    write_series(tmp_path, FLAT, "PT", drug=drug, ActualFrameDuration=300_000)
    expected = 1000 if (half_life, delay) == (45_720, 240) else 0.5 / 2 ** (delay / half_life)
    np.testing.assert_allclose(read_image(tmp_path).data, expected, rtol=1e-5)


@pytest.mark.parametrize("keyword", ["FrameOfReferenceUID", "StudyInstanceUID"])
def test_scans_in_other_frames_of_reference_are_fused_only_on_the_users_word(tmp_path, keyword):
    write_series(tmp_path / "CT", FLAT, **{keyword: "1.2.4"})
    write_series(tmp_path / "PET", FLAT, "PT", **{keyword: "1.2.5"})
    with pytest.raises(InputError, match=r"frames of reference.*registered\.txt"):
        read_image(tmp_path)
    (tmp_path / "registered.txt").touch()
    assert read_image(tmp_path).channel_names == ("CT", "PET")
