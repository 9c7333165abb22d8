"""When values are called SUV, how that is recorded, and supplying what a header lacks."""

import numpy as np
import pytest
from scans import BIRTH_DATE, write_file, write_series, write_study

from napari_superpixel_crf import Image, read_image
from napari_superpixel_crf.cli import main
from napari_superpixel_crf.errors import InputError, UnitsError
from napari_superpixel_crf.io.records import input_stamp
from napari_superpixel_crf.io.suv import SuvInputs, read_suv_inputs, suv_file, write_suv_inputs
from napari_superpixel_crf.lesions.table import lesion_table
from napari_superpixel_crf.pet import SuvDerivation

FLAT = np.full((3, 4, 5), 1000)
BODY = np.random.default_rng(0).gamma(4, 0.2, (30, 20, 20)).astype(np.float32)
DOSE = {"weight_kg": 70, "dose_mbq": 140, "half_life_s": 3600}
ACCEPTED = "suv pet_suv PET-SUV pt_suv suv_pet pet_suvbw pet_SUV_bw case1_suv STS_002_pet_suv nora_pet_suv"
REFUSED = (
    "pet_no_suv not-suv pre_suv suv_raw pet_nonSUV pet_non-suv no_pet_suv pet_without_suv pet_to_suv suv_x100 suv_100"
    " x100_suv log10_suv pet_suv_lbm suvr pet_ohne_suv pet_suv_factor pet_suv=no bqml_pet_suv pet"
)


def write_body(folder, pet, name="pet_suv"):
    """96 litres of tissue."""
    write_file(folder / "ct.nii.gz", np.full(pet.shape, -20, np.int16), (20, 20, 20))
    return write_file(folder / f"{name}.nii.gz", pet, (20, 20, 20))


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["suv", *map(str, arguments)])
    return stop.value.code


def test_only_a_name_that_says_so_plainly_makes_suv(tmp_path):
    names = f"{ACCEPTED} {REFUSED}".split()
    paths = [write_file(tmp_path / "pet_suv" / f"{name}.nii.gz", BODY[:2]) for name in names]
    assert [
        name for name, path in zip(names, paths, strict=True) if "SUV" in read_image(path).units
    ] == ACCEPTED.split()


@pytest.mark.parametrize(
    ("factor", "cause"),
    [(30_000, "highest value"), (100, "half of the body"), (10, "injected dose"), (1e-3, "highest value")],
)
def test_implausible_values_are_not_suv_however_that_is_declared(tmp_path, factor, cause):
    write_body(tmp_path / "named", BODY * factor)
    write_body(tmp_path / "plain", BODY * factor, "pet")
    write_body(tmp_path / "filed", BODY * factor, "pet")
    write_suv_inputs(suv_file(tmp_path / "filed"), SuvInputs(units="SUV"))
    slope = f"{factor / 1000:g}"
    write_series(tmp_path / "dicom", BODY * 1000, "PT", (20, 20, 20), Units="GML", RescaleSlope=slope)
    images = [read_image(tmp_path / name) for name in ("named", "filed", "dicom")]
    for image in (*images, read_image(tmp_path / "plain").with_units(("HU", "SUV"))):
        assert "SUV" not in image.units
        assert cause in image.notices[0]
        with pytest.raises(UnitsError, match=cause):
            lesion_table(np.ones(image.shape, int), image)
    with pytest.raises(UnitsError, match=cause):
        read_image(tmp_path / "plain", units=("HU", "SUV"))
    with pytest.raises(UnitsError, match=cause):
        lesion_table(np.ones(BODY.shape, int), Image(BODY * factor, None, (20,) * 3, ("SUV",), spacing_unit="mm"))


def test_a_hot_bladder_or_injection_site_passes_but_a_cold_body_does_not(tmp_path):
    pet = BODY / 2
    pet[2:5, 8:11, 8:11], pet[20, 1, 1] = 150, 2500
    write_body(tmp_path, pet)
    assert read_image(tmp_path).units == ("HU", "SUV")
    write_body(tmp_path, pet / 1000)
    assert "body's mean" in read_image(tmp_path).suv.problem


@pytest.mark.parametrize(
    ("tags", "cause", "cure"),
    [
        ({"PatientWeight": None}, "PatientWeight", {"weight_kg": 70}),
        ({"PatientWeight": 700}, "weight of 700 kg", {"weight_kg": 70}),
        ({"PatientWeight": 290}, "does not fit a height", {"weight_kg": 70}),
        ({"drug": {"RadionuclideTotalDose": 140e3}}, "dose for its weight", {"dose_mbq": 140}),
        ({"drug": {"RadionuclideTotalDose": 140e12}}, "dose of", {"dose_mbq": 140}),
        ({"drug": {"RadionuclideHalfLife": None}}, "HalfLife", {"half_life_s": 3600}),
        ({"drug": {"RadiopharmaceuticalStartTime": None}}, "StartTime", {"injection_time": "10:00"}),
        ({"drug": {"RadiopharmaceuticalStartDateTime": "20240227100000"}}, "73.0 hours", {"injection_time": "10:00"}),
        ({"drug": {"RadiopharmaceuticalStartTime": "030000"}}, "half of the body", {"delay_min": 60}),
        ({"SeriesTime": None, "AcquisitionTime": None, "SeriesDate": None}, "SeriesDate", {"scan_time": "11:00"}),
        ({"Units": "CNTS"}, "units", {"units": "Bq/mL"}),
    ],
)
def test_a_header_that_is_absurd_or_lacking_gives_the_cause_and_can_be_mended(tmp_path, tags, cause, cure):
    write_series(tmp_path, FLAT, "PT", **tags)
    image = read_image(tmp_path)
    assert image.units == ("",)
    assert cause in image.suv.problem
    assert set(image.suv.missing) <= set(cure)
    mended = read_image(tmp_path, suv=SuvInputs(**cure))
    assert (mended.units, mended.suv.supplied) == (("SUV",), tuple(cure))
    np.testing.assert_allclose(mended.data, 1, rtol=1e-6)


