import numpy as np
import pytest
from crf.scenes import ball, disc_model, discs

from napari_superpixel_crf import InputError, Settings
from napari_superpixel_crf.crf.result import Explanation, Result
from napari_superpixel_crf.uncertainty import image_uncertainty, pixel_uncertainty, review_order, where_to_paint


def result_of(probability):
    """A result whose superpixels are blocks 4 pixels wide."""
    blocks = np.ravel_multi_index(np.indices(probability.shape) // 4, np.array(probability.shape) // 4)
    return Result(
        (probability > 0.5).astype(int), Settings(), Explanation(blocks, None, None), None, lambda: probability
    )


def field(shape=(96, 192)):
    """Sure balls with ids in no order: 70 is two that touch, and 5 is faint. A fainter one at (72, 168) was missed."""
    objects = np.zeros(shape, np.int32)
    middle = [length // 2 for length in shape[:-2]]
    centres = {9: (24, 24), 2_000_000_000: (24, 72), 3: (24, 120), 41: (24, 168), 5: (72, 24), 70: (72, 72)}
    for number, centre in [*centres.items(), (70, (72, 90))]:
        objects[ball(shape, (*middle, *centre), 10)] = number
    probability = np.select([objects == 5, objects > 0, ball(shape, (*middle, 72, 168), 9)], [0.55, 0.97, 0.45], 0.01)
    return Result(objects, Settings(), None, None, lambda: probability)


@pytest.mark.parametrize("shape", [(96, 192), (24, 96, 192)])
def test_a_review_starts_with_the_merged_the_faint_and_the_missed(shape):
    result = field(shape)
    stops = review_order(result)
    assert {stop.id for stop in stops[:3]} == {70, 5, 0}
    assert sorted(stop.id for stop in stops[3:]) == [3, 9, 41, 2_000_000_000]
    assert all(result.objects[stop.point] == stop.id and result.probability[stop.point] > 0.4 for stop in stops)
    risks = [stop.risk for stop in stops]
    assert risks[0] <= 1 and risks == sorted(risks, reverse=True) and risks[-1] >= 0


def test_what_is_reviewed_is_no_stop_but_an_object_that_is_partly_so_is():
    result = field()
    reviewed = result.objects == 9
    reviewed[48:, 80:] = True
    assert sorted(stop.id for stop in review_order(result, reviewed)) == [3, 5, 41, 70, 2_000_000_000]
    assert review_order(result, np.ones_like(reviewed)) == []
    with pytest.raises(InputError, match="shape"):
        review_order(result, reviewed[1:])


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 2), (1, 5, 5), (4, 1, 1), (6, 7, 8)])
def test_every_object_is_a_stop_however_odd(shape):
    rng = np.random.default_rng(0)
    for objects in (np.ones(shape, np.uint8), rng.integers(0, 5, shape), np.zeros(shape, np.uint32)):
        result = Result(objects, Settings(), None, None, lambda: rng.random(shape, np.float32))
        stops = review_order(result)
        assert sorted(stop.id for stop in stops if stop.id) == np.unique(objects[objects > 0]).tolist()
        assert all(0 <= stop.risk <= 1 for stop in stops) and 0 <= image_uncertainty(result) <= 1


def test_an_image_with_a_merged_object_is_more_doubtful_though_its_pixels_are_as_sure():
    def doubt(*columns):
        objects = sum(ball((48, 200), (24, x), 10) * number for number, x in enumerate(columns, 1))
        objects[objects > 3] = 4
        return image_uncertainty(Result(objects, Settings(), None, None, lambda: np.where(objects, 0.9, 0.01)))

    assert doubt(20, 50, 80, 110, 128) > 1.2 * doubt(20, 50, 80, 110)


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
