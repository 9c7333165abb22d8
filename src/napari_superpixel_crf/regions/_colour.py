"""sRGB to CIE Lab and Luv, for the D65 white and the 2° observer.

Pixels are converted a span at a time, which uses every core and a quarter of the memory. Lab is scikit-image's.
Luv is not, because its `rgb2luv` takes about twice as long: see tests/benchmarks/colour.py.
"""

from collections.abc import Callable

import numpy as np

from .._parallel import over_spans
from ..image import Array

_SPAN = 1 << 15
_XYZ_FROM_RGB = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]], np.float32
)
_WHITE = np.array([[0.95047], [1.0], [1.08883]], np.float32)


def rgb_to_lab(planes: Array) -> Array:
    """(3, Z, Y, X) float32 L, a and b of sRGB planes. Values beyond 0 to 1 are clipped."""
    from skimage.color import rgb2lab  # slow to load, and the default preset does without it

    return _in_spans(planes, lambda rgb: rgb2lab(rgb, channel_axis=0))


def rgb_to_luv(planes: Array) -> Array:
    """(3, Z, Y, X) float32 L, u and v of sRGB planes. Values beyond 0 to 1 are clipped."""
    return _in_spans(planes, _luv)


def _in_spans(planes: Array, convert: Callable[[Array], Array]) -> Array:
    source = np.asarray(planes, np.float32).reshape(len(planes), -1)
    target = np.empty(source.shape, np.float32)

    def span(start: int, stop: int) -> None:
        target[:, start:stop] = convert(source[:, start:stop].clip(0, 1))

    over_spans(span, source.shape[1], _SPAN)
    return target.reshape(planes.shape)


def _luv(rgb: Array) -> Array:
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = np.einsum("ij,jn->in", _XYZ_FROM_RGB, linear)
    y = xyz[1]
    lightness = 116 * np.where(y > 0.008856, np.cbrt(y), 7.787 * y + 16 / 116) - 16
    u, v = 13 * lightness * (_chromaticity(xyz) - _chromaticity(_WHITE))
    return np.stack([lightness, u, v])


def _chromaticity(xyz: Array) -> Array:
    x, y, z = xyz
    return np.stack([4 * x, 9 * y]) / np.maximum(x + 15 * y + 3 * z, 1e-12)  # black has none, and its L is 0
