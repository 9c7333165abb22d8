"""sRGB to CIE Lab and Luv, for the D65 white and the 2° observer.

Pixels are converted a span at a time, which uses every core and a quarter of the memory. The values are
scikit-image's, whose functions take twice as long or more: see tests/benchmarks/colour.py.
"""

from collections.abc import Callable

import numpy as np

from .._parallel import over_spans, serial_blas
from ..image import Array

_SPAN = 1 << 15
_XYZ_FROM_RGB = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]], np.float32
)
_WHITE = np.array([[0.95047], [1.0], [1.08883]], np.float32)


def rgb_to_lab(planes: Array) -> Array:
    """(3, Z, Y, X) float32 L, a and b of sRGB planes. Values beyond 0 to 1 are clipped."""
    return _in_spans(planes, _lab)


def rgb_to_luv(planes: Array) -> Array:
    """(3, Z, Y, X) float32 L, u and v of sRGB planes. Values beyond 0 to 1 are clipped."""
    return _in_spans(planes, _luv)


def _in_spans(planes: Array, convert: Callable[[Array], Array]) -> Array:
    source = np.asarray(planes, np.float32).reshape(len(planes), -1)
    target = np.empty(source.shape, np.float32)

    def span(start: int, stop: int) -> None:
        target[:, start:stop] = convert(source[:, start:stop].clip(0, 1))

    with serial_blas():
        over_spans(span, source.shape[1], _SPAN)
    return target.reshape(planes.shape)


def _linear(rgb: Array) -> Array:
    linear: Array = ((rgb + 0.055) / 1.055) ** 2.4
    np.copyto(linear, rgb / 12.92, where=rgb <= 0.04045)
    return linear


def _perceived(share: Array) -> Array:
    root = np.cbrt(share)
    np.copyto(root, 7.787 * share + 16 / 116, where=share <= 0.008856)
    return root


def _lab(rgb: Array) -> Array:
    x, y, z = _perceived(_XYZ_FROM_RGB @ _linear(rgb) / _WHITE)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def _luv(rgb: Array) -> Array:
    xyz = np.einsum("ij,jn->in", _XYZ_FROM_RGB, _linear(rgb))
    lightness = 116 * _perceived(xyz[1]) - 16
    u, v = 13 * lightness * (_chromaticity(xyz) - _chromaticity(_WHITE))
    return np.stack([lightness, u, v])


def _chromaticity(xyz: Array) -> Array:
    x, y, z = xyz
    return np.stack([4 * x, 9 * y]) / np.maximum(x + 15 * y + 3 * z, 1e-12)  # black has none, and its L is 0
