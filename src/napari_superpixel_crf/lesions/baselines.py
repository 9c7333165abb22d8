"""The two bag-of-words baselines of section 5.1, on each case's key slices."""

from contextlib import suppress

import numpy as np
from scipy.cluster.vq import kmeans, vq

from ..image import Array
from ..progress import Progress, silent
from ..threads import serial_blas
from .histograms import Histograms, normalized

_PATCH, _LEVELS = 4, 3
_PYRAMID_WORDS, _SIFT_WORDS = 32, 64
_MAX_SAMPLES = 20_000
_SIFT_LENGTH, _SIFT_SMALLEST = 128, 12


def spatial_pyramid(cases: list[Array]) -> Histograms:
    """Words of 4×4 patches' intensities, counted in 1, 2×2 and 4×4 cells: one histogram for each level."""
    patches = [_patches(slices) for slices in cases]
    words = _words([features.reshape(-1, features.shape[-1]) for features in patches], _PYRAMID_WORDS)
    grids = [own.reshape(features.shape[:-1]) for own, features in zip(words, patches, strict=True)]
    return Histograms.stack([[_level(grid, 2**level) for level in range(_LEVELS)] for grid in grids])


def sift_words(cases: list[Array], progress: Progress = silent) -> Histograms:
    """Words of SIFT descriptors: one vocabulary and one histogram for CT, and one for PET."""
    found = []
    for done, slices in enumerate(cases):
        progress(done / len(cases), "SIFT")
        found.append([np.concatenate([_sift(plane) for plane in slices[:, channel]]) for channel in range(2)])
    channels = [_words(list(descriptors), _SIFT_WORDS) for descriptors in zip(*found, strict=True)]
    return Histograms.stack(
        [[normalized(np.bincount(own, minlength=_SIFT_WORDS)) for own in case] for case in zip(*channels, strict=True)]
    )


def _patches(slices: Array) -> Array:
    """(slices, rows, columns, 8): the mean, deviation, minimum and maximum of CT and PET."""
    padded = np.pad(slices, [(0, 0), (0, 0), *((0, -length % _PATCH) for length in slices.shape[2:])], mode="edge")
    cells = padded.reshape(len(slices), 2, padded.shape[2] // _PATCH, _PATCH, -1, _PATCH).astype(np.float32)
    statistics = [cells.mean((3, 5)), cells.std((3, 5)), cells.min((3, 5)), cells.max((3, 5))]
    return np.moveaxis(np.concatenate(statistics, axis=1), 1, -1)


def _level(words: Array, side: int) -> Array:
    rows, columns = (np.arange(length) * side // length for length in words.shape[1:])
    bins = (rows[:, None] * side + columns) * _PYRAMID_WORDS + words
    return normalized(np.bincount(bins.ravel(), minlength=side * side * _PYRAMID_WORDS))


def _sift(plane: Array) -> Array:
    from skimage.feature import SIFT

    if min(plane.shape) >= _SIFT_SMALLEST:
        with suppress(RuntimeError):  # how scikit-image says that it found no keypoint
            sift = SIFT(c_dog=0.004)  # the default suits photographs, and finds little in soft tissue
            sift.detect_and_extract(plane / np.float32(255))
            return sift.descriptors.astype(np.float32)
    return np.empty((0, _SIFT_LENGTH), np.float32)


def _words(features: list[Array], count: int) -> list[Array]:
    """Each case's word numbers, in a k-means vocabulary of all cases. No judgement goes into it."""
    pooled = np.concatenate(features)
    sample = np.random.default_rng(0).permutation(pooled)[:_MAX_SAMPLES]
    with serial_blas():
        words = vq(pooled, kmeans(sample, sample[:count], thresh=0.01)[0])[0] if len(pooled) else np.empty(0, int)
    return np.split(words, np.cumsum([len(own) for own in features])[:-1])
