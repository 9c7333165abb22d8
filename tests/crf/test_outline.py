"""One object from clicks, against drawn shapes. Nothing here needs torch."""

import numpy as np
import pytest

from napari_superpixel_crf import Image, InputError, Localizer
from napari_superpixel_crf.crf._outline import sam
from napari_superpixel_crf.objects._scores import pixel_accuracy
from napari_superpixel_crf.pretrained import MissingExtraError, MissingWeightsError, Weights

SHAPE = 110, 150


def ball(centre, radii, shape=SHAPE):
    axes = np.ogrid[tuple(map(slice, shape))]
    return sum(((at - middle) / radius) ** 2 for at, middle, radius in zip(axes, centre, radii, strict=True)) <= 1


def pictured(*masks):
    mask = np.any(masks, axis=0)
    return 0.2 + 0.5 * mask + np.random.default_rng(0).normal(0, 0.05, mask.shape)


ALONE, LEFT, RIGHT = ball((28, 35), (12, 16)), ball((75, 70), (14, 14)), ball((75, 95), (14, 14))
CORNER = ball((3, 146), (14, 14))
PIXELS = pictured(ALONE, LEFT, RIGHT, CORNER)


@pytest.fixture(scope="module")
def trained():
    strokes = np.zeros(SHAPE, np.uint8)
    strokes[27:30, 25:45] = strokes[66:84, 69:72] = 2
    strokes[48:51, 10:140] = strokes[100:103, 10:60] = 1
    return Localizer().fit([PIXELS], [strokes])


@pytest.fixture(params=["trained", "untrained"])
def model(request, trained):
    return trained if request.param == "trained" else Localizer()


@pytest.mark.parametrize(("point", "truth"), [((28, 35), ALONE), ((4, 144), CORNER)])
def test_one_click_outlines_that_object(model, point, truth):
    mask = model.outline(PIXELS, [point])
    assert mask.dtype == bool and pixel_accuracy(mask, truth) > 0.85


def test_a_trained_model_leaves_out_the_object_that_it_touches(trained):
    assert pixel_accuracy(trained.outline(PIXELS, [(75, 68)]), LEFT) > 0.85


def test_the_answer_does_not_depend_on_earlier_calls(model):
    image = model.prepare(PIXELS)
    inside, outside = [(28, 35), (28, 56)], [(20, 35)]
    for before in ((inside[:1], []), (inside[:1], outside), (inside, [])):
        model.outline(image, *before)
    np.testing.assert_array_equal(model.outline(image, inside, outside), model.outline(PIXELS, inside, outside))


def test_a_box_alone_outlines_what_fills_it(model):
    mask = model.outline(PIXELS, box=[(90, 110), (60, 81)])
    assert pixel_accuracy(mask, RIGHT) > 0.85 and not mask[:, :81].any()


def test_a_further_click_joins_or_parts_two_lobes(model):
    image = model.prepare_outlines(PIXELS)
    assert pixel_accuracy(model.outline(image, [(75, 70), (75, 95)]), LEFT | RIGHT) > 0.85
    assert pixel_accuracy(model.outline(image, [(75, 70)], [(75, 95)]), LEFT) > 0.85


def test_any_clicks_are_obeyed(model):
    rng = np.random.default_rng(0)
    image = model.prepare(PIXELS)
    for reach in (2, 2, 8, 8, 30, 30, 110):
        flat = rng.choice(reach * reach, 4, replace=False)
        points = np.transpose(np.unravel_index(flat, (reach, reach))) + rng.integers(0, np.subtract(SHAPE, reach - 1))
        mask = model.outline(image, points[:2], points[2:])
        assert mask[tuple(points.T)].tolist() == [True, True, False, False]


def test_an_object_far_larger_than_the_painted_ones_is_outlined_whole(model):
    large = ball((200, 210), (90, 120), (400, 420))
    assert pixel_accuracy(model.outline(pictured(large), [(200, 210)]), large) > 0.9


@pytest.mark.parametrize("shape", [(2, 2), (3, 40), (30, 30), (3, 4, 4)])
def test_a_blank_or_tiny_image_has_an_answer(shape):
    corner = (0,) * len(shape)
    image = Image(np.zeros(shape))
    assert Localizer().outline(image, [corner])[corner]
    assert Localizer().outline(image, box=[corner, corner]).shape == shape


@pytest.mark.parametrize("is_trained", [False, True])
def test_a_click_in_one_slice_outlines_a_ball_and_not_the_one_below(is_trained):
    shape = 30, 60, 60
    upper, lower = ball((8, 30, 30), (6, 12, 12), shape), ball((23, 30, 30), (6, 12, 12), shape)
    image = Image(pictured(upper, lower), spacing=(2, 1, 1))
    model = Localizer()
    if is_trained:
        strokes = np.zeros(shape, np.uint8)
        strokes[[8, 23], 29:32, 22:38] = 2
        strokes[[8, 16], 5:8, 5:55] = 1
        model.fit([image], [strokes])
    assert pixel_accuracy(model.outline(image, [(8, 30, 30)]), upper) > 0.75
    assert pixel_accuracy(model.outline(image, box=[(23, 17, 17), (23, 43, 43)]), lower) > 0.75
    assert not model.outline(image, [(8, 30, 30)], [(12, 30, 30)])[12, 29:32, 29:32].all()
    assert not model.outline(image, box=[(6, 17, 17), (10, 43, 43)])[11:].any()


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ({}, "needs a point"),
        ({"outside": [(3, 3)]}, "needs a point"),
        ({"inside": (3, 3)}, "list of points"),
        ({"inside": None}, "list of points"),
        ({"inside": [(1, 3, 3)]}, r"\(y, x\)"),
        ({"inside": [(3, 3), (4,)]}, "other than points"),
        ({"inside": [(np.nan, 3)]}, "finite"),
        ({"inside": [(110, 3)]}, "beyond the image"),
        ({"inside": [(3, 3)], "outside": [(-1, 3)]}, "beyond the image"),
        ({"inside": [(3, 3)], "outside": [(3.2, 3)]}, "both inside and outside"),
        ({"box": [(3, 3)]}, "two opposite corners"),
        ({"box": [(200, 3), (300, 9)]}, "beyond the image"),
    ],
)
def test_bad_points_and_boxes_are_named(prompt, words):
    with pytest.raises(InputError, match=words):
        Localizer().outline(PIXELS, **prompt)


def test_without_the_weights_there_is_no_silent_fallback(monkeypatch):
    monkeypatch.setattr(Weights, "_find", lambda _: None)
    with pytest.raises((MissingExtraError, MissingWeightsError)):
        Localizer(pretrained=True).outline(PIXELS, [(28, 35)])


@pytest.mark.parametrize("extent", [30, 500, 900, 3000])
def test_sam_s_window_holds_the_patch_and_few_windows_serve_all_clicks(extent):
    spans = {low: sam._span(low, low + extent, 5000) for low in range(0, 5001 - extent, 7)}
    assert all(0 <= start <= low and low + extent <= stop <= 5000 for low, (start, stop) in spans.items())
    assert len(set(spans.values())) <= 9
