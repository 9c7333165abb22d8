"""Two textures side by side, above a strip of glass."""

import numpy as np
from scipy import ndimage


def scene(height=160, width=192, grain=1):
    """An RGB image and its true classes: 1 in the left third, 2 in the rest, and 0 in the lowest quarter."""
    noise = np.random.default_rng(0).normal(size=(height, width))
    truth = np.where(np.arange(width) < width // 3, 1, 2).astype(np.uint8) * np.ones((height, 1), np.uint8)
    truth[3 * height // 4 :] = 0
    spots, fibres = (ndimage.gaussian_filter(noise, np.multiply(sigma, grain)) for sigma in ((1.2, 1.2), (0.6, 3)))
    texture = np.choose(truth, [0, 30 * spots / spots.std(), 18 * fibres / fibres.std()])
    colours = np.array([(244, 244, 244), (130, 80, 160), (215, 140, 180)])
    return (colours[truth] + texture[..., None]).clip(0, 255).astype(np.uint8), truth


def strokes_for(truth):
    """A bar across the middle of each class."""
    strokes = np.zeros_like(truth)
    height, width = truth.shape
    for span in (slice(width // 16, width // 4), slice(width // 2, 7 * width // 8)):
        strokes[height // 6 : height // 2, span] = truth[height // 6 : height // 2, span]
    return strokes


def paint(layer, strokes):
    layer.data_setitem(np.nonzero(strokes), strokes[strokes > 0])


def rectangle(name, top, left, bottom, right):
    """As QuPath exports one."""
    ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
    properties = {"objectType": "annotation", "classification": {"name": name, "color": [200, 0, 0]}}
    return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": properties}
