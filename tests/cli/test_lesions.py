import csv
import zipfile
from dataclasses import replace

import PIL.Image
import pytest
from lesion_studies import ball_index, by_size, write_study
from scans import BIRTH_DATE, NAME

from napari_superpixel_crf import read_image
from napari_superpixel_crf.cli import main
from napari_superpixel_crf.io._medical.seg import write_seg
from napari_superpixel_crf.io.masks import read_labels
from napari_superpixel_crf.labels import DEFAULT_CLASSES
from napari_superpixel_crf.lesions.index import LesionIndex
from napari_superpixel_crf.lesions.table import lesion_table


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["lesions", *map(str, arguments)])
    return stop.value.code


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_index_and_query_dicom_studies_without_naming_the_patient(tmp_path, capsys):
    for name in ("studies/a", "studies/=[b]$x^$", "new"):
        write_study(tmp_path / name)
    index, table, sheet = (tmp_path / name for name in ("a.lesions", "hits.csv", "hits.png"))
    assert run("index", tmp_path / "studies", "-o", index) == 0
    assert run("query", index, tmp_path / "new", "-o", table, "--sheet", sheet) == 0
    assert [(row["case"], row["distance"]) for row in rows(table)] == [("'=[b]$x^$", "0"), ("a", "0")]
    with PIL.Image.open(sheet) as picture:
        assert picture.width > 2 * picture.height
    printed = capsys.readouterr().out
    assert "=[b]$x^$" in printed
    with zipfile.ZipFile(index) as archive:
        written = b"".join([*map(archive.read, archive.namelist()), table.read_bytes(), printed.encode()])
    assert NAME[:7].encode() not in written and BIRTH_DATE.encode() not in written

    before = index.read_bytes()
    assert run("index", tmp_path / "studies", "-o", index) == run("query", index, "c") == run("learn", index) == 1
    assert index.read_bytes() == before


def test_learn_then_query_and_evaluate(tmp_path):
    index, pairs = tmp_path / "a.lesions", tmp_path / "pairs.csv"
    cases = {name: replace(case, slices=case.slices[:1, :, :8, :8]) for name, case in ball_index().cases.items()}
    replace(ball_index(), cases=cases).save(index)
    pairs.write_text("query,hit,similar\n" + "".join(f"{a},{b},{same}\n" for (a, b), same in by_size(cases).items()))
    assert run("learn", index, pairs) == 0
    assert len(LesionIndex.load(index).judgements) == 45
    assert run("query", index, "small2", "--count", 4, "-o", tmp_path / "hits.csv") == 0
    assert {row["case"] for row in rows(tmp_path / "hits.csv")} == {"small0", "small1", "small3", "small4"}
    assert run("evaluate", index, "--plot", tmp_path / "plot.gif") == 1
    assert run("evaluate", index, "--folds", 2, "-o", tmp_path / "curves.csv", "--plot", tmp_path / "plot.svg") == 0
    assert len(rows(tmp_path / "curves.csv")) == 10 and "SIFT" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize("source", ["theirs.csv", "theirs.lesions"])
def test_judgements_that_disagree_are_named_and_need_a_choice(source, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    disputed, new = ("small0", "small1"), ("small0", "small2")
    own = {disputed: True, ("large0", "small0"): False}
    ball_index().with_judgements(own).save("a.lesions")
    ball_index().with_judgements({disputed: False, new: True}).save("theirs.lesions")
    (tmp_path / "theirs.csv").write_text("query,hit,similar\nsmall1,small0,no\nsmall0,small2,yes\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for command in ("learn", "evaluate"):
        assert run(command, "a.lesions", source) == 1
        assert "small0 and small1" in capsys.readouterr().err
    for side, similar in (("index", True), ("added", False)):
        assert run("learn", "a.lesions", source, "--keep", side, "-o", "both.lesions", "--overwrite") == 0
        assert LesionIndex.load("both.lesions").judgements == {**own, new: True, disputed: similar}
    assert "no longer holds its earlier judgements on 1 pair" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in before}


def test_indexing_again_keeps_the_judgements_and_names_those_that_it_cannot(tmp_path, capsys):
    masks = [write_study(tmp_path / "studies" / name) for name in "abc"]
    command = ("index", tmp_path / "studies", "-o", index := tmp_path / "a.lesions", "--overwrite")
    run(*command)
    LesionIndex.load(index).with_judgements({("a", "b"): True, ("a", "c"): False}).save(index)
    masks[2].unlink()
    run(*command)
    assert LesionIndex.load(index).judgements == {("a", "b"): True}
    assert "(a and c)" in capsys.readouterr().err


def test_index_names_what_it_skips_and_what_fails(tmp_path, capsys):
    write_study(tmp_path / "studies/a")
    write_study(tmp_path / "studies/b").unlink()
    (tmp_path / "studies/notes.doc").touch()
    assert run("index", tmp_path / "studies", "-o", tmp_path / "a.lesions") == 1
    skipped, failed = capsys.readouterr().err.splitlines()
    assert skipped.startswith("Skipped 1") and "notes.doc" in skipped and failed.startswith("Failed on b: ")
    assert LesionIndex.load(tmp_path / "a.lesions").names == ["a"]


def test_dicom_studies_with_a_seg_are_indexed_with_the_lesion_tables_figures(tmp_path):
    pytest.importorskip("highdicom")
    study = tmp_path / "studies/a"
    mask_file = write_study(study)
    image = read_image(study)
    mask = read_labels(mask_file, image.geometry)
    mask_file.unlink()
    mask[0, :2, :2] = 2
    write_seg(study / "seg.dcm", mask, image.geometry, dict.fromkeys((1, 2), DEFAULT_CLASSES[1]))
    assert run("index", study.parent, "-o", tmp_path / "a.lesions") == 0
    measures = LesionIndex.load(tmp_path / "a.lesions").case("a").measures
    table = lesion_table(mask, image)
    assert measures == {
        key: table[key][0] for key in ("suv_max", "suv_peak", "suv_mean", "volume_ml", "tlg", "pet_coverage")
    }
    assert measures["volume_ml"] == pytest.approx(4 * 8 * 8 * 3 * 2 * 2 / 1000)
