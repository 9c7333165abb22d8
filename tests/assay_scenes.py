"""Images with known objects, for the tests of assays."""

import numpy as np

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.crf.edited import no_result
from napari_superpixel_crf.crf.result import Result
from napari_superpixel_crf.labels import DEFAULT_CLASSES, PaintClass

CLASSES = (
    DEFAULT_CLASSES[0],
    PaintClass(2, "Cell", "#ffb000", is_object=True),
    PaintClass(3, "Nucleus", "#ff5fa2", is_object=True),
)


def result_of(objects, classes=None):
    blank = no_result(objects.shape, Localizer().settings)
    classes = np.where(objects > 0, 2, 1) if classes is None else classes
    probability = (objects > 0).astype(np.float32)
    return Result(objects, blank.settings, blank.explanation, lambda: classes.astype(np.uint8), lambda: probability)


def cells(seed=0, rows=3, columns=4):
    """Cells of two sizes on a grid, each with a dim or a bright nucleus. Gives the image and each pixel's class."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((48 * rows, 48 * columns))
    number = y // 48 * columns + x // 48
    distance = np.hypot(y % 48 - 24, x % 48 - 24)
    classes = np.select([distance < 7, distance < np.where(number % 3, 19, 14)], [3, 2], 1).astype(np.uint8)
    pixels = np.choose(classes - 1, [20, 100, np.where(number % 2, 240, 200)]) + rng.normal(0, 2, y.shape)
    return Image(pixels.astype(np.uint8)), classes
