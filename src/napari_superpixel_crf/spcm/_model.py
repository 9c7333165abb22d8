"""What a texture classifier has learnt, and how it learns it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from .._parallel import N_THREADS, thread_map
from .._progress import Progress, part
from ..errors import InputError
from ..image import Array, Image, as_image
from ..regions._window import robust_range, sample
from ._encoding import MIN_SIDE, Coded, Palette, SoftDictionary, Superpixels
from ._svm import DescriptorSVM
from .intensity import Depth, Images

Answer = TypeVar("Answer")

_DICTIONARY_IMAGES = 120
_DICTIONARY_SUPERPIXELS = 12_000
_RARE_PAIR = 0.1  # of an average cell: rarer pairs than this give little evidence


@dataclass(frozen=True)
class Encoder:
    """From pixels to a descriptor. `window` is the side of a typical training image along each axis."""

    palette: Palette
    dictionaries: list[SoftDictionary]
    window: list[int]
    channel_names: tuple[str, ...] = ()

    @classmethod
    def fit(cls, images: Images, classes: Array, progress: Progress) -> "Encoder":
        """Learn from a sample of the images that gives each class an equal share."""
        quota = -(-_DICTIONARY_IMAGES // (classes.max() + 1))
        order = np.random.default_rng(0).permutation(len(images))
        chosen = np.concatenate([order[classes[order] == number][:quota] for number in np.unique(classes)])
        first = as_image(images[int(chosen[0])])
        n_channels = 1 if first.n_channels == 1 or _are_all_grey(images, part(progress, 0, 0)) else first.n_channels
        names = (first.channel_names or ()) if n_channels > 1 else ()
        each = -(-_DICTIONARY_SUPERPIXELS // len(chosen))

        def survey(image: Image) -> tuple[Array, tuple[Array, Array], tuple[int, ...], Depth]:
            image = _conformed(image, first.ndim, n_channels, names)
            return _draw(sample(image), 10 * each), robust_range(image), image.shape, Depth.of(image)

        surveys = map_images(survey, images, part(progress, 0, 0.1), "Reading images", chosen)
        pixels, ranges, shapes, depths = zip(*surveys, strict=True)
        # Where the type leaves the depth open, no training image may later seem too dark or bright for it.
        rest = np.setdiff1d(order, chosen) if any(own.type != "uint8" for own in depths) else order[:0]
        depth = Depth.of_all([*depths, *map_images(Depth.of, images, part(progress, 0.1, 0.1), "Reading images", rest)])
        gains = np.array([own.gain_over(depth) for own in depths])
        lows, highs = np.moveaxis(np.array(ranges), 1, 0) / gains[:, np.newaxis]
        pooled = np.vstack([values / gain for values, gain in zip(pixels, gains, strict=True)])
        palette = Palette.fit(pooled, np.percentile(lows, 10, axis=0), np.percentile(highs, 90, axis=0), depth)

        def draw(image: Image) -> list[Array]:
            levels = palette.measure(_conformed(image, first.ndim, n_channels, names))
            return [_draw(level.features, each) for level in levels]

        drawn = map_images(draw, images, part(progress, 0.1, 1), "Building dictionaries", chosen)
        dictionaries = [SoftDictionary.fit(np.vstack(level)) for level in zip(*drawn, strict=True)]
        return cls(palette, dictionaries, [int(side) for side in np.median(shapes, axis=0)], names)

    def conformed(self, image: Image) -> Image:
        return _conformed(image, len(self.window), len(self.palette.low), self.channel_names)

    def code(self, levels: list[Superpixels]) -> list[Coded]:
        pairs = zip(self.dictionaries, levels, strict=True)
        return [dictionary.code(level.features, level.graph.edges) for dictionary, level in pairs]

    def code_image(self, image: Image) -> list[Coded]:
        return self.code(self.palette.measure(self.conformed(image)))

    def parts(self, levels: list[Coded]) -> list[Array]:
        pairs = zip(self.dictionaries, levels, strict=True)
        return [piece for dictionary, level in pairs for piece in dictionary.describe(level)]


@dataclass(frozen=True)
class TextureModel:
    """`evidence` has a (classes, words, words) array for each size: how much commoner a pair is in that class."""

    encoder: Encoder
    svm: DescriptorSVM
    evidence: list[Array]

    @classmethod
    def fit(cls, images: Images, classes: Array, groups: Array, progress: Progress) -> "TextureModel":
        encoder = Encoder.fit(images, classes, part(progress, 0, 0.3))

        def describe(image: Image) -> tuple[Array, list[int], list[Array]]:
            levels = encoder.code_image(image)
            parts = encoder.parts(levels)
            return np.concatenate(parts), [len(piece) for piece in parts], [level.matrix() for level in levels]

        described = map_images(describe, images, part(progress, 0.3, 0.95), "Describing images")
        rows, lengths, matrices = zip(*described, strict=True)
        svm = DescriptorSVM.fit(np.array(rows), np.arange(len(lengths[0])).repeat(lengths[0]), classes, groups)
        progress(1, "Training")
        return cls(encoder, svm, [pair_evidence(np.array(level), classes) for level in zip(*matrices, strict=True)])

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "TextureModel":
        """The inverse of `dataclasses.asdict`."""
        saved = content["encoder"]
        dictionaries = [SoftDictionary(**dictionary) for dictionary in saved["dictionaries"]]
        colours = saved["palette"]
        depth = Depth.from_content(colours["depth"], colours["low"].min(), colours["high"].max())
        names = tuple(map(str, saved.get("channel_names", ())))
        palette = Palette(**colours | {"depth": depth})
        encoder = Encoder(palette, dictionaries, [int(side) for side in saved["window"]], names)
        return cls(encoder, DescriptorSVM(**content["svm"]), content["evidence"])


def pair_evidence(matrices: Array, classes: Array) -> Array:
    """For each class, the log ratio of its mean co-occurrence matrix to the largest of the other classes' means."""
    means = np.array([matrices[classes == number].mean(axis=0) for number in np.unique(classes)])
    others = np.array([np.delete(means, number, axis=0).max(axis=0) for number in range(len(means))])
    floor = _RARE_PAIR / means[0].size
    return np.log((means + floor) / (others + floor))


