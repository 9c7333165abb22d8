import numpy as np
import pytest
from crf.scenes import disc_model, discs

from napari_superpixel_crf import Settings
from napari_superpixel_crf.crf.result import Explanation, Result
from napari_superpixel_crf.uncertainty import image_uncertainty, pixel_uncertainty, where_to_paint


def result_of(probability):
    """A result whose superpixels are blocks 4 pixels wide."""
    blocks = np.ravel_multi_index(np.indices(probability.shape) // 4, np.array(probability.shape) // 4)
    return Result(
        (probability > 0.5).astype(int), Settings(), Explanation(blocks, None, None), None, lambda: probability
    )


def test_uncertainty_is_one_minus_the_expected_accuracy():
    probability = np.zeros((8, 8))
    probability[:4, :4], probability[4:, 4:] = 0.75, 0.25
    assert image_uncertainty(result_of(probability)) == pytest.approx((4 + 4) / (16 + 4))


def test_a_surely_empty_field_is_certain():
    result = result_of(np.full((32, 32), 3e-4))
    assert image_uncertainty(result) < 0.05
    assert where_to_paint(result).shape == (0, 2)


@pytest.mark.parametrize("shape", [(64, 64), (8, 64, 64)])
def test_suggestions_lie_apart_with_the_most_doubtful_first(shape):
    probability = np.zeros(shape)
    probability[..., 4:8, 4:8], probability[..., 48:52, 48:56] = 0.3, 0.45
    first, second = where_to_paint(result_of(probability))
    assert (probability[tuple(first)], probability[tuple(second)]) == (0.45, 0.3)


def test_a_faint_noisy_image_is_less_certain_and_painted_pixels_are_never_suggested():
    hard = discs(1, colours=((50,), (110,)), noise=25)
    result = disc_model().predict(hard.image, hard.strokes)
    assert 1 >= image_uncertainty(result) > image_uncertainty(disc_model().predict(discs(1).image)) >= 0
    places = where_to_paint(result, 20)
    assert len(places) and not hard.strokes[tuple(places.T)].any()
    assert not pixel_uncertainty(result)[hard.strokes > 0].any()
