import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from napari_superpixel_crf import Image, InputError, TextureClassifier
from napari_superpixel_crf.labels import PaintClass
from napari_superpixel_crf.regions._resample import resampled
from napari_superpixel_crf.spcm._tissue.features import CELL, Octaves, _stencil_means

PINK = np.array([0.15, 0.6, 0.3])


def density(kind, shape, rng):
    """Three textures of one mean level: fine grain, coarse grain and fibres."""
    sigmas = {2: (1, 1), 5: (3, 3), 7: (1, 6)}[kind]
    field = ndimage.gaussian_filter(rng.normal(size=shape), (0, *sigmas)[-len(shape) :])
    return (1 + 0.4 * field / field.std()).clip(0)


def tissue(truth, seed, strength=1.0, size=None):
    rng = np.random.default_rng(seed)
    stain = sum((truth == kind) * density(kind, truth.shape, rng) for kind in (2, 5, 7))
    pixels = 245 * np.exp(-strength * stain[..., None] * PINK) + rng.normal(0, 1.5, (*truth.shape, 3))
    return Image(pixels.clip(0, 255).astype(np.uint8), -1, size and (size, size), spacing_unit=size and "µm")


def bands():
    return np.repeat(np.array([2, 5, 7], np.uint8), 96)[None].repeat(200, 0)


def disc(shape=(300, 333)):
    y, x = np.indices(shape)
    return np.where(np.hypot(y - 150, x - 110) < 80, 5, np.where(x > 200 + y / 5, 7, 2)).astype(np.uint8)


def strokes():
    painted = np.zeros_like(bands())
    for x in (48, 144, 240):
        painted[20:180, x : x + 3] = bands()[0, x]
    return painted


@pytest.fixture(scope="module")
def model():
    classes = [PaintClass(5, "=Tumour", "#ff0000")]
    return TextureClassifier().fit_regions([tissue(bands(), 0, size=0.5)], [strokes()], classes=classes)


@pytest.fixture(scope="module")
def from_patches():
    kinds = [2, 5, 7] * 3
    return TextureClassifier().fit([tissue(np.full((64, 64), kind), seed) for seed, kind in enumerate(kinds)], kinds)


def test_a_new_image_gets_the_painted_numbers_with_curved_borders(model):
    found = model.tissue_map(tissue(disc(), 1))
    assert model.classes == [2, 5, 7]
    assert (found.labels == disc()).mean() > 0.94
    assert found.confidence[found.labels == disc()].mean() > found.confidence[found.labels != disc()].mean() + 0.1
    assert not found.notices


@pytest.mark.parametrize("strength, gain", [(0.6, 1), (1.5, 1), (1, 0.7)])
def test_paler_darker_and_dimmer_images_still_map(model, strength, gain):
    pixels = (tissue(disc(), 1, strength).data * gain).astype(np.uint8)
    assert (model.class_map(Image(pixels, -1)) == disc()).mean() > 0.9


@pytest.mark.parametrize("trained", ["model", "from_patches"])
@pytest.mark.parametrize("level", [None, 0, 255, 200])
def test_glass_has_no_class_and_the_tissue_beside_it_keeps_its_own(request, trained, level):
    truth = np.where(np.arange(300) < 170, 5, 0)[None].repeat(200, 0)
    image = tissue(truth, 2)
    if level is not None:
        image.data[truth == 0] = level
    found = request.getfixturevalue(trained).tissue_map(image)
    assert (found.labels[truth == 0] == 0).mean() > 0.98
    assert (found.labels[truth > 0] > 0).mean() > (0.95 if level is None else 0.75)
    assert not found.confidence[found.labels == 0].any()


@pytest.mark.parametrize("trained", ["model", "from_patches"])
def test_what_is_unlike_every_class_has_none_and_says_so(request, trained):
    inked = (tissue(disc(), 3).data * [0.15, 0.8, 0.25]).astype(np.uint8)
    for pixels in (inked, data.brick()[:200, :200, None].repeat(3, 2), data.astronaut()[:200, 150:350]):
        found = request.getfixturevalue(trained).tissue_map(Image(pixels, -1))
        assert (found.labels == 0).mean() > 0.85
        assert "unlike any class" in found.notices[0]


def test_glass_that_is_painted_as_a_class_keeps_it():
    truth = np.where(bands() == 7, 0, bands())
    fitted = TextureClassifier().fit_regions([tissue(truth, 0)], [strokes()])
    labels = fitted.class_map(tissue(truth, 1))
    assert (labels[:, 224:] == 7).all()
    assert (labels == bands())[truth > 0].mean() > 0.9


def test_painted_pixels_keep_their_class_even_on_glass(model):
    painted = np.zeros((128, 128), np.uint8)
    painted[10:14, 10:90], painted[60, 60] = 2, 9
    found = model.tissue_map(tissue(painted * 0, 0), painted)
    np.testing.assert_array_equal(found.labels[painted > 0], painted[painted > 0])
    assert (found.confidence[painted > 0] == 1).all()
    assert not found.labels[80:].any()


