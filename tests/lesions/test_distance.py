import numpy as np
import pytest

from napari_superpixel_crf.lesions._distance import _MAX_TRIPLETS, Histograms, _find_triplets, learn_weights
from napari_superpixel_crf.lesions._evaluation import (
    _held_out_distances,
)


def random_problem(seed, count=16):
    random = np.random.default_rng(seed)
    histograms = Histograms.stack([[random.dirichlet(np.ones(size)) for size in (2, 5, 4)] for _ in range(count)])
    relations = np.triu(random.integers(-1, 2, (count, count)), 1)
    return histograms, relations + relations.T


@pytest.mark.parametrize("seed", range(5))
def test_any_judgements_give_a_metric(seed):
    histograms, relations = random_problem(seed)
    weights = learn_weights(histograms, relations)
    assert weights.min() >= 0 and weights.mean() == pytest.approx(1)
    distances = np.array([histograms.distances(row, weights) for row in histograms.bins])
    np.testing.assert_allclose(distances, distances.T)
    assert (distances[:, None] <= distances[:, :, None] + distances + 1e-12).all()


def test_triplets_are_complete_up_to_the_limit():
    relations = random_problem(0, 8)[1]
    expected = [(q, a, b) for q, a, b in np.ndindex(8, 8, 8) if relations[q, a] > 0 > relations[q, b]]
    assert sorted(map(tuple, _find_triplets(relations).tolist())) == expected
    assert len(_find_triplets(random_problem(0, 100)[1])) == _MAX_TRIPLETS


def test_learning_finds_the_histogram_that_the_judgements_follow():
    histograms, _ = random_problem(0, 30)
    first = histograms.bins[:, 0]
    weights = learn_weights(histograms, np.where(abs(first[:, None] - first) < 0.2, 1, -1) * (1 - np.eye(30)))
    assert weights[:2].min() > 10 * weights[2:].max()


def test_a_querys_own_judgements_never_reach_its_ranking():
    histograms, relations = random_problem(1)
    flipped = relations.copy()
    flipped[3] *= -1
    flipped[:, 3] *= -1
    first, second = (_held_out_distances(histograms, one, np.arange(16), 4) for one in (relations, flipped))
    np.testing.assert_array_equal(first[3], second[3])
    assert any((first[query] != second[query]).any() for query in first)
