import numpy as np
import pytest
from scipy import ndimage

from napari_superpixel_crf import Image, InputError, TextureClassifier
from napari_superpixel_crf._archive import read_archive, write_archive
from napari_superpixel_crf.errors import Cancelled
from napari_superpixel_crf.spcm import _maps
from napari_superpixel_crf.spcm.classifier_validation import cross_validate

GRAIN = {"coarse": 2.5, "fine": 0.8}


def texture(name, seed, shape=(48, 48)):
    """Both classes have the same mean and spread, so only texture tells them apart."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), GRAIN[name], mode="wrap")
    return (noise - noise.mean()) / noise.std()


def examples(count, first_seed=0, shape=(48, 48)):
    names = list(GRAIN) * count
    return [texture(name, first_seed + index, shape) for index, name in enumerate(names)], names


@pytest.fixture(scope="module")
def model():
    return TextureClassifier().fit(*examples(6))


@pytest.fixture(scope="module")
def halves():
    return np.hstack([texture("coarse", 1, (100, 110)), texture("fine", 2, (100, 110))])


@pytest.mark.parametrize(
    ("shape", "wrap"),
    [
        ((32, 32), lambda a: Image((a * 200 - 600).astype(np.int16))),
        ((32, 32), lambda a: Image((a * 3000 + 30000).astype(np.uint16))),
        ((32, 32), lambda a: Image(np.where(a > 2.5, np.nan, a))),
        ((32, 32), lambda a: Image(np.stack([a, -a, 0 * a, a * a, a]), channel_axis=0)),
        ((12, 32, 32), lambda a: Image(a, spacing=(2, 1, 1))),
    ],
    ids=["HU", "16-bit", "gaps", "five channels", "3D"],
)
def test_learns_from_three_images_a_class(shape, wrap):
    (train, names), (test, truth) = examples(3, 0, shape), examples(3, 50, shape)
    model = TextureClassifier().fit([wrap(a) for a in train], names)
    assert model.predict([wrap(a) for a in test]) == truth
    joined = wrap(np.concatenate(test[:2], axis=-1))
    labels = model.class_map(joined)
    assert labels.shape == model.evidence_map(joined).shape == joined.shape
    assert (labels[..., :16] == 1).all()
    assert (labels[..., -16:] == 2).all()


def as_rgb(grey):
    return Image(np.dstack([grey] * 3), -1)


@pytest.mark.parametrize("saved_as_rgb", [(), (0, 3), range(4)])
def test_grey_saved_as_rgb_is_grey(saved_as_rgb):
    (images, names) = examples(2, shape=(32, 32))
    new = texture("fine", 9, (32, 32))
    plain = TextureClassifier().fit(images, names)
    model = TextureClassifier().fit([as_rgb(a) if i in saved_as_rgb else a for i, a in enumerate(images)], names)
    np.testing.assert_array_equal(model.predict_proba([new, as_rgb(new)]), plain.predict_proba([new, new]))
    np.testing.assert_array_equal(model.evidence_map(as_rgb(new)), plain.evidence_map(new))
    np.testing.assert_array_equal(model.class_map(as_rgb(new)), plain.class_map(new))


@pytest.mark.parametrize("coloured", range(4))
def test_one_colour_image_keeps_the_classifier_in_colour(coloured):
    images, names = examples(2, shape=(32, 32))
    images = [Image(np.dstack([a, -a, a]), -1) if i == coloured else as_rgb(a) for i, a in enumerate(images)]
    with pytest.raises(InputError, match="are 2D with 3"):
        TextureClassifier().fit(images, names).predict([texture("fine", 0)])


@pytest.mark.parametrize(("trained", "given"), [(255, 1), (1, 255), (65535, 1)])
def test_floats_in_other_units_are_refused(trained, given):
    images, names = examples(2, shape=(32, 32))
    unit = [np.clip(0.5 + a / 4, 0, 1) for a in images]
    model = TextureClassifier().fit([trained * a for a in unit], names)
    for call in (lambda a: model.predict([a]), model.class_map, lambda a: model.evidence_map(a, "fine")):
        with pytest.raises(InputError, match="far outside"):
            call(given * unit[0])


def test_the_absolute_level_counts():
    images = [texture("fine", seed) + 3 * (seed % 2) for seed in range(12)]
    assert TextureClassifier().fit(images[:8], [7, 9] * 4).predict(images[8:]) == [7, 9, 7, 9]


@pytest.mark.parametrize("cue", ["place", "direction"])
def test_where_things_lie_and_which_way_they_run_can_be_learned(cue):
    def picture(seed):
        noise = texture("fine", seed, (32, 32))
        if cue == "place":
            noise[4:12, 8:24] += 2
            return noise[::-1] if seed % 2 else noise
        stripes = ndimage.gaussian_filter1d(noise, 1.5)
        return stripes.T if seed % 2 else stripes

    model = TextureClassifier().fit([picture(seed) for seed in range(10)], [0, 1] * 5)
    assert model.predict([picture(seed) for seed in range(10, 30)]) == [0, 1] * 10


def test_probabilities_follow_the_evidence(model):
    images, names = examples(6, 100, (64, 80))
    proba = model.predict_proba(images)
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert proba[np.arange(12), [0, 1] * 6].min() > 0.75
    assert model.predict([]) == []
    guessing = TextureClassifier().fit([texture("fine", seed) for seed in range(12)], names)
    assert guessing.predict_proba([texture("fine", seed) for seed in range(50, 60)]).max(axis=1).mean() < 0.7


@pytest.mark.parametrize("convert", [lambda a: a / 255, lambda a: a.astype(np.uint16) * 257, np.float32])
def test_bit_depth_does_not_matter(convert):
    images, names = examples(4)
    images = [(128 + 25 * a).clip(0, 255).astype(np.uint8) for a in images]
    model = TextureClassifier().fit(images[:6], names[:6])
    expected = model.predict_proba(images[6:])
    np.testing.assert_allclose(model.predict_proba([convert(a) for a in images[6:]]), expected, atol=0.02)


def test_blank_images_give_even_odds():
    blank = np.zeros((16, 16))
    np.testing.assert_allclose(TextureClassifier().fit([blank] * 4, list("abab")).predict_proba([blank]), 0.5)


def test_saving_keeps_every_answer(model, halves, tmp_path):
    model.save(tmp_path / "a.spcmclf")
    loaded = TextureClassifier.load(tmp_path / "a.spcmclf")
    assert loaded.classes == ["coarse", "fine"]
    np.testing.assert_allclose(loaded.predict_proba([halves]), model.predict_proba([halves]), atol=1e-5)
    np.testing.assert_allclose(loaded.evidence_map(halves), model.evidence_map(halves), atol=1e-4)


@pytest.mark.parametrize("change", [{"classes": ["one"]}, {"evidence": []}, {"svm": {}}, {"encoder": None}])
def test_a_damaged_file_is_named(model, tmp_path, change):
    path = tmp_path / "a.spcmclf"
    model.save(path)
    write_archive(path, "texture classifier", 1, read_archive(path, "texture classifier", 3) | change)
    with pytest.raises(InputError, match=r"a\.spcmclf is damaged"):
        TextureClassifier.load(path)


def test_maps_find_the_halves_whatever_the_tiles(model, halves, monkeypatch):
    labels = model.class_map(halves)
    heat = model.evidence_map(halves, "fine")
    assert (labels[:, :90] == 1).all()
    assert (labels[:, 130:] == 2).all()
    assert heat[:, :100].mean() < -1 < 1 < heat[:, 120:].mean()
    monkeypatch.setitem(_maps._TILE_SIDES, 2, 64)
    assert (model.class_map(halves) == labels).mean() > 0.99
    assert np.abs(model.evidence_map(halves, "fine") - heat).mean() < 0.05


def test_a_window_as_large_as_the_image_is_the_prediction(model):
    assert (model.class_map(texture("fine", 70), window=500) == 2).all()


def test_cross_validation_keeps_patients_together():
    images, names = examples(6, shape=(32, 32))
    patients = np.arange(12) // 4
    result = cross_validate(images, names, patients)
    assert all(len(set(result.folds[patients == patient])) == 1 for patient in range(3))
    assert result.predicted == names
    assert result.confusion.tolist() == [[6, 0], [0, 6]]
    assert "100.0 % on 12 images, in 3-fold cross-validation by patient" in result.summary


def test_cancelling_leaves_the_classifier_as_it_was():
    def cancel(done, step):
        if done > 0.2:
            raise Cancelled

    model = TextureClassifier()
    with pytest.raises(Cancelled):
        model.fit(*examples(2), progress=cancel)
    assert (model.is_fitted, model.classes) == (False, [])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, a: TextureClassifier().predict([a]), "not been trained"),
        (lambda m, a: TextureClassifier().fit([a, a], ["x"]), "1 class names for 2 images"),
        (lambda m, a: TextureClassifier().fit([a, a], ["x", "x"]), "at least two"),
        (lambda m, a: TextureClassifier().fit([a] * 3, list("xxy")), "'y' has only 1 image"),
        (lambda m, a: cross_validate([a] * 6, list("xxxyyy"), [1, 2, 3, 4, 4, 4]), "'y' has only 1 patient"),
        (lambda m, a: m.predict([a[:8]]), "too few superpixels"),
        (lambda m, a: m.predict([a - 5000]), "far outside"),
        (lambda m, a: m.predict(Image(a)), "wrap it"),
        (lambda m, a: m.predict([Image(np.dstack([a, a]), -1)]), "2 channel"),
        (lambda m, a: m.evidence_map(a, "smooth"), "no class 'smooth'"),
        (lambda m, a: m.class_map(a, 4), "too few superpixels"),
        (lambda m, a: m.class_map(a, (20, 20, 20)), "each of 2 axes"),
    ],
)
def test_bad_input_is_explained(model, call, message):
    with pytest.raises(InputError, match=message):
        call(model, texture("fine", 0))


def test_the_files_keys_stay_as_released(model, tmp_path):
    model.save(tmp_path / "a.spcmclf")
    content = read_archive(tmp_path / "a.spcmclf", "texture classifier", 3)
    assert list(content) == ["classes", "familiar", "encoder", "svm", "evidence"]
    assert list(content["svm"]) == ["mean", "scale", "centres", "weights", "cuts", "shares"]
    encoder = content["encoder"]
    assert list(encoder) == ["palette", "dictionaries", "window", "channel_names", "patterns"]
    assert list(encoder["palette"]) == ["low", "high", "axes", "depth"]
    assert list(encoder["palette"]["depth"]) == ["type", "white", "medians", "tops"]
    assert [list(one) for one in encoder["dictionaries"]] == [["mean", "transform", "words", "softness"]] * 2