def _are_all_grey(images: Images, progress: Progress) -> bool:
    for index in range(len(images)):
        progress(index / len(images), "Reading images")
        if as_image(images[index]).as_grey().n_channels > 1:
            return False
    return True


def _conformed(image: Image, ndim: int, n_channels: int, names: tuple[str, ...]) -> Image:
    """The image, if it is of this kind. Grey saved as RGB counts as one channel where one is wanted."""
    image = image.as_grey() if n_channels == 1 else image
    if (image.ndim, image.n_channels) != (ndim, n_channels):
        raise InputError(
            f"An image is {image.ndim}D with {image.n_channels} channel(s), but the classifier's images are {ndim}D "
            f"with {n_channels}; give images of one kind."
        )
    image = image.with_channel_order(names)
    if names and image.channel_names not in (None, names):
        raise InputError(
            f"An image has the channels {', '.join(image.channel_names or ())}, but the classifier's images have "
            f"{', '.join(names)}; give images with the same channels, in any order."
        )
    if min(image.shape[-2:]) < MIN_SIDE:
        raise InputError(
            f"An image of shape {image.shape} holds too few superpixels; give at least {MIN_SIDE} pixels a side."
        )
    return image


def map_images(
    function: Callable[[Image], Answer], images: Images, progress: Progress, step: str, chosen: Array | None = None
) -> list[Answer]:
    """Apply `function` to the images, or the `chosen` ones, holding only a few at a time."""
    indices = list(range(len(images))) if chosen is None else chosen.tolist()
    answers: list[Answer] = []
    for start in range(0, len(indices), 4 * N_THREADS):
        progress(start / len(indices), step)
        answers += thread_map(lambda index: function(as_image(images[index])), indices[start : start + 4 * N_THREADS])
    return answers


def _draw(rows: Array, count: int) -> Array:
    return rows[np.random.default_rng(0).permutation(len(rows))[:count]]
