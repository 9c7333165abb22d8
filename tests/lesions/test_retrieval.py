from dataclasses import replace

import numpy as np
import pytest
from lesion_studies import ball_index, ball_study, by_size
from scipy import ndimage
from sklearn.metrics import average_precision_score

from napari_superpixel_crf._archive import read_archive, write_archive
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.lesions import _evaluation as evaluation
from napari_superpixel_crf.lesions._distance import MAX_TRIPLETS, Histograms, find_triplets, learn_weights
from napari_superpixel_crf.lesions._evaluation import sift_words, spatial_pyramid
from napari_superpixel_crf.lesions.index import LesionIndex


def random_problem(seed, count=16):
    random = np.random.default_rng(seed)
    histograms = Histograms.stack([[random.dirichlet(np.ones(size)) for size in (2, 5, 4)] for _ in range(count)])
    related = np.triu(random.integers(-1, 2, (count, count)), 1)
    return histograms, related + related.T


def taught():
    return ball_index().with_judgements(by_size(ball_index().names))


def test_the_uniform_distance_is_one_less_the_mean_intersection():
    index = ball_index()
    for name, distance in index.query("small0", 99):
        pairs = zip(index.case("small0").histograms.values(), index.case(name).histograms.values(), strict=True)
        assert distance == pytest.approx(1 - np.mean([np.minimum(a, b).sum() for a, b in pairs]), abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_any_judgements_give_a_metric(seed):
    histograms, related = random_problem(seed)
    weights = learn_weights(histograms, related)
    assert weights.min() >= 0 and weights.mean() == pytest.approx(1)
    distances = np.array([histograms.distances(row, weights) for row in histograms.bins])
    np.testing.assert_allclose(distances, distances.T)
    assert (distances[:, None] <= distances[:, :, None] + distances + 1e-12).all()


def test_triplets_are_complete_up_to_the_limit():
    related = random_problem(0, 8)[1]
    expected = [(q, a, b) for q, a, b in np.ndindex(8, 8, 8) if related[q, a] > 0 > related[q, b]]
    assert sorted(map(tuple, find_triplets(related).tolist())) == expected
    assert len(find_triplets(random_problem(0, 100)[1])) == MAX_TRIPLETS


def test_learning_finds_the_histogram_that_the_judgements_follow():
    histograms, _ = random_problem(0, 30)
    first = histograms.bins[:, 0]
    weights = learn_weights(histograms, np.where(abs(first[:, None] - first) < 0.2, 1, -1) * (1 - np.eye(30)))
    assert weights[:2].min() > 10 * weights[2:].max()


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


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_matches_scikit_learn_with_ties(seed):
    random = np.random.default_rng(seed)
    distances, related = random.integers(0, 8, 30), random.integers(-1, 2, 30)
    expected = average_precision_score(related[related != 0] > 0, -distances[related != 0])
    assert evaluation.ranking_scores(distances, related)[1] == pytest.approx(expected)


def test_interpolated_precision_worked_example():
    curve, _ = evaluation.ranking_scores(np.arange(6), np.array([1, -1, 0, -1, 1, 1]))
    np.testing.assert_allclose(curve, [1] * 3 + [3 / 5] * 7)


def test_a_querys_own_judgements_never_reach_its_ranking():
    histograms, related = random_problem(1)
    flipped = related.copy()
    flipped[3] *= -1
    flipped[:, 3] *= -1
    first, second = (evaluation.held_out_distances(histograms, one, np.arange(16), 4) for one in (related, flipped))
    np.testing.assert_array_equal(first[3], second[3])
    assert any((first[query] != second[query]).any() for query in first)


def test_learned_weights_beat_uniform_ones_on_held_out_queries():
    plain = {name: replace(case, slices=case.slices[:1, :, :8, :8]) for name, case in ball_index().cases.items()}
    scores = evaluation.precision_recall(replace(taught(), cases=plain)).average_precision
    assert scores[evaluation.LEARNED].mean() > scores[evaluation.UNIFORM].mean() + 0.1
    with pytest.raises(InputError, match="judge more"):
        evaluation.precision_recall(ball_index())


def test_sift_knows_a_turned_picture_and_the_pyramid_its_layout():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(2, 1, 2, 65, 65)), (0, 0, 0, 2, 2))
    first, other = np.clip(128 + 300 * noise, 0, 255).astype(np.uint8)
    words = sift_words([first, np.rot90(first, axes=(2, 3)), other, 0 * first])
    distances = words.distances(words.bins[0], 1)
    assert distances[1] < distances[2] / 2 and np.isfinite(distances).all()

    left = np.zeros((1, 2, 16, 16), np.uint8)
    left[..., :8] = 200
    pyramid = spatial_pyramid([left, left[..., ::-1]])
    assert [pyramid.distances(pyramid.bins[0], 3 * (pyramid.groups == level))[1] for level in range(3)] == [0, 1, 1]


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
    content = read_archive(path, "lesion index", 1)
    damage(content)
    write_archive(path, "lesion index", 1, content)
    with pytest.raises(InputError, match="damaged"):
        LesionIndex.load(path)
