"""People first paint the middle of clear objects, and then whatever came out wrong. That must not harm the rest."""

import numpy as np
import pytest
from scipy import ndimage

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.objects._scores import count_objects, count_pixels

SIDE, RADIUS = 300, 16
CENTRES = [(y, x) for y in range(40, SIDE - 30, 74) for x in range(40, SIDE - 30, 74)]
FAINT, DEBRIS = 5, 10


def disc(centre, radius):
    return np.hypot(*(np.indices((SIDE, SIDE)) - np.reshape(centre, (2, 1, 1)))) <= radius


def field(seed, odd=False):
    """Nuclei with a halo. An odd field has a faint one, and far brighter debris in place of another."""
    rng = np.random.default_rng(seed)
    levels = rng.uniform(0.8, 1.2, len(CENTRES))
    if odd:
        levels[[FAINT, DEBRIS]] = 0.2, 5
    truth = sum(number * disc(centre, RADIUS) for number, centre in enumerate(CENTRES, start=1))
    light = np.append(0, levels)[truth]
    light = ndimage.gaussian_filter(light, 1) + 0.3 * ndimage.gaussian_filter(light, 8)
    return 100 + 100 * light + rng.normal(0, 2, light.shape), truth


def strokes(objects=(), background=()):
    painted = np.zeros((SIDE, SIDE), np.uint8)
    for value, centres in ((2, objects), (1, background)):
        for centre in centres:
            painted[disc(centre, 7)] = value
    return painted


FIRST = strokes(CENTRES[:3], [(77, 77), (151, 225), (225, 151)])
CORRECTIONS = {
    "faint object": strokes([CENTRES[FAINT]]),
    "debris": strokes([], [CENTRES[DEBRIS]]),
    "both": strokes([CENTRES[FAINT]], [CENTRES[DEBRIS]]),
}


@pytest.mark.parametrize("correction", CORRECTIONS.values(), ids=CORRECTIONS)
@pytest.mark.parametrize("where", ["same image", "another image", "another image, listed first"])
def test_a_correction_leaves_the_ordinary_objects_alone(correction, where):
    images, painted = [field(0)[0], field(1, odd=True)[0]], [FIRST, correction]
    if where == "same image":
        images, painted = images[1:], [FIRST + correction]
    order = slice(None, None, -1 if where.endswith("first") else 1)
    image, truth = field(2)
    found = Localizer().fit(images[order], painted[order]).predict(image).objects
    assert count_objects(found, truth).accuracy == 1
    assert count_pixels(found, truth).accuracy > 0.8


def test_the_corrections_are_learned():
    model = Localizer().fit([field(0)[0], field(1, odd=True)[0]], [FIRST, CORRECTIONS["both"]])
    mask = model.predict(field(3, odd=True)[0]).mask
    assert mask[disc(CENTRES[FAINT], RADIUS)].mean() > 0.7
    assert mask[disc(CENTRES[DEBRIS], RADIUS)].mean() < 0.3
