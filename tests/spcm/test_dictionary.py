import numpy as np
import pytest
from skimage import color, data

from napari_superpixel_crf import Image, InputError, SuperpixelDictionary
from napari_superpixel_crf._archive import read_archive, write_archive
from napari_superpixel_crf.spcm.search import DescriptorSet

GRAVEL = data.gravel()[:96, :96]
BRICK = data.brick()[:96, :96]
VOLUME = Image(np.random.default_rng(0).normal(size=(8, 24, 24)), spacing=(2, 0.5, 0.5))


def fitted(*images, **options):
    return SuperpixelDictionary(8, 0.1, 6, **options).fit(images or [GRAVEL, BRICK])


@pytest.mark.parametrize("image", [Image(GRAVEL), VOLUME])
@pytest.mark.parametrize("masked", [False, True])
def test_the_matrix_equals_a_count_pixel_by_pixel(image, masked):
    mask = np.indices(image.shape)[-1] < image.shape[-1] * 0.6 if masked else None
    found = fitted(image).classify(image, mask)
    labels = found.graph.labels.reshape(image.shape)
    classes = found.classes
    kept = {region for region in np.unique(labels) if not masked or mask[labels == region].mean() > 0.5}
    pairs = set()
    for axis in range(labels.ndim):
        turned = np.moveaxis(labels, axis, 0)
        pairs |= {frozenset(pair) for pair in zip(turned[:-1].flat, turned[1:].flat, strict=True)}
    pairs = [tuple(pair) for pair in pairs if len(pair) == 2 and pair <= kept]
    counts = np.zeros((6, 6))
    for a, b in pairs:
        counts[classes[a], classes[b]] += 1
        counts[classes[b], classes[a]] += 1
    np.testing.assert_allclose(found.descriptor.matrix, counts / counts.sum())
    np.testing.assert_allclose(found.descriptor.histogram, np.bincount(classes[list(kept)], minlength=6) / len(kept))
    assert np.array_equal(found.labels, np.where(np.isin(labels, list(kept)), classes[labels] + 1, 0))
    cell = sorted(classes[list(pairs[0])])
    lit = [pair for pair in pairs if sorted(classes[list(pair)]) == cell]
    assert np.array_equal(found.pairs(*cell), np.isin(labels, lit))
    assert [len(crops) for crops in found.samples(3)] == [min(3, (classes == c).sum()) for c in range(6)]


def test_each_object_is_described_as_its_mask_would_be():
    dictionary = fitted()
    objects = np.zeros((96, 96), np.uint32)
    objects[:40, :50] = 1
    objects[40:, 20:] = 4_000_000
    objects[3, 90] = 7
    described = dictionary.describe_objects(GRAVEL, objects)
    assert list(described) == [1, 7, 4_000_000]
    for number, descriptor in described.items():
        alone = dictionary.describe(GRAVEL, objects == number)
        assert np.array_equal(descriptor.matrix, alone.matrix)
        assert np.array_equal(descriptor.histogram, alone.histogram)
    assert (described[7].histogram.sum(), described[7].matrix.sum()) == (1, 0)
    assert dictionary.describe_objects(GRAVEL, 0 * objects) == {}


DEPTHS = {
    "8": GRAVEL,
    "12": np.rint(GRAVEL * (4095 / 255)).astype(np.uint16),
    "16": GRAVEL.astype(np.uint16) * 257,
    "unit": GRAVEL / 255,
    "cast": GRAVEL.astype(np.float32),
}


@pytest.mark.parametrize("pair", ["8 12", "8 16", "8 unit", "8 cast", "12 8", "16 8", "16 unit", "unit 8", "unit 12"])
def test_another_bit_depth_gives_the_same_grey(pair):
    first, later = (DEPTHS[name] for name in pair.split())
    dictionary = fitted(first)
    np.testing.assert_allclose(dictionary.classify(later).grey, dictionary.classify(first).grey, atol=1e-3)


def test_depths_may_be_mixed_in_a_fit():
    mixed = fitted(GRAVEL, DEPTHS["16"], GRAVEL)
    plain = fitted(GRAVEL, GRAVEL, GRAVEL)
    np.testing.assert_allclose(mixed.classify(GRAVEL).grey, plain.classify(GRAVEL).grey)


@pytest.mark.parametrize("pair", ["unit cast", "cast unit"])
def test_floats_in_other_units_are_refused(pair):
    first, later = (DEPTHS[name] for name in pair.split())
    with pytest.raises(InputError, match="far outside the dictionary's window"):
        fitted(first).describe(later)


