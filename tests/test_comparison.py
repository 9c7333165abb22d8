import numpy as np
import pytest
from crf.scenes import balls, disc_model, discs, overlap

from napari_superpixel_crf import InputError, Localizer
from napari_superpixel_crf.comparison import AGREED, GAINED, LOST, compare, verdict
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
