"""The conventional descriptors that the paper compares with. A volume's counts are pooled over its slices."""

import numpy as np
from skimage.feature import graycomatrix, local_binary_pattern

from ..image import Array

_GLCM_LEVELS = 16


def lbp_histogram(grey: Array) -> Array:
    """The shares of the 256 local binary patterns, with 8 neighbours at radius 1.

    Parameters
    ----------
    grey
        Shape (z, y, x): grey levels from 0 to 1. A 2D image is one slice.

    Returns
    -------
    histogram : ndarray
        Shape (256,), float64. It sums to 1.
    """
    patterns = np.array([local_binary_pattern(plane, 8, 1) for plane in _bytes(grey)], np.uint8)
    return np.bincount(patterns.ravel(), minlength=256) / grey.size


def glcm(grey: Array) -> Array:
    """The co-occurrence matrix of 16 grey levels, for pixels of a slice that share a side.

    Parameters
    ----------
    grey
        Shape (z, y, x): grey levels from 0 to 1. A 2D image is one slice.

    Returns
    -------
    matrix : ndarray
        The 16 × 16 matrix flattened to shape (256,), float64. It sums to 1.
    """
    levels = _bytes(grey) // (256 // _GLCM_LEVELS)
    counts = np.sum([graycomatrix(plane, [1], [0, np.pi / 2], _GLCM_LEVELS, True) for plane in levels], (0, 3, 4))
    return counts.ravel() / counts.sum()


def _bytes(grey: Array) -> Array:
    return np.rint(grey * 255).astype(np.uint8)


BASELINES = {"LBP": lbp_histogram, "GLCM": glcm}
"""Each baseline under its name in an evaluation."""
