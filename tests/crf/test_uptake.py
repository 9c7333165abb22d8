from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.crf._uptake import _VALLEY, _join_hills
from napari_superpixel_crf.objects._scores import pixel_accuracy

SHAPE, SPACING = (36, 72, 72), (3.0, 2.5, 2.5)
MIDDLE, ASIDE, AT_EDGE = (54, 60, 60), (54, 125, 125), (0, 125, 125)
PRESETS = ["auto", "pet-ct"]


def ball(centre, width):
    axes = zip(np.ogrid[tuple(map(slice, SHAPE))], SPACING, centre, strict=True)
    return sum((axis * step - at) ** 2 for axis, step, at in axes) <= (width / 2) ** 2


def scan(seed, *things):
    """Muscle, with balls of a (centre, width, SUV, HU)."""
    rng = np.random.default_rng(seed)
    ct, pet = np.full(SHAPE, 50.0), np.full(SHAPE, 0.7)
    for centre, width, suv, hu in things:
        pet[ball(centre, width)], ct[ball(centre, width)] = suv, hu
    pet = ndimage.gaussian_filter(pet * rng.normal(1, 0.3, SHAPE), np.divide(3, SPACING))
    return Image(np.stack([ct + rng.normal(0, 12, SHAPE), pet], -1), -1, SPACING, ("HU", "SUV"), spacing_unit="mm")


@cache
def trained(preset, *others, lesion=(MIDDLE, 60, 6, 40)):
    mask = 1 + ball(*lesion[:2]).astype(np.uint8)
    return Localizer(preset).fit([scan(seed, lesion, *others) for seed in (0, 1)], [mask, mask])


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("width", [16, 20, 40])
def test_a_hot_lesion_is_found_whatever_the_size_of_those_painted(preset, width):
    mask = trained(preset).predict(scan(2, (ASIDE, width, 12, 40))).mask
    assert mask[ball(ASIDE, width)].mean() > 0.5
    assert not mask[~ball(ASIDE, width + 25)].any()


@pytest.mark.parametrize("preset", PRESETS)
def test_a_faint_and_a_hot_lesion_each_get_their_own_rim(preset):
    mask = trained(preset).predict(scan(2, (MIDDLE, 50, 3.5, 40), (ASIDE, 50, 25, 40))).mask
    for centre in (MIDDLE, ASIDE):
        assert pixel_accuracy(mask & ball(centre, 90), ball(centre, 50)) > 0.55


@pytest.mark.parametrize("preset", PRESETS)
def test_a_healthy_scan_stays_empty(preset):
    assert not trained(preset).predict(scan(2)).mask.any()


@pytest.mark.parametrize("preset", PRESETS)
def test_urine_is_left_out_with_a_notice_unless_it_is_painted(preset):
    image = scan(2, (MIDDLE, 50, 6, 40), (ASIDE, 60, 15, 3))
    result = trained(preset).predict(image)
    assert result.mask[ball(MIDDLE, 40)].all()
    assert not result.mask[ball(ASIDE, 70)].any()
    assert any("normal uptake" in notice for notice in result.notices)
    assert trained(preset).predict(image, 2 * ball(ASIDE, 20)).mask[ball(ASIDE, 20)].all()


def test_a_lesion_as_thin_as_water_is_found_once_one_is_painted():
    model = trained("auto", lesion=(MIDDLE, 60, 12, 3))
    assert model.predict(scan(2, (ASIDE, 50, 12, 3))).mask[ball(ASIDE, 40)].all()


def test_only_labels_hold_the_scans_edge_against_a_structure():
    organ = AT_EDGE, 80, 5, 40
    image = scan(2, (MIDDLE, 50, 6, 40), organ)
    assert trained("auto").predict(image).mask[ball(AT_EDGE, 60)].mean() > 0.9
    assert not trained("auto", organ).predict(image).mask[ball(AT_EDGE, 60)].any()


def test_a_hot_spot_in_an_organ_that_is_left_out_is_still_found():
    spot = 20, 125, 125
    mask = trained("auto", (AT_EDGE, 80, 5, 40)).predict(scan(2, (AT_EDGE, 100, 5, 40), (spot, 26, 14, 40))).mask
    assert mask[ball(spot, 26)].mean() > 0.5


@pytest.mark.parametrize("seed", range(5))
def test_hills_on_a_line_part_only_at_deep_valleys(seed):
    suv = np.random.default_rng(seed).uniform(1, 4, 40).astype(np.float32)
    valleys = np.minimum(suv[:-1], suv[1:])
    order = np.argsort(-valleys).astype(np.int32)
    peaks = np.arange(40, dtype=np.int32)
    _join_hills(np.array([order, order + 1]), suv, peaks)
    for peak in np.unique(peaks):
        own = np.flatnonzero(peaks == peak)
        assert (np.diff(own) == 1).all()
        assert suv[peak] == suv[own].max()
    borders = np.flatnonzero(np.diff(peaks))
    assert len(borders)
    assert (valleys[borders] <= _VALLEY * np.minimum(suv[peaks[borders]], suv[peaks[borders + 1]])).all()
