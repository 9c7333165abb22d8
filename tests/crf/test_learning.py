"""The default preset learns structures that are no stained blobs, and what makes one object."""

import numpy as np
import pytest
from crf.scenes import Scene, ball, balls, disc_model, discs, overlap, render
from scipy import ndimage
from skimage.segmentation import find_boundaries

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.crf import _painting
from napari_superpixel_crf.crf._prepared import PreparedImage
from napari_superpixel_crf.objects._scores import count_objects
from napari_superpixel_crf.samples import synthetic_nuclei


def mosaic(seed):
    """Cells that fill the field, told apart only by a thin dark wall, which belongs to them."""
    rng = np.random.default_rng(seed)
    centres = (np.indices((7, 7)).reshape(2, -1).T * 28 + 14 + rng.uniform(-6, 6, (49, 2))).astype(int)
    seeds = np.zeros((196, 196), int)
    seeds[tuple(centres.T)] = np.arange(1, 50)
    numbers = seeds[tuple(ndimage.distance_transform_edt(seeds == 0, return_indices=True)[1])]
    walls = find_boundaries(numbers)
    return ndimage.gaussian_filter(150.0 - 50 * walls, 1) + rng.normal(0, 5, seeds.shape), numbers, walls


@pytest.mark.parametrize("labels", ["strokes", "mask"])
def test_a_confluent_mosaic_is_counted(labels):
    (pixels, numbers, walls), (new, truth, _) = mosaic(0), mosaic(1)
    if labels == "mask":
        model = Localizer().fit([pixels], [2 - walls], [numbers * ~walls])
    else:
        strokes = np.select([walls, ndimage.distance_transform_edt(~walls) > 7], [1, 2]) * (numbers % 7 == 3)
        model = Localizer().fit([pixels], [strokes])
    assert count_objects(model.predict(new).objects, truth).accuracy > 0.85


def test_striped_objects_are_told_from_speckle_of_the_same_level_and_spread():
    def scene(seed):
        inside, rng = balls(seed, 24, (2, 2)) > 0, np.random.default_rng(seed)
        speckle = ndimage.gaussian_filter(rng.normal(size=inside.shape), 1)
        stripes = np.sqrt(2) * np.sin(np.indices(inside.shape)[0] * 0.9)
        return Scene(100 + 20 * np.where(inside, stripes, speckle / speckle.std())[..., None], np.uint8(1 + inside))

    assert overlap(scene(0).fit().predict(scene(1).image).mask, scene(1).truth) > 0.75


def dumbbells(seed):
    centres = [(25 + 50 * row, 35 + 70 * column + seed) for row in range(3) for column in range(3)]
    lobes = [ball((150, 215), (y, x - 9), 10.5) | ball((150, 215), (y, x + 9), 10.5) for y, x in centres]
    return render(1 + np.any(lobes, axis=0), seed=seed), centres


def test_one_stroke_is_one_object_at_once_and_as_a_lesson():
    (scene, centres), (new, _) = dumbbells(0), dumbbells(1)
    strokes = scene.strokes * (scene.strokes == 1)
    y, x = centres[0]
    strokes[y - 1 : y + 2, x - 12 : x + 12] = 2
    assert disc_model().predict(scene.image).objects.max() == 18
    assert disc_model().predict(scene.image, strokes).objects.max() == 17
    for y, x in centres[:6]:
        strokes[y - 1 : y + 2, x - 12 : x + 12] = 2
    assert Localizer().fit([scene.image], [strokes]).predict(new.image).objects.max() == 9


def test_a_background_line_parts_two_objects():
    y, x = np.ogrid[-40:40, -40:40]
    scene, strokes = render(1 + (np.hypot(y / 11, x / 22) < 1)), np.zeros((80, 80), np.uint8)
    strokes[27:54, 40:42] = 1
    result = disc_model().predict(scene.image, strokes)
    assert result.objects.max() == 2
    assert overlap(result.mask, scene.truth) > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_outlines_mended_pixel_by_pixel_do_not_poison_training(seed):
    painted, new = (synthetic_nuclei(seed + other, (192, 192), 16) for other in (0, 10))
    inside, strokes = painted.instances > 0, painted.strokes.copy()
    # The user's idea of the rim is a pixel off here and there.
    drawn = inside ^ (find_boundaries(inside) & (np.random.default_rng(seed).random(inside.shape) < 0.2))
    rims = find_boundaries(inside) & ndimage.binary_dilation(inside & (painted.instances % 2 == 0), iterations=2)
    strokes[rims] = 1 + drawn[rims]
    found = Localizer().fit([painted.image], [strokes]).predict(new.image).objects
    assert count_objects(found, new.instances).f_score > 0.9
    assert overlap(found > 0, new.instances > 0) > 0.85


def test_many_masks_are_sampled_and_not_kept(monkeypatch):
    monkeypatch.setitem(_painting._MOST_PIXELS, 2, 30_000)
    monkeypatch.setitem(_painting._LEAST_PIXELS, 2, 10_000)
    scenes, sizes, superpixels = [discs(seed, grid=(4, 4)) for seed in range(6)], [], PreparedImage.superpixels
    monkeypatch.setattr(
        PreparedImage, "superpixels", lambda self, *rest: sizes.append(np.prod(self.shape)) or superpixels(self, *rest)
    )
    model = Localizer().fit([scene.image for scene in scenes], [scene.classes for scene in scenes])
    assert len(sizes) == 3
    assert sum(sizes) <= 30_000
    assert overlap(model.predict(discs(9).image).mask, discs(9).truth) > 0.9


@pytest.mark.parametrize("radius", [2.5, 3.5])
def test_a_hot_lesion_far_smaller_than_the_painted_one_is_found(radius):
    def scan(lesion, seed):
        rng, body = np.random.default_rng(seed), ball(lesion.shape, (20, 32, 32), 31)
        pet = ndimage.gaussian_filter(np.where(lesion, 10, 0.7 * body), 0.8) * rng.normal(1, 0.05, body.shape)
        return Image(np.stack([np.where(body, 40, -1000) + rng.normal(0, 12, body.shape), pet], -1), -1, None, units)

    units, shape = ("HU", "SUV"), (40, 64, 64)
    large, small = ball(shape, (20, 30, 22), 12), ball(shape, (20, 32, 50), radius)
    result = Localizer().fit([scan(large, 0)], [1 + large]).predict(scan(large | small, 1))
    assert result.objects.max() == 2
    assert result.mask[small].mean() > 0.5


@pytest.mark.parametrize("sign", [1, -1], ids=["bright", "dark"])
@pytest.mark.parametrize("distance", [25, 23])
def test_a_field_that_its_objects_all_but_cover_is_not_taken_for_a_blank_one(distance, sign):
    def field(distance, seed):
        rng, numbers = np.random.default_rng(seed), np.zeros((200, 200), int)
        for number, (row, column) in enumerate(np.ndindex(12, 12), start=1):
            numbers[ball(numbers.shape, (0.87 * distance * row, distance * (column + row % 2 / 2)), 12)] = number
        light = ndimage.gaussian_filter(np.append(0, rng.uniform(80, 120, 144))[numbers], 1)
        return 200 + sign * light + rng.normal(0, 4, numbers.shape), numbers

    (sparse, mask), (crowded, truth) = field(60, 0), field(distance, 1)
    found = Localizer().fit([sparse], [1 + (mask > 0)]).predict(crowded).objects
    assert overlap(found > 0, truth > 0) > 0.85
    assert count_objects(found, truth).f_score > 0.7
