"""One picture gives one answer in any bit depth and channel order, or is refused where its depth cannot be told."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from skimage import data

from napari_superpixel_crf import Image, InputError, SuperpixelDictionary, TextureClassifier

BRICK = data.brick()[:96, :96]
GRASS = data.grass()[:96, :96]
DEPTHS = (8, 10, 12, 14, 16)


def in_bits(picture, bits):
    """With noise below the 8-bit step, as a camera's own pixels have."""
    noise = np.random.default_rng(0).uniform(-0.02, 0.02, picture.shape)
    return np.rint((picture + noise).clip(0, 255) / 255 * (2**bits - 1)).astype(np.uint8 if bits == 8 else np.uint16)


@cache
def models(bits):
    images = [in_bits(half, bits) for picture in (BRICK, GRASS) for half in (picture, picture[::-1])]
    return SuperpixelDictionary(8, 0.1, 4).fit(images), TextureClassifier().fit(images, list("aabb"))


@pytest.mark.parametrize(("trained", "given"), list(product(DEPTHS, DEPTHS)))
def test_one_answer_unless_it_could_be_a_dark_picture(trained, given):
    dictionary, classifier = models(trained)
    for answer in (lambda a: dictionary.classify(a).grey, lambda a: classifier.predict_proba([a])):
        if 8 < given < trained:
            with pytest.raises(InputError, match="another bit depth or another brightness"):
                answer(in_bits(BRICK, given))
        else:
            np.testing.assert_allclose(answer(in_bits(BRICK, given)), answer(in_bits(BRICK, trained)), atol=0.02)


@pytest.mark.parametrize("dim", [BRICK // 4, BRICK // 16])
def test_a_dark_picture_in_16_bits_stays_dark(dim):
    for dictionary, deep in (models(8)[0], dim * np.uint16(257)), (SuperpixelDictionary().fit([dim]), in_bits(dim, 16)):
        np.testing.assert_allclose(dictionary.classify(deep).grey, dictionary.classify(dim).grey, atol=0.01)


def test_dark_and_bright_training_images_are_taken_as_they_are_also_after_saving(tmp_path):
    bright, dark = in_bits(BRICK, 16), in_bits(BRICK, 12)
    SuperpixelDictionary(8, 0.1, 4).fit([bright, dark]).save(tmp_path / "dictionary")
    TextureClassifier().fit([bright, bright.T, dark, dark.T], list("aabb")).save(tmp_path / "classifier")
    assert SuperpixelDictionary.load(tmp_path / "dictionary").classify(dark).grey.max() < 0.1
    assert TextureClassifier.load(tmp_path / "classifier").predict([dark, bright]) == ["b", "a"]


def test_channels_go_by_name(tmp_path):
    def stains(picture, order=(0, 1, 2), names=("DAPI", "GFP", "RFP")):
        planes = np.stack([picture, GRASS.T // 2, 255 - picture])[list(order)]
        return Image(planes, 0, channel_names=[names[index] for index in order])

    images = [stains(BRICK), stains(BRICK.T, (1, 0, 2)), stains(GRASS), stains(GRASS.T)]
    SuperpixelDictionary(8, 0.1, 4).fit(images).save(tmp_path / "dictionary")
    TextureClassifier().fit(images, list("aabb")).save(tmp_path / "classifier")
    dictionary = SuperpixelDictionary.load(tmp_path / "dictionary")
    classifier = TextureClassifier.load(tmp_path / "classifier")
    other = stains(BRICK, (2, 0, 1))
    assert dictionary.describe(other).distance(dictionary.describe(images[0])) == 0
    np.testing.assert_array_equal(classifier.predict_proba([other]), classifier.predict_proba(images[:1]))
    with pytest.raises(InputError, match=r"DAPI, GFP, Cy5, but .* DAPI, GFP, RFP"):
        classifier.predict([stains(BRICK, names=("DAPI", "GFP", "Cy5"))])
