import gzip
import logging
import shutil
import zipfile

import numpy as np
import pydicom
import pytest
from drawn import square, write_rtstruct
from scans import BIRTH_DATE, NAME, write_study

from napari_superpixel_crf import Localizer, read_image
from napari_superpixel_crf.cli import main
from napari_superpixel_crf.io.exports import DICOM_KINDS, EXPORTS, export
from napari_superpixel_crf.io.masks import read_labels
from napari_superpixel_crf.project import Entry, Marks, Project, save_project

OWNER = {"PatientID": "MRN4711", "AccessionNumber": "ACC0815", "ReferringPhysicianName": "Panza^Sancho"}
UIDS = {"StudyInstanceUID": "1.2.3.555444333", "FrameOfReferenceUID": "1.2.3.999888777"}


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A study whose only labels are a structure set, a model trained on that, and the true mask."""
    folder = tmp_path_factory.mktemp("dicom")
    study = folder / "studies/a"
    mask = write_study(study)
    truth = read_labels(mask)
    mask.unlink()
    for path in study.glob("*/*"):
        header = pydicom.dcmread(path)
        header.update(OWNER | UIDS)
        header.save_as(path)
    rois = {"Body": square((-30, 50), (-9, 60), [100]), "GTV": square((-11, 13), (4, 28), (97, 94, 91, 88))}
    write_rtstruct(study / "RT/1", rois, *UIDS.values())
    assert run("train", study, study, "--roi", "gtv", "-o", folder / "m.spcrf") == 0
    return folder / "studies", folder / "m.spcrf", truth


def test_structure_sets_train_score_and_index_as_masks_do(trained, tmp_path, capsys):
    studies, model, truth = trained
    image = read_image(studies / "a")
    np.testing.assert_array_equal(read_labels(studies / "a/RT/1", image.geometry, ["GTV"]) > 0, truth)
    assert truth[Localizer.load(model).predict(image).mask].mean() > 0.9
    for command in (
        ("train", studies, studies, "-o", tmp_path / "m.spcrf"),
        ("evaluate", studies / "a", studies / "a", "--model", model),
        ("lesions", "index", studies, "-o", tmp_path / "a.lesions"),
    ):
        assert run(*command) == 1
        assert "'Body', 'GTV'" in capsys.readouterr().err
        assert run(*command, "--roi", "GTV") == 0
        assert "as strokes" not in capsys.readouterr().out


@pytest.mark.parametrize("kind", DICOM_KINDS)
def test_predict_writes_resumes_and_guards_dicom(trained, tmp_path, capsys, kind):
    studies, model, _ = trained
    command = ("predict", model, studies / "a", "-o", tmp_path, "--format", kind)
    path = tmp_path / f"a_{kind}.dcm"
    assert run(*command, "--class-name", "2=Tumour") == 0
    assert "name the patient" in capsys.readouterr().out
    image = read_image(studies / "a")
    found = read_labels(path, image.geometry, ["Tumour *"])
    np.testing.assert_array_equal(found, Localizer.load(model).predict(image).objects)
    first = path.read_bytes()
    assert run(*command, "--class-name", "2=Tumour") == 0
    assert run(*command, "--class-name", "2=Tumour", "--grid", "pet") == 1
    assert path.read_bytes() == first
    shutil.rmtree(tmp_path / ".resume")
    assert run(*command, "--grid", "pet", "--overwrite") == 0
    assert pydicom.dcmread(next((studies / "a/PET").iterdir())).SeriesInstanceUID.encode() in path.read_bytes()
    shutil.rmtree(tmp_path / ".resume")
    shutil.copy(studies / "a/RT/1", path)
    assert run(*command, "--overwrite") == 1
    assert "no result of this program" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--format", "seg"), "is not DICOM"),
        (("--format", "rtstruct", "--tiles"), "Tiles"),
        (("--format", "ome-zarr", "--grid", "pet"), "leave out --grid"),
    ],
)
def test_predict_refuses_before_any_work(trained, tmp_path, capsys, options, words):
    mask = write_study(tmp_path / "studies/a")
    mask.rename(tmp_path / "studies/z.nii.gz")
    assert run("predict", trained[1], tmp_path / "studies", "-o", tmp_path / "out", *options) == 1
    assert words in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def contents(path):
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def test_only_seg_and_rtstruct_carry_identifiers(trained, tmp_path, capsys, caplog):
    studies, model, truth = trained
    study = studies / "a"
    headers = [pydicom.dcmread(path) for path in study.glob("*/*")]
    secrets = {*NAME.split("^"), BIRTH_DATE, *OWNER.values(), *UIDS.values()}
    secrets |= {header.get(uid) or BIRTH_DATE for header in headers for uid in ("SOPInstanceUID", "SeriesInstanceUID")}
    caplog.set_level(logging.INFO)
    for name in ("tiff", "ome-tiff", "ome-zarr", "nifti", "nrrd", *DICOM_KINDS):
        assert run("predict", model, study, "-o", tmp_path / name, "--format", name) == 0
    assert run("lesions", "index", studies, "--roi", "GTV", "-o", tmp_path / "a.lesions") == 0
    assert run("train", study, write_rtstruct(tmp_path / "x.dcm", {}), "-o", tmp_path / "other.spcrf") == 1
    image = read_image(study)
    result = Localizer.load(model).predict(image)
    for kind, (_, ending, _) in EXPORTS.items():
        export(kind, tmp_path / f"a{ending}", image, result)
    marks = {0: Marks((1 + truth).astype(np.uint8))}
    entries = (Entry("a", study, marks=marks), Entry("b", marks=marks, pixels=(image,)))
    save_project(Project(entries=entries), tmp_path / "a.spcrfproj")

    texts = [(path.name, contents(path)) for path in (model, *tmp_path.rglob("*")) if path.is_file()]
    texts.append(("printed", "".join([*capsys.readouterr(), caplog.text, repr(vars(image))]).encode()))
    forms = [secret.encode(form) for secret in secrets for form in ("ascii", "utf-16-le", "utf-32-le")]
    named = [name for name, text in texts if any(form in text for form in forms)]
    assert sorted(named) == ["a_rtstruct.dcm", "a_rtstruct.dcm", "a_seg.dcm", "a_seg.dcm"]
