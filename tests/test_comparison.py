from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from crf.scenes import balls, disc_model, discs, overlap
from matplotlib.colors import to_rgb
from skimage.color import rgb2lab

from napari_superpixel_crf import InputError, Localizer
from napari_superpixel_crf.comparison import (
    AGREED,
    ERROR_COLOURS,
    ERROR_NAMES,
    GAINED,
    LOST,
    Comparison,
    compare,
    verdict,
)
from napari_superpixel_crf.crf.result import VARIANTS
from napari_superpixel_crf.evaluation import Evaluation
from napari_superpixel_crf.objects._scores import Counts
from napari_superpixel_crf.samples import synthetic_nuclei

SCENE = discs(1, colours=((50,), (120,)), noise=20)


def test_the_difference_is_that_of_two_plain_predictions():
    sample = synthetic_nuclei(shape=(128, 128), n_nuclei=16, radius=7)
    model = Localizer().fit([sample.image], [sample.strokes])
    comparison = compare(model, sample.image, sample.strokes, variants=())
    plain, full = (model.predict(sample.image, sample.strokes, contrast=on, interest=on).mask for on in (False, True))
    assert list(comparison.results) == ["L+S", "full"] and (plain != full).any()
    for value, expected in ((GAINED, full & ~plain), (LOST, plain & ~full), (AGREED, plain & full)):
        assert np.array_equal(comparison.difference == value, expected)
    assert f"gains {(full & ~plain).sum():,} pixels, loses {(plain & ~full).sum():,}" in comparison.summary
    assert comparison.scores is None


def test_errors_say_who_is_wrong_and_how():
    cases = {  # truth, L+S, full
        None: (0, 0, 0),
        "False in L+S only": (0, 1, 0),
        "False in full only": (0, 0, 1),
        "False in both": (0, 1, 1),
        "Missed by both": (9, 0, 0),
        "Missed by full only": (9, 1, 0),
        "Missed by L+S only": (9, 0, 1),
        "Correct in both": (9, 1, 1),
    }
    truth, plain, full = np.array(list(cases.values())).T
    results = {"L+S": SimpleNamespace(mask=plain > 0), "full": SimpleNamespace(mask=full > 0)}
    assert [ERROR_NAMES.get(value) for value in Comparison(None, results, truth).errors] == list(cases)
    with pytest.raises(InputError, match="need a ground truth"):
        Comparison(None, results).map(errors=True)


@pytest.mark.parametrize("red_and_green", [(0.11, 0.89), (0.29, 0.71)], ids=["no red cones", "no green cones"])
def test_error_colours_differ_without_telling_red_from_green(red_and_green):
    linear = np.array([to_rgb(colour) for colour in ERROR_COLOURS.values()]) ** 2.2
    linear[:, :2] = (linear[:, :2] @ red_and_green)[:, None]
    seen = rgb2lab(linear ** (1 / 2.2))
    assert min(np.linalg.norm(one - other) for one, other in combinations(seen, 2)) > 20


def test_strokes_bind_the_results_but_never_the_scores():
    truth = balls(1)
    truth[:8, :8] = 10  # an object that no model can see
    strokes = np.zeros_like(truth)
    strokes[:8, :8] = 2
    comparison = compare(disc_model(), SCENE.image, strokes, truth)
    for name, switches in VARIANTS.items():
        assert comparison.results[name].mask[:8, :8].all()
        free = disc_model().predict(SCENE.image, **switches).mask
        assert comparison.scores.pixels[name].accuracy == overlap(free[strokes == 0], truth[strokes == 0] > 0)
        assert comparison.scores.objects[name].missed >= 1


def test_a_mask_ids_and_classes_are_the_same_truth():
    forms = (balls(1), SCENE.truth, SCENE.truth * 255, SCENE.classes)
    first, *others = (compare(disc_model(), SCENE.image, truth=truth).scores for truth in forms)
    assert first.objects["full"].hits + first.objects["full"].missed == 9
    assert all((other.pixels, other.objects) == (first.pixels, first.objects) for other in others)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"truth": np.zeros((3, 3), int)}, "has shape"),
        ({"truth": SCENE.truth * 0.5}, "no labels"),
        ({"truth": SCENE.truth * -1}, "no labels"),
        ({"truth": SCENE.truth, "strokes": SCENE.classes}, "nothing is left"),
        ({"truth": SCENE.truth, "strokes": SCENE.truth * 2}, "nothing is left"),
        ({"variants": ["L"]}, "no variant"),
    ],
)
def test_bad_input(arguments, cause):
    with pytest.raises(InputError, match=cause):
        compare(disc_model(), SCENE.image, **arguments)


@pytest.mark.parametrize(
    ("pixels", "objects", "words"),
    [
        ((50, 50, 50, 60), (50, 50, 50, 50), "beats L+S here: pixel accuracy is 10.0 points higher and object"),
        ((60, 50, 50, 50), (52, 50, 50, 50), "loses to L+S here: pixel accuracy is 10.0 points lower"),
        ((50, 50, 50, 60), (60, 50, 50, 50), "wins on one measure and loses on the other"),
        ((50, 50, 50, 50), (50, 50, 50, 50), "tie here"),
        ((50, 70, 50, 60), (50, 60, 50, 60), "higher. L+S+C has the best pixel accuracy."),
    ],
)
def test_the_verdict(pixels, objects, words):
    tables = ({name: Counts(n, 100 - n) for name, n in zip(VARIANTS, row, strict=True)} for row in (pixels, objects))
    said = verdict(Evaluation("", *tables))
    assert words in said and "best object" not in said


def test_the_verdict_says_when_a_potential_is_off():
    model = disc_model().with_settings(disc_model().settings.changed(contrast_weight=0))
    assert "contrast (C) switched off" in compare(model, SCENE.image, truth=SCENE.truth).verdict
