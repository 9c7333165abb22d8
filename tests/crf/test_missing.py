"""Areas with no picture hold no objects, and change nothing beside them."""

from functools import cache

import numpy as np
import pytest
from crf.scenes import ball, overlap

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.crf._missing import padding_value
from napari_superpixel_crf.samples import synthetic_nuclei

PAINTED, NEW = (synthetic_nuclei(seed, (192, 192), 16) for seed in range(2))
Y, X = np.indices((192, 192))
AREAS = {
    "strip": Y < 8,
    "thin frame": (np.minimum(Y, X) < 1) | (np.maximum(Y, X) > 190),
    "wide frame": (np.minimum(Y, X) < 25) | (np.maximum(Y, X) > 166),
    "wedges": (Y < 20 - X / 5) | (Y > 211 - X / 5),
    "missing tile": (Y > 95) & (X > 95),
    "half": X < 96,
}


def pixels(sample):
    return sample.image.data[..., 0] + 1500.0


@cache
def model():
    return Localizer().fit([pixels(PAINTED)], [PAINTED.strokes])


@pytest.mark.parametrize("value", [0, 65_535, np.nan])
@pytest.mark.parametrize("area", AREAS.values(), ids=AREAS)
def test_an_area_with_no_picture_is_empty_and_harmless(area, value):
    result = model().predict(np.where(area, value, pixels(NEW)))
    assert not result.mask[area].any()
    assert not result.probability[area].any()
    assert overlap(result.mask, (NEW.instances > 0) & ~area) > 0.88


@pytest.mark.parametrize("value", [0, np.nan])
def test_it_does_no_harm_in_training(value):
    padded = np.pad(pixels(PAINTED), 20, constant_values=value)
    found = Localizer().fit([padded], [np.pad(PAINTED.strokes, 20)]).predict(pixels(NEW)).mask
    assert overlap(found, NEW.instances > 0) > 0.88


def test_a_ground_of_one_value_is_no_padding():
    noise = np.random.default_rng(0).normal(0, 4, Y.shape)
    clipped = np.maximum(NEW.image.data[..., 0] - np.median(NEW.image.data), 0)
    on_white, drawn = np.where(ball(Y.shape, (96, 96), 60), 120 + noise, 255), 100 * (NEW.instances > 0)
    masked = np.where(NEW.instances > 0, 100 + noise, 0)
    assert [padding_value(Image(image)) for image in (clipped, on_white, drawn, masked)] == [None] * 4
