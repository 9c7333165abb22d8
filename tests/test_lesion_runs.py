from types import SimpleNamespace

import pytest
from lesion_studies import ball_index, write_study

from napari_superpixel_crf.crf.settings import Settings
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.lesion_runs import index_folder, read_judgements


@pytest.mark.parametrize(
    "text",
    [
        "query,hit,similar\nsmall0,small1,yes\nsmall0,large0,no\n",
        "\ufeffReview\r\n\r\nCase A;Case B;Relation;Note\r\nsmall1; small0 ;Similar;x\r\nlarge0;small0;DISSIMILAR\r\n",
        "similar\thit\tquery\n1\tsmall0\tsmall1\nTRUE\tsmall1\tsmall0\n1\tsmall0\tsmall0\n0\tlarge0\tsmall0\n",
    ],
)
def test_judgements_as_spreadsheets_save_them(tmp_path, text):
    (path := tmp_path / "pairs.csv").write_bytes(text.encode())
    assert read_judgements(path, ball_index()).judgements == {("small0", "small1"): True, ("large0", "small0"): False}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("small0,other,yes", "no case 'other'"),
        ("small0,large0,0.5", "yes or no"),
        ("small0,large0,", "empty"),
        ("small1,small0,no", "line 2 says the opposite"),
        ("small0,small0,no", "itself"),
    ],
)
def test_a_bad_judgement_names_its_line(tmp_path, row, cause):
    (path := tmp_path / "pairs.csv").write_text(f"query,hit,similar\nsmall0,small1,yes\n{row}\n")
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        read_judgements(path, ball_index())


def test_a_study_without_a_mask_is_left_out_unless_a_model_finds_its_lesion(tmp_path):
    write_study(tmp_path / "a")
    write_study(tmp_path / "b").unlink()
    write_study(tmp_path / "c").rename(tmp_path / "c/strokes.nii.gz")
    index, failures = index_folder(tmp_path)
    assert index.names == ["a"] and [path.name for path in failures] == ["b", "c"]
    assert all("mask.nii.gz" in reason for reason in failures.values())

    model = SimpleNamespace(
        settings=Settings(), predict=lambda image, progress: SimpleNamespace(objects=image.data[..., 1] > 4)
    )
    found, failures = index_folder(tmp_path, model)
    assert found.names == ["a", "b", "c"] and not failures
    assert found.centre("b") == pytest.approx(index.centre("a"), abs=1)
    with pytest.raises(InputError, match="No study"):
        index_folder(tmp_path / "b")