def test_the_window_is_shared_and_calibrated_levels_are_never_rescaled():
    dictionary = fitted()
    assert dictionary.classify(GRAVEL // 2).grey.mean() < 0.6 * dictionary.classify(GRAVEL).grey.mean()
    calibrated = Image(GRAVEL.astype(np.int16) * 2, channel_units=["HU"])
    assert dictionary.classify(calibrated).grey.mean() > 1.5 * dictionary.classify(GRAVEL).grey.mean()


def test_colour_goes_to_grey():
    rgb = data.immunohistochemistry()[:64, :64]
    dictionary = fitted()
    expected = dictionary.classify(color.rgb2gray(rgb)).grey
    for pixels in (rgb, np.dstack([rgb, np.full((64, 64), 255, np.uint8)])):
        np.testing.assert_allclose(dictionary.classify(Image(pixels, -1)).grey, expected, atol=1e-5)


@pytest.mark.parametrize("pixels", [np.zeros((40, 40)), np.where(GRAVEL > 200, np.nan, GRAVEL), GRAVEL > 128])
def test_odd_pixels_give_a_proper_descriptor(pixels):
    assert fitted(pixels).describe(pixels).matrix.sum() == pytest.approx(1)


def test_masks_limit_what_is_fitted():
    pixels = np.hstack([GRAVEL // 4, GRAVEL])
    mask = np.indices((96, 192))[1] < 96
    assert SuperpixelDictionary(8, 0.1, 6).fit([pixels], [mask]).classify(pixels).grey[mask].max() == 1


def test_a_saved_dictionary_is_the_same_dictionary(tmp_path):
    fitted().save(tmp_path / "lung.spcmdict")
    loaded = SuperpixelDictionary.load(tmp_path / "lung.spcmdict")
    assert (loaded.name, loaded.id, loaded.fitted_on) == ("lung", fitted().id, fitted().fitted_on)
    assert loaded.describe(BRICK).distance(fitted().describe(BRICK)) == 0


@pytest.mark.parametrize("change", [{"n_classes": 7}, {"window": {}}, {"centroids": None}, {"size": "x"}, {"ndim": 5}])
def test_a_damaged_dictionary_is_refused(tmp_path, change):
    path = tmp_path / "a.spcmdict"
    kind = "superpixel dictionary"
    fitted().save(path)
    write_archive(path, kind, 1, read_archive(path, kind, 2) | change)
    with pytest.raises(InputError, match="damaged"):
        SuperpixelDictionary.load(path)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: SuperpixelDictionary().describe(GRAVEL), "not fitted"),
        (lambda: SuperpixelDictionary().fit([]), "at least one"),
        (lambda: SuperpixelDictionary(size=0), "size is 0"),
        (lambda: SuperpixelDictionary(n_classes=2.5), "whole number"),
        (lambda: SuperpixelDictionary(32).fit([GRAVEL]), "superpixels for 32 classes"),
        (lambda: fitted(Image(VOLUME.data[0, ..., 0]), VOLUME), "partly 2D"),
        (lambda: fitted().describe(VOLUME), "is for 2D images"),
        (lambda: fitted().describe(GRAVEL, np.ones((3, 3))), "mask has shape"),
        (lambda: fitted().describe(GRAVEL, 0 * GRAVEL), "mask is empty"),
        (lambda: fitted().describe_objects(GRAVEL, GRAVEL / 7), "not whole numbers"),
        (lambda: fitted(Image(np.ones((32, 32, 2)), -1, channel_units=["HU", "SUV"])), "choose one channel"),
    ],
)
def test_bad_input_is_explained(action, message):
    with pytest.raises(InputError, match=message):
        action()


def test_descriptors_of_different_dictionaries_are_refused_by_name():
    a, b = fitted(GRAVEL, name="ovary").describe(GRAVEL), fitted(BRICK, name="thyroid").describe(GRAVEL)
    for action in (a.distance, DescriptorSet(["a"], [a]).nearest, lambda other: DescriptorSet("ab", [a, other])):
        with pytest.raises(InputError, match=r"'ovary'.*'thyroid'"):
            action(b)


def test_the_files_keys_stay_as_released(tmp_path):
    fitted().save(tmp_path / "a.spcmdict")
    content = read_archive(tmp_path / "a.spcmdict", "superpixel dictionary", 2)
    assert list(content) == ["name", "size", "regularization", "n_classes", "window", "ndim", "centroids", "fitted_on"]
    assert list(content["window"]) == ["low", "high", "depth", "channel_names"]
    assert list(content["window"]["depth"]) == ["type", "white", "medians", "tops"]
    assert list(content["centroids"]) == ["centres", "scales"]