def test_a_finer_scan_is_read_at_the_models_resolution(model):
    finer = resampled(tissue(disc(), 1, size=0.5), (600, 666))
    assert finer.spacing == (0.25, 0.25)
    assert (model.class_map(finer)[::2, ::2] == disc()).mean() > 0.9
    with pytest.raises(InputError, match="too coarse"):
        model.class_map(tissue(disc(), 1, size=8))


def test_training_at_a_coarser_resolution_takes_thin_strokes():
    finer = resampled(tissue(bands(), 0, size=1), (800, 1152))
    painted = np.zeros(finer.shape, np.uint8)
    painted[1::4, 1::4] = strokes()
    fitted = TextureClassifier().fit_regions([finer], [painted], resolution=1)
    assert fitted.resolution == 1
    assert (fitted.class_map(tissue(disc(), 1, size=1)) == disc()).mean() > 0.85


def test_sixteen_bits_map_like_eight(model):
    image = tissue(disc(), 1)
    assert (model.class_map(Image(image.data.astype(np.uint16) * 257, -1)) == model.class_map(image)).mean() > 0.999


@pytest.mark.parametrize("trained", ["model", "from_patches"])
def test_a_tile_agrees_with_the_whole(request, trained):
    fitted = request.getfixturevalue(trained)
    image = tissue(np.tile(disc(), (1, 3)), 4)
    (_, _, step), (_, _, margin) = fitted.tile_grid(image)
    box = slice(None), slice(3 * step, 7 * step + 2 * margin)
    tile = fitted.map_tile(image.cropped(box), fitted.survey(image)).labels
    assert (tile == fitted.class_map(image)[box])[:, margin:-margin].mean() > 0.995


def test_a_volume_is_mapped():
    truth = bands()[None, :64, :192].repeat(12, 0)
    painted = np.zeros_like(truth)
    painted[6] = strokes()[:64, :192]
    first, second = (Image(tissue(truth, seed).data[..., 1], spacing=(3, 1, 1)) for seed in (0, 1))
    assert (TextureClassifier().fit_regions([first], [painted]).class_map(second) == truth).mean() > 0.9


def test_a_prepared_image_gives_the_same_whatever_it_was_used_for(model):
    prepared = model.prepare(tissue(bands(), 0, size=0.5))
    TextureClassifier().fit_regions([prepared], [bands()], resolution=1)
    again = TextureClassifier().fit_regions([prepared], [strokes()])
    np.testing.assert_array_equal(again.tissue_map(prepared).confidence, model.tissue_map(prepared.image).confidence)


def test_a_saved_classifier_keeps_its_map_names_and_resolution(model, tmp_path):
    model.save(tmp_path / "a.spcmclf")
    loaded = TextureClassifier.load(tmp_path / "a.spcmclf")
    image = tissue(disc(), 1)
    np.testing.assert_array_equal(loaded.tissue_map(image).confidence, model.tissue_map(image).confidence)
    assert loaded.resolution == pytest.approx(0.5)
    assert [kind.name for kind in loaded.legend] == ["Class 2", "=Tumour", "Class 7"]


@pytest.mark.parametrize("trained", ["model", "from_patches"])
def test_a_mask_limits_what_is_classified(request, trained):
    image = tissue(disc(), 1)
    masks = [ndimage.binary_erosion(disc() == kind, iterations=8) for kind in (2, 5, 7)]
    assert request.getfixturevalue(trained).predict([image] * 3, masks=masks) == [2, 5, 7]


@pytest.mark.parametrize(
    "images, painted, options, words",
    [
        (1, [strokes() * (strokes() == 2)], {}, "two classes"),
        (1, [strokes() * 0], {}, "two classes"),
        (1, [strokes()[:50]], {}, "shape"),
        (1, [strokes() * 20], {}, "no class"),
        (2, [strokes()], {}, "as many"),
        (1, [strokes()], {"resolution": 1}, "no pixel size"),
        (1, [strokes()], {"resolution": -1}, "positive"),
    ],
)
def test_bad_training_input_is_named_and_loses_nothing(images, painted, options, words):
    fitted = TextureClassifier()
    with pytest.raises(InputError, match=words):
        fitted.fit_regions([tissue(bands(), 0)] * images, painted, **options)
    assert not fitted.is_fitted


def test_the_stencil_matches_numpy():
    plane = np.random.default_rng(0).random((1, 41, 50), np.float32)
    slope = np.hypot(*np.gradient(plane[0]))
    means = _stencil_means(plane, Octaves((1, 1, 1), plane.shape), 0)
    side = 2**CELL
    assert means[0, 0, 2, 3] == pytest.approx(slope[side * 3 // 2 :][:side, side * 5 // 2 :][:, :side].mean(), 1e-4)


@pytest.mark.parametrize("shape", [(16, 16), (17, 131), (65, 19)])
def test_small_and_odd_shapes_are_mapped(model, shape):
    found = model.tissue_map(tissue(np.full(shape, 2), 0))
    assert found.labels.shape == found.confidence.shape == shape
    assert np.isfinite(found.confidence).all()
