from dataclasses import replace

import numpy as np
import pytest
from lesion_studies import ball_index, by_size
from scipy import ndimage
from sklearn.metrics import average_precision_score

from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.lesions._evaluation import (
    _ranking_scores,
    _sift_words,
    _spatial_pyramid,
    precision_recall,
)


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_matches_scikit_learn_with_ties(seed):
    random = np.random.default_rng(seed)
    distances = random.integers(0, 8, 30)
    relations = random.integers(-1, 2, 30)
    expected = average_precision_score(relations[relations != 0] > 0, -distances[relations != 0])
    assert _ranking_scores(distances, relations)[1] == pytest.approx(expected)


def test_interpolated_precision_worked_example():
    curve, _ = _ranking_scores(np.arange(6), np.array([1, -1, 0, -1, 1, 1]))
    np.testing.assert_allclose(curve, [1] * 3 + [3 / 5] * 7)


def test_learned_weights_beat_uniform_ones_on_held_out_queries():
    plain = {name: replace(case, slices=case.slices[:1, :, :8, :8]) for name, case in ball_index().cases.items()}
    scores = precision_recall(replace(ball_index(), cases=plain, judgements=by_size(plain))).average_precision
    assert scores["Learned weights"].mean() > scores["Uniform weights"].mean() + 0.1
    with pytest.raises(InputError, match="judge more"):
        precision_recall(ball_index())


def test_sift_knows_a_turned_picture_and_the_pyramid_its_layout():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(2, 1, 2, 65, 65)), (0, 0, 0, 2, 2))
    first, other = np.clip(128 + 300 * noise, 0, 255).astype(np.uint8)
    words = _sift_words([first, np.rot90(first, axes=(2, 3)), other, 0 * first])
    distances = words.distances(words.bins[0], 1)
    assert distances[1] < distances[2] / 2 and np.isfinite(distances).all()

    left = np.zeros((1, 2, 16, 16), np.uint8)
    left[..., :8] = 200
    pyramid = _spatial_pyramid([left, left[..., ::-1]])
    assert [pyramid.distances(pyramid.bins[0], 3 * (pyramid.groups == level))[1] for level in range(3)] == [0, 1, 1]
