"""Synthetic images whose true objects are known."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from napari_superpixel_crf import Image, Localizer

PRESETS = ["auto", "cells"]


@dataclass(frozen=True)
class Scene:
    """`pixels` has its channels last, and `classes` is the full mask."""

    pixels: np.ndarray
    classes: np.ndarray

    @property
    def image(self):
        return Image(self.pixels, channel_axis=-1)

    @property
    def truth(self):
        return self.classes == 2

    @property
    def strokes(self):
        """Bands across the image, which keep clear of every border."""
        strokes = np.zeros_like(self.classes)
        for value in np.unique(self.classes):
            depth = ndimage.distance_transform_edt(self.classes == value)
            strokes[depth > min(3, depth.max() / 2)] = value
        strokes[..., np.arange(strokes.shape[-2]) % 12 > 2, :] = 0
        return strokes

    def fit(self, preset="auto", **options):
        return Localizer(preset, **options).fit([self.image], [self.strokes])


def ball(shape, centre, radius):
    return sum((axis - at) ** 2 for axis, at in zip(np.indices(shape, sparse=True), centre, strict=True)) < radius**2


def balls(seed=0, radius=10, grid=(3, 3)):
    """Numbered discs or spheres, one somewhere in each cell of a grid."""
    rng = np.random.default_rng(seed)
    numbers = np.zeros(4 * radius * np.array(grid), np.uint8)
    for number, cell in enumerate(np.ndindex(grid), start=1):
        centre = radius * (4 * np.array(cell) + rng.uniform(1.5, 2.5, len(grid)))
        numbers[ball(numbers.shape, centre, radius * rng.uniform(0.9, 1.1))] = number
    return numbers


def render(classes, colours=((50,), (150,)), noise=5, seed=0, blur=0.7):
    """`colours` has a row for each class from 1."""
    clean = ndimage.gaussian_filter(np.array(colours, float)[classes - 1], blur, axes=range(classes.ndim))
    return Scene(clean + np.random.default_rng(seed).normal(0, noise, clean.shape), classes.astype(np.uint8))


def discs(seed=0, radius=10, grid=(3, 3), **look):
    return render(1 + (balls(seed, radius, grid) > 0), seed=seed, **look)


@cache
def disc_model(preset="auto"):
    """Shared between tests, which must not train it again."""
    return discs().fit(preset)


def overlap(mask, truth):
    return float((mask & truth).sum() / (mask | truth).sum())
