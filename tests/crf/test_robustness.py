"""What must not change the default preset's result."""

from functools import cache

import numpy as np
import pytest
from crf.scenes import PRESETS, Scene, balls, disc_model, discs, overlap
from scipy import ndimage

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.samples import synthetic_nuclei


def nuclei(seed, n_nuclei=14, **options):
    return synthetic_nuclei(seed, (192, 192), n_nuclei, **options)


TRAINING, NEW = nuclei(0), nuclei(1)
PIXELS, TRUTH = NEW.image.data[..., 0], NEW.instances > 0


def train(change=np.asarray):
    return Localizer().fit([change(TRAINING.image.data[..., 0])], [TRAINING.strokes])


model = cache(train)


@cache
def usual_mask():
    return model().predict(PIXELS).mask


def test_the_unchanged_image_is_solved():
    assert overlap(usual_mask(), TRUTH) > 0.88


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [("f4", 1, 0), (">u2", 64, 0), ("i2", 1, -2000), ("i8", 1000, 10**12), ("f4", 1e-9, 0), ("f8", 0.37, 1e6)],
)
def test_type_gain_and_offset_do_not_count(dtype, gain, offset):
    def change(pixels):
        return (pixels.astype(float) * gain + offset).astype(dtype)

    assert overlap(model().predict(change(PIXELS)).mask, usual_mask()) > 0.999
    assert overlap(train(change).predict(PIXELS).mask, usual_mask()) > 0.999


def scattered(value, share):
    return lambda pixels: np.where(np.random.default_rng(0).random(pixels.shape) < share, value, pixels)


RAMP = np.linspace(0, 1, 192)
FLAWS = {
    "a few hot pixels": scattered(65_535, 0.0003),
    "many hot pixels": scattered(65_535, 0.003),
    "dead pixels": scattered(0, 0.003),
    "NaN": scattered(np.nan, 0.02),
    "infinity": scattered(np.inf, 0.002),
    "a NaN margin": lambda pixels: np.where(RAMP < 0.02, np.nan, pixels),
    "saturation": lambda pixels: np.minimum(pixels, 380),
    "stray light": lambda pixels: pixels + 300 * RAMP,
    "vignetting": lambda pixels: 100 + (pixels - 100.0) * (1 - (RAMP - 0.5) ** 2 - (RAMP[:, None] - 0.5) ** 2),
}


@pytest.mark.parametrize("when", ["prediction", "training"])
@pytest.mark.parametrize("flaw", FLAWS.values(), ids=FLAWS)
def test_flaws_do_no_harm(flaw, when):
    result = model().predict(flaw(PIXELS)) if when == "prediction" else train(flaw).predict(PIXELS)
    assert overlap(result.mask, TRUTH) > overlap(usual_mask(), TRUTH) - 0.05
    assert np.isfinite(result.probability).all()


@pytest.mark.parametrize("value", [0, 300, 65_535, np.nan])
def test_a_constant_image_holds_nothing(value):
    result = model().predict(np.full((50, 60), value))
    assert not result.mask.any()
    assert (result.probability < 0.5).all()


@pytest.mark.parametrize("preset", PRESETS)
def test_a_constant_image_trains(preset):
    pixels, strokes = np.full(TRAINING.strokes.shape, 7), TRAINING.strokes
    result = Localizer(preset).fit([pixels], [strokes]).predict(pixels, strokes)
    np.testing.assert_array_equal(result.classes[strokes > 0], strokes[strokes > 0])
    assert np.isfinite(result.probability).all()


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2), (3, 5)], ids=str)
def test_a_tiny_image_is_predicted(preset, shape):
    result = disc_model(preset).predict(discs().pixels[: shape[0], : shape[1], 0])
    assert result.objects.shape == result.classes.shape == result.probability.shape == shape
    assert np.isfinite(result.probability).all()


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("shape", [(1, 2), (1, 40), (40, 1), (2, 2), (1, 3, 4), (2, 1, 1)], ids=str)
def test_a_tiny_image_trains(preset, shape):
    strokes = np.repeat([1, 2], np.prod(shape) // 2).reshape(shape)
    image = Image(100 * strokes)
    result = Localizer(preset).fit([image], [strokes]).predict(image, strokes)
    np.testing.assert_array_equal(result.mask, strokes == 2)
    assert np.isfinite(result.probability).all()


@pytest.mark.parametrize("brightness", [0.1, 1, 5])
@pytest.mark.parametrize("seed", [2, 3, 4])
def test_an_empty_field_stays_empty(seed, brightness):
    assert model().predict(nuclei(seed, 0, brightness=brightness).image).mask.mean() <= 0.02


@pytest.mark.parametrize("noise", [0.1, 5, 50])
def test_plain_noise_stays_empty(noise):
    assert not model().predict(np.random.default_rng(0).normal(160, noise, (128, 128))).mask.any()


@pytest.mark.parametrize("brightness", [0.15, 0.4, 4])
def test_another_exposure_is_still_solved(brightness):
    mask = model().predict(nuclei(1, brightness=brightness).image).mask
    assert overlap(mask, TRUTH) > overlap(usual_mask(), TRUTH) - 0.05


@pytest.mark.parametrize("n_nuclei", [1, 50])
def test_a_sparser_or_denser_field_is_still_solved(n_nuclei):
    sample = nuclei(2, n_nuclei)
    assert overlap(model().predict(sample.image).mask, sample.instances > 0) > 0.8


@pytest.mark.parametrize(
    "move",
    [np.flipud, np.fliplr, np.transpose, lambda array: array[1:, 1:], lambda array: array[7:, 13:]],
    ids=["upside down", "mirrored", "transposed", "shifted by 1", "shifted by 13"],
)
def test_the_mask_moves_with_the_image(move):
    assert overlap(model().predict(move(PIXELS)).mask, move(usual_mask())) > 0.95


def section(seed, side):
    """Blue nuclei in mottled pink tissue."""
    truth = balls(seed, 7, (side, side)) > 0
    mottle = ndimage.gaussian_filter(np.random.default_rng(seed).normal(0, 90, truth.shape), 2)
    tissue = np.array([205, 125, 175]) + mottle[..., None] * [0.6, 1, 0.8]
    return np.where(truth[..., None], [85, 55, 130], tissue), truth


@pytest.mark.parametrize("glass", [0, 140, 400])
def test_bare_glass_beside_the_tissue_changes_nothing(glass):
    pixels, truth = section(0, 5)
    model = Localizer().fit([Image(pixels, -1)], [Scene(pixels, 1 + truth.astype(np.uint8)).strokes])
    pixels, truth = section(1, 5)
    slide = np.pad(pixels, ((0, 0), (glass, 0), (0, 0)), constant_values=243)
    mask = model.predict(Image(slide + np.random.default_rng(0).normal(0, 1, slide.shape), -1)).mask
    assert overlap(mask, np.pad(truth, ((0, 0), (glass, 0)))) > 0.9
