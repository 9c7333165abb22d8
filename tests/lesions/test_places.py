"""Index files and journals name no folder above the studies, and still find them."""

import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from lesion_studies import ball_index, ball_study

from napari_superpixel_crf.lesions._journal import Journal
from napari_superpixel_crf.lesions.index import Case, LesionIndex

RELEASED = Path(__file__).parents[1] / "released" / "5ab8e4d"


def document(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("content.json").decode()


def index_in(folder):
    names = ["small0", "small1"]
    for name in names:
        (folder / name).mkdir(parents=True)
    return LesionIndex({name: ball_index().case(name) for name in names}, {name: folder / name for name in names})


@pytest.mark.parametrize(
    ("place", "is_found"),
    [
        ("HOME/ALICE/SMITH", True),
        ("HOME/ALICE/SMITH/small0", True),
        ("HOME/ALICE", True),
        ("HOME/ALICE/results/new", True),
        ("HOME/bob", True),
        ("HOME", True),
        ("", False),
        ("share", False),
    ],
)
def test_no_folder_is_named_wherever_the_index_is_saved(tmp_path, place, is_found):
    index = index_in(tmp_path / "old/HOME/ALICE/SMITH")
    index.save(path := tmp_path / "old" / place / "a.lesions")
    Journal(journal := tmp_path / "marks.jsonl").add(index, {("small0", "small1"): True})
    text = document(path) + journal.read_text()
    assert not [name for name in ("HOME", "ALICE", "SMITH", tmp_path.name) if name in text]
    new = (tmp_path / "old").rename(tmp_path / "new")
    expected = {name: new / "HOME/ALICE/SMITH" / name for name in index.names if is_found}
    assert LesionIndex.load(new / place / "a.lesions").paths == expected


def test_of_two_folders_with_the_same_names_neither_is_guessed(tmp_path):
    index_in(tmp_path / "train").save(tmp_path / "a.lesions")
    index_in(tmp_path / "test")
    assert LesionIndex.load(tmp_path / "a.lesions").paths == {}


def test_a_link_does_not_give_away_its_target(tmp_path):
    index = index_in(tmp_path / "studies")
    index.path("small0").rename(tmp_path / "SMITH")
    index.path("small0").symlink_to(tmp_path / "SMITH")
    index.save(tmp_path / "a.lesions")
    assert "SMITH" not in document(tmp_path / "a.lesions")
    assert LesionIndex.load(tmp_path / "a.lesions").paths == index.paths


def test_a_released_index_and_journal_open_whole_and_are_saved_without_their_paths(tmp_path):
    index = LesionIndex.load(RELEASED / "a.lesions")
    assert index.path("small0").as_posix().endswith("/data/clinic/studies/small0")
    assert index.judgements == {("small0", "small1"): True, ("large0", "small0"): False}
    assert index.case("small0").figures() == ["Not measured"]
    index.save(tmp_path / "a.lesions")
    again = LesionIndex.load(tmp_path / "a.lesions")
    assert (again.judgements, again.query("small0")) == (index.judgements, index.query("small0"))

    journal = Journal(Path(shutil.copy(RELEASED / "lesion-marks.jsonl", tmp_path)))
    with journal.path.open("a") as file:
        file.write('\n["/data/clinic/stu')
    journal.migrate()
    assert journal.verdicts(index) == {("small0", "small1"): False, ("large0", "small1"): False}
    assert "clinic" not in journal.path.read_text() + document(tmp_path / "a.lesions")


def test_the_figures_are_those_of_the_most_prominent_lesion_and_are_saved(tmp_path):
    image, mask = ball_study(suv=8.0)
    millilitres = mask.sum() * 4**3 / 1000
    mask[0, 25, 25] = 1
    replace(ball_index(), cases={"a": Case.of(image, mask)}).save(tmp_path / "a.lesions")
    case = LesionIndex.load(tmp_path / "a.lesions").case("a")
    assert case.figures(["suv_max", "volume_ml"]) == ["SUVmax 8.0 g/mL", f"Volume {millilitres:.1f} mL"]
    assert case.measures["tlg"] == pytest.approx(8 * millilitres)
