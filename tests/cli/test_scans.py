import numpy as np
import pytest
import SimpleITK as sitk
from scans import write_file, write_study

from napari_superpixel_crf import Localizer, read_image
from napari_superpixel_crf.cli import main


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def test_from_dicom_to_masks_on_its_grid(tmp_path):
    studies, out = tmp_path / "studies", tmp_path / "out"
    truth = sitk.ReadImage(write_study(studies / "a"))
    assert run("train", studies, studies, "--label-kind", "mask", "-o", out / "m.spcrf") == 0
    image = read_image(studies / "a")
    result = Localizer.load(out / "m.spcrf").predict(image)
    for name, suffix in (("nifti", ".nii.gz"), ("nrrd", ".nrrd")):
        assert run("predict", out / "m.spcrf", studies, "-o", out / name, "--format", name) == 0
        found = sitk.ReadImage(out / name / f"a_mask{suffix}")
        assert found.IsSameImageGeometryAs(truth)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(found), result.mask[::-1, :, ::-1])
        assert sitk.GetArrayFromImage(truth)[sitk.GetArrayFromImage(found) > 0].mean() > 0.9


def test_units_are_stated_on_the_command_line(tmp_path):
    study, model = tmp_path / "a", tmp_path / "m.spcrf"
    mask = sitk.GetArrayFromImage(sitk.ReadImage(write_study(tmp_path / "dicom")))
    for name, voxels in {"ct": 60.0 * mask - 20, "pet": 1.0 + 7 * mask, "mask": mask}.items():
        write_file(study / f"{name}.nii.gz", voxels)
    assert run("train", study, study, "--label-kind", "mask", "--units", "hu, suv", "-o", model) == 0
    assert run("predict", model, study, "--units", "HU,SUV", "-o", tmp_path / "out") == 0
    assert run("predict", model, study, "-o", tmp_path / "unstated") == 1
