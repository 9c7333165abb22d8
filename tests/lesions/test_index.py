from dataclasses import replace

import numpy as np
import pytest
from lesion_studies import ball_index, ball_study, by_size

from napari_superpixel_crf._archive import read_archive, write_archive
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.lesions.index import LesionIndex


def taught():
    return ball_index().with_judgements(by_size(ball_index().names))


def test_the_uniform_distance_is_one_less_the_mean_intersection():
    index = ball_index()
    for name, distance in index.query("small0", 99):
        pairs = zip(index.case("small0").histograms.values(), index.case(name).histograms.values(), strict=True)
        assert distance == pytest.approx(1 - np.mean([np.minimum(a, b).sum() for a, b in pairs]), abs=1e-6)


def test_weights_are_uniform_until_there_is_a_triplet():
    index = ball_index().judged("small0", "small4", True)
    assert (index.relearned().weights == 1).all()
    index = index.judged("large0", "small0", False)
    before, after = (dict(one.query("small0")) for one in (index, index.relearned()))
    assert before["small4"] > before["large0"] and after["small4"] < after["large0"]
    assert index.relearned().judged("small0", "large0", None).relearned().learned is None
    assert not ball_index().judgements


def test_a_new_study_finds_its_twin():
    index = ball_index()
    assert index.query(index.case("large2"), 1) == [("large2", 0)]
    assert index.query(index.describe(*ball_study(17.5, 8, spacing=(2, 2, 2))), 1)[0][0] == "large2"


def test_the_file_keeps_everything_and_moves_with_its_studies(tmp_path):
    index = replace(taught().relearned(), paths={name: tmp_path / "old" / name for name in taught().names})
    index.save(tmp_path / "old/a.lesions")
    loaded = LesionIndex.load((tmp_path / "old").rename(tmp_path / "new") / "a.lesions")
    assert loaded.query("small1") == index.query("small1") and loaded.judgements == index.judgements
    assert loaded.path("small1") == tmp_path / "new/small1" and loaded.centre("small1") == index.centre("small1")
    np.testing.assert_array_equal(loaded.thumbnail("large0"), index.thumbnail("large0"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content.update(cases=[]),
        lambda content: content.update(weights=np.ones(3)),
        lambda content: content.update(weights=-content["weights"]),
        lambda content: content.update(relations=np.ones((20, 20))),
        lambda content: content["cases"][1]["histograms"].popitem(),
        lambda content: content["cases"][1].update(thumbnail="picture"),
        lambda content: content["cases"][1].update(slices=np.zeros(3, np.uint8)),
    ],
)
def test_a_damaged_index_is_refused(tmp_path, damage):
    path = tmp_path / "a.lesions"
    taught().relearned().save(path)
    content = read_archive(path, "lesion index", 2)
    damage(content)
    write_archive(path, "lesion index", 2, content)
    with pytest.raises(InputError, match="damaged"):
        LesionIndex.load(path)


def test_the_files_keys_stay_as_released(tmp_path):
    ball_index().save(tmp_path / "a.lesions")
    content = read_archive(tmp_path / "a.lesions", "lesion index", 2)
    assert list(content) == ["position", "cases", "relations", "weights"]
    case = content["cases"][0]
    assert list(case) == [
        "name",
        "path",
        "histograms",
        "centre",
        "thumbnail",
        "slices",
        "in_suv",
        "measures",
        "scan",
        "region",
    ]
    assert list(case["histograms"]) == [
        "CT level",
        "PET level",
        "PET share of maximum",
        *(
            f"{channel} Gabor {wavelength} mm {measure}"
            for channel in ("CT", "PET")
            for wavelength in (8, 16, 32)
            for measure in ("strength", "direction")
        ),
        "Rings about the lesion",
        "Uptake from core to rim",
        "Rings and sectors about the body",
    ]