def test_the_derivation_is_recorded_without_a_date(tmp_path):
    write_series(tmp_path, FLAT, "PT", drug={"RadiopharmaceuticalStartDateTime": "20240301100000"})
    image = read_image(tmp_path, suv=SuvInputs(weight_kg=35))
    numbers = 35, 175, 140, "10:00:00", "11:00:00", 60, 3600, pytest.approx(0.5), pytest.approx(0.0005)
    assert image.suv == SuvDerivation("Bq/mL", "DICOM header", *numbers, supplied=("weight_kg",))
    assert "Weight: 35 kg (supplied)" in image.suv.lines()
    table = lesion_table(np.ones(image.shape, int), image)
    assert [table[f"suv_{name}"][0] for name in ("weight_kg", "delay_min", "supplied")] == [35, 60, "weight_kg"]
    assert not any(text in f"{table}{image.suv}" for text in ("2024", BIRTH_DATE, "Quixote"))


def test_all_that_is_missing_is_named_at_once(tmp_path):
    path = write_file(tmp_path / "pet.nii.gz", FLAT.astype(np.int16))
    missing = read_image(path, suv=SuvInputs(units="Bq/mL")).suv.missing
    assert missing == ("weight_kg", "dose_mbq", "half_life_s", "injection_time", "scan_time")
    image = read_image(path, suv=SuvInputs(units="Bq/mL", injection_time="23:30", scan_time="0:30", **DOSE))
    np.testing.assert_allclose(image.data, 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("inputs", "suv"), [({"weight_kg": 35}, 0.5), ({"dose_mbq": 70}, 2), ({"injection_time": "09:00"}, 2)]
)
def test_suv_from_the_scanner_is_corrected_by_what_it_was_divided_by(tmp_path, inputs, suv):
    write_series(tmp_path / "dicom", FLAT, "PT", Units="GML", RescaleSlope=0.001)
    np.testing.assert_allclose(read_image(tmp_path / "dicom", suv=SuvInputs(**inputs)).data, suv, rtol=1e-6)
    image = read_image(write_file(tmp_path / "suv.nii.gz", BODY), suv=SuvInputs(**inputs))
    np.testing.assert_array_equal(image.data[..., 0], BODY)
    assert "nothing: the values are SUV already" in image.notices[0]


def test_a_supplied_time_does_not_decay_values_that_refer_to_the_injection(tmp_path):
    write_series(tmp_path, FLAT, "PT", DecayCorrection="ADMIN")
    image = read_image(tmp_path, suv=SuvInputs(scan_time="11:00"))
    np.testing.assert_allclose(image.data, 0.5)
    assert "change nothing" in image.notices[0]


@pytest.mark.parametrize("given", [".", "PET"])
def test_what_the_command_is_given_holds_for_every_way_of_opening_the_study(tmp_path, capsys, given):
    write_study(study := tmp_path / "a")
    write_body(tmp_path / "b", np.minimum(BODY, 1))
    ways = [study, study / "PET", next((study / "PET").iterdir())]
    stamps = list(map(input_stamp, ways))
    assert run(study / given, "--weight-kg", 35) == run(study, "--dose-mbq", 280) == run(tmp_path) == 0
    assert "Weight: 35 kg (supplied)" in capsys.readouterr().out
    assert [read_image(path).pet.values.max() for path in (*ways, tmp_path / "b")] == pytest.approx([2, 2, 2, 1])
    assert all(input_stamp(path) != stamp for path, stamp in zip(ways, stamps, strict=True))
    assert read_image(study, suv=SuvInputs(weight_kg=70)).pet.values.max() == pytest.approx(4)
    assert run(tmp_path, "--weight-kg", 80) == run(study, "--weight-kg", 80_000) == 1
    assert read_suv_inputs(suv_file(study)) == SuvInputs(weight_kg=35, dose_mbq=280)
    assert run(study, "--reset") == 0
    assert read_image(study).pet.values.max() == pytest.approx(8)


def test_pets_that_share_a_folder_do_not_share_what_is_supplied(tmp_path):
    slices = [write_series(tmp_path / "dicom", FLAT, "PT", SeriesNumber=number) for number in (1, 2)]
    write_suv_inputs(suv_file(slices[0][0]), SuvInputs(weight_kg=35))
    assert [read_image(own[1]).suv.weight_kg for own in slices] == [35, 70]
    files = [write_file(tmp_path / f"{name}_pet.nii.gz", BODY) for name in "ab"]
    assert run(files[0], "--units", "SUV") == 0
    assert [read_image(path).units for path in files] == [("SUV",), ("",)]


@pytest.mark.parametrize(
    "text",
    ["", "[70]", '{"weight": 70}', '{"weight_kg": NaN}', '{"dose_mbq": 3.7e8}', '{"scan_time": "2024-03-01 11:00"}'],
)
def test_a_faulty_file_is_named(tmp_path, text):
    write_body(tmp_path, BODY)
    (tmp_path / "suv.json").write_text(text)
    with pytest.raises(InputError, match=r"suv\.json"):
        read_image(tmp_path)
