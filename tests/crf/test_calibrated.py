import numpy as np
import pytest
from crf.scenes import ball, overlap
from scipy import ndimage

from napari_superpixel_crf import Image, InputError, Localizer


def scan(uptake, seed, centre=(14, 30, 26)):
    rng = np.random.default_rng(seed)
    shape = (28, 56, 56)
    lesion, body = ball(shape, centre, 10), ball(shape, (14, 28, 28), 26)
    pet = ndimage.gaussian_filter(np.where(lesion, uptake, 0.7 * body), 1) * rng.normal(1, 0.08, shape)
    ct = np.where(body, 40, -1000) + rng.normal(0, 12, shape)
    return Image(np.stack([ct, pet], -1), -1, channel_units=("HU", "SUV")), lesion


@pytest.fixture(scope="module")
def model():
    image, lesion = scan(5, 0)
    return Localizer().fit([image], [1 + lesion])


@pytest.mark.parametrize("uptake", [4, 25])
def test_a_lesion_as_hot_as_the_painted_one_or_far_hotter_is_found(model, uptake):
    image, lesion = scan(uptake, 1, (13, 24, 32))
    assert overlap(model.predict(image).mask, lesion) > 0.75


def test_faint_uptake_is_no_lesion_because_the_level_counts(model):
    assert not model.predict(scan(0.9, 1)[0]).mask.any()


def test_other_units_are_refused(model):
    with pytest.raises(InputError, match="HU, SUV"):
        model.predict(Image(scan(5, 1)[0].data, -1, channel_units=("HU", "")))
