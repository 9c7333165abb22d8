"""What the default preset finds with nothing set."""

import numpy as np
import pytest
from crf.scenes import Scene, ball, balls, disc_model, discs, overlap, render
from scipy import ndimage
from skimage.draw import line

from napari_superpixel_crf import Localizer


@pytest.mark.parametrize(("width", "grid", "least"), [(8, (6, 6), 0.85), (40, (2, 2), 0.95), (200, (1, 2), 0.98)])
@pytest.mark.parametrize("colours", [[(50,), (150,)], [(200,), (100,)]], ids=["bright", "dark"])
def test_objects_of_any_width(width, grid, least, colours):
    training, new = (discs(seed, width // 2, grid, colours=colours, noise=10) for seed in range(2))
    result = training.fit().predict(new.image)
    assert overlap(result.mask, new.truth) > least
    assert result.objects.max() == np.prod(grid)


def lines(seed, width):
    drawn, rng = np.zeros((160, 160), bool), np.random.default_rng(seed)
    for column in range(20, 160, 40):
        drawn[line(5, column + rng.integers(-14, 15), 154, column + rng.integers(-14, 15))] = True
    return ndimage.binary_dilation(drawn, np.ones((1, width)))


@pytest.mark.parametrize("width", [2, 3])
def test_thin_lines_survive(width):
    training, new = (render(1 + lines(seed, width), seed=seed) for seed in range(2))
    result = training.fit().predict(new.image)
    assert result.mask[new.truth].mean() > 0.9
    assert overlap(result.mask, new.truth) > 0.7
    assert result.objects.max() == 4


def test_thin_processes_of_thick_objects_survive():
    bodies = [balls(seed, 10, (4, 4)) > 0 for seed in range(2)]
    training, new = (render(1 + (bodies[seed] | lines(seed, 3)), seed=seed) for seed in range(2))
    mask = training.fit().predict(new.image).mask
    assert mask[new.truth & ~bodies[1]].mean() > 0.85
    assert overlap(mask, new.truth) > 0.85


@pytest.mark.parametrize("offset", [(0, 18), (13, 13), (19, 0)], ids=str)
def test_touching_discs_are_split_unless_switched_off(offset):
    centres = np.array([(30, 30), np.add((30, 30), offset)])
    scene = render(1 + (ball((80, 80), centres[0], 10.2) | ball((80, 80), centres[1], 10.2)))
    split, whole = disc_model().predict(scene.image), discs().fit(split=False).predict(scene.image)
    assert sorted(split.objects[tuple(centres.T)]) == [1, 2]
    assert (split.objects.max(), whole.objects.max()) == (2, 1)
    assert overlap(split.mask, whole.mask) > 0.97


def test_an_oval_stays_whole():
    y, x = np.ogrid[-40:40, -40:40]
    assert disc_model().predict(render(1 + (np.hypot(y / 9, x / 20) < 1)).image).objects.max() == 1


def test_lobed_objects_stay_whole_if_the_instances_say_so():
    def pairs(seed):
        numbers = balls(seed, 10).repeat(2, axis=1)
        centres = ndimage.center_of_mass(numbers > 0, numbers, range(1, 10))
        lobes = [ball(numbers.shape, (y, x - 9), 10.2) | ball(numbers.shape, (y, x + 9), 10.2) for y, x in centres]
        return np.select(lobes, range(1, 10))

    training, new = (render(1 + (pairs(seed) > 0), seed=seed) for seed in range(2))
    model = Localizer().fit([training.image], [training.classes], [pairs(0)])
    assert model.predict(new.image).objects.max() == 9


def test_specks_and_holes_go():
    truth = ball((80, 80), (30, 30), 11)
    flawed = truth ^ ball(truth.shape, (30, 30), 1.5) ^ ball(truth.shape, (60, 60), 1.5)
    result = disc_model().predict(render(1 + flawed).image)
    assert (result.objects.max(), result.mask[30, 30], result.mask[60, 60]) == (1, True, False)


@pytest.mark.parametrize("spreads", [(4, 30), (30, 4)], ids=["rough", "smooth"])
def test_objects_that_differ_in_texture_alone(spreads):
    def scene(seed):
        inside = (balls(seed, 20, (2, 2)) > 0).astype(np.uint8)
        return Scene(np.random.default_rng(seed).normal(120, np.array(spreads)[inside])[..., None], 1 + inside)

    assert overlap(scene(0).fit().predict(scene(1).image).mask, scene(1).truth) > 0.75


STAINS = {
    "fluorescence": [(20, 20, 20), (30, 40, 180), (180, 40, 30)],
    "bright field": [(235, 230, 225), (90, 100, 170), (150, 95, 55)],
}


@pytest.mark.parametrize("colours", STAINS.values(), ids=STAINS)
@pytest.mark.parametrize("in_training", [True, False], ids=["painted as background", "never seen"])
@pytest.mark.parametrize("present", [(2, 3), (3, 3)], ids=["beside the painted stain", "alone"])
def test_another_stain_is_not_taken_for_the_painted_one(colours, in_training, present):
    training = render(np.array([1, *[2, 3 if in_training else 2] * 5])[balls(0)], colours)
    new = render(np.array([1, *present * 5])[balls(1)], colours, seed=1)
    model = Localizer().fit([training.image], [np.array([0, 1, 2, 1])[training.strokes]])
    mask = model.predict(new.image).mask
    assert mask[new.classes == 3].mean() < 0.05
    assert mask[new.truth].sum() >= 0.9 * new.truth.sum()


@pytest.mark.parametrize("blur", [0.7, 2])
def test_probability_is_sure_away_from_borders_and_even_on_them(blur):
    training, new = (discs(seed, 14, noise=10, blur=blur) for seed in range(2))
    result = training.fit().predict(new.image)
    probability = result.probability
    depth = ndimage.distance_transform_edt(new.truth) - ndimage.distance_transform_edt(~new.truth)
    assert 0 <= probability.min() <= probability.max() <= 1
    assert probability[depth > 4].mean() > 0.9
    assert probability[depth < -4].mean() < 0.1
    border = probability[np.abs(depth) <= 1]
    assert border.mean() == pytest.approx(0.5, abs=0.15)
    assert np.median(np.abs(border - 0.5)) < 0.4  # a mix of zeros and ones has the same mean
    assert overlap(probability > 0.5, result.mask) > 0.9
